package locality

import (
	"iter"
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
	matchedHosts  []*host  // those that have had matches
	matchedGroups []*Group // likewise
	// A search marks the hosts that it visits. If it fails, they can help no later search either, so the
	// mark changes only after a success. That keeps a pass over many asks and few places linear.
	mark   uint64
	marked []*host
	left   int // of the present search's hosts
	// exhausted says that every search would fail at once. On a full cluster all groups want the one
	// slot that comes free, and this spares a look at the asks of all but the first two.
	exhausted bool
}

// Match matches as many as it can of the group's asks that want a node which has gained room or asks.
func (x *Index) Match(g *Group) {
	fresh := g.fresh
	g.fresh, g.round = fresh[:0], g.round+1
	if x.exhausted {
		return
	}
	if len(g.matched) == 0 {
		x.matchedGroups = append(x.matchedGroups, g)
	}
	// The work is in proportion to the room on those nodes, however many asks want them.
	budget := 0
	for _, l := range fresh {
		budget += g.size.Copies(l.host.room)
	}
	for _, l := range fresh {
		budget = x.matchList(l, budget)
	}
}

// matchList makes at most budget matches, and returns what is left of that.
func (x *Index) matchList(l *list, budget int) int {
	for i := 0; budget > 0 && i < len(l.requests); i++ {
		for r := l.requests[i]; budget > 0 && r.group != nil && len(r.matches) < int(r.pending); budget-- {
			x.left = searchNodes
			assigned := x.assign(r)
			if !assigned {
				x.exhausted = x.exhausted || x.left < searchNodes && x.allRoomIsTaken()
				return budget // those behind this ask will be tried at their other hosts
			}
			if len(r.matches) == 1 {
				r.group.matched = append(r.group.matched, r)
			}
		}
	}
	return budget
}

// allRoomIsTaken reports whether every host with room is marked, and has none that is unmatched.
func (x *Index) allRoomIsTaken() bool {
	if len(x.marked) < x.withRoom {
		return false
	}
	taken := 0
	for _, h := range x.marked {
		if unmatched := h.unmatchedRoom(); holdsAny(&h.room) && !holdsAny(&unmatched) {
			taken++
		}
	}
	return taken == x.withRoom
}

// assign gives an ask one more match.
func (x *Index) assign(r *request) bool {
	var best *host
	most := 0
	for _, l := range r.hosts {
		if h := l.host; r.group.fits(h) {
			if copies := r.group.size.Copies(h.unmatchedRoom()); copies > most && x.accepts(r.ask, h.node) {
				best, most = h, copies
			}
		}
	}
	if best != nil {
		x.addMatch(r, best)
		return true
	}
	mark := x.mark + 1
	for _, l := range r.hosts {
		h := l.host
		if h.visited == mark || x.left == 0 || !x.usable(r, h) {
			continue
		}
		h.visited, x.marked, x.left = mark, append(x.marked, h), x.left-1
		for _, other := range h.matches {
			if room := h.unmatchedRoom().Plus(other.group.size); other == r || !r.group.size.Within(&room) {
				continue
			}
			moved := x.move(other, h)
			if moved {
				x.addMatch(r, h)
				return true
			}
		}
	}
	return false
}

// move finds another host for one of an ask's matches.
func (x *Index) move(r *request, from *host) bool {
	held := from.matchedRoom
	from.matchedRoom = queues.NoLimit // so that the search puts nothing smaller here
	moved := x.assign(r)
	from.matchedRoom = held
	if moved {
		x.removeMatch(r, from)
		x.changeMark()
	}
	return moved
}

func (m *matching) changeMark() { m.mark, m.marked, m.exhausted = m.mark+1, m.marked[:0], false }

func (h *host) unmatchedRoom() state.Vector { return h.room.Beyond(h.matchedRoom) }

// UnmatchedRoom returns the room on a node that no ask is matched to.
func (x *Index) UnmatchedRoom(node *state.Node) state.Vector {
	return x.hosts[node.Number].unmatchedRoom()
}

// hostChanged notes that a host's room or matches have changed.
func (x *Index) hostChanged(h *host) {
	x.exhausted = false
	if !h.changed {
		h.changed, x.changed = true, append(x.changed, h)
	}
}

// TakeChangedNodes yields the nodes whose room or matches have changed since they were last taken.
func (x *Index) TakeChangedNodes() iter.Seq[*state.Node] {
	return func(yield func(*state.Node) bool) {
		for more := true; more && len(x.changed) > 0; {
			last := len(x.changed) - 1
			h := x.changed[last]
			h.changed, x.changed = false, x.changed[:last]
			more = yield(h.node)
		}
	}
}

// FirstMatch returns the first ask that is matched to a node, or nil.
func (x *Index) FirstMatch(node *state.Node) *state.Ask {
	if matches := x.hosts[node.Number].matches; len(matches) > 0 {
		return matches[0].ask
	}
	return nil
}

func (x *Index) addMatch(r *request, h *host) {
	x.hostChanged(h)
	if len(h.matches) == 0 {
		x.matchedHosts = append(x.matchedHosts, h)
	}
	h.matches, h.matchedRoom, r.matches = append(h.matches, r), h.matchedRoom.Plus(r.group.size), append(r.matches, h)
}

// Granted removes the match that a grant has made real, if there was one.
func (x *Index) Granted(ask *state.Ask, node *state.Node) {
	h := x.hosts[node.Number]
	if len(h.matches) == 0 {
		return
	}
	if r := x.requests.Get(ask); r != nil && slices.Contains(h.matches, r) {
		x.removeMatch(r, h)
	}
}

func (x *Index) removeMatch(r *request, h *host) {
	x.hostChanged(h)
	h.matches, h.matchedRoom, r.matches = withoutLast(h.matches, r), h.matchedRoom.Minus(r.group.size), withoutLast(r.matches, h)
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
	for _, h := range x.matchedHosts {
		x.hostChanged(h)
		for _, r := range h.matches {
			r.matches = nil
		}
		h.matches, h.matchedRoom = emptied(h.matches), state.Vector{}
	}
	for _, g := range x.matchedGroups {
		g.matched = nil
	}
	x.matchedHosts, x.matchedGroups = x.matchedHosts[:0], emptied(x.matchedGroups)
	x.changeMark()
}

// emptied keeps a slice's storage, and lets go of what it pointed to.
func emptied[T any](items []*T) []*T {
	clear(items)
	return items[:0]
}
