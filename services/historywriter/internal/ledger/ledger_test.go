package ledger

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/historywriter/internal/usage"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/resource"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world applies events to a state and a ledger, as the history writer does.
type world struct {
	*Ledger
	state *state.State
}

var march = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func newWorld(start time.Time, limit int) *world {
	w := &world{empty(limit, zap.NewNop()), state.New()}
	w.state.Now.Wall = start
	w.apply(&journalpb.Event{Kind: &journalpb.Event_EpochStarted{EpochStarted: &journalpb.EpochStarted{Cluster: 7}}})
	for _, name := range []string{"fpga", resource.GPU} {
		w.apply(&journalpb.Event{Kind: &journalpb.Event_ResourceDeclared{ResourceDeclared: &journalpb.ResourceDeclared{Name: name}}})
	}
	leaf := []*weftv1.QueueSpec{{Name: "x"}}
	w.apply(&journalpb.Event{Kind: &journalpb.Event_QueuesApplied{QueuesApplied: &journalpb.QueuesApplied{Config: &weftv1.QueueConfig{
		Root: &weftv1.QueueSpec{Queues: []*weftv1.QueueSpec{{Name: "default"}, {Name: "p", Queues: leaf}, {Name: "q", Queues: leaf}}},
	}}}})
	w.apply(&journalpb.Event{Kind: &journalpb.Event_NodeRegistered{NodeRegistered: &journalpb.NodeRegistered{Name: "n", Capacity: []int64{1 << 40, 1 << 40, 1 << 40, 1 << 40}}}})
	return w
}

func (w *world) apply(event *journalpb.Event) { w.Event(w.state, event, must(w.state.Apply(event))) }

// pass writes an empty batch after a time with a scheduler, and then one without.
func (w *world) pass(up, down time.Duration) {
	w.state.Now = state.Clock{Engine: w.state.Now.Engine + up, Wall: w.state.Now.Wall.Add(up + down)}
	w.Advance(w.state.Now)
}

func (w *world) submit(user, group, queue string) int32 {
	app, submission := int32(w.state.LastApp+1), uuid.New()
	w.apply(&journalpb.Event{Kind: &journalpb.Event_AppSubmitted{AppSubmitted: &journalpb.AppSubmitted{App: app, User: user, Group: group, Queue: queue, Submission: submission[:]}}})
	w.apply(&journalpb.Event{Kind: &journalpb.Event_AttemptStarted{AttemptStarted: &journalpb.AttemptStarted{App: app}}})
	return app
}

type container struct {
	app    int32
	number int64
}

func (w *world) grant(app int32, size ...int64) container {
	number := int64(w.state.Apps.Get(state.AppNumber(app)).LastContainer + 1)
	w.apply(&journalpb.Event{Kind: &journalpb.Event_AskAdded{AskAdded: &journalpb.AskAdded{App: app, Ask: number, Count: 1, Size: size}}})
	w.apply(&journalpb.Event{Kind: &journalpb.Event_ContainerGranted{ContainerGranted: &journalpb.ContainerGranted{App: app, Ask: number, Container: number}}})
	return container{app, number}
}

func (w *world) finish(c container, peakMiB, cpuMillis int64) {
	w.apply(&journalpb.Event{Kind: &journalpb.Event_ContainerEnded{ContainerEnded: &journalpb.ContainerEnded{
		App: c.app, Container: c.number, PeakMemoryBytes: peakMiB << 20, CpuMs: cpuMillis,
	}}})
}

// restart goes on from a snapshot.
func (w *world) restart() {
	saved := must(w.Save())
	w.state, w.Ledger = must(state.Load(w.state.Save())), empty(w.limit, w.log)
	must(0, w.Load(w.state, saved))
}

func (w *world) ask(later time.Duration, r *weftv1.HistoryUsageRequest) *weftv1.HistoryUsageReply {
	return must(w.Statement(w.state.Now.Wall.Add(later)).Usage(r))
}

