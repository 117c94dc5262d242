// Package fit owns the question of where there is room.
//
// It is an array tree over nodes, in which each entry holds the largest free amount of each resource
// beneath it. A hit takes about one path. A miss on a fragmented cluster can visit the whole tree,
// because the largest amounts may be on different nodes. So a [Search] that has missed
// from then on tries only the nodes that have gained room.
package fit

import (
	"iter"
	"slices"

	"github.com/weftrm/weft/services/internal/model/state"
)

// recent is how many gains are remembered. A search that is further behind starts over.
const recent = 256

// Slot is a node's place in an index. Slots count from 0.
type Slot int32

// Index holds the free room of nodes. The zero value has none.
type Index struct {
	tree   []state.Vector // entry 1 is the root, the children of i are 2i and 2i+1, and nodes are the second half
	gained [recent]Slot
	gains  uint64
	empty  uint64 // how many gains there had been when no node last had any room
}

// Clone returns an index with the same room, which no search has tried.
func (x *Index) Clone() Index { return Index{tree: slices.Clone(x.tree)} }

// Free returns the room of one node.
func (x *Index) Free(node Slot) state.Vector {
	if leaves := len(x.tree) / 2; int(node) < leaves {
		return x.tree[leaves+int(node)]
	}
	return state.Vector{}
}

// Most returns the largest free amount of each resource.
func (x *Index) Most() state.Vector {
	if len(x.tree) == 0 {
		return state.Vector{}
	}
	return x.tree[1]
}

// Set records a node's room.
// Every container needs memory and vcores, so without either there is none.
func (x *Index) Set(node Slot, free state.Vector) {
	if free[state.Memory] == 0 || free[state.VCores] == 0 {
		free = state.Vector{}
	}
	for int(node) >= len(x.tree)/2 {
		x.grow()
	}
	i := len(x.tree)/2 + int(node)
	if !free.Within(&x.tree[i]) {
		x.gained[x.gains%recent] = node
		x.gains++
	}
	for ; i > 0 && x.tree[i] != free; i /= 2 {
		x.tree[i] = free
		free.Raise(&x.tree[i^1])
	}
	if x.tree[1][state.VCores] == 0 {
		x.empty = x.gains
	}
}

func (x *Index) grow() {
	leaves := max(len(x.tree), 1)
	tree := make([]state.Vector, 2*leaves)
	copy(tree[leaves:], x.tree[len(x.tree)/2:])
	for i := leaves - 1; i > 0; i-- {
		tree[i] = tree[2*i].Max(tree[2*i+1])
	}
	x.tree = tree
}

// Search remembers the misses of one kind of search. The zero value has had none.
type Search struct {
	missed bool
	tried  uint64 // once it has missed: no node will do, unless it is among the gains from this one on
}

// Query is what a search is for.
type Query struct {
	Size *state.Vector
	// Pack takes the lowest slot with room. Otherwise a search leans to the emptiest node.
	Pack bool
	// Accept, if it is set, can refuse nodes. Whoever makes it take more must reset the search.
	Accept func(Slot) bool
}

// Find returns a node with room. A search that has missed keeps to the gains, so that it never pays for the whole tree.
func (x *Index) Find(s *Search, q Query) (best Slot, found bool) {
	s.tried = max(s.tried, x.empty)
	if !s.missed || x.gains-s.tried > recent {
		for slot := range x.All(q) {
			s.missed = false
			return slot, true
		}
		x.RecordMiss(s)
		return 0, false
	}
	leaves := x.tree[len(x.tree)/2:]
	for gain := s.tried; gain < x.gains; gain++ {
		switch slot := x.gained[gain%recent]; {
		case found && (q.Pack && slot >= best || !q.Pack && !emptier(&leaves[slot], &leaves[best])):
		case q.Size.Within(&leaves[slot]) && (q.Accept == nil || q.Accept(slot)):
			best, found = slot, true
		case !found:
			s.tried = gain + 1
		}
	}
	return best, found
}

// Full reports whether no node has any room.
func (x *Index) Full() bool { return len(x.tree) == 0 || x.tree[1][state.VCores] == 0 }

// Gained returns the most that a search that has missed could find: the largest amounts on the nodes that it has not tried.
func (x *Index) Gained(s *Search) (most state.Vector) {
	tried := max(s.tried, x.empty)
	if !s.missed || x.gains-tried > recent {
		return x.Most()
	}
	for ; tried < x.gains; tried++ {
		most.Raise(&x.tree[len(x.tree)/2+int(x.gained[tried%recent])])
	}
	return most
}

// Skip tells a search that has missed that it has also missed wherever another has.
func (s *Search) Skip(other *Search) { s.tried = max(s.tried, other.tried) }

// RecordMiss records that a search has missed.
func (x *Index) RecordMiss(s *Search) { *s = Search{true, x.gains} }

// Unchanged reports whether the search has missed, and no node has gained room since.
func (x *Index) Unchanged(s *Search) bool { return s.missed && s.tried == x.gains }

// All yields the nodes with room, best first.
func (x *Index) All(q Query) iter.Seq[Slot] {
	return func(yield func(Slot) bool) { x.descend(1, &q, yield) }
}

// descend reports whether to go on.
func (x *Index) descend(i int, q *Query, yield func(Slot) bool) bool {
	if i >= len(x.tree) || !q.Size.Within(&x.tree[i]) {
		return true
	}
	if leaves := len(x.tree) / 2; i >= leaves {
		slot := Slot(i - leaves)
		return q.Accept != nil && !q.Accept(slot) || yield(slot)
	}
	child := 2 * i
	if !q.Pack && emptier(&x.tree[child+1], &x.tree[child]) {
		child++
	}
	return x.descend(child, q, yield) && x.descend(child^1, q, yield)
}

func emptier(a, b *state.Vector) bool {
	return a[state.VCores] > b[state.VCores] || a[state.VCores] == b[state.VCores] && a[state.Memory] > b[state.Memory]
}
