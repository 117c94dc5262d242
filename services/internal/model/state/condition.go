package state

import (
	"maps"
	"slices"
	"strings"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Condition is a node's health, and what admins have set. The admins' part outlasts its sessions.
type Condition struct {
	Problem     string // why it says that it is unhealthy
	ClockSkew   time.Duration
	WeftVersion string // of its manager, if that has said
	Reports     uint64 // of those three

	Aside      string // why it is set aside
	AsideUntil time.Duration

	Maintenance         string        // the maintenance window that it is in, in words
	MaintenanceDeadline time.Duration // for notices: about when that window's timeout is, or 0

	DrainedBy     ids.User
	DrainReason   string
	DrainDeadline time.Duration // 0 if there is none, and once every container has been told to stop
	Settings      *weftv1.NodeSettings
	Version       uint64 // how many changes admins have made
}

// Proto returns the condition as events and snapshots hold it.
func (c Condition) Proto() *journalpb.NodeStanding {
	return &journalpb.NodeStanding{
		Problem: c.Problem, ClockSkewMs: c.ClockSkew.Milliseconds(), Reports: c.Reports, Aside: c.Aside, AsideUntilNs: int64(c.AsideUntil),
		DrainedBy: string(c.DrainedBy), DrainDeadlineNs: int64(c.DrainDeadline), Settings: c.Settings, Version: c.Version, WeftVersion: c.WeftVersion,
		DrainReason: c.DrainReason, Maintenance: c.Maintenance, MaintenanceDeadlineNs: int64(c.MaintenanceDeadline),
	}
}

func conditionOf(p *journalpb.NodeStanding) Condition {
	return Condition{
		p.GetProblem(), Millis(p.GetClockSkewMs()), p.GetWeftVersion(), p.GetReports(), p.GetAside(), time.Duration(p.GetAsideUntilNs()),
		p.GetMaintenance(), time.Duration(p.GetMaintenanceDeadlineNs()),
		ids.User(p.GetDrainedBy()), p.GetDrainReason(), time.Duration(p.GetDrainDeadlineNs()), p.GetSettings(), p.GetVersion(),
	}
}

// Drained reports whether an admin has drained the node, and none has resumed it, or whether it is in a maintenance window.
func (c Condition) Drained() bool { return c.DrainedBy != "" || c.Maintenance != "" }

// Reason says why a node in this condition takes no containers. It is empty if it does.
func (c Condition) Reason() string {
	var drained string
	if c.DrainedBy != "" {
		drained = "drained by " + string(c.DrainedBy)
	}
	if c.DrainReason != "" {
		drained += ": " + c.DrainReason
	}
	reasons := []string{drained, c.Maintenance, c.Problem, c.Aside}
	return strings.Join(slices.DeleteFunc(reasons, func(r string) bool { return r == "" }), "; ")
}

// GraceMs returns how long a drain leaves containers, or nil if it has no timeout.
func (c Condition) GraceMs(now time.Duration) *int64 {
	if c.Deadline() == 0 {
		return nil
	}
	return new(max(c.Deadline()-now, 0).Milliseconds())
}

// Deadline returns when the timeout of a drain or of a maintenance window ends the node's containers, or 0.
func (c Condition) Deadline() time.Duration { return Sooner(c.DrainDeadline, c.MaintenanceDeadline) }

// Open reports whether anything may be granted, reserved or grown on the node.
func (n *Node) Open() bool {
	return n.Running() && n.Problem == "" && n.Aside == "" && !n.Drained()
}

// Status returns the node's state as users see it.
func (n *Node) Status() weftv1.NodeState_Value {
	switch {
	case n.Drained() && len(n.Containers)+len(n.FoldersOf) == 0:
		return weftv1.NodeState_DECOMMISSIONED
	case n.Open() || !n.Running():
		return n.State
	case n.Drained():
		return weftv1.NodeState_DECOMMISSIONING
	}
	return weftv1.NodeState_UNHEALTHY
}

// Shared returns what a running node adds to the capacity that queues share. One that is not open adds what
// is in use. With all of it, minimums would promise room that nobody can have; with none, its containers
// would count against their queues' shares of the other nodes.
func (n *Node) Shared() Vector {
	if n.Open() {
		return n.Capacity
	}
	return n.Used.Min(n.Capacity)
}

// Offer is a node's capacity and labels.
type Offer struct {
	Capacity   Vector
	Partition  string
	Attributes map[string]string
}

// With returns the offer with settings, which may be nil, laid over it.
func (o Offer) With(settings *weftv1.NodeSettings, names Resources) Offer {
	if settings == nil {
		return o
	}
	o.Capacity, _ = names.Overlay(o.Capacity, resource.FromProto(settings.GetCapacity()))
	if settings.Partition != nil {
		o.Partition = settings.GetPartition()
	}
	o.Attributes = maps.Collect(maps.All(o.Attributes))
	maps.Copy(o.Attributes, settings.GetAttributes())
	for _, key := range settings.GetRemovedAttributes() {
		delete(o.Attributes, key)
	}
	return o
}

func (s *State) applySettings(node *Node) {
	offer := node.Own.With(node.Settings, s.Resources)
	node.Capacity, node.Attributes, node.Partition = offer.Capacity, offer.Attributes, s.Partition(offer.Partition)
	if node.Partition == nil {
		node.Partition = &Partition{Number: len(s.Partitions), Name: offer.Partition}
		s.Partitions = append(s.Partitions, node.Partition)
	}
}

func (s *State) changeNode(e *journalpb.NodeChanged) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	s.countNode(node, -1)
	node.Condition = conditionOf(e.GetStanding())
	s.applySettings(node)
	s.countNode(node, 1)
	return Change{Node: node}, nil
}

func (s *State) noticeNode(app *App, e *journalpb.NodeNoticed) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	s.addNodeUpdate(app, node, node.Status())
	return Change{}, nil
}

func (s *State) addNodeUpdate(app *App, node *Node, status weftv1.NodeState_Value) {
	s.addRare(app, &weftv1.Update{Kind: &weftv1.Update_NodeChanged{NodeChanged: &weftv1.NodeChange{
		Node: string(node.Name), State: status, Reason: node.Reason(),
		Capacity: s.Resources.Proto(node.Capacity), Attributes: node.Attributes, GraceMs: node.GraceMs(s.Now.Engine),
	}}})
}

// countEnd follows the end of a container. One from before the last fault says nothing of the node as it is.
func (n *Node) countEnd(c *Container, now time.Duration) {
	if c.Exit == status.ExitSuccess {
		n.Failures = 0
		c.App().SucceededOn.add(n)
	} else if c.Exit > 0 {
		n.Failures++
	}
	switch {
	case c.Exit == status.ExitNodeFault:
		n.Faults, n.FaultAt = n.Faults+1, now
	case c.Exit >= 0 && c.GrantedAt >= n.FaultAt:
		n.Faults = 0
	}
}
