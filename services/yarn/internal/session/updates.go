package session

import (
	"cmp"
	"context"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/status"
)

// exitStopped is YARN's status for a container that its master stopped at the node. To Weft that is a release.
const exitStopped = -105

// readUpdates puts every new update in the next reply.
func (s *Session) readUpdates(ctx context.Context) error {
	for reply := (&weftv1.AllocateReply{More: true}); reply.GetMore(); s.read = reply.GetCursor() {
		if err := s.master.Call(ctx, "allocate", &weftv1.AllocateRequest{Cursor: s.read, ManualCommit: true}, reply); err != nil {
			return err
		}
		var named []string
		for _, u := range reply.GetUpdates() {
			if node := cmp.Or(u.GetGranted().GetNode(), u.GetNodeChanged().GetNode()); node != "" {
				named = append(named, node)
			}
		}
		view, err := s.gateway.Nodes.View(ctx, s.user, named...)
		if err != nil {
			return err
		}
		s.view, s.next.Headroom = view, wire.Resource(reply.GetHeadroom())
		for _, u := range reply.GetUpdates() {
			s.applyUpdate(u)
		}
	}
	return nil
}

func (s *Session) applyUpdate(update *weftv1.Update) {
	switch u := update.GetKind().(type) {
	case *weftv1.Update_Granted:
		// Those of earlier attempts were dealt with by takeOver. An earlier session's ask has been made again.
		if idOf(u.Granted.GetId()).Attempt == s.Attempt && !s.table.Offer(u.Granted) {
			s.discard(u.Granted)
		}
	case *weftv1.Update_Completed:
		s.completed(u.Completed)
	case *weftv1.Update_Changed:
		s.resized(u.Changed)
	case *weftv1.Update_Refused:
		s.notResized(u.Refused)
	case *weftv1.Update_Preempting:
		if c := u.Preempting.GetContainer(); s.shows(c) {
			s.doomed[c.GetId()] = true
		}
	case *weftv1.Update_Spared:
		delete(s.doomed, u.Spared.GetId())
	case *weftv1.Update_NodeChanged:
		s.next.ChangedNodes = append(s.next.ChangedNodes, s.view.Changed(u.NodeChanged))
	}
}

func (s *Session) shows(c *weftv1.Container) bool {
	return !s.hidden[c.GetId()] && (s.keeps || idOf(c.GetId()).Attempt == s.Attempt)
}

func (s *Session) completed(end *weftv1.Completion) {
	c, exit := end.GetContainer(), end.GetExitStatus()
	if _, stopped := s.stopped.LoadAndDelete(c.GetId()); stopped && exit == int32(status.ExitAborted) {
		exit = exitStopped
	}
	if !s.table.Ended(c.GetId()) && s.shows(c) {
		s.next.Completed = append(s.next.Completed, &hadooppb.ContainerStatus{
			Id: wire.ContainerID(idOf(c.GetId())), State: hadooppb.ContainerState_COMPLETE.Enum(),
			ExitStatus: &exit, Diagnostics: new(end.GetDiagnostics()), Size: wire.Resource(c.GetResources()),
		})
	}
	delete(s.hidden, c.GetId())
	delete(s.doomed, c.GetId())
	delete(s.resizes, c.GetId())
}

// container describes one to the master, and sees to it that a token for its node goes along.
func (s *Session) container(c *weftv1.Container) *hadooppb.Container {
	id, node := idOf(c.GetId()), s.mention(c.GetNode())
	out := &hadooppb.Container{
		Id: wire.ContainerID(id), Node: node, NodeHttpAddress: new(wire.Address(node)), Token: s.gateway.Mint.ContainerToken(id, node),
		Size: wire.Resource(c.GetResources()), Priority: wire.Priority(c.GetPriority()),
		ExecutionType: wire.Execution(c.GetOpportunistic()), Version: new(c.GetVersion()),
	}
	if request, known := s.requests[c.GetId()]; known {
		out.Priority, out.RequestId = wire.Priority(request.Priority), &request.RequestID
	}
	return out
}
