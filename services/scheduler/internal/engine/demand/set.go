package demand

import (
	"cmp"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
)

// Set is the eligible classes of one leaf queue in one partition. The zero value is empty.
//
// It is a treap ordered by size, in which each class also knows the first class and the least size beneath
// it. So the first class that could use some room is found without looking at those that are too large.
type Set struct {
	// Partition is set for the set of one leaf.
	Partition *state.Partition
	// Changed, if it is set, is called when Waiting changes.
	Changed func()
	// Opportunistic is set for the set that the opportunistic asks of all queues share.
	Opportunistic bool
	// LastMiss is when a search of the set last found nothing. Each class that has missed has missed up to here.
	LastMiss fit.Search

	root *Class
}

// Bounds lets a search pass over classes by their size.
type Bounds struct {
	All    state.Vector // no larger class can be taken
	Missed state.Vector // nor one that has missed, and is larger than this
}

// Any passes over nothing.
var Any = &Bounds{queues.NoLimit, queues.NoLimit}

// branch is a class's place in its set.
type branch struct {
	parent   *Class
	children [2]*Class
	weight   uint64 // a parent's is above its children's
	inSet    bool

	// Of the class and all beneath it.
	first        *Class
	least        state.Vector
	anyNotMissed bool
}

// Waiting reports whether any ask is eligible.
func (s *Set) Waiting() bool { return s.root != nil }

// First returns the first class that accept takes, or nil. It is also the last that accept took.
func (s *Set) First(b *Bounds, accept func(*Class) bool) *Class { return s.root.search(b, accept, nil) }

func (c *Class) search(b *Bounds, accept func(*Class) bool, found *Class) *Class {
	if c == nil || found != nil && !c.first.before(found) || !c.least.Within(&b.All) || !c.anyNotMissed && !c.least.Within(&b.Missed) {
		return found
	}
	earlier, later := c.children[0], c.children[1]
	if later != nil && later.first == c.first {
		earlier, later = later, earlier
	}
	if c.first != c {
		found, earlier = earlier.search(b, accept, found), nil
	}
	size := &c.shape.Size
	if (found == nil || c.before(found)) && size.Within(&b.All) && (!c.missed || size.Within(&b.Missed)) && accept(c) {
		found = c
	}
	return later.search(b, accept, earlier.search(b, accept, found))
}

// Missed reports whether the class is known to fit no node but those that have gained room since [Set.LastMiss].
func (c *Class) Missed() bool { return c.missed }

// SetMissed may be called during a search.
func (c *Class) SetMissed(missed bool) {
	if c.missed == missed {
		return
	}
	c.missed = missed
	for ; c != nil; c = c.parent {
		c.anyNotMissed = !c.missed || c.children[0] != nil && c.children[0].anyNotMissed || c.children[1] != nil && c.children[1].anyNotMissed
	}
}

// moved follows a change in a class's first ask, or in whether it has one.
func (c *Class) moved() {
	set := c.shape.Set
	waited := set.Waiting()
	switch {
	case len(c.users) == 0:
		set.remove(c)
	case !c.inSet:
		c.rank, c.head = c.users[0].rank, c.users[0].head()
		set.insert(c)
	default:
		c.rank, c.head = c.users[0].rank, c.users[0].head()
		for ; c != nil; c = c.parent {
			c.findFirst()
		}
	}
	if set.Waiting() != waited && set.Changed != nil {
		set.Changed()
	}
}

func (c *Class) findFirst() {
	c.first = c
	for _, child := range c.children {
		if child != nil && child.first.before(c.first) {
			c.first = child.first
		}
	}
}

func (c *Class) summarize() {
	c.findFirst()
	c.least, c.anyNotMissed = c.shape.Size, !c.missed
	for _, child := range c.children {
		if child != nil {
			c.least, c.anyNotMissed = c.least.Min(child.least), c.anyNotMissed || child.anyNotMissed
		}
	}
}

// side returns which child of a class another belongs under. Vcores lead, since they have few values.
func (c *Class) side(b *Class) int {
	x, y := &c.shape.Size, &b.shape.Size
	if cmp.Or(cmp.Compare(y[state.VCores], x[state.VCores]), cmp.Compare(y[state.Memory], x[state.Memory])) < 0 {
		return 0
	}
	return 1
}

func (s *Set) insert(c *Class) {
	c.inSet, c.missed, c.parent = true, false, nil // nobody has looked for it while it was out
	link := &s.root
	for *link != nil {
		c.parent = *link
		link = &c.parent.children[c.parent.side(c)]
	}
	*link = c
	for c.parent != nil && c.parent.weight < c.weight {
		s.rotateUp(c)
	}
	for ; c != nil; c = c.parent {
		c.summarize()
	}
}

func (s *Set) remove(c *Class) {
	for c.children != [2]*Class{} {
		heavier := c.children[0]
		if heavier == nil || c.children[1] != nil && c.children[1].weight > heavier.weight {
			heavier = c.children[1]
		}
		s.rotateUp(heavier)
	}
	*s.linkTo(c), c.inSet = nil, false
	for above := c.parent; above != nil; above = above.parent {
		above.summarize()
	}
}

func (s *Set) linkTo(c *Class) **Class {
	switch {
	case c.parent == nil:
		return &s.root
	case c.parent.children[0] == c:
		return &c.parent.children[0]
	}
	return &c.parent.children[1]
}

// rotateUp puts a class in its parent's place. It summarizes the parent, and leaves the class to its caller.
func (s *Set) rotateUp(c *Class) {
	parent, side := c.parent, 0
	if parent.children[1] == c {
		side = 1
	}
	*s.linkTo(parent), c.parent = c, parent.parent
	parent.children[side] = c.children[1-side]
	if parent.children[side] != nil {
		parent.children[side].parent = parent
	}
	c.children[1-side], parent.parent = parent, c
	parent.summarize()
}
