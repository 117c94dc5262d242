// Package fit owns the question of where there is room.
//
// It is an array tree over nodes, in which each entry holds the largest free amount of each resource
// beneath it. A hit takes about one path. A miss on a fragmented cluster can visit the whole tree,
// because the largest amounts may be on different nodes. So a [Search] that has missed is parked, and
// from then on tries only the nodes that have gained room.
package fit

import (
	"github.com/weftrm/weft/services/internal/state"
)

// recent is how many gains are remembered. A search that has slept through more starts over.
const recent = 256

// Index holds the free room of nodes. The zero value has none.
type Index struct {
	tree   []state.Vector // entry 1 is the root, the children of i are 2i and 2i+1, and nodes are the second half
	gained [recent]state.NodeNumber
	gains  uint64
}

// Free returns the room of one node.
func (x *Index) Free(node state.NodeNumber) state.Vector {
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
func (x *Index) Set(node state.NodeNumber, free state.Vector) {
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
		free = free.Max(x.tree[i^1])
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

// Search looks for room of one size, and remembers its misses.
type Search struct {
	Size state.Vector

	parked bool
	tried  uint64 // while parked: no node fits, unless it is among the gains from this one on
}

// Find returns a node with room for the search. Unless the search is parked, it leans to the emptiest.
func (x *Index) Find(s *Search) (state.NodeNumber, bool) {
	if s.parked && x.gains-s.tried <= recent {
		for ; s.tried < x.gains; s.tried++ {
			node := x.gained[s.tried%recent]
			if s.Size.Within(&x.tree[len(x.tree)/2+int(node)]) {
				return node, true
			}
		}
		return 0, false
	}
	node, found := x.descend(1, &s.Size)
	s.parked, s.tried = !found, x.gains
	return node, found
}

func (x *Index) descend(i int, size *state.Vector) (state.NodeNumber, bool) {
	if i >= len(x.tree) || !size.Within(&x.tree[i]) {
		return 0, false
	}
	if leaves := len(x.tree) / 2; i >= leaves {
		return state.NodeNumber(i - leaves), true
	}
	child := 2 * i
	if emptier(&x.tree[child+1], &x.tree[child]) {
		child++
	}
	if node, found := x.descend(child, size); found {
		return node, true
	}
	return x.descend(child^1, size)
}

func emptier(a, b *state.Vector) bool {
	return a[state.VCores] > b[state.VCores] || a[state.VCores] == b[state.VCores] && a[state.Memory] > b[state.Memory]
}
