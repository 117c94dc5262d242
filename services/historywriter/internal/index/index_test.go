package index

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, dir string, records []Record) *Index {
	x := must(Open(t.Context(), dir))
	t.Cleanup(func() { _ = x.Close() })
	for batch := range slices.Chunk(records, 10_000) {
		must(0, x.Add(t.Context(), batch))
	}
	return x
}

var (
	epoch  = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	users  = []string{"ann", "bo", "o'%"}
	groups = map[string]string{"ann": "ads,bio", "bo": "bio", "o'%": "biology"}
	queues = []string{"root.a", "root.p.etl", "root.p.x", "root.q.x"}
)

// story makes records as a cluster does.
type story struct {
	*rand.Rand
	now     time.Time
	records []Record
	apps    []*weftv1.ApplicationStartData
	live    []*weftv1.ContainerStartData
}

func newStory(seed uint64) *story { return &story{Rand: rand.New(rand.NewPCG(seed, 0)), now: epoch} }

func (s *story) add(r *weftv1.HistoryRecord) {
	r.Cursor = fmt.Sprint(len(s.records) + 1)
	s.records = append(s.records, Record{uint64(len(s.records) + 1), r})
}

func (s *story) submit() ids.App {
	id := ids.App{Cluster: 7, Number: int32(len(s.apps) + 1)}
	start := &weftv1.ApplicationStartData{
		Id: id.String(), Name: fmt.Sprint("Étude_", s.IntN(30)), User: users[s.IntN(len(users))], Queue: queues[s.IntN(len(queues))],
		Tags: []string{"all", fmt.Sprint("t", s.IntN(3))}, StartedAt: timestamppb.New(s.now),
	}
	s.apps = append(s.apps, start)
	s.add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ApplicationStart{ApplicationStart: start}})
	s.add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_AttemptStart{AttemptStart: &weftv1.ApplicationAttemptStartData{Id: ids.Attempt{App: id, Number: 1}.String()}}})
	return id
}

func (s *story) grant(app ids.App) {
	id := ids.Container{Attempt: ids.Attempt{App: app, Number: 1}, Number: ids.ContainerNumber(len(s.records))}
	start := &weftv1.ContainerStartData{
		Id: id.String(), Node: fmt.Sprint("n", s.IntN(3)), User: s.apps[app.Number-1].GetUser(), Queue: s.apps[app.Number-1].GetQueue(),
		Resources: &weftv1.Resources{MemoryMib: 1 + s.Int64N(4096), Vcores: float64(1+s.IntN(4000)) / 1000},
		StartedAt: timestamppb.New(s.now), Locality: weftv1.Locality_Value(s.IntN(4)),
	}
	start.Group = groups[start.GetUser()]
	s.live = append(s.live, start)
	s.add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ContainerStart{ContainerStart: start}})
}

// end gives a container less than its size for all its time, as one that was shrunk has.
func (s *story) end(i int, exit int32) {
	start := s.live[i]
	s.live = slices.Delete(s.live, i, i+1)
	seconds := s.now.Sub(start.GetStartedAt().AsTime()).Seconds() * (1 - s.Float64()/2)
	s.add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ContainerFinish{ContainerFinish: &weftv1.ContainerFinishData{
		Id: start.GetId(), FinishedAt: timestamppb.New(s.now), ExitStatus: exit, PeakMemoryBytes: s.Int64N(4 << 30), CpuMs: 5,
		MemoryMibSeconds: float64(start.GetResources().GetMemoryMib()) * seconds, VcoreSeconds: start.GetResources().GetVcores() * seconds,
	}}})
}

func (s *story) skip(app ids.App) {
	s.add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_TaskSkip{TaskSkip: &weftv1.TaskSkipData{
		ApplicationId: app.String(), Place: int32(len(s.records)), Cause: strings.Repeat("é", 300), SkippedAt: timestamppb.New(s.now),
	}}})
}

