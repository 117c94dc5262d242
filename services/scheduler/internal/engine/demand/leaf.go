package demand

import (
	"cmp"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
)

// Leaf is the lines of one queue in one partition. The zero value is empty.
//
// It is a treap ordered by size, in which each line also knows the first line and the least size beneath
// it. So the first line that could use some room is found without looking at those that are too large.
type Leaf struct {
	// Changed, if it is set, is called when Waiting changes.
	Changed func()
	// Opportunistic is set for the leaf that the opportunistic asks of all queues share.
	Opportunistic bool
	// Drained is when a search of the leaf last found nothing. Lines that are asleep have missed up to here.
	Drained fit.Search

	root *Line
}

// Bounds lets a search pass over lines by their size.
type Bounds struct {
	All    state.Vector // no larger line can be taken
	Asleep state.Vector // nor one that is asleep, and is larger than this
}

// Any passes over nothing.
var Any = &Bounds{queues.NoLimit, queues.NoLimit}

// branch is a line's place in its leaf.
type branch struct {
	parent   *Line
	children [2]*Line
	weight   uint64 // a parent's is above its children's
	standing bool

	// Of the line and all beneath it.
	first *Line
	least state.Vector
	awake bool
}

// Waiting reports whether any ask is in line.
func (l *Leaf) Waiting() bool { return l.root != nil }

// First returns the first line that accept takes, or nil. It is also the last that accept took.
func (l *Leaf) First(b *Bounds, accept func(*Line) bool) *Line { return l.root.search(b, accept, nil) }

func (a *Line) search(b *Bounds, accept func(*Line) bool, found *Line) *Line {
	if a == nil || found != nil && !a.first.before(found) || !a.least.Within(&b.All) || !a.awake && !a.least.Within(&b.Asleep) {
		return found
	}
	near, far := a.children[0], a.children[1]
	if far != nil && far.first == a.first {
		near, far = far, near
	}
	if a.first != a {
		found, near = near.search(b, accept, found), nil
	}
	size := &a.shape.Size
	if (found == nil || a.before(found)) && size.Within(&b.All) && (!a.asleep || size.Within(&b.Asleep)) && accept(a) {
		found = a
	}
	return far.search(b, accept, near.search(b, accept, found))
}

// Asleep reports whether the line fits no node but those that have gained room since its leaf was drained.
func (a *Line) Asleep() bool { return a.asleep }

// SetAsleep may be called during a search.
func (a *Line) SetAsleep(asleep bool) {
	if a.asleep == asleep {
		return
	}
	for a.asleep = asleep; a != nil; a = a.parent {
		a.awake = !a.asleep || a.children[0] != nil && a.children[0].awake || a.children[1] != nil && a.children[1].awake
	}
}

// moved follows a change in a line's first ask, or in whether it has one.
func (a *Line) moved() {
	leaf := a.shape.Leaf
	waited := leaf.Waiting()
	switch {
	case len(a.groups) == 0:
		leaf.remove(a)
	case !a.standing:
		a.rank, a.head = a.groups[0].rank, a.groups[0].asks.first()
		leaf.insert(a)
	default:
		a.rank, a.head = a.groups[0].rank, a.groups[0].asks.first()
		for ; a != nil; a = a.parent {
			a.findFirst()
		}
	}
	if leaf.Waiting() != waited && leaf.Changed != nil {
		leaf.Changed()
	}
}

func (a *Line) findFirst() {
	a.first = a
	for _, child := range a.children {
		if child != nil && child.first.before(a.first) {
			a.first = child.first
		}
	}
}

func (a *Line) summarize() {
	a.findFirst()
	a.least, a.awake = a.shape.Size, !a.asleep
	for _, child := range a.children {
		if child != nil {
			a.least, a.awake = a.least.Min(child.least), a.awake || child.awake
		}
	}
}

// side returns which child of a line another belongs under. Vcores lead, since they have few values.
func (a *Line) side(b *Line) int {
	x, y := &a.shape.Size, &b.shape.Size
	if cmp.Or(cmp.Compare(y[state.VCores], x[state.VCores]), cmp.Compare(y[state.Memory], x[state.Memory])) < 0 {
		return 0
	}
	return 1
}

func (l *Leaf) insert(a *Line) {
	a.standing, a.asleep, a.parent = true, false, nil // nobody has looked for it while it was out
	link := &l.root
	for *link != nil {
		a.parent = *link
		link = &a.parent.children[a.parent.side(a)]
	}
	for *link = a; a.parent != nil && a.parent.weight < a.weight; {
		l.rotateUp(a)
	}
	for ; a != nil; a = a.parent {
		a.summarize()
	}
}

func (l *Leaf) remove(a *Line) {
	for a.children != [2]*Line{} {
		heavier := a.children[0]
		if heavier == nil || a.children[1] != nil && a.children[1].weight > heavier.weight {
			heavier = a.children[1]
		}
		l.rotateUp(heavier)
	}
	*l.linkTo(a), a.standing = nil, false
	for above := a.parent; above != nil; above = above.parent {
		above.summarize()
	}
}

func (l *Leaf) linkTo(a *Line) **Line {
	switch {
	case a.parent == nil:
		return &l.root
	case a.parent.children[0] == a:
		return &a.parent.children[0]
	}
	return &a.parent.children[1]
}

// rotateUp puts a line in its parent's place. It summarizes the parent, and leaves the line to its caller.
func (l *Leaf) rotateUp(a *Line) {
	parent, side := a.parent, 0
	if parent.children[1] == a {
		side = 1
	}
	*l.linkTo(parent), a.parent = a, parent.parent
	if parent.children[side] = a.children[1-side]; parent.children[side] != nil {
		parent.children[side].parent = parent
	}
	a.children[1-side], parent.parent = parent, a
	parent.summarize()
}
