package rules

import (
	"maps"
	"slices"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// MaxNodeContainers keeps a node's full list of containers within one request.
const MaxNodeContainers = 10_000

// NodeQueueLength is how many opportunistic containers may wait at one node.
const NodeQueueLength = 2

// TakesContainers reports whether a node may be given one more container, if it has the room.
func TakesContainers(node *state.Node) bool {
	return node.Open() && len(node.Containers) < MaxNodeContainers
}

// Refusal is why an ask may not use a node, however much room that has.
type Refusal int

// The refusals.
const (
	Accepted Refusal = iota
	Blacklisted
	Shunned
	HasSuspect
	WrongAttributes
	TooFar
	RunsIntoWindow
	CrowdsOutTasks
	BreaksConstraint
)

// HasNodeRules reports whether an ask, or its application, has rules of its own that can refuse a node.
func HasNodeRules(ask *state.Ask) bool {
	return ask.Master() || DependsOnApp(ask) || len(ask.Placement.GetAttributes()) > 0
}

// DependsOnApp reports whether an ask may refuse other nodes than an equal ask of another application does.
func DependsOnApp(ask *state.Ask) bool {
	return heedsBlacklist(ask) || len(ask.App.Shunned.Nodes) > 0 || Isolated(ask) || Strict(ask) || len(ask.Placement.GetConstraints()) > 0
}

func heedsBlacklist(ask *state.Ask) bool {
	return !ask.App.Blacklist.Empty() && !ask.Master() && ask.Grows == nil
}

// Shuns reports whether an ask keeps off a node on which its application's launches have just failed.
func Shuns(ask *state.Ask, node *state.Node) bool {
	return slices.Contains(ask.App.Shunned.Nodes, node) && !ask.Master() && ask.Grows == nil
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

// DescribeAttributes words the attributes that an ask requires.
func DescribeAttributes(attributes map[string]string) string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		all = append(all, key+"="+attributes[key])
	}
	return strings.Join(all, " and ")
}

// Filter decides which nodes an ask may use. For that it counts the live containers with each tag: in all,
// by node and by rack.
type Filter struct {
	State *state.State

	counts  map[place]int32
	changes map[tag]uint64 // when each tag that is in use last changed
	clock   uint64
	dropped uint64 // when a tag last went out of use

	tasks        map[*state.Partition]state.Vector // the size of task that masters have been found to block
	tasksChanged uint64                            // when that last changed
}

// Refuses says why an ask may not use a node.
func (f *Filter) Refuses(ask *state.Ask, node *state.Node) Refusal {
	switch {
	case heedsBlacklist(ask) && ask.App.Blacklist.Bars(node):
		return Blacklisted
	case Shuns(ask, node):
		return Shunned
	case meetsSuspect(ask, node):
		return HasSuspect
	case !HasAttributes(ask, node):
		return WrongAttributes
	case !NearEnough(f.State, ask, node):
		return TooFar
	case f.WindowInTheWay(ask, node, 0) != nil:
		return RunsIntoWindow
	case ask.Master() && f.CrowdsOutTasks(ask, node, node.Masters):
		return CrowdsOutTasks
	}
	for _, c := range ask.Placement.GetConstraints() {
		key := tagOf(ask, c)
		here, least := place{tag: key, node: node}, c.GetMin()
		if c.GetScope() == weftv1.Constraint_RACK {
			here = place{tag: key, rack: node.Rack}
		}
		if slices.Contains(ask.Placement.GetTags(), key.name) { // or the first of a group could never be placed
			least = min(least, f.counts[place{tag: key}])
		}
		if n := f.counts[here]; n < least || c.Max != nil && n > c.GetMax() {
			return BreaksConstraint
		}
	}
	return Accepted
}
