// Package share owns the order of queues in one partition.
//
// Each queue keeps the children that have asks waiting in a heap, so finding whose turn it is, and
// re-keying after a grant, each take one path of the tree.
package share

import (
	"iter"
	"maps"
	"math"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
)

// Tree is the queues of a cluster, in one partition.
type Tree struct {
	Root *Queue
	of   map[*state.Queue]*Queue
}

// Queue is one queue in one partition.
type Queue struct {
	heap.Place
	*state.Queue
	queues.Limits
	Min     state.Vector
	Weight  float64
	PastUse float64 // as a share of the partition, scaled by how far its weight is below the mean of its siblings'
	Capped  bool    // Max bounds something
	Classes demand.Set

	Parent    *Queue
	Children  []*Queue
	Partition *state.Partition

	waiting heap.Heap[*Queue]
	key     float64
	order   int
	scale   float64 // for PastUse

	taskRoom state.Vector // what masters must leave for tasks that they have been found to block, until nothing waits
	highest  *[2]*Queue   // the children with the highest weighted shares, if that is known
}

// New returns a tree with no demand in it. It must be resolved before it is used.
func New(s *state.State, p *state.Partition) *Tree {
	t := &Tree{of: map[*state.Queue]*Queue{}}
	for sq := range s.Root.All() {
		q := &Queue{Queue: sq, Parent: t.of[sq.Parent], Partition: p, Weight: queues.Weight(sq), order: len(t.of)}
		q.Classes.Partition, q.Classes.Changed = p, q.Rekey
		t.of[sq] = q
		if q.Parent != nil {
			q.Parent.Children = append(q.Parent.Children, q)
		}
	}
	t.Root = t.of[s.Root]
	return t
}

// Of returns a queue's place in the tree.
func (t *Tree) Of(q *state.Queue) *Queue { return t.of[q] }

// All yields the queues in no particular order.
func (t *Tree) All() iter.Seq[*Queue] { return maps.Values(t.of) }

// Resolve turns limits into amounts, for the partition's capacity as it is now.
func (t *Tree) Resolve(s *state.State) {
	minimums := queues.Minimums(s, t.Root.Partition)
	for sq := range s.Root.All() {
		q := t.of[sq]
		q.Min, q.Limits = minimums[sq], queues.LimitsOf(s, sq, q.Partition)
		q.Capped = q.Max != queues.NoLimit
		q.PastUse = q.Usage().PastUse(q.Partition) * q.scale
		q.scaleChildren()
		q.rekey()
	}
}

// scaleChildren makes queues that have used their shares by weight equal in past use, whatever unit the weights are in.
func (q *Queue) scaleChildren() {
	if q.HalfLife() == 0 {
		return
	}
	var sum float64
	for _, child := range q.Children {
		sum += child.Weight
	}
	for _, child := range q.Children {
		child.scale = sum / float64(len(q.Children)) / child.Weight
	}
}

// WeightNow returns the queue's weight, lowered for its past use up to this moment. The order of queues goes by the last step instead.
func (q *Queue) WeightNow(s *state.State) float64 {
	return q.Weight / queues.Penalty(queues.PastUse(s, s.Now.Engine, q.Queue, q.Partition)*q.scale)
}

// Usage returns what the queue has in the partition.
func (q *Queue) Usage() *state.Usage { return q.Queue.Usage(q.Partition) }

// Weighted returns the dominant share of the partition that an amount is, divided by the queue's weight.
func (q *Queue) Weighted(amount state.Vector) float64 {
	return amount.Share(q.Partition.Capacity) / q.Weight
}

// Fork returns the two siblings at which the paths to this leaf and to another part. If the two are the
// same leaf, theirs is nil.
func (q *Queue) Fork(leaf *Queue) (ours, theirs *Queue) {
	for ; !q.Within(leaf.Queue); leaf = leaf.Parent {
		theirs = leaf
	}
	for ours = q; theirs != nil && ours.Parent != theirs.Parent; {
		ours = ours.Parent
	}
	return ours, theirs
}

// Waiting reports whether any ask is eligible beneath the queue.
func (q *Queue) Waiting() bool { return len(q.waiting) > 0 || q.Classes.Waiting() }

