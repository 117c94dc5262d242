package engine

import (
	"cmp"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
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
		case node.Running() && len(node.Containers) > 0 && e.moves(node, r):
			// Its containers are counted where it was, so they end before it moves.
			if err := e.removeNode(node.Name, node.Session, weftv1.NodeState_SHUTDOWN, nil); err != nil {
				return err
			}
			fallthrough
		case !node.Running() && len(node.Containers) > 0:
			return apierr.New(apierr.Unavailable, "", "the lost containers of node %s are still being ended", node.Name)
		}
	}
	if err := e.roomForKinds(r.GetCapacity(), r.GetPartition()); err != nil {
		return err
	}
	register := func() {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_NodeRegistered{NodeRegistered: &journalpb.NodeRegistered{
			Name: c.GetNode(), MachineId: r.GetMachineId(), Incarnation: r.GetIncarnation(),
			Host: r.GetHost(), Rack: cmp.Or(r.GetRack(), defaultRack), Capacity: e.declare(r.GetCapacity()).Trimmed(),
			Partition: r.GetPartition(), Attributes: r.GetAttributes(), Problem: r.GetProblem(), WeftVersion: r.GetWeftVersion(),
		}}})
	}
	if node := e.state.Node(ids.Node(c.GetNode())); node != nil {
		e.unreserveOn(node)
		e.tellMasters(node, register)
	} else {
		register()
	}
	outcome.Session = uint64(e.state.Node(ids.Node(c.GetNode())).Session)
	return nil
}

// moves reports whether a registration would put a node in another partition or rack.
func (e *Engine) moves(node *state.Node, r *weftv1.RegisterNodeRequest) bool {
	offer := state.Offer{Partition: r.GetPartition()}.With(node.Settings, e.state.Resources)
	return node.Partition.Name != offer.Partition || node.Rack != cmp.Or(r.GetRack(), defaultRack)
}

func (e *Engine) reportExits(c *journalpb.ReportExits) error {
	if err := check.Report(c.GetRequest()); err != nil {
		return err
	}
	node, err := e.state.NodeIn(ids.Node(c.GetNode()), state.Session(c.GetRequest().GetSession()))
	if err != nil {
		return err
	}
	crash := e.crashIn(c)
	for _, report := range c.GetRequest().GetExits() {
		id, _ := ids.ParseContainer(report.GetContainerId())
		container := e.state.Container(id)
		if container == nil || container.Node != node || !container.Started {
			continue // reported before, or not this node's to end
		}
		exit := status.Exit(report.GetExitStatus())
		end := ending{exit: exit, why: report.GetDiagnostics(), taken: exit == status.ExitAborted || exit == status.ExitNodeFault}
		if container.Phase == state.PhaseStopping && (report.GetStopped() || end.taken) {
			end = ordered(container)
		}
		if crashed(report, c.GetAfterStop()) {
			end = e.countLoss(container, end, crash)
		}
		if neverRan(report) {
			end.taken = end.taken || e.keepOff(container)
		} else if e.failsOnlyHere(container, end.exit) {
			e.keepOff(container)
		}
		if e.end(container, end, report); end.exit == status.ExitNodeFault {
			e.setAsideIfFaulty(node, end.why)
		}
	}
	return nil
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
	if err := e.checkTerm(journalpb.Role_ROLE_TRACKER, state.Term(c.GetTerm())); err != nil {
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
		e.unreserveOn(node)
		e.tellMasters(node, func() {
			e.emit(&journalpb.Event{Kind: &journalpb.Event_NodeLeft{NodeLeft: &journalpb.NodeLeft{Node: int32(node.Number), State: to, Crash: crash}}})
		})
	}
	return err
}