func (s *story) failAttempt(app ids.App) {
	s.add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_AttemptFinish{AttemptFinish: &weftv1.ApplicationAttemptFinishData{
		Id: ids.Attempt{App: app, Number: 1}.String(), State: weftv1.AttemptState_FAILED,
	}}})
}

func (s *story) finish(app ids.App) {
	for i, c := range slices.Backward(s.live) {
		if must(ids.ParseContainer(c.GetId())).App() == app {
			s.end(i, -107)
		}
	}
	s.add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ApplicationFinish{ApplicationFinish: &weftv1.ApplicationFinishData{
		Id: app.String(), FinishedAt: timestamppb.New(s.now), FinalStatus: weftv1.FinalStatus_Value(1 + s.IntN(3)), FinalQueue: queues[s.IntN(len(queues))],
	}}})
}

func randomStory(seed uint64) *story {
	s := newStory(seed)
	var running []ids.App
	for range 400 {
		s.now = s.now.Add(time.Duration(s.IntN(3)*s.IntN(5000)) * time.Millisecond)
		switch n := s.IntN(20); {
		case n < 2 || len(running) == 0:
			running = append(running, s.submit())
		case n < 3:
			i := s.IntN(len(running))
			s.failAttempt(running[i])
			s.finish(running[i])
			running = slices.Delete(running, i, i+1)
		case n < 4:
			s.skip(running[s.IntN(len(running))])
		case n < 12 || len(s.live) == 0:
			s.grant(running[s.IntN(len(running))])
		default:
			s.end(s.IntN(len(s.live)), int32(s.IntN(2)))
		}
	}
	return s
}

func (s *story) edges(every time.Duration) (edges []*timestamppb.Timestamp) {
	for at := epoch; at.Before(s.now.Add(2 * every)); at = at.Add(every) {
		edges = append(edges, timestamppb.New(at))
	}
	return edges
}

func listAll(t *testing.T, x *Index, r *weftv1.ListHistoryRequest) (all []*weftv1.HistorySummary) {
	for r = proto.CloneOf(r); ; {
		reply := must(x.List(t.Context(), r, Present{Now: epoch.Add(time.Hour)}))
		if all, r.Page = append(all, reply.GetApplications()...), reply.GetNextPage(); !reply.GetMore() {
			return all
		}
	}
}

// answers asks everything.
func (s *story) answers(t *testing.T, x *Index) (all []proto.Message) {
	for order := range weftv1.ListHistoryRequest_VCORE_SECONDS + 1 {
		all = append(all, must(x.List(t.Context(), &weftv1.ListHistoryRequest{Order: order, Limit: 1000}, Present{Now: epoch.Add(time.Hour)})))
	}
	all = append(all,
		must(x.Outline(t.Context(), &weftv1.OutlineHistoryRequest{})), must(x.Outline(t.Context(), &weftv1.OutlineHistoryRequest{DetailedType: "other"})),
		must(x.List(t.Context(), &weftv1.ListHistoryRequest{Tag: "all"}, Present{Now: epoch.Add(time.Hour)})), must(x.Show(t.Context(), &weftv1.ShowHistoryRequest{Node: "n1"})),
		must(x.Usage(t.Context(), &weftv1.HistoryUsageRequest{Edges: s.edges(time.Minute), ByUser: true, ByGroup: true, ByQueue: true}, Present{Now: s.now})))
	for _, app := range listAll(t, x, &weftv1.ListHistoryRequest{}) {
		all = append(all,
			must(x.Show(t.Context(), &weftv1.ShowHistoryRequest{Id: app.GetId()})), must(x.Show(t.Context(), &weftv1.ShowHistoryRequest{Id: app.GetId(), Failed: true})),
			must(x.Usage(t.Context(), &weftv1.HistoryUsageRequest{ApplicationId: app.GetId()}, Present{Now: s.now})))
	}
	return all
}

