package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
)

// load is an engine with nodes, two queues, and unmanaged applications that have registered.
type load struct {
	*testing.B
	engine *engine.Engine
	now    state.Clock
}

func newLoad(b *testing.B, nodes, apps int, capacity *weftv1.Resources) *load {
	l := &load{B: b, engine: engine.New(state.New(), nil, engine.Config{LaunchExpiry: time.Hour}), now: state.Clock{Wall: time.UnixMilli(1)}}
	if err := l.engine.Lead(l.now, 1); err != nil {
		b.Fatal(err)
	}
	l.do(&journalpb.Command{Kind: &journalpb.Command_ApplyQueues{ApplyQueues: &journalpb.ApplyQueues{
		Caller: &journalpb.Caller{Admin: true},
		Config: &weftv1.QueueConfig{Root: &weftv1.QueueSpec{Queues: []*weftv1.QueueSpec{{Name: "q0"}, {Name: "q1"}}}},
	}}})
	for i := range nodes {
		l.do(&journalpb.Command{Kind: &journalpb.Command_RegisterNode{RegisterNode: &journalpb.RegisterNode{
			Node: fmt.Sprint("n", i), Request: &weftv1.RegisterNodeRequest{MachineId: uuid.NewString(), Incarnation: 1, Capacity: capacity},
		}}})
	}
	for i := range apps {
		l.do(&journalpb.Command{Kind: &journalpb.Command_Submit{Submit: &journalpb.Submit{
			Request: &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Queue: fmt.Sprint("q", i%2), Unmanaged: true},
		}}})
		l.do(&journalpb.Command{Kind: &journalpb.Command_RegisterMaster{RegisterMaster: &journalpb.RegisterMaster{Target: target(int32(i + 1))}}})
	}
	l.schedule()
	return l
}

func target(app int32) *journalpb.Target { return &journalpb.Target{Cluster: 1, App: app, Attempt: 1} }

func (l *load) do(command *journalpb.Command) {
	if err := l.engine.Handle(l.now, command).GetError(); err != nil {
		l.Fatal(err)
	}
}

func (l *load) allocate(c *journalpb.Allocate) {
	l.do(&journalpb.Command{Kind: &journalpb.Command_Allocate{Allocate: c}})
}

func (l *load) schedule() (grants []*journalpb.ContainerGranted) {
	l.engine.Schedule(l.now, math.MaxInt)
	for _, event := range l.engine.Take() {
		if grant := event.GetContainerGranted(); grant != nil {
			grants = append(grants, grant)
		}
	}
	return grants
}

// BenchmarkFill times taking in asks of one container each, and granting them all, on an empty cluster.
func BenchmarkFill(b *testing.B) {
	for _, nodes := range []int{5000, 50_000} {
		for _, apps := range []int{2, 20, 100, 1000} {
			b.Run(fmt.Sprintf("nodes=%d/apps=%d", nodes, apps), func(b *testing.B) {
				asks := make([]*weftv1.Ask, 2*nodes/apps)
				for i := range asks {
					asks[i] = &weftv1.Ask{Id: int64(i + 1), Count: 1}
				}
				for range b.N {
					b.StopTimer()
					l := newLoad(b, nodes, apps, &weftv1.Resources{MemoryMib: 3072, Vcores: 3})
					b.StartTimer()
					for app := range int32(apps) {
						for part := range slices.Chunk(asks, 10_000) {
							l.allocate(&journalpb.Allocate{Target: target(app + 1), Asks: part})
						}
					}
					if got := len(l.schedule()); got != 2*nodes {
						b.Fatalf("%d grants", got)
					}
				}
				b.ReportMetric(float64(2*nodes*b.N)/b.Elapsed().Seconds(), "grants/s")
			})
		}
	}
}

// BenchmarkChurn times a full, fragmented cluster with 1,000 applications waiting. Containers are
// released at random, one to a pass of the scheduler, which is the worst case.
func BenchmarkChurn(b *testing.B) {
	for _, nodes := range []int{5000, 50_000} {
		for _, sizes := range []int{1, 16, 1000} {
			b.Run(fmt.Sprintf("nodes=%d/sizes=%d", nodes, sizes), func(b *testing.B) {
				l, random := newLoad(b, nodes, 1000, &weftv1.Resources{MemoryMib: 32 << 10, Vcores: 16}), rand.New(rand.NewPCG(1, 1))
				for app := range 1000 {
					kind := int64(app / 2 % sizes)
					size := &weftv1.Resources{MemoryMib: 1024<<(kind%4) + kind/16, Vcores: float64(1 + kind/4%4)}
					l.allocate(&journalpb.Allocate{Target: target(int32(app + 1)), Asks: []*weftv1.Ask{{Id: 1, Count: 1_000_000, Resources: size}}})
				}
				live, granted := l.schedule(), 0
				for b.Loop() {
					l.now.Engine += time.Millisecond
					i := random.IntN(len(live))
					l.allocate(&journalpb.Allocate{Target: target(live[i].GetApp()), Releases: []int64{live[i].GetContainer()}})
					grants := l.schedule()
					live[i] = live[len(live)-1]
					live, granted = append(live[:len(live)-1], grants...), granted+len(grants)
				}
				b.ReportMetric(float64(granted)/b.Elapsed().Seconds(), "grants/s")
			})
		}
	}
}
