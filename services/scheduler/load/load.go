// Package load times the engine alone, in memory, on a cluster with two queues.
package load

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
	"github.com/weftrm/weft/shared/apierr"
)

// Fill times taking in two asks for each node of an empty cluster, and granting them all. Each ask is for
// one container, and a node holds three. It returns allocations a second.
func Fill(nodes, apps int) (float64, error) { return fill(nodes, apps, 1) }

func fill(nodes, apps, users int) (float64, error) {
	c := newCluster(nodes, apps, users, &weftv1.Resources{MemoryMib: 3072, Vcores: 3})
	want := 2 * nodes
	asks := make([]*weftv1.Ask, want/apps+1)
	for i := range asks {
		asks[i] = &weftv1.Ask{Id: int64(i + 1), Count: 1}
	}
	runtime.GC()
	began := time.Now()
	for app := range apps {
		for part := range slices.Chunk(asks[:(want+app)/apps], 10_000) {
			c.allocate(&journalpb.Allocate{Target: target(int32(app + 1)), Asks: part})
		}
	}
	granted := len(c.schedule())
	rate := float64(granted) / time.Since(began).Seconds()
	if c.err == nil && granted != want {
		return 0, fmt.Errorf("%d asks got %d containers", want, granted)
	}
	return rate, c.check(granted)
}

// Churn times a cluster that is full of containers of 16 sizes, with every application waiting for more.
// Containers are released at random, one to a pass of the scheduler, which is the worst case. It returns
// allocations a second.
func Churn(nodes, apps, releases int) (float64, error) { return churn(nodes, apps, 1, releases) }

func churn(nodes, apps, users, releases int) (float64, error) {
	c := newCluster(nodes, apps, users, &weftv1.Resources{MemoryMib: 32 << 10, Vcores: 16})
	for app := range apps {
		kind := app / 2 % 16 // so that both queues have every size
		size := &weftv1.Resources{MemoryMib: 1024 << (kind % 4), Vcores: float64(1 + kind/4)}
		c.allocate(&journalpb.Allocate{Target: target(int32(app + 1)), Asks: []*weftv1.Ask{{Id: 1, Count: 1_000_000, Resources: size}}})
	}
	live, granted, random := c.schedule(), 0, rand.New(rand.NewPCG(1, 1))
	runtime.GC()
	began := time.Now()
	for ; releases > 0 && len(live) > 0; releases-- {
		c.now.Engine += time.Millisecond
		i := random.IntN(len(live))
		c.allocate(&journalpb.Allocate{Target: target(live[i].GetApp()), Releases: []int64{live[i].GetContainer()}})
		grants := c.schedule()
		live[i] = live[len(live)-1]
		live, granted = append(live[:len(live)-1], grants...), granted+len(grants)
	}
	return float64(granted) / time.Since(began).Seconds(), c.check(len(live))
}

// cluster is an engine with nodes, and unmanaged applications that have registered.
type cluster struct {
	state  *state.State
	engine *engine.Engine
	now    state.Clock
	err    error // the first refusal
}

func newCluster(nodes, apps, users int, capacity *weftv1.Resources) *cluster {
	c := &cluster{state: state.New(), now: state.Clock{Wall: time.UnixMilli(1)}}
	c.engine = engine.New(c.state, nil, engine.Config{LaunchExpiry: time.Hour})
	c.err = c.engine.Lead(c.now, 1)
	c.do(&journalpb.Command{Kind: &journalpb.Command_ApplyQueues{ApplyQueues: &journalpb.ApplyQueues{
		Caller: &journalpb.Caller{Admin: true},
		Config: &weftv1.QueueConfig{Root: &weftv1.QueueSpec{Queues: []*weftv1.QueueSpec{{Name: "q0"}, {Name: "q1"}}}},
	}}})
	for i := range nodes {
		c.do(&journalpb.Command{Kind: &journalpb.Command_RegisterNode{RegisterNode: &journalpb.RegisterNode{
			Node: fmt.Sprint("n", i), Request: &weftv1.RegisterNodeRequest{MachineId: uuid.NewString(), Incarnation: 1, Capacity: capacity},
		}}})
	}
	for i := range apps {
		c.do(&journalpb.Command{Kind: &journalpb.Command_Submit{Submit: &journalpb.Submit{
			Caller:  &journalpb.Caller{User: fmt.Sprint("user", i*users/apps)},
			Request: &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Queue: fmt.Sprint("q", i%2), Unmanaged: true},
		}}})
		c.do(&journalpb.Command{Kind: &journalpb.Command_RegisterMaster{RegisterMaster: &journalpb.RegisterMaster{Target: target(int32(i + 1))}}})
	}
	c.schedule()
	return c
}

func target(app int32) *journalpb.Target { return &journalpb.Target{Cluster: 1, App: app, Attempt: 1} }

func (c *cluster) do(command *journalpb.Command) {
	if c.err == nil {
		c.err = apierr.FromProto(c.engine.Handle(c.now, command).GetError())
	}
}

func (c *cluster) allocate(a *journalpb.Allocate) {
	c.do(&journalpb.Command{Kind: &journalpb.Command_Allocate{Allocate: a}})
}

func (c *cluster) schedule() (grants []*journalpb.ContainerGranted) {
	c.engine.Schedule(c.now, math.MaxInt)
	for _, event := range c.engine.Take() {
		if grant := event.GetContainerGranted(); grant != nil {
			grants = append(grants, grant)
		}
	}
	return grants
}

// check fails unless every command was taken, and the nodes hold as many containers as were counted.
func (c *cluster) check(counted int) error {
	held := 0
	for _, node := range c.state.Nodes {
		held += len(node.Containers)
	}
	if c.err == nil && held != counted {
		return fmt.Errorf("the nodes hold %d containers, and their grants come to %d", held, counted)
	}
	return c.err
}