func TestAnIndexThatHasAgedEqualsOneMadeFromWhatIsLeft(t *testing.T) {
	for seed := range uint64(4) {
		s, first := randomStory(seed), 1
		aged := open(t, t.TempDir(), nil)
		for read := 0; read < len(s.records); {
			next := min(read+1+s.IntN(40), len(s.records))
			must(0, aged.Add(t.Context(), s.records[read:next]))
			read, first = next, min(first+s.IntN(20), next)
			must(0, aged.Expire(t.Context(), uint64(first)))
			must(aged.Outline(t.Context(), &weftv1.OutlineHistoryRequest{})) // which fills its cache
		}
		got, want := s.answers(t, aged), s.answers(t, open(t, t.TempDir(), s.records[first-1:]))
		for i := range want {
			if !proto.Equal(got[i], want[i]) {
				t.Fatalf("seed %d, answer %d:\n got %v\nwant %v", seed, i, got[i], want[i])
			}
		}

		must(0, aged.Expire(t.Context(), math.MaxInt64))
		if _, err := aged.List(t.Context(), &weftv1.ListHistoryRequest{Queue: "x"}, Present{Now: epoch.Add(time.Hour)}); err != nil {
			t.Errorf("seed %d: with no record left, %v", seed, err)
		}
		for _, table := range []string{"things", "apps", "tags", "load", "app_load"} {
			var rows int
			if must(0, aged.readers.QueryRowContext(t.Context(), "SELECT count(*) FROM "+table).Scan(&rows)); rows > 0 {
				t.Errorf("seed %d: with no record left, %s has %d rows", seed, table, rows)
			}
		}
	}
}

func TestUsageIsEachContainersShareOfEachPeriod(t *testing.T) {
	for seed := range uint64(3) {
		s := randomStory(seed)
		s.now = s.now.Add(1234 * time.Millisecond)
		x := open(t, t.TempDir(), s.records)
		var containers []*weftv1.ContainerHistoryData
		for _, app := range s.apps {
			containers = append(containers, must(x.Show(t.Context(), &weftv1.ShowHistoryRequest{Id: app.GetId()})).GetContainers()...)
		}
		share := func(user string, from, to time.Time) (mib, lived float64) {
			for _, c := range containers {
				began, ended := c.GetStart().GetStartedAt().AsTime(), cmp.Or(c.GetFinish().GetFinishedAt(), timestamppb.New(s.now)).AsTime()
				within := float64(min(ended.UnixMilli(), to.UnixMilli())-max(began.UnixMilli(), from.UnixMilli())) / 1000
				if size := float64(c.GetStart().GetResources().GetMemoryMib()); within > 0 && c.GetStart().GetUser() == user {
					if c.GetFinish() != nil {
						size = c.GetFinish().GetMemoryMibSeconds() / ended.Sub(began).Seconds()
					}
					mib, lived = mib+size*within, lived+within
				}
			}
			return mib, lived
		}
		// A container's average size is rounded to a MiB in each period, but not in the whole.
		for tolerance, edges := range map[float64][]*timestamppb.Timestamp{1e-6: nil, 0.01: s.edges(30 * time.Second)} {
			rows, all, want := must(x.Usage(t.Context(), &weftv1.HistoryUsageRequest{Edges: edges, ByUser: true}, Present{Now: s.now})).GetRows(), 0.0, 0.0
			for _, row := range rows {
				mib, lived := share(row.GetUser(), row.GetFrom().AsTime(), row.GetTo().AsTime())
				if all += row.GetContainerSeconds(); math.Abs(row.GetMemoryMibSeconds()-mib) > tolerance*(mib+1e5) || math.Abs(row.GetContainerSeconds()-lived) > 1e-6 {
					t.Errorf("seed %d: got %v, want %f MiB-seconds in %f", seed, row, mib, lived)
				}
			}
			for _, user := range users {
				_, lived := share(user, epoch, s.now)
				want += lived
			}
			if math.Abs(all-want) > 1e-3 || want == 0 {
				t.Errorf("seed %d: the rows have %f container-seconds, want %f", seed, all, want)
			}
		}
	}
}

