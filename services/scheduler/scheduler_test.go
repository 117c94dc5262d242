package scheduler

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/store/ceilings"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a real journal, with a way in to it and no scheduler yet.
type rig struct {
	*testing.T
	core host.Core
	edge journal.Edge
}

func newRig(t *testing.T) *rig {
	t.Helper()
	conn := natstest.Start(t)
	js, _ := jetstream.New(conn)
	r := &rig{T: t, core: host.Core{Conn: conn, JS: js}}
	j, err := journal.Open(t.Context(), js, 1, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	edges := make(chan journal.Edge)
	r.background(func(ctx context.Context) error {
		return journal.RunEdge(ctx, j, journal.Observer{}, func(ctx context.Context, edge journal.Edge) error {
			edges <- edge
			<-ctx.Done()
			return ctx.Err()
		})
	})
	r.edge = <-edges
	return r
}

func (r *rig) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := run(ctx); !errors.Is(err, context.Canceled) {
			r.Errorf("stopped by itself: %v", err)
		}
	})
	stop = func() { cancel(); wg.Wait() }
	r.Cleanup(stop)
	return stop
}

func (r *rig) scheduler() *Scheduler {
	cfg := config.Config{Replicas: 1, Storage: config.DefaultStorage(), Timeouts: config.Timeouts{Lease: time.Second, LaunchExpiry: time.Hour}}
	return New(cfg, r.core, host.Edge{Conn: r.core.Conn}, host.NewMonitor(), zap.NewNop())
}

func (r *rig) do(command *journalpb.Command) *journalpb.Outcome {
	r.Helper()
	outcome, err := r.edge.Submit(r.Context(), command)
	if err != nil {
		r.Fatal(err)
	}
	return outcome
}

func submission(name string) *journalpb.Command {
	return &journalpb.Command{Kind: &journalpb.Command_Submit{Submit: &journalpb.Submit{
		Request: &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Name: name, Unmanaged: true},
	}}}
}

func TestACommandThatPanicsTheEngineIsRefusedAlone(t *testing.T) {
	r := newRig(t)
	s := r.scheduler()
	s.handle = func(e *engine.Engine, now state.Clock, command *journalpb.Command) *journalpb.Outcome {
		outcome := e.Handle(now, command)
		if command.GetSubmit().GetRequest().GetName() == "poison" {
			panic("after its events were applied")
		}
		return outcome
	}
	var callers sync.WaitGroup
	for _, name := range []string{"a", "poison", "b", "poison", "c"} {
		callers.Go(func() {
			if _, err := r.edge.Submit(t.Context(), submission(name)); errors.Is(err, apierr.Internal) != (name == "poison") {
				t.Errorf("%s got %v", name, err)
			}
		})
	}
	r.background(s.Run)
	callers.Wait()
	_ = r.edge.Read(func(st *state.State) error {
		if st.Apps.Len() != 3 {
			t.Errorf("there are %d applications", st.Apps.Len())
		}
		return nil
	})
}

func TestANewLeaderGoesOnAboveTheCeiling(t *testing.T) {
	r := newRig(t)
	stop := r.background(r.scheduler().Run)
	store, _ := ceilings.Open(t.Context(), r.core.JS, 1, zap.NewNop())
	r.do(&journalpb.Command{Kind: &journalpb.Command_RegisterNode{RegisterNode: &journalpb.RegisterNode{
		Node: "n", Request: &weftv1.RegisterNodeRequest{MachineId: uuid.NewString(), Incarnation: 1, Capacity: &weftv1.Resources{MemoryMib: 1 << 30, Vcores: 1 << 20}},
	}}})
	id, _ := ids.ParseApp(r.do(submission("a")).GetApplicationId())
	target := journal.Target(ids.Attempt{App: id, Number: 1})
	r.do(&journalpb.Command{Kind: &journalpb.Command_RegisterMaster{RegisterMaster: &journalpb.RegisterMaster{Target: target}}})
	grant := func(ask int64, count int32) (last, ceiling ids.ContainerNumber) {
		r.do(&journalpb.Command{Kind: &journalpb.Command_Allocate{Allocate: &journalpb.Allocate{Target: target, Asks: []*weftv1.Ask{{Id: ask, Count: count}}}}})
		_ = r.edge.Read(func(st *state.State) error {
			last = st.Apps.Get(1).LastContainer
			return nil
		})
		ceiling, _ = store.Get(t.Context(), id)
		return last, ceiling
	}

	last, ceiling := grant(1, 5000)
	if last != 5000 || ceiling < last {
		t.Fatalf("the last number is %d, and the ceiling %d", last, ceiling)
	}
	stop()
	r.background(r.scheduler().Run)
	if next, raised := grant(2, 1); next != ceiling+1 || raised < next {
		t.Fatalf("after a ceiling of %d, the number is %d and the ceiling %d", ceiling, next, raised)
	}

	r.do(&journalpb.Command{Kind: &journalpb.Command_Kill{Kill: &journalpb.Kill{Target: target}}})
	r.do(submission("b")) // its batch comes after the key is dropped
	if left, err := store.Get(t.Context(), id); left != 0 || err != nil {
		t.Fatalf("the ended application's key is %d, %v", left, err)
	}
}
