package preempt

import (
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// slack absorbs rounding in shares, so that an exact tie is treated as one.
const slack = 1e-12

// afterPreemption returns what a queue will have once the preemptions that are under way have ended.
func afterPreemption(q *share.Queue) state.Vector {
	u := q.Usage()
	return u.Used.Minus(u.Leaving).Plus(u.Promised)
}

func withinMin(q *share.Queue, amount state.Vector) bool {
	return !q.Min.IsZero() && amount.Share(q.Min) <= 1
}

// starved reports whether the ask could be owed room by any queue. It spares the search for most asks.
func (p *planner) starved() bool {
	for q := p.Leaf; q.Parent != nil; q = q.Parent {
		after := afterPreemption(q).Plus(p.gain)
		if withinMin(q, after) || p.Fair && q.Weighted(after) < q.HighestSibling() {
			return true
		}
	}
	return false
}

// mayTake decides whether the ask may have room that another leaf holds.
//
// The two are compared where their paths part. The asker never rises above what it is owed, and the
// victim is never one that is within what it is owed, so neither can win the room back: no loop.
func (p *planner) mayTake(leaf *share.Queue, size state.Vector, reserved bool) bool {
	held := func(q *share.Queue) state.Vector {
		amount := afterPreemption(q).Minus(p.taken[q])
		if reserved { // a queue within its share must not lose a container for what it has only reserved
			amount = amount.Plus(q.Usage().Reserved).Minus(q.Usage().Promised)
		}
		return amount
	}
	ours, theirs := p.Leaf.Fork(leaf)
	if theirs == nil {
		return false
	}
	for q := leaf; q != theirs.Parent; q = q.Parent {
		if withinMin(q, held(q)) {
			return false
		}
	}
	after := afterPreemption(ours).Plus(p.gain)
	if withinMin(ours, after) {
		return true
	}
	// Either the asker stays at or below the victim or, for a victim in large pieces, within its part
	// by weight of what the two have together.
	total := ours.Partition.Capacity
	owedBy := func(ourWeight, theirWeight float64) bool {
		level := (afterPreemption(ours).Share(total) + afterPreemption(theirs).Share(total)) / (ourWeight + theirWeight)
		rises := after.Share(total) / ourWeight * (1 - slack)
		return rises <= held(theirs).Minus(size).Share(total)/theirWeight || rises <= level && held(theirs).Share(total)/theirWeight > level*(1+slack)
	}
	if !p.Fair || !owedBy(ours.Weight, theirs.Weight) {
		return false
	}
	// Past use only ever spares a victim. It drifts, so a queue that took room by it would lose that again later.
	if ours.Parent.HalfLife() > 0 && !owedBy(ours.WeightNow(p.Filter.State), theirs.WeightNow(p.Filter.State)) {
		if !reserved { // a reservation adds nothing to past use, so waiting may never help
			p.SparedForNow()
		}
		return false
	}
	return true
}

// guaranteedAgainst reports whether the asker's side stays within its minimum, so that a leaf can win nothing back.
func (p *planner) guaranteedAgainst(leaf *share.Queue) bool {
	ours, theirs := p.Leaf.Fork(leaf)
	return theirs == nil || withinMin(ours, afterPreemption(ours).Plus(p.gain))
}

// takesTooMuch reports whether some victim could win its room back once the others have gone, as a small
// one can that was picked before a large one.
func (p *planner) takesTooMuch(picked []candidate) bool {
	return len(picked) > 1 && !p.Deadlock && slices.ContainsFunc(picked, func(h candidate) bool {
		if h.container == nil || p.guaranteedAgainst(h.leaf) {
			return false
		}
		p.count([]candidate{h}, -1)
		defer p.count([]candidate{h}, 1)
		return !p.allowed(h)
	})
}

// MayTake reports whether the configuration lets a container be preempted at all.
func MayTake(s *state.State, c *state.Container) bool {
	return s.Config.GetPreemption() != weftv1.QueueConfig_NONE && !protected(c.App().Queue)
}

func protected(q *state.Queue) bool {
	for ; q != nil; q = q.Parent {
		if q.Spec.GetProtected() {
			return true
		}
	}
	return false
}

// borrows reports whether a container is in a partition that its ask did not name.
func borrows(c *state.Container) bool {
	return c.Ask.Placement.GetPartition() == "" && c.Partition.Name != ""
}