func TestWhatWasUsedCountsAtTheEndForTheUsersGroups(t *testing.T) {
	s := newStory(1)
	for _, c := range []struct {
		group  string
		finish *weftv1.ContainerFinishData
	}{
		{"ads,bio", &weftv1.ContainerFinishData{PeakMemoryBytes: 100 << 20, CpuMs: 30_000, HeldMs: 60_000}}, // an outage took the rest
		{"bio", &weftv1.ContainerFinishData{PeakMemoryBytes: 100 << 20}},                                    // as the first release wrote it
		{"biology", &weftv1.ContainerFinishData{HeldMs: 60_000}},                                            // its node never said
	} {
		s.grant(s.submit())
		start := s.live[len(s.live)-1]
		start.Group = c.group
		c.finish.Id, c.finish.FinishedAt, c.finish.MemoryMibSeconds, c.finish.VcoreSeconds = start.GetId(), timestamppb.New(epoch.Add(90*time.Second)), 60_000, 120
		s.add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ContainerFinish{ContainerFinish: c.finish}})
	}
	s.now = epoch.Add(100 * time.Second)
	x := open(t, t.TempDir(), s.records)
	for want, r := range map[string]*weftv1.HistoryUsageRequest{
		"[ads,bio 30/120 6000/60000 bio 0/120 9000/60000 biology 0/0 0/0]": {ByGroup: true},
		"[ 0/0 0/0  30/240 15000/120000]":                                  {Edges: s.edges(time.Minute)},
		"[ads,bio 30/120 6000/60000 bio 0/120 9000/60000]":                 {ByGroup: true, Group: "bio"},
	} {
		var got []string
		for _, row := range must(x.Usage(t.Context(), r, Present{Now: s.now})).GetRows() {
			got = append(got, fmt.Sprintf("%s %g/%g %g/%g", row.GetGroup(), row.GetCpuSeconds(), row.GetMeasuredVcoreSeconds(), row.GetPeakMemoryMibSeconds(), row.GetMeasuredMemoryMibSeconds()))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%v gives %v, want %s", r, got, want)
		}
	}
}

func TestContainersAndGPUsAreNotChargedForAnOutage(t *testing.T) {
	for heldMillis, want := range map[int64]string{
		90_000: "[60 180 30 90 90 270]",
		89_999: "[60 180 29.999 89.997 90 269.997]",
		45_000: "[30 90 15 45 90 135]",
		0:      "[60 180 30 90 90 270]", // as the first release wrote it
	} {
		s := newStory(1)
		s.grant(s.submit())
		start := s.live[0]
		start.Resources.Others = map[string]int64{"gpu": 3}
		finish := &weftv1.ContainerFinishData{Id: start.GetId(), FinishedAt: timestamppb.New(epoch.Add(90 * time.Second)), HeldMs: heldMillis}
		s.add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ContainerFinish{ContainerFinish: finish}})
		s.now = epoch.Add(100 * time.Second)
		var got []float64
		x := open(t, t.TempDir(), s.records)
		for _, r := range []*weftv1.HistoryUsageRequest{{Edges: s.edges(time.Minute)}, {ApplicationId: s.apps[0].GetId()}} {
			for _, row := range must(x.Usage(t.Context(), r, Present{Now: s.now})).GetRows() {
				got = append(got, row.GetContainerSeconds(), row.GetGpuSeconds())
			}
		}
		if fmt.Sprint(got) != want {
			t.Errorf("three GPUs held for %d ms of 90 s give container- and GPU-seconds of %v by minute and then for the application, want %s", heldMillis, got, want)
		}
	}
}

