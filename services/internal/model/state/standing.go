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

// Standing is what a node, the engine and admins have said of it. The admins' part outlasts its sessions.
type Standing struct {
	Problem     string // why it says that it is unhealthy
	ClockSkew   time.Duration
	WeftVersion string // of its manager, if that has said
	Reports     uint64 // of those three

	Aside      string // why it is set aside
	AsideUntil time.Duration

	DrainedBy     ids.User
	DrainDeadline time.Duration // 0 if there is none, and once every container has been told to stop
	Settings      *weftv1.NodeSettings
	Version       uint64 // how many changes admins have made
}

// Proto returns the standing as events and snapshots hold it.
func (t Standing) Proto() *journalpb.NodeStanding {
	return &journalpb.NodeStanding{
		Problem: t.Problem, ClockSkewMs: t.ClockSkew.Milliseconds(), Reports: t.Reports, Aside: t.Aside, AsideUntilNs: int64(t.AsideUntil),
		DrainedBy: string(t.DrainedBy), DrainDeadlineNs: int64(t.DrainDeadline), Settings: t.Settings, Version: t.Version, WeftVersion: t.WeftVersion,
	}
}

func standingOf(p *journalpb.NodeStanding) Standing {
	return Standing{
		p.GetProblem(), Millis(p.GetClockSkewMs()), p.GetWeftVersion(), p.GetReports(), p.GetAside(), time.Duration(p.GetAsideUntilNs()),
		ids.User(p.GetDrainedBy()), time.Duration(p.GetDrainDeadlineNs()), p.GetSettings(), p.GetVersion(),
	}
}

// Drained reports whether an admin has drained the node, and none has resumed it.
func (t Standing) Drained() bool { return t.DrainedBy != "" }

// Reason says why a node with this standing takes no containers. It is empty if it does.
func (t Standing) Reason() string {
	reasons := []string{t.Problem, t.Aside}
	if t.Drained() {
		reasons = slices.Insert(reasons, 0, "drained by "+string(t.DrainedBy))
	}
	return strings.Join(slices.DeleteFunc(reasons, func(r string) bool { return r == "" }), "; ")
}

// GraceMs returns how long a drain leaves containers, or nil if it has no timeout.
func (t Standing) GraceMs(now time.Duration) *int64 {
	if t.DrainDeadline == 0 {
		return nil
	}
	return new(max(t.DrainDeadline-now, 0).Milliseconds())
}

// Open reports whether anything may be granted, reserved or grown on the node.
func (n *Node) Open() bool {
	return n.Running() && n.Problem == "" && n.Aside == "" && n.DrainedBy == ""
}

// Status returns the node's state as users see it.
func (n *Node) Status() weftv1.NodeState_Value {
	switch {
	case n.Drained() && len(n.Containers) == 0:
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
	if node.Capacity, node.Attributes, node.Partition = offer.Capacity, offer.Attributes, s.Partition(offer.Partition); node.Partition == nil {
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
	node.Standing = standingOf(e.GetStanding())
	s.applySettings(node)
	s.countNode(node, 1)
	return Change{Node: node}, nil
}

func (s *State) noticeNode(app *App, e *journalpb.NodeNoticed) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	s.addRare(app, &weftv1.Update{Kind: &weftv1.Update_NodeChanged{NodeChanged: &weftv1.NodeChange{
		Node: string(node.Name), State: node.Status(), Reason: node.Reason(),
		Capacity: s.Resources.Proto(node.Capacity), Attributes: node.Attributes, GraceMs: node.GraceMs(s.Now.Engine),
	}}})
	return Change{}, nil
}

// countEnd follows the end of a container. One from before the last fault says nothing of the node as it is.
func (n *Node) countEnd(c *Container, now time.Duration) {
	if c.Exit == status.ExitSuccess {
		n.Failures = 0
		c.App().Proven.add(n)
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
