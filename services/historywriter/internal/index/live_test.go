package index

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

func second(n int) *timestamppb.Timestamp {
	return timestamppb.New(epoch.Add(time.Duration(n) * time.Second))
}

func appNumber(n int32) ids.App { return ids.App{Cluster: 1, Number: n} }

func containerOf(app int32) string {
	return ids.Container{Attempt: ids.Attempt{App: appNumber(app), Number: 1}, Number: 1}.String()
}

// fourApps has two applications that are live at second 100, and two that have ended. Each has one container.
// The first moved to a queue that no record names at second 25.
func fourApps(t *testing.T) (x *Index, present Present, add func(*weftv1.HistoryRecord)) {
	x = open(t, t.TempDir(), nil)
	var sequence uint64
	add = func(r *weftv1.HistoryRecord) {
		sequence++
		must(0, x.Add(t.Context(), []Record{{sequence, r}}))
	}
	for i, app := range []struct {
		user, queue string
		from, to    int
		vcores      float64
	}{{"ann", "root.old", 0, 0, 2}, {"joanna", "root.old", 0, 50, 5}, {"bob", "root.lab.x", 80, 0, 9}, {"bob", "root.lab.y", 0, 10, 1}} {
		id, container := appNumber(int32(i+1)).String(), containerOf(int32(i+1))
		add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ApplicationStart{ApplicationStart: &weftv1.ApplicationStartData{
			Id: id, Name: fmt.Sprint(i + 1), User: app.user, Queue: app.queue, StartedAt: second(app.from), Tags: []string{"all"},
		}}})
		add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ContainerStart{ContainerStart: &weftv1.ContainerStartData{
			Id: container, Node: "n", User: app.user, Queue: app.queue, StartedAt: second(app.from), Resources: &weftv1.Resources{Vcores: app.vcores},
		}}})
		if app.to > 0 {
			add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ContainerFinish{ContainerFinish: &weftv1.ContainerFinishData{
				Id: container, FinishedAt: second(app.to), VcoreSeconds: app.vcores * float64(app.to-app.from),
			}}})
			add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ApplicationFinish{ApplicationFinish: &weftv1.ApplicationFinishData{
				Id: id, FinishedAt: second(app.to), FinalStatus: weftv1.FinalStatus_SUCCEEDED,
			}}})
		}
	}
	return x, Present{Now: second(100).AsTime(), Apps: map[ids.App]Live{
		appNumber(1): {"root.new", state.Moves{{Queue: "root.new", MovedMs: second(25).AsTime().UnixMilli(), LastContainer: 1}}, 200, 2 * resource.Core},
		appNumber(3): {"root.lab.x", nil, 180, 9 * resource.Core},
	}}, add
}

func TestLiveApplicationsAreListedAsTheyAreNow(t *testing.T) {
	x, first, _ := fourApps(t)
	// Each later page is asked for when the live applications have overtaken all the others.
	later := Present{Now: second(1100).AsTime(), Apps: map[ids.App]Live{}}
	for id, app := range first.Apps {
		app.VCoreSeconds += 1000 * app.VCores.Float()
		later.Apps[id] = app
	}
	for r, want := range map[*weftv1.ListHistoryRequest]string{
		{Order: weftv1.ListHistoryRequest_DURATION}:                  "1234",
		{Order: weftv1.ListHistoryRequest_DURATION, Reverse: true}:   "4321",
		{Order: weftv1.ListHistoryRequest_VCORE_SECONDS, Tag: "all"}: "2134",
		{Order: weftv1.ListHistoryRequest_QUEUE}:                     "3412",
		{Queue: "new"}:                                               "1",
		{Queue: "old"}:                                               "2",
		{Queue: "root"}:                                              "4321",
		{Queue: "la"}:                                                "",
		{Queue: "LA", Partial: true}:                                 "43",
		{Queue: "o", Partial: true}:                                  "2",
		{Queue: "root.n", Partial: true}:                             "1",
		{User: "an"}:                                                 "",
		{User: "An", Partial: true}:                                  "21",
		{User: "ann", Partial: true}:                                 "1",
	} {
		got := ""
		r.Limit = 1
		for present, more := first, true; more; present = later {
			reply := must(x.List(t.Context(), r, present))
			for _, app := range reply.GetApplications() {
				got += app.GetApplication().GetStart().GetName()
			}
			more, r.Page = reply.GetMore(), reply.GetNextPage()
		}
		if got != want {
			t.Errorf("%v lists %q, want %q", r, got, want)
		}
	}
}

func TestAContainerCountsForItsNewQueueFromTheMoveOn(t *testing.T) {
	x, present, add := fourApps(t)
	check := func(when string) {
		for r, want := range map[*weftv1.HistoryUsageRequest]string{
			{User: "ann", ByQueue: true}: "root.new 150, root.old 50",
			{User: "ann", ByQueue: true, Edges: []*timestamppb.Timestamp{second(0), second(40), second(60)}}: "root.new 30, root.old 50, root.new 40",
			{User: "ann"}:               " 200",
			{Queue: "new"}:              " 150",
			{Queue: "old"}:              " 300",
			{Queue: "new", User: "bob"}: "",
			{Queue: "new", Group: "g"}:  "",
		} {
			var rows []string
			for _, row := range must(x.Usage(t.Context(), r, present)).GetRows() {
				rows = append(rows, fmt.Sprint(row.GetQueue(), " ", row.GetVcoreSeconds()))
			}
			if got := strings.Join(rows, ", "); got != want {
				t.Errorf("%s, %v gives %q, want %q", when, r, got, want)
			}
		}
	}
	check("while it runs")
	add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ContainerFinish{ContainerFinish: &weftv1.ContainerFinishData{
		Id: containerOf(1), FinishedAt: second(100), VcoreSeconds: 200, Moves: present.Apps[appNumber(1)].Moves.Of(1),
	}}})
	check("when it has ended")
	delete(present.Apps, appNumber(1))
	check("when its application has ended")
}