func TestListsAreFilteredSortedAndPaged(t *testing.T) {
	s := randomStory(9)
	x := open(t, t.TempDir(), s.records)
	everything := listAll(t, x, &weftv1.ListHistoryRequest{Limit: 1000})
	type app = *weftv1.HistorySummary
	start := func(a app) *weftv1.ApplicationStartData { return a.GetApplication().GetStart() }
	queue := func(a app) string { return cmp.Or(a.GetApplication().GetFinish().GetFinalQueue(), start(a).GetQueue()) }
	middle := start(everything[len(everything)/2]).GetStartedAt()
	for r, passes := range map[*weftv1.ListHistoryRequest]func(app) bool{
		{User: "o'%"}:              func(a app) bool { return start(a).GetUser() == "o'%" },
		{Name: "éTUDE_1"}:          func(a app) bool { return strings.HasPrefix(start(a).GetName(), "Étude_1") },
		{Queue: "etl"}:             func(a app) bool { return queue(a) == "root.p.etl" },
		{Queue: "root.p"}:          func(a app) bool { return strings.HasPrefix(queue(a), "root.p.") },
		{Tag: "t1", User: "ann"}:   func(a app) bool { return start(a).GetTags()[1] == "t1" && start(a).GetUser() == "ann" },
		{Since: middle}:            func(a app) bool { return !start(a).GetStartedAt().AsTime().Before(middle.AsTime()) },
		{Until: middle}:            func(a app) bool { return start(a).GetStartedAt().AsTime().Before(middle.AsTime()) },
		{Statuses: statuses(0)}:    func(a app) bool { return a.GetApplication().GetFinish() == nil },
		{Statuses: statuses(2, 3)}: func(a app) bool { return a.GetApplication().GetFinish().GetFinalStatus() > 1 },
	} {
		want := slices.DeleteFunc(slices.Clone(everything), func(a app) bool { return !passes(a) })
		r.Limit = 3
		if got := listAll(t, x, r); len(want) == 0 || len(want) == len(everything) || !slices.EqualFunc(got, want, func(a, b app) bool { return proto.Equal(a, b) }) {
			t.Errorf("%v gives %d of %d applications, want %d", r, len(got), len(everything), len(want))
		}
	}
	for order, compare := range map[weftv1.ListHistoryRequest_Order]func(a, b app) int{
		weftv1.ListHistoryRequest_NEWEST:     func(a, b app) int { return cmp.Compare(b.GetId(), a.GetId()) },
		weftv1.ListHistoryRequest_NAME:       func(a, b app) int { return cmp.Compare(start(a).GetName(), start(b).GetName()) },
		weftv1.ListHistoryRequest_QUEUE:      func(a, b app) int { return cmp.Compare(queue(a), queue(b)) },
		weftv1.ListHistoryRequest_CONTAINERS: func(a, b app) int { return cmp.Compare(b.GetTotals().GetContainers(), a.GetTotals().GetContainers()) },
		weftv1.ListHistoryRequest_VCORE_SECONDS: func(a, b app) int {
			return cmp.Compare(b.GetTotals().GetVcoreSeconds(), a.GetTotals().GetVcoreSeconds())
		},
	} {
		got, turned := listAll(t, x, &weftv1.ListHistoryRequest{Order: order, Limit: 4}), listAll(t, x, &weftv1.ListHistoryRequest{Order: order, Reverse: true, Limit: 5})
		slices.Reverse(turned)
		if len(got) != len(everything) || !slices.IsSortedFunc(got, compare) || !slices.EqualFunc(got, turned, func(a, b app) bool { return a.GetId() == b.GetId() }) {
			t.Errorf("by %v there are %d of %d, or they are out of order", order, len(got), len(everything))
		}
	}
	page := must(x.List(t.Context(), &weftv1.ListHistoryRequest{Limit: 1}, Present{Now: epoch.Add(time.Hour)})).GetNextPage()
	for want, r := range map[string]*weftv1.ListHistoryRequest{
		"root.p.x, root.q.x": {Queue: "x"}, "not a page": {Page: "x"}, "of this list": {Page: page, Order: weftv1.ListHistoryRequest_USER},
		"direction": {Page: page, Reverse: true},
	} {
		if _, err := x.List(t.Context(), r, Present{Now: epoch.Add(time.Hour)}); !errors.Is(err, apierr.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v", r, err)
		}
	}
}

