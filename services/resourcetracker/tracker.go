// Package resourcetracker is the service that nodes talk to. It owns their liveness, turns their changes
// into commands, and tells them what to run.
package resourcetracker

import (
	"context"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/service/liveness"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/ids"
)

// Tracker is one copy of the service.
type Tracker struct {
	config  config.Config
	core    host.Core
	edge    host.Edge
	monitor *host.Monitor
	log     *zap.Logger

	journal journal.Edge
	live    *liveness.Watch[registration]
	term    atomic.Uint64 // 0 unless this copy leads, and has committed its term
	pushes  pushes

	// By node, the last heartbeat if that differed from the state.
	differed sync.Map
	// By node, its *nodeHealth.
	health sync.Map
	// By node, the last session whose manager said that it was told to stop.
	stopped sync.Map
}

type registration struct {
	node    ids.Node
	session state.Session
}

// New starts nothing.
func New(cfg config.Config, core host.Core, edge host.Edge, monitor *host.Monitor, log *zap.Logger) *Tracker {
	return &Tracker{config: cfg, core: core, edge: edge, monitor: monitor, log: log, live: liveness.New[registration](cfg.Timeouts.NodeExpiry)}
}

// Run stands by and leads in turn, until ctx ends or the journal cannot be followed.
func (t *Tracker) Run(ctx context.Context) error {
	j, err := journal.Open(ctx, t.core.JS, t.config.Replicas, t.log)
	if err != nil {
		return err
	}
	l, err := lease.Open(ctx, t.core.JS, "resourcetracker", t.config.Timeouts.Lease, t.config.Replicas, t.log)
	if err != nil {
		return err
	}
	return journal.RunEdge(ctx, j, journal.Observer{Loaded: t.loaded, Event: t.observe, Batch: t.flush}, func(ctx context.Context, edge journal.Edge) error {
		t.journal = edge
		t.monitor.Ready()
		return l.Lead(ctx, t.lead)
	})
}

func (t *Tracker) lead(ctx context.Context, tenure *lease.Tenure) error {
	if err := t.journal.ClaimTerm(ctx, journalpb.Role_ROLE_TRACKER, tenure.Term); err != nil {
		return err
	}
	defer t.term.Store(0)
	server := bus.NewServer(ctx, t.edge.Conn, "", t.monitor.Metrics, t.log)
	_ = t.journal.Read(func(s *state.State) error { // between two batches, so that no order falls in between
		t.term.Store(uint64(tenure.Term))
		for _, node := range s.Nodes {
			t.healthOf(node.Name).resetSilence()
		}
		bus.Route(server, bus.Node, "register", t.register)
		bus.Route(server, bus.Node, "heartbeat", t.heartbeat)
		bus.Route(server, bus.Node, "sync", t.sync)
		bus.Route(server, bus.Node, "report", t.report)
		bus.Route(server, bus.Node, "leave", t.leave)
		t.announce(s)
		for _, node := range s.Nodes {
			if node.Running() {
				bus.Node.AnnounceLeader(t.edge.Conn, ids.Token(node.Name))
			}
		}
		return nil
	})
	server.Go(func(ctx context.Context) {
		t.live.Run(ctx, tenure.Unbroken, func(r registration) { t.expire(ctx, tenure.Term, r) })
	})
	return server.Wait()
}

func (t *Tracker) loaded(s *state.State, _ *journalpb.SnapshotHead) {
	t.live.Clear()
	for _, node := range s.Nodes {
		if node.Running() {
			t.live.Expect(registration{node.Name, node.Session})
		}
	}
	if t.term.Load() != 0 {
		t.announce(s)
	}
}

func (t *Tracker) observe(s *state.State, event *journalpb.Event, change state.Change) {
	switch node := change.Node; event.GetKind().(type) {
	case *journalpb.Event_NodeRegistered:
		t.healthOf(node.Name).resetSilence()
		t.live.Forget(registration{node.Name, node.Session - 1})
		t.live.Expect(registration{node.Name, node.Session})
	case *journalpb.Event_NodeLeft:
		t.live.Forget(registration{node.Name, node.Session})
	case *journalpb.Event_ContainerGranted, *journalpb.Event_ContainerLaunched, *journalpb.Event_ContainerStarted, *journalpb.Event_ContainerStopping:
		if change.Container.Started && !event.GetContainerGranted().GetSuccessor() && t.term.Load() != 0 {
			t.pushes.add(node, order(s, change.Container))
		}
	case *journalpb.Event_SuccessorQueued:
		if q := change.Successors; t.term.Load() != 0 {
			t.pushes.add(q.Node, successorOrder(s, q, q.Newest()))
		}
	case *journalpb.Event_SuccessorsRecalled:
		if q := change.Successors; t.term.Load() != 0 {
			orders := make([]*weftv1.Order, len(q.Successors))
			for i, next := range q.Successors {
				orders[i] = successorOrder(s, q, next)
			}
			t.pushes.add(q.Node, orders...)
		}
	case *journalpb.Event_AppEnded:
		if t.term.Load() != 0 {
			for _, node := range change.FoldersOn {
				t.pushes.addSync(node) // from which it learns to remove the folder
			}
		}
	case *journalpb.Event_ContainerResized:
		if change.Container.Phase == state.PhaseStarted && t.term.Load() != 0 {
			t.pushes.add(node, resize(s, change.Container))
		}
	}
}

func (t *Tracker) expire(ctx context.Context, term state.Term, r registration) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	_, err := t.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_ExpireNode{ExpireNode: &journalpb.ExpireNode{
		Term: uint64(term), Node: string(r.node), Session: uint64(r.session), Outage: t.live.Outage(), Stopped: t.wasStopped(r),
		// It may have lived until its next heartbeat was due, and that one may have been late.
		DownMs: (t.config.Timeouts.NodeExpiry - 2*t.heartbeatInterval()).Milliseconds(),
	}}})
	t.log.Warn("a node is silent", zap.String("node", string(r.node)), zap.Bool("given_up", err == nil), zap.Error(err))
}

func (t *Tracker) wasStopped(r registration) bool {
	session, ok := t.stopped.Load(r.node)
	return ok && session == r.session
}
