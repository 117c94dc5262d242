package rules

import (
	"cmp"
	"maps"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/queues"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/shared/resource"
)

// MaxNodeContainers keeps a node's full list of containers within one request.
const MaxNodeContainers = 10_000

// Refusal is why an ask may not use a node, however much room that has.
type Refusal int

// The refusals.
const (
	Accepted Refusal = iota
	Blacklisted
	WrongAttributes
	TooFar
	CrowdsOutTasks
	BreaksConstraint
)

// Picky reports whether [Tags.Refuses] can refuse any node for an ask.
func Picky(ask *state.Ask) bool {
	return ask.Master() || heedsBlacklist(ask) || Strict(ask) || len(ask.Placement.GetAttributes())+len(ask.Placement.GetConstraints()) > 0
}

func heedsBlacklist(ask *state.Ask) bool {
	return !ask.App.Blacklist.Empty() && !ask.Master() && ask.Grows == nil
}

// Strict reports whether an ask never leaves its hosts, or its racks.
func Strict(ask *state.Ask) bool { return ask.Placement.GetStrict() != weftv1.Locality_NONE }

// NearEnough reports whether a node is as near as an ask insists on.
func NearEnough(s *state.State, ask *state.Ask, node *state.Node) bool {
	return !Strict(ask) || s.LocalityOn(ask, node) <= ask.Placement.GetStrict()
}

// NodeByNode reports whether an ask's rules judge each node only by what is on it.
func NodeByNode(ask *state.Ask) bool {
	return ask.Placement.GetStrict() != weftv1.Locality_RACK && !slices.ContainsFunc(ask.Placement.GetConstraints(), func(c *weftv1.Constraint) bool {
		return c.GetMin() > 0 || c.GetScope() == weftv1.Constraint_RACK
	})
}

// HasAttributes reports whether a node has the attributes that an ask requires.
func HasAttributes(ask *state.Ask, node *state.Node) bool {
	for key, want := range ask.Placement.GetAttributes() {
		if got, ok := node.Attributes[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// Tags counts the live containers with each tag: in all, by node and by rack.
type Tags struct {
	State *state.State

	counts  map[place]int32
	changes map[tag]uint64 // when each tag that is in use last changed
	clock   uint64
	dropped uint64 // when a tag last went out of use

	tasks map[*state.Partition]state.Vector // the size of task that masters have been found to keep out
	eased uint64                            // when that was last forgotten
}

// tag is one application's, or with no application everybody's.
type tag struct {
	app  *state.App
	name string
}

// place is a node, a rack, or with neither the cluster.
type place struct {
	tag
	node *state.Node
	rack string
}

// Count adds containers of an ask on a node, or takes them away.
func (t *Tags) Count(ask *state.Ask, node *state.Node, n int32) {
	if len(ask.Placement.GetTags()) == 0 {
		return
	}
	t.Assume(ask, node, n)
	t.clock++
	for _, name := range ask.Placement.GetTags() {
		for _, key := range []tag{{ask.App, name}, {nil, name}} {
			if t.changes[key] = t.clock; t.counts[place{tag: key}] == 0 {
				delete(t.changes, key)
				t.dropped = t.clock
			}
		}
	}
}

// Assume is [Tags.Count] for a trial, which the caller undoes.
func (t *Tags) Assume(ask *state.Ask, node *state.Node, n int32) {
	if t.counts == nil {
		t.counts, t.changes = map[place]int32{}, map[tag]uint64{}
	}
	for _, name := range ask.Placement.GetTags() {
		for _, key := range []tag{{ask.App, name}, {nil, name}} {
			for _, p := range []place{{tag: key}, {tag: key, node: node}, {tag: key, rack: node.Rack}} {
				if t.counts[p] += n; t.counts[p] == 0 {
					delete(t.counts, p)
				}
			}
		}
	}
}

// Equal reports whether two sets have the same counts.
func (t *Tags) Equal(other *Tags) bool { return maps.Equal(t.counts, other.counts) }

func tagOf(ask *state.Ask, c *weftv1.Constraint) tag {
	if c.GetAnyApplication() {
		return tag{nil, c.GetTag()}
	}
	return tag{ask.App, c.GetTag()}
}

// Version changes when a node that the ask's constraints refused may be accepted without having gained
// room. A maximum for one node never needs that: its count falls only when a container there ends.
func (t *Tags) Version(ask *state.Ask) (version uint64) {
	if ask.Master() {
		return t.eased
	}
	for _, c := range ask.Placement.GetConstraints() {
		if c.GetMin() > 0 || c.GetScope() == weftv1.Constraint_RACK {
			version = max(version, cmp.Or(t.changes[tagOf(ask, c)], t.dropped))
		}
	}
	return version
}

// Refuses says why an ask may not use a node.
func (t *Tags) Refuses(ask *state.Ask, node *state.Node) Refusal {
	switch {
	case heedsBlacklist(ask) && ask.App.Blacklist.Bars(node):
		return Blacklisted
	case !HasAttributes(ask, node):
		return WrongAttributes
	case !NearEnough(t.State, ask, node):
		return TooFar
	case ask.Master() && t.CrowdsOutTasks(ask, node, node.Masters):
		return CrowdsOutTasks
	}
	for _, c := range ask.Placement.GetConstraints() {
		key := tagOf(ask, c)
		here, least := place{tag: key, node: node}, c.GetMin()
		if c.GetScope() == weftv1.Constraint_RACK {
			here = place{tag: key, rack: node.Rack}
		}
		if slices.Contains(ask.Placement.GetTags(), key.name) { // or the first of a group could never be placed
			least = min(least, t.counts[place{tag: key}])
		}
		if n := t.counts[here]; n < least || c.Max != nil && n > c.GetMax() {
			return BreaksConstraint
		}
	}
	return Accepted
}

// LeaveRoom makes further masters in a partition leave room for a task of this size. A zero size ends that.
func (t *Tags) LeaveRoom(p *state.Partition, task state.Vector) {
	if t.tasks[p] == task {
		return
	}
	if t.tasks == nil {
		t.tasks = map[*state.Partition]state.Vector{}
	}
	t.clock++
	t.tasks[p], t.eased = task, t.clock
}

// CrowdsOutTasks reports whether one more master would leave a node too little for a task, for as long as the others there live.
func (t *Tags) CrowdsOutTasks(master *state.Ask, node *state.Node, others state.Vector) bool {
	if others.IsZero() {
		return false
	}
	ordinary := queues.TaskSize(master.App.Queue, resource.Size{})
	left := node.Capacity.Minus(others).Minus(master.Size)
	for _, task := range []state.Vector{{state.Memory: int64(ordinary.Memory), state.VCores: int64(ordinary.VCores)}, t.tasks[node.Partition]} {
		if !task.IsZero() && task.Within(&node.Capacity) && !task.Within(&left) {
			return true
		}
	}
	return false
}

// LeavesRoom reports whether masters have been found to keep tasks out of a partition.
func (t *Tags) LeavesRoom(p *state.Partition) bool { return !t.tasks[p].IsZero() }
