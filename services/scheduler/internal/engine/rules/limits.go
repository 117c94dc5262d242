// Package rules holds the checks that decide whether an ask may have a container, and where. Each returns
// a cause. Placement, reservation, preemption and why all use them, so they cannot disagree.
package rules

import (
	"fmt"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// Block is a limit that holds an ask back. The zero value is none.
type Block struct {
	Cause weftv1.Wait_Cause
	Queue *share.Queue
}

// Blocked reports whether there is a limit.
func (b Block) Blocked() bool { return b.Queue != nil }

// Limit returns the first limit that the next grant to an ask would exceed.
func Limit(leaf *share.Queue, ask *state.Ask) Block { return LimitBeside(leaf, ask, nil) }

// LimitBeside is [Limit] for a grant that ends before a holder, which may be nil, starts. What that holds does not count.
func LimitBeside(leaf *share.Queue, ask, holder *state.Ask) Block {
	size := ask.Size.Times(ask.PerGrant())
	if b := OwnLimit(leaf, ask, size); b.Blocked() {
		return b
	}
	for q := leaf; q != nil; q = q.Parent {
		if !q.Capped {
			continue
		}
		counted := Counted(q, ask)
		if holder != nil && holder.App.Queue.Within(q.Queue) {
			counted = counted.Minus(holder.Size.Times(len(holder.Reservations)))
		}
		if Exceeds(counted, size, q.Max) {
			return Block{weftv1.Wait_QUEUE_MAX, q}
		}
	}
	return Block{}
}

// OverLimit reports whether what is in use already is past a limit of an ask's queues or user, in a resource that the ask needs.
func OverLimit(leaf *share.Queue, ask *state.Ask) bool {
	over := ask.App.Member.Usage(leaf.Partition).Used.Beyond(leaf.UserMax)
	for q := leaf; q != nil; q = q.Parent {
		over = over.Max(q.Usage().Used.Beyond(q.Max))
	}
	return ask.Size.Overlaps(over)
}

// Counted returns what counts against a queue's maximum, for one ask. Reserved room does, or small asks
// could keep a queue at its maximum for ever, but not for those that it is held for.
func Counted(q *share.Queue, ask *state.Ask) state.Vector {
	u := q.Usage()
	if len(ask.Reservations) > 0 {
		return u.Used
	}
	return u.Used.Plus(u.Reserved)
}

// OwnLimit returns the limit on the ask's user, or on masters, that size more would exceed.
func OwnLimit(leaf *share.Queue, ask *state.Ask, size state.Vector) Block {
	if leaf.UserMax != queues.NoLimit && Exceeds(ask.App.Member.Usage(leaf.Partition).Used, size, leaf.UserMax) {
		return Block{weftv1.Wait_USER_MAX, leaf}
	}
	for q := leaf; q != nil && ask.Master(); q = q.Parent {
		if ExceedsMasterLimit(q, q.Usage().Masters, size) {
			return Block{weftv1.Wait_MASTERS_MAX, q}
		}
	}
	return Block{}
}

// ExceedsMasterLimit reports whether one more master would exceed a queue's limit on them. One can always run.
func ExceedsMasterLimit(q *share.Queue, masters, size state.Vector) bool {
	return !masters.IsZero() && Exceeds(masters, size, q.MasterLimit())
}

// Exceeds reports whether adding size would take some resource of it past a limit.
func Exceeds(have, size, limit state.Vector) bool {
	return size.Overlaps(have.Plus(size).Beyond(limit))
}

// MaxBelow returns the first queue, from leaf up, whose maximum is below size. It is nil if there is none.
func MaxBelow(leaf *share.Queue, size state.Vector) *share.Queue {
	for leaf != nil && size.Within(&leaf.Max) {
		leaf = leaf.Parent
	}
	return leaf
}

// AtMaxApps returns the first queue, from q up to but not including top, that can admit no more applications.
func AtMaxApps(q, top *state.Queue) *state.Queue {
	for ; q != top; q = q.Parent {
		if most := q.Spec.GetMaxApps(); most > 0 && q.Admitted >= most {
			return q
		}
	}
	return nil
}

// DescribeExcess words the first resource in which size is above a limit.
func DescribeExcess(names state.Resources, size, limit state.Vector, what string) string {
	place := size.Lacking(limit)
	return fmt.Sprintf("%s is above %s, which is %s", names.Quantity(size, place), what, names.Quantity(limit, place))
}