// Key is the queue's place among its siblings: the lowest goes first. Queues below their minimum come
// before all others, the furthest below first. Reserved room counts as held. Those at their
// maximum come last, so that a walk can stop at the first of them.
func (q *Queue) Key() float64 { return q.keyWith(&q.Usage().Used) }

func (q *Queue) keyWith(used *state.Vector) float64 {
	if q.Capped && (used[state.Memory] >= q.Max[state.Memory] || used[state.VCores] >= q.Max[state.VCores]) {
		return math.Inf(1)
	}
	held := used.Plus(q.Usage().Reserved)
	if !q.Min.IsZero() {
		if part := held.Share(q.Min); part < 1 {
			return part - 1
		}
	}
	return queues.Load(q.Weighted(held), q.PastUse)
}

// Before orders siblings.
func (q *Queue) Before(other *Queue) bool {
	return q.key < other.key || q.key == other.key && q.order < other.order
}

// BeforeWithout reports whether the queue would go before a sibling if it had some room less.
func (q *Queue) BeforeWithout(freed state.Vector, sibling *Queue) bool {
	key, theirs := q.keyWith(new(q.Usage().Used.Beyond(freed))), sibling.Key()
	return key < theirs || key == theirs && q.order < sibling.order
}

// Rekey follows a change in what a queue has, or in whether it waits.
func (q *Queue) Rekey() {
	for ; q != nil; q = q.Parent {
		q.rekey()
	}
}

func (q *Queue) rekey() {
	q.highest = nil
	if !q.Waiting() && q.Usage().Reserved.IsZero() {
		q.taskRoom = state.Vector{}
	}
	switch {
	case q.Parent == nil:
	case q.Waiting():
		q.key = q.Key()
		q.Parent.waiting.Put(q)
	default:
		q.Parent.waiting.Remove(q)
	}
}

// Current reports whether the queue's place in its parent is the one that it should have.
func (q *Queue) Current() bool {
	return q.Parent == nil || q.Queued() == q.Waiting() && (!q.Waiting() || q.key == q.Key())
}

// Headroom returns what the maximums of the queue, and of those above it, leave.
func (q *Queue) Headroom() state.Vector {
	room := queues.NoLimit
	for ; q != nil; q = q.Parent {
		if q.Capped {
			room = room.Min(q.Max.Beyond(q.Usage().Used))
		}
	}
	return room
}

// LeaveRoom makes further masters leave this much under the maximums from here up, for as long as asks wait there.
func (q *Queue) LeaveRoom(need state.Vector) {
	for ; q != nil; q = q.Parent {
		q.taskRoom = need
	}
}

// MasterLimit returns the most that masters may have.
func (q *Queue) MasterLimit() state.Vector { return q.Masters.Min(q.Max.Beyond(q.taskRoom)) }

func (q *Queue) share() float64 {
	if q == nil {
		return 0
	}
	u := q.Usage()
	return q.Weighted(u.Used.Plus(u.Reserved))
}

// HighestSibling returns the highest weighted share among the queue's siblings.
func (q *Queue) HighestSibling() float64 {
	if q.Parent.highest == nil {
		top := new([2]*Queue)
		for _, child := range q.Parent.Children {
			if share := child.share(); share > top[0].share() {
				top[0], top[1] = child, top[0]
			} else if share > top[1].share() {
				top[1] = child
			}
		}
		q.Parent.highest = top
	}
	if top := q.Parent.highest; top[0] != q {
		return top[0].share()
	}
	return q.Parent.highest[1].share()
}

// First offers the leaves that have eligible asks, in fair order, to search. It returns the class of the
// first that has one, which is also the last class that search returned. Unless atMax is set, it passes
// over queues that are at their maximum.
func (q *Queue) First(atMax bool, search func(leaf *Queue) *demand.Class) (first *demand.Class) {
	if q.Classes.Waiting() {
		return search(q)
	}
	q.waiting.First(func(child *Queue) bool { return atMax || !math.IsInf(child.key, 1) }, func(child *Queue) bool {
		class := child.First(atMax, search)
		if class != nil {
			first = class
		}
		return class != nil
	})
	return first
}
