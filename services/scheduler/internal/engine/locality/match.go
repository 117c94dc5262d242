package locality

import (
	"slices"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
)

// Before anything is granted, asks are pencilled in to hosts that have room. An ask that finds its hosts
// full moves earlier ones along to their other hosts, by an augmenting path. So a task with three choices
// does not take another's only one, even in another application. Pencils bind nobody: fair order still
// decides who is served, and they are all rubbed out when the scheduler has nothing left to do.

// searchNodes bounds the nodes that one search visits.
const searchNodes = 1000

type matching struct {
	used    []*state.Node // those that have had pencils
	grouped []*Group      // likewise
	// A search marks the nodes that it visits. If it fails, they can help no later search either, so the
	// mark changes only after a success. That keeps a pass over many asks and few places linear.
	mark uint64
	left int // of the present search's nodes
}

// Match pencils in as many as it can of the group's asks that want a node which has gained room or asks.
func (x *Index) Match(g *Group) {
	if len(g.matched) == 0 {
		x.grouped = append(x.grouped, g)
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

// matchList makes at most budget pencils, and returns what is left of that.
func (x *Index) matchList(l *list, budget int) int {
	for _, w := range l.wants {
		for ; w.group != nil && len(w.pencils) < int(w.pending); budget-- {
			if x.left = searchNodes; budget == 0 || !x.assign(w) {
				return budget // those behind this ask will be tried at their other hosts
			}
			if len(w.pencils) == 1 {
				l.group.matched = append(l.group.matched, w)
			}
		}
	}
	return budget
}

// assign gives an ask one more pencil.
func (x *Index) assign(w *want) bool {
	var best *state.Node
	most := 0
	for _, node := range w.places.Hosts {
		if copies := w.group.size.Copies(x.Unpencilled(node)); copies > most && x.cluster.Accepts(w.ask, node) {
			best, most = node, copies
		}
	}
	if best != nil {
		x.pencil(w, best)
		return true
	}
	mark := x.mark + 1
	for _, node := range w.places.Hosts {
		s := x.site(node)
		if s.visited == mark || x.left == 0 || !x.usable(w, node) {
			continue
		}
		s.visited, x.left = mark, x.left-1
		for _, other := range s.pencils {
			if room := x.Unpencilled(node).Plus(other.group.size); other != w && w.group.size.Within(&room) && x.move(other, node) {
				x.pencil(w, node)
				return true
			}
		}
	}
	return false
}

// move finds another host for one of an ask's pencils.
func (x *Index) move(w *want, from *state.Node) bool {
	s := x.site(from)
	held := s.held
	s.held = queues.NoLimit // so that the search puts nothing smaller here
	moved := x.assign(w)
	if s.held = held; moved {
		x.erase(w, from)
		x.mark++
	}
	return moved
}

// Unpencilled returns the room on a node that no ask is matched to.
func (x *Index) Unpencilled(node *state.Node) state.Vector {
	if int(node.Number) >= len(x.sites) {
		return x.cluster.Room(node)
	}
	return x.cluster.Room(node).Beyond(x.sites[node.Number].held)
}

// Touch notes that a node's room has changed.
func (x *Index) Touch(node *state.Node) {
	if s := x.site(node); !s.touched {
		s.touched, x.touched = true, append(x.touched, node)
	}
}

// TakeTouched returns the nodes whose room or pencils have changed since the last call.
func (x *Index) TakeTouched() []*state.Node {
	nodes := x.touched
	for _, node := range nodes {
		x.site(node).touched = false
	}
	x.touched = nil
	return nodes
}

// Pencilled returns the first ask that is matched to a node, or nil.
func (x *Index) Pencilled(node *state.Node) *state.Ask {
	if int(node.Number) >= len(x.sites) || len(x.sites[node.Number].pencils) == 0 {
		return nil
	}
	return x.sites[node.Number].pencils[0].ask
}

func (x *Index) pencil(w *want, node *state.Node) {
	x.Touch(node)
	s := x.site(node)
	if len(s.pencils) == 0 {
		x.used = append(x.used, node)
	}
	s.pencils, s.held, w.pencils = append(s.pencils, w), s.held.Plus(w.group.size), append(w.pencils, node)
}

// Granted rubs out the pencil that a grant has made real, if there was one.
func (x *Index) Granted(ask *state.Ask, node *state.Node) {
	if w := x.wants[ask]; w != nil && slices.Contains(x.site(node).pencils, w) {
		x.erase(w, node)
	}
}

func (x *Index) erase(w *want, node *state.Node) {
	x.Touch(node)
	s := x.site(node)
	s.pencils, s.held, w.pencils = withoutLast(s.pencils, w), s.held.Minus(w.group.size), withoutLast(w.pencils, node)
}

func withoutLast[T comparable](items []T, item T) []T {
	i := len(items) - 1
	for items[i] != item {
		i--
	}
	return slices.Delete(items, i, i+1)
}

// RubOut drops the matching.
func (x *Index) RubOut() {
	for _, node := range x.used {
		x.Touch(node)
		s := x.site(node)
		for _, w := range s.pencils {
			w.pencils = nil
		}
		s.pencils, s.held = nil, state.Vector{}
	}
	for _, g := range x.grouped {
		g.matched = nil
	}
	x.matching = matching{mark: x.mark + 1}
}
