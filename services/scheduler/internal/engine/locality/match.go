package locality

import (
	"slices"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
)

// Before anything is granted, asks are matched to hosts that have room. An ask that finds its hosts full
// moves earlier ones along to their other hosts, by an augmenting path. So a task with three choices does
// not take another's only one, even in another application. A match is tentative: fair order still decides
// who is served, and all matches are cleared when the scheduler has nothing left to do.

// searchNodes bounds the nodes that one search visits.
const searchNodes = 1000

type matching struct {
	matchedNodes  []*state.Node // those that have had matches
	matchedGroups []*Group      // likewise
	// A search marks the nodes that it visits. If it fails, they can help no later search either, so the
	// mark changes only after a success. That keeps a pass over many asks and few places linear.
	mark uint64
	left int // of the present search's nodes
}

// Match matches as many as it can of the group's asks that want a node which has gained room or asks.
func (x *Index) Match(g *Group) {
	if len(g.matched) == 0 {
		x.matchedGroups = append(x.matchedGroups, g)
	}
	// The work is in proportion to the room on those nodes, however many asks want them.
	budget := 0
	for _, l := range g.fresh {
		budget += g.size.Copies(x.cluster.Room(l.node))
	}
	for _, l := range g.fresh {
		l.fresh, budget = false, x.matchList(l, budget)
	}
	g.fresh = g.fresh[:0]
}

// matchList makes at most budget matches, and returns what is left of that.
func (x *Index) matchList(l *list, budget int) int {
	for _, r := range l.requests {
		for ; r.group != nil && len(r.matches) < int(r.pending); budget-- {
			if budget == 0 {
				return 0
			}
			x.left = searchNodes
			assigned := x.assign(r)
			if !assigned {
				return budget // those behind this ask will be tried at their other hosts
			}
			if len(r.matches) == 1 {
				l.group.matched = append(l.group.matched, r)
			}
		}
	}
	return budget
}

// assign gives an ask one more match.
func (x *Index) assign(r *request) bool {
	var best *state.Node
	most := 0
	for _, node := range r.places.Hosts {
		if copies := r.group.size.Copies(x.UnmatchedRoom(node)); copies > most && x.cluster.Accepts(r.ask, node) {
			best, most = node, copies
		}
	}
	if best != nil {
		x.addMatch(r, best)
		return true
	}
	mark := x.mark + 1
	for _, node := range r.places.Hosts {
		s := x.entry(node)
		if s.visited == mark || x.left == 0 || !x.usable(r, node) {
			continue
		}
		s.visited, x.left = mark, x.left-1
		for _, other := range s.matches {
			if room := x.UnmatchedRoom(node).Plus(other.group.size); other == r || !r.group.size.Within(&room) {
				continue
			}
			moved := x.move(other, node)
			if moved {
				x.addMatch(r, node)
				return true
			}
		}
	}
	return false
}

// move finds another host for one of an ask's matches.
func (x *Index) move(r *request, from *state.Node) bool {
	s := x.entry(from)
	held := s.matchedRoom
	s.matchedRoom = queues.NoLimit // so that the search puts nothing smaller here
	moved := x.assign(r)
	s.matchedRoom = held
	if moved {
		x.removeMatch(r, from)
		x.mark++
	}
	return moved
}

// UnmatchedRoom returns the room on a node that no ask is matched to.
func (x *Index) UnmatchedRoom(node *state.Node) state.Vector {
	if int(node.Number) >= len(x.nodes) {
		return x.cluster.Room(node)
	}
	return x.cluster.Room(node).Beyond(x.nodes[node.Number].matchedRoom)
}

// NodeChanged notes that a node's room has changed.
func (x *Index) NodeChanged(node *state.Node) {
	if s := x.entry(node); !s.changed {
		s.changed, x.changed = true, append(x.changed, node)
	}
}

// TakeChangedNodes returns the nodes whose room or matches have changed since the last call.
func (x *Index) TakeChangedNodes() []*state.Node {
	nodes := x.changed
	for _, node := range nodes {
		x.entry(node).changed = false
	}
	x.changed = nil
	return nodes
}

// FirstMatch returns the first ask that is matched to a node, or nil.
func (x *Index) FirstMatch(node *state.Node) *state.Ask {
	if int(node.Number) >= len(x.nodes) || len(x.nodes[node.Number].matches) == 0 {
		return nil
	}
	return x.nodes[node.Number].matches[0].ask
}

func (x *Index) addMatch(r *request, node *state.Node) {
	x.NodeChanged(node)
	s := x.entry(node)
	if len(s.matches) == 0 {
		x.matchedNodes = append(x.matchedNodes, node)
	}
	s.matches, s.matchedRoom, r.matches = append(s.matches, r), s.matchedRoom.Plus(r.group.size), append(r.matches, node)
}

// Granted removes the match that a grant has made real, if there was one.
func (x *Index) Granted(ask *state.Ask, node *state.Node) {
	if r := x.requests[ask]; r != nil && slices.Contains(x.entry(node).matches, r) {
		x.removeMatch(r, node)
	}
}

func (x *Index) removeMatch(r *request, node *state.Node) {
	x.NodeChanged(node)
	s := x.entry(node)
	s.matches, s.matchedRoom, r.matches = withoutLast(s.matches, r), s.matchedRoom.Minus(r.group.size), withoutLast(r.matches, node)
}

func withoutLast[T comparable](items []T, item T) []T {
	i := len(items) - 1
	for items[i] != item {
		i--
	}
	return slices.Delete(items, i, i+1)
}

// ClearMatches drops the matching.
func (x *Index) ClearMatches() {
	for _, node := range x.matchedNodes {
		x.NodeChanged(node)
		s := x.entry(node)
		for _, r := range s.matches {
			r.matches = nil
		}
		s.matches, s.matchedRoom = nil, state.Vector{}
	}
	for _, g := range x.matchedGroups {
		g.matched = nil
	}
	x.matching = matching{mark: x.mark + 1}
}