// wantHours checks the container-hours of each row.
func wantHours(t *testing.T, reply *weftv1.HistoryUsageReply, want string) {
	t.Helper()
	var rows []string
	for _, r := range reply.GetRows() {
		rows = append(rows, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s %s %g",
			r.GetFrom().AsTime().Format("2006-01"), r.GetGroup(), r.GetUser(), r.GetQueue(), r.GetContainerSeconds()/3600)), " "))
	}
	if got := strings.Join(rows, "; "); got != want {
		t.Errorf("the hours are\n%s, want\n%s", got, want)
	}
}

func TestAContainerCountsForEachMonthThatItRunsIn(t *testing.T) {
	w := newWorld(march.Add(-2*time.Hour), maxBytes)
	c := w.grant(w.submit("ann", "", "root.default"), 1000, 2000, 5, 3)
	later := 2*time.Hour + 31*24*time.Hour + time.Hour
	wantHours(t, w.ask(later, nil), "2026-02 2; 2026-03 744; 2026-04 1") // though nothing has been written since
	w.pass(later, 0)
	w.finish(c, 250, 60_000)
	reply := w.ask(time.Hour, nil)
	wantHours(t, reply, "2026-02 2; 2026-03 744; 2026-04 1")
	first, last, life := reply.GetRows()[0], reply.GetRows()[2], later.Seconds()
	if first.GetMemoryMibSeconds() != 1000*7200 || first.GetVcoreSeconds() != 2*7200 || first.GetGpuSeconds() != 3*7200 || first.GetMeasuredVcoreSeconds() != 0 {
		t.Errorf("February has %v", first)
	}
	if last.GetCpuSeconds() != 60 || last.GetMeasuredVcoreSeconds() != 2*life || last.GetPeakMemoryMibSeconds() != 250*life || last.GetMeasuredMemoryMibSeconds() != 1000*life {
		t.Errorf("April has %v", last)
	}
}

func TestOutagesAndClocksThatJumpAddNothing(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	w := newWorld(march.Add(-2*time.Hour), maxBytes)
	w.grant(w.submit("ann", "", "root.default"), 1, 1)
	w.pass(time.Hour, 48*time.Hour)
	w.pass(3*time.Hour, century)
	wantHours(t, w.ask(0, nil), "2026-02 1; 2026-03 3")
	w.pass(time.Hour, -century)
	w.pass(time.Hour, 0)
	wantHours(t, w.ask(-time.Hour, nil), "2026-02 1; 2026-03 5")
}

func TestRowsAreChosenAndGroupsAddUp(t *testing.T) {
	w := newWorld(march.Add(-time.Hour), maxBytes)
	w.grant(w.submit("ann", "ads,bio", "root.p.x"), 1, 1)
	w.grant(w.submit("bo", "bio", "root.q.x"), 1, 1)
	w.grant(w.submit("cy", "biology", "root.default"), 1, 1)
	w.pass(3*time.Hour, 0)
	edges := []*timestamppb.Timestamp{timestamppb.New(time.Time{}), timestamppb.New(march)}
	for want, r := range map[string]*weftv1.HistoryUsageRequest{
		"2026-02 3; 2026-03 6":                                {},
		"2026-02 ads,bio 1; 2026-02 bio 1; 2026-02 biology 1": {ByGroup: true, Edges: edges},
		"2026-02 ann 1; 2026-02 bo 1":                         {ByUser: true, Group: "bio", Edges: edges},
		"2026-02 root.p.x 1; 2026-03 root.p.x 2":              {ByQueue: true, Queue: "p"},
		"2026-02 1; 2026-03 2":                                {User: "cy"},
		"":                                                    {Queue: "fault"},
	} {
		wantHours(t, w.ask(0, r), want)
	}
	if _, err := w.Statement(march).Usage(&weftv1.HistoryUsageRequest{Queue: "x"}); !errors.Is(err, apierr.Invalid) {
		t.Errorf("a name of two queues gives %v", err)
	}
}

