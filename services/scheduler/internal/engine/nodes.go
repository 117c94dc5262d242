package engine

import (
	"cmp"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const defaultRack = "/default-rack"

func (e *Engine) registerNode(c *journalpb.RegisterNode, outcome *journalpb.Outcome) error {
	r := c.GetRequest()
	if err := check.RegisterNode(r); err != nil {
		return err
	}
	if c.GetNode() == "" {
		return apierr.New(apierr.Invalid, "node", "is required")
	}
	if node := e.state.Node(ids.Node(c.GetNode())); node != nil {
		switch same := node.MachineID == r.GetMachineId(); {
		case same && node.Running() && node.Incarnation == r.GetIncarnation():
			outcome.Session = uint64(node.Session)
			return nil
		case same && node.Incarnation >= r.GetIncarnation():
			return apierr.New(apierr.Stale, "incarnation", "is %d, and %d has already registered; register with a higher one", r.GetIncarnation(), node.Incarnation)
		case !same && node.Running():
			return apierr.New(apierr.Conflict, "machine_id", "node %s is live on %s with another folder, so the manager on %s is refused; stop that one, or use another name",
				node.Name, node.Host, r.GetHost())
		case node.Running() && node.Occupied() && changesPlace(e.state, node, r):
			// Its containers are counted where it was, so they end before it moves.
			if err := e.removeNode(node.Name, node.Session, weftv1.NodeState_SHUTDOWN, nil); err != nil {
				return err
			}
			fallthrough
		case !node.Running() && node.Occupied():
			return apierr.New(apierr.Unavailable, "", "the lost containers of node %s are still being ended", node.Name)
		}
	}
	if err := checkResourcesAndPartition(e.state, r.GetCapacity(), r.GetPartition()); err != nil {
		return err
	}
	register := func() {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_NodeRegistered{NodeRegistered: &journalpb.NodeRegistered{
			Name: c.GetNode(), MachineId: r.GetMachineId(), Incarnation: r.GetIncarnation(),
			Host: r.GetHost(), Rack: cmp.Or(r.GetRack(), defaultRack), Capacity: e.declareResources(r.GetCapacity()).Trimmed(),
			Partition: r.GetPartition(), Attributes: r.GetAttributes(), Problem: r.GetProblem(), WeftVersion: r.GetWeftVersion(),
		}}})
	}
	if node := e.state.Node(ids.Node(c.GetNode())); node != nil {
		e.unreserveNode(node)
		for _, q := range node.SuccessorQueues { // a new manager does not have them, and cannot tell which ran before a power cut
			e.recall(q)
		}
		e.notifyMasters(node, register)
	} else {
		register()
	}
	outcome.Session = uint64(e.state.Node(ids.Node(c.GetNode())).Session)
	return nil
}

// changesPlace reports whether a registration would put a node in another partition or rack.
func changesPlace(s *state.State, node *state.Node, r *weftv1.RegisterNodeRequest) bool {
	offer := state.Offer{Partition: r.GetPartition()}.With(node.Settings, s.Resources)
	return node.Partition.Name != offer.Partition || node.Rack != cmp.Or(r.GetRack(), defaultRack)
}

func (e *Engine) leaveNode(c *journalpb.LeaveNode) error {
	name, session := ids.Node(c.GetNode()), state.Session(c.GetSession())
	if node := e.state.Node(name); node != nil && node.Session == session && !node.Running() {
		return nil
	}
	last := &weftv1.ReportRequest{Session: c.GetSession(), Exits: c.GetExits()}
	if err := e.reportExits(&journalpb.ReportExits{Node: c.GetNode(), Request: last}); err != nil {
		return err
	}
	return e.removeNode(name, session, weftv1.NodeState_SHUTDOWN, nil)
}

func (e *Engine) expireNode(c *journalpb.ExpireNode) error {
	if err := checkTerm(e.state, journalpb.Role_ROLE_TRACKER, state.Term(c.GetTerm())); err != nil {
		return err
	}
	var crash *journalpb.NodeCrash
	if node := e.state.Node(ids.Node(c.GetNode())); node != nil && !c.GetStopped() {
		crash = crashOf(node.Containers, e.state.Now.Engine-state.Millis(c.GetDownMs()), c.GetOutage())
	}
	return e.removeNode(ids.Node(c.GetNode()), state.Session(c.GetSession()), weftv1.NodeState_LOST, crash)
}

func (e *Engine) removeNode(name ids.Node, session state.Session, to weftv1.NodeState_Value, crash *journalpb.NodeCrash) error {
	node, err := e.state.NodeIn(name, session)
	if err == nil {
		e.unreserveNode(node)
		e.notifyMasters(node, func() {
			e.emit(&journalpb.Event{Kind: &journalpb.Event_NodeLeft{NodeLeft: &journalpb.NodeLeft{Node: int32(node.Number), State: to, Crash: crash}}})
		})
	}
	return err
}
