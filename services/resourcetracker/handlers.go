package resourcetracker

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/digest"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

func (t *Tracker) register(ctx context.Context, node ids.Node, r *weftv1.RegisterNodeRequest) (proto.Message, error) {
	if err := check.RegisterNode(r); err != nil {
		return nil, err
	}
	if err := t.refuseClone(ctx, node, r); err != nil {
		return nil, err
	}
	outcome, err := t.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_RegisterNode{
		RegisterNode: &journalpb.RegisterNode{Node: string(node), Request: r},
	}})
	return &weftv1.RegisterNodeReply{HeartbeatMs: int32(t.heartbeatInterval().Milliseconds()), Session: outcome.GetSession(), Term: t.term.Load()}, err
}

func (t *Tracker) heartbeatInterval() time.Duration {
	return min(time.Second, t.config.Timeouts.NodeExpiry/5)
}

func (t *Tracker) report(ctx context.Context, node ids.Node, r *weftv1.ReportRequest) (proto.Message, error) {
	if err := check.Report(r); err != nil {
		return nil, err
	}
	t.live.Heard(registration{node, state.Session(r.GetSession())})
	_, err := t.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_ReportExits{
		ReportExits: &journalpb.ReportExits{Node: string(node), Request: r, AfterStop: t.wasStopped(registration{node, state.Session(r.GetSession() - 1)})},
	}})
	return &weftv1.ReportReply{Term: t.term.Load()}, err
}

func (t *Tracker) leave(ctx context.Context, node ids.Node, r *weftv1.LeaveRequest) (proto.Message, error) {
	if err := check.Report(&weftv1.ReportRequest{Exits: r.GetExits()}); err != nil {
		return nil, err
	}
	_, err := t.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_LeaveNode{
		LeaveNode: &journalpb.LeaveNode{Node: string(node), Session: r.GetSession(), Exits: r.GetExits()},
	}})
	return nil, err
}

// heartbeat asks a node that differs from the state to sync, and writes only a change of its health.
func (t *Tracker) heartbeat(ctx context.Context, name ids.Node, beat *weftv1.Heartbeat) (proto.Message, error) {
	session := state.Session(beat.GetSession())
	t.live.Heard(registration{name, session})
	if beat.GetStopping() {
		t.stopped.Store(name, session)
	}
	if beat.GetTerm() > t.term.Load() {
		return nil, nil //nolint:nilnil // the node has heard from a newer tracker, and this one may be behind it
	}
	var lasting bool
	var health *journalpb.ReportHealth
	var schedulerTerm state.Term
	err := t.journal.Read(func(s *state.State) error {
		node, err := s.NodeIn(name, session)
		if err == nil {
			schedulerTerm = s.Terms[journalpb.Role_ROLE_SCHEDULER]
			lasting, health = t.differs(node, beat), t.healthOf(name).noteHeartbeat(node, beat, schedulerTerm)
		}
		return err
	})
	if err != nil || lasting {
		t.send(name, &weftv1.Push{Session: beat.GetSession(), Sync: true})
	}
	return nil, t.reportHealth(ctx, health, schedulerTerm)
}

// differs reports a difference that has lasted for two heartbeats. A shorter one is an order or a report
// on its way, which on a busy node is all the time.
func (t *Tracker) differs(node *state.Node, beat *weftv1.Heartbeat) bool {
	type view struct{ position, digest uint64 }
	theirs := view{position: beat.GetPosition()}
	if theirs.position == node.Orders {
		var ours digest.Sum
		for _, c := range node.Containers {
			if c.Started {
				ours.Add(c.ID(), c.Phase == state.PhaseStopping)
			}
		}
		for _, q := range node.SuccessorQueues {
			for _, next := range q.Successors {
				ours.Add(next.ID(), q.Recalled)
			}
		}
		theirs.digest = beat.GetDigest()
		if theirs.digest == uint64(ours) {
			t.differed.Delete(node.Name)
			return false
		}
	}
	last, _ := t.differed.Swap(node.Name, theirs)
	return last == theirs
}