func TestAStateWithNoLedgerIsCountedFromItsTime(t *testing.T) {
	w := newWorld(march, maxBytes)
	w.grant(w.submit("ann", "", "root.default"), 1, 1)
	w.restart()
	if since := w.ask(0, nil).GetTotalsSince(); since != nil {
		t.Errorf("totals that are whole begin at %v", since)
	}
	w.pass(5*time.Hour, 0)
	must(0, w.Load(w.state, nil))
	w.pass(time.Hour, 0)
	w.restart()
	reply, since := w.ask(0, nil), march.Add(5*time.Hour)
	wantHours(t, reply, "2026-03 1")
	if !reply.GetTotalsSince().AsTime().Equal(since) || !reply.GetRows()[0].GetFrom().AsTime().Equal(since) {
		t.Errorf("got %v, want it to begin at %v", reply, since)
	}
}

func TestTheTotalsStayWithinTheirLimit(t *testing.T) {
	const limit = 4 * 300 // two keys to a month
	w := newWorld(march, limit)
	for range 12 {
		for _, user := range []string{"a", "b", "c", "d"} {
			c := w.grant(w.submit(user, "", "root.default"), 1, 1)
			w.pass(time.Hour, 0)
			w.finish(c, 0, 0)
		}
		if size := len(must(w.Save())); size > limit {
			t.Fatalf("they take %d bytes", size)
		}
		w.pass((w.month + 1).start().Sub(w.state.Now.Wall), 0)
		w.restart()
	}
	reply := w.ask(0, nil)
	wantHours(t, reply, "2026-12 4; 2027-01 4; 2027-02 4")
	if since := reply.GetTotalsSince().AsTime(); !since.Equal(march.AddDate(0, 9, 0)) {
		t.Errorf("they begin at %v", since)
	}
	reply = w.ask(0, &weftv1.HistoryUsageRequest{ByUser: true})
	reply.Rows = reply.GetRows()[:3]
	wantHours(t, reply, "2026-12 2; 2026-12 a 1; 2026-12 b 1")
}

// wantFigures checks the memory and the GPUs that were held, the peak, and what that is measured against.
func (w *world) wantFigures(t *testing.T, seed uint64, want map[place][4]float64) {
	t.Helper()
	rows := w.ask(0, &weftv1.HistoryUsageRequest{ByUser: true, ByGroup: true, ByQueue: true}).GetRows()
	if len(rows) != len(want) {
		t.Errorf("seed %d: there are %d rows, want %d", seed, len(rows), len(want))
	}
	for _, row := range rows {
		figures := want[place{monthOf(row.GetFrom().AsTime()), usage.Key{User: row.GetUser(), Group: row.GetGroup(), Queue: row.GetQueue()}}]
		for i, got := range []float64{row.GetMemoryMibSeconds(), row.GetGpuSeconds(), row.GetPeakMemoryMibSeconds(), row.GetMeasuredMemoryMibSeconds()} {
			if math.Abs(got-figures[i]) > 0.01 {
				t.Fatalf("seed %d: got %v, want %v", seed, row, figures)
			}
		}
	}
}