func TestManyMatchesAreSortedAsFewAre(t *testing.T) {
	s := newStory(1)
	for range fewApps {
		s.submit()
	}
	x := open(t, t.TempDir(), s.records)
	want := slices.MinFunc(s.apps, func(a, b *weftv1.ApplicationStartData) int { return cmp.Compare(a.GetName(), b.GetName()) }).GetId()
	for order := range weftv1.ListHistoryRequest_VCORE_SECONDS + 1 {
		got := must(x.List(t.Context(), &weftv1.ListHistoryRequest{Tag: "all", Order: order}, Present{Now: epoch.Add(time.Hour)})).GetApplications()
		if len(got) != defaultListed || order == weftv1.ListHistoryRequest_NAME && got[0].GetId() != want {
			t.Errorf("by %v, the list is %v", order, got)
		}
	}
}

func statuses(values ...weftv1.FinalStatus_Value) []weftv1.FinalStatus_Value { return values }

func TestASampleMissesNoFailureAndNoSurvivor(t *testing.T) {
	s := newStory(1)
	app := s.submit()
	var notable []string
	for i := range 5000 {
		s.grant(app)
		switch last := s.live[len(s.live)-1].GetId(); {
		case i%1000 == 1:
			notable = append(notable, last)
			s.end(len(s.live)-1, 1)
		case i%1000 == 2 && i < 3000:
			notable = append(notable, last)
		default:
			s.end(len(s.live)-1, 0)
		}
		if i == 3000 {
			s.failAttempt(app)
			for len(s.live) > 0 {
				s.end(0, 0)
			}
		}
	}
	x := open(t, t.TempDir(), s.records)
	sample := must(x.Show(t.Context(), &weftv1.ShowHistoryRequest{Id: app.String(), Sample: true})).GetContainers()
	if len(sample) < 900 || len(sample) > 1100 {
		t.Errorf("it has %d containers", len(sample))
	}
	for _, id := range notable {
		if !slices.ContainsFunc(sample, func(c *weftv1.ContainerHistoryData) bool { return c.GetStart().GetId() == id }) {
			t.Errorf("it lacks %s", id)
		}
	}
	for failed, want := range map[bool]int{false: 5001, true: 5} {
		got := 0
		for r := (&weftv1.ShowHistoryRequest{Id: app.String(), Failed: failed, Limit: int32(want/3 + 1)}); got == 0 || r.GetPage() != ""; {
			reply := must(x.Show(t.Context(), r))
			got, r.Page = got+len(reply.GetAttempts())+len(reply.GetContainers()), reply.GetNextPage()
		}
		if got != want {
			t.Errorf("the pages have %d things, want %d", got, want)
		}
	}
}

func TestCopiesShareAFolderAndADamagedFileIsReplaced(t *testing.T) {
	dir, s := t.TempDir()+"/a ?#% folder", randomStory(1)
	first := open(t, dir, s.records)
	if _, read := open(t, dir, nil).Position(); read != 0 {
		t.Errorf("a second copy has the first one's %d records", read)
	}
	must(0, first.Close())
	again := open(t, dir, nil)
	if _, read := again.Position(); read != uint64(len(s.records)) {
		t.Errorf("opened again, it has %d of %d records", read, len(s.records))
	}
	must(0, again.Close())
	must(0, os.WriteFile(again.path, []byte(strings.Repeat("not a database", 100)), 0o600))
	if _, read := open(t, dir, nil).Position(); read != 0 {
		t.Errorf("a damaged file has %d records", read)
	}
	if !again.Gone() {
		t.Error("a closed index passes for the one that has its path now")
	}
}

func TestDamageAnywhereIsKnownForWhatItIs(t *testing.T) {
	s := randomStory(1)
	whole := open(t, t.TempDir(), s.records[:len(s.records)/2])
	must(0, whole.Close())
	file, met := must(os.ReadFile(whole.path)), 0
	for range 40 {
		harmed := slices.Clone(file)
		for range 20 {
			harmed[s.IntN(len(harmed))] = byte(s.Int())
		}
		must(0, os.WriteFile(whole.path, harmed, 0o600))
		x := must(Open(t.Context(), filepath.Dir(filepath.Dir(whole.path))))
		_, listing := x.List(t.Context(), &weftv1.ListHistoryRequest{Queue: "root", Order: weftv1.ListHistoryRequest_NAME}, Present{Now: epoch.Add(time.Hour)})
		_, summing := x.Usage(t.Context(), &weftv1.HistoryUsageRequest{ByUser: true}, Present{Now: s.now})
		for _, err := range []error{listing, summing, x.Add(t.Context(), s.records[len(s.records)/2:]), x.Expire(t.Context(), math.MaxInt64)} {
			if Damaged(err) {
				met++
			} else if err != nil && !errors.Is(err, apierr.Invalid) {
				t.Error(err)
			}
		}
		must(0, x.Discard())
	}
	if met == 0 {
		t.Error("no damage was met")
	}
}

// The index holds a million containers over ten days. A tenth are in one application, and the rest in applications of
// nine. The times leave out NATS.
func BenchmarkMillionInHistory(b *testing.B) {
	s, x := newStory(1), open(b, b.TempDir(), nil)
	large, added, adding := s.submit(), 0, time.Duration(0)
	for range 100_000 {
		app := s.submit()
		s.grant(large)
		for range 9 {
			s.grant(app)
			s.now = s.now.Add(time.Second)
			s.end(len(s.live)-1, int32(s.IntN(100)/99))
		}
		s.end(0, 0)
		if s.finish(app); len(s.records)-added >= 10_000 || len(s.apps) > 100_000 {
			began := time.Now()
			must(0, x.Add(b.Context(), s.records[added:]))
			clear(s.records[added:])
			added, adding = len(s.records), adding+time.Since(began)
		}
	}
	b.Logf("%d records were added at %.0f a second, and take %d MiB", added, float64(added)/adding.Seconds(), must(os.Stat(x.path)).Size()>>20)
	often := s.edges(20 * time.Second)
	for _, c := range []struct {
		name    string
		request proto.Message
	}{
		{"newest", &weftv1.ListHistoryRequest{}},
		{"user_queue_status", &weftv1.ListHistoryRequest{User: "ann", Queue: "p", Statuses: statuses(2, 3)}},
		{"tag", &weftv1.ListHistoryRequest{Tag: "t1"}},
		{"time", &weftv1.ListHistoryRequest{Since: timestamppb.New(epoch), Until: timestamppb.New(epoch.Add(120 * time.Hour))}},
		{"no_such_name", &weftv1.ListHistoryRequest{Name: "none"}},
		{"user_by_cost", &weftv1.ListHistoryRequest{User: "ann", Order: weftv1.ListHistoryRequest_VCORE_SECONDS}},
		{"small_app", &weftv1.ShowHistoryRequest{Id: s.apps[50_000].GetId()}},
		{"large_app_page", &weftv1.ShowHistoryRequest{Id: large.String(), Limit: 100}},
		{"large_app_sample", &weftv1.ShowHistoryRequest{Id: large.String(), Sample: true}},
		{"large_app_usage", &weftv1.HistoryUsageRequest{ApplicationId: large.String(), Edges: s.edges(time.Hour)}},
		{"usage_last_hour", &weftv1.HistoryUsageRequest{ByQueue: true, Edges: often[len(often)-181:]}},
		{"usage_all", &weftv1.HistoryUsageRequest{ByUser: true}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				switch r := c.request.(type) {
				case *weftv1.ListHistoryRequest:
					must(x.List(b.Context(), r, Present{Now: epoch.Add(time.Hour)}))
				case *weftv1.ShowHistoryRequest:
					must(x.Show(b.Context(), r))
				case *weftv1.HistoryUsageRequest:
					must(x.Usage(b.Context(), r, Present{Now: s.now}))
				}
			}
		})
	}
}