// The reference walks every container at every step, and no step crosses the end of a month.
func TestTotalsAreRightThroughMovesResizesAndRestarts(t *testing.T) {
	type running struct {
		container
		key        usage.Key
		size       []int64
		lived, mib float64
	}
	queues := []string{"root.default", "root.p.x", "root.q.x"}
	for seed := range uint64(8) {
		r, w, want := rand.New(rand.NewPCG(seed, 0)), newWorld(march, maxBytes), map[place][4]float64{}
		add := func(k usage.Key, figure int, amount float64) {
			at := place{monthOf(w.state.Now.Wall), k}
			figures := want[at]
			figures[figure] += amount
			want[at] = figures
		}
		var live []*running
		for i := range 4 {
			w.submit(fmt.Sprint("u", i%3), fmt.Sprint("g", i%2), queues[r.IntN(3)])
		}
		for range 400 {
			app, i := w.state.Apps.Get(state.AppNumber(1+r.IntN(4))), r.IntN(max(len(live), 1))
			switch n := r.IntN(12); {
			case n < 3 || len(live) == 0:
				size := []int64{1 + r.Int64N(4096), 1000, 0, r.Int64N(3)}
				live = append(live, &running{container: w.grant(app.ID.Number, size...), size: size, key: usage.Key{User: string(app.User), Group: app.Group, Queue: app.Queue.Path}})
			case n < 6:
				peak := r.Int64N(3) * 100
				w.finish(live[i].container, peak, 0)
				if peak > 0 && live[i].lived > 0 {
					add(live[i].key, 2, float64(peak)*live[i].lived)
					add(live[i].key, 3, live[i].mib)
				}
				live = slices.Delete(live, i, i+1)
			case n < 7:
				live[i].size = []int64{1 + r.Int64N(4096), 1000, 0, live[i].size[3]}
				w.apply(&journalpb.Event{Kind: &journalpb.Event_ContainerResized{ContainerResized: &journalpb.ContainerResized{App: live[i].app, Container: live[i].number, Size: live[i].size}}})
			case n < 8:
				w.apply(&journalpb.Event{Kind: &journalpb.Event_AppChanged{AppChanged: &journalpb.AppChanged{App: app.ID.Number, Queue: queues[r.IntN(3)]}}})
				for _, c := range live {
					c.key.Queue = w.state.Apps.Get(state.AppNumber(c.app)).Queue.Path
				}
			case n < 9:
				w.restart()
			default:
				passed := time.Duration(r.IntN(100)) * time.Hour
				for range passed / time.Hour {
					for _, c := range live {
						c.lived, c.mib = c.lived+3600, c.mib+3600*float64(c.size[0])
						add(c.key, 0, 3600*float64(c.size[0]))
						add(c.key, 1, 3600*float64(c.size[3]))
					}
					w.state.Now.Wall = w.state.Now.Wall.Add(time.Hour)
				}
				w.pass(passed, -passed)
			}
		}
		w.wantFigures(t, seed, want)
		for _, c := range live {
			w.finish(c.container, 0, 0)
		}
		if left := len(w.meters) + len(w.resized); left > 0 {
			t.Errorf("seed %d: with no container, %d entries are left", seed, left)
		}
	}
}

// BenchmarkContainer is what the ledger adds to the history writer's cost for a container.
func BenchmarkContainer(b *testing.B) {
	w := newWorld(march, maxBytes)
	app := w.state.Apps.Get(state.AppNumber(w.submit("ann", "bio", "root.default")))
	w.grant(app.ID.Number, 1024, 1000)
	change := state.Change{App: app, Container: app.Containers.Get(1)}
	granted := &journalpb.Event{Kind: &journalpb.Event_ContainerGranted{}}
	ended := &journalpb.Event{Kind: &journalpb.Event_ContainerEnded{ContainerEnded: &journalpb.ContainerEnded{PeakMemoryBytes: 1 << 20, CpuMs: 1}}}
	for b.Loop() {
		w.pass(time.Millisecond, 0)
		w.Event(w.state, granted, change)
		w.Event(w.state, ended, change)
	}
}

// BenchmarkFull has totals at their limit.
func BenchmarkFull(b *testing.B) {
	w := newWorld(march, maxBytes)
	for i := 0; w.bytes < maxBytes-1000; i++ {
		w.total(w.month-month(i/5000), usage.Key{User: fmt.Sprint("user", i%1000), Group: "biology", Queue: fmt.Sprint("root.queue", i%5000/1000)}).Held[0] = 1
	}
	b.Run("save", func(b *testing.B) {
		for b.Loop() {
			must(w.Save())
		}
	})
	b.Run("by_group", func(b *testing.B) {
		for b.Loop() {
			w.ask(0, &weftv1.HistoryUsageRequest{ByGroup: true})
		}
	})
}
