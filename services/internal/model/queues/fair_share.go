package queues

import (
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
)

// FairShare is what a queue would have if a partition were divided afresh among what runs and what waits.
type FairShare struct {
	Amount state.Vector
	Owed   state.Vector // the part that it lacks, if a waiting container fits in that and another queue is above its share
}

// FairShares returns the share of each queue that has or wants anything.
//
// It is for reports. The engine never works shares out: it gives each grant to the queue that is furthest behind, and
// this is where that order ends up, were containers endlessly small. Siblings first get their minimums. Then their
// dominant shares rise together, by weight, until each has all that it wants, is at its maximum, or lacks a resource.
func FairShares(s *state.State, now time.Duration, p *state.Partition) map[*state.Queue]FairShare {
	d := divider{s, now, p, Minimums(s, p), map[*state.Queue]FairShare{}}
	if root := d.claimOf(s.Root); root != nil {
		d.give(root, root.within(p.Capacity))
	}
	if !d.anyAboveShare() { // what waits then lacks a node that suits it, and no queue has its room
		for q, share := range d.shares {
			d.shares[q] = FairShare{Amount: share.Amount}
		}
	}
	return d.shares
}

func (d divider) anyAboveShare() bool {
	for q := range d.state.Root.All() {
		if !q.Usage(d.partition).Used.Within(new(d.shares[q].Amount)) {
			return true
		}
	}
	return false
}

type divider struct {
	state     *state.State
	now       time.Duration
	partition *state.Partition
	minimums  map[*state.Queue]state.Vector
	shares    map[*state.Queue]FairShare
}

// want is room in the order in which it is wanted: first what is held, and then what is waited for.
type want struct{ held, more state.Vector }

// within returns as much as fits in a bound, in the proportions in which it is wanted.
func (w want) within(bound state.Vector) state.Vector {
	if !w.held.Within(&bound) {
		return shrunk(w.held, bound)
	}
	return w.held.Plus(shrunk(w.more, bound.Minus(w.held)))
}

func (w want) cutTo(total state.Vector) want {
	return want{w.held.Min(total), total.Beyond(w.held)}
}

func shrunk(v, bound state.Vector) state.Vector {
	fraction := 1.0
	for i := range v {
		if v[i] > bound[i] {
			fraction = min(fraction, float64(bound[i])/float64(v[i]))
		}
	}
	return scaled(v, fraction).Min(v).Min(bound)
}

// claim is what a queue would take if it had no siblings.
type claim struct {
	want
	queue    *state.Queue
	min      state.Vector
	weight   float64
	smallest state.Vector // of what waits in a leaf
	children []*claim
}

// claimOf returns nil for a queue that has and wants nothing.
func (d divider) claimOf(q *state.Queue) *claim {
	if q.Apps == 0 {
		return nil
	}
	c, limits := &claim{queue: q, min: d.minimums[q], smallest: NoLimit}, LimitsOf(d.state, q, d.partition)
	c.held = q.Usage(d.partition).Used
	var total state.Vector
	for _, m := range q.Members {
		total = total.Plus(d.wantOf(m, limits, &c.smallest).within(limits.UserMax.Min(limits.Reach)))
	}
	var weights float64
	for _, child := range q.Children {
		weights += Weight(child)
	}
	for _, child := range q.Children {
		if own := d.claimOf(child); own != nil {
			own.weight = Weight(child)
			if q.HalfLife() > 0 { // past use is scaled as the engine scales it
				own.weight /= Penalty(PastUse(d.state, d.now, child, d.partition) * weights / float64(len(q.Children)) / own.weight)
			}
			c.children = append(c.children, own)
		}
	}
	for _, amount := range d.divide(c.children, limits.Reach) {
		total = total.Plus(amount)
	}
	total = c.cutTo(total).within(limits.Reach)
	if total.IsZero() {
		return nil
	}
	c.want = c.cutTo(total)
	return c
}

// wantOf leaves out what room would not help: applications that may not start yet, and containers above a limit.
func (d divider) wantOf(m *state.Member, limits Limits, smallest *state.Vector) want {
	w := want{held: m.Usage(d.partition).Used}
	for _, app := range m.Apps {
		if !app.Admitted || app.Waits() {
			continue
		}
		for _, ask := range app.Asks {
			n := int(ask.Outstanding())
			if n > 0 && ask.Placement.GetPartition() == d.partition.Name && !ask.Placement.GetOpportunistic() && ask.Size.Within(new(limits.Reach.Min(limits.UserMax))) {
				w.more, *smallest = w.more.Plus(ask.Size.Times(n)).Min(NoLimit), smallest.Min(ask.Size)
			}
		}
	}
	return w
}

// give records the shares of a queue and of those beneath it. A parent's are the sums of its children's, but that it is
// owed nothing which one child has only to hand to another.
func (d divider) give(c *claim, room state.Vector) FairShare {
	used := c.queue.Usage(d.partition).Used
	var share FairShare
	if len(c.children) == 0 {
		share.Amount = room
		if lacking := room.Beyond(used); c.smallest.Within(&lacking) {
			share.Owed = lacking
		}
	}
	for i, amount := range d.divide(c.children, room) {
		child := d.give(c.children[i], amount)
		share = FairShare{share.Amount.Plus(child.Amount), share.Owed.Plus(child.Owed)}
	}
	share.Owed = share.Owed.Min(share.Amount.Beyond(used))
	d.shares[c.queue] = share
	return share
}

// at returns what a claim has at a level. From -1 to 0 it rises to its minimum, and from there its dominant share is
// the level times its weight.
func (c *claim) at(level float64, capacity state.Vector) state.Vector {
	var amount state.Vector
	if !c.min.IsZero() {
		bound := c.min
		for i := range bound {
			if c.min[i] == 0 { // the guarantee says nothing of this resource
				bound[i] = capacity[i]
			}
		}
		amount = c.within(scaled(bound, min(1+level, 1)))
	}
	if level > 0 {
		amount = amount.Max(c.within(scaled(capacity, min(level*c.weight, 1))))
	}
	return amount
}

// divide returns each claim's part of some room. Each round raises the level until a resource runs out. Those that need
// it stay where they are, and the others go on.
func (d divider) divide(claims []*claim, room state.Vector) []state.Vector {
	const halvings = 60
	amounts, rising, top := make([]state.Vector, len(claims)), make([]int, len(claims)), 0.0
	for i, c := range claims {
		rising[i], top = i, max(top, 1/c.weight)
	}
	raise := func(level float64) (excess state.Vector) {
		for _, i := range rising {
			amounts[i] = claims[i].at(level, d.partition.Capacity)
		}
		var sum state.Vector
		for _, amount := range amounts {
			sum = sum.Plus(amount)
		}
		return sum.Beyond(room)
	}
	for low := -1.0; len(rising) > 0 && !raise(top).IsZero(); {
		high := top
		for range halvings {
			if middle := (low + high) / 2; raise(middle).IsZero() {
				low = middle
			} else {
				high = middle
			}
		}
		scarce := raise(high)
		raise(low)
		rising = slices.DeleteFunc(rising, func(i int) bool { return scarce.Overlaps(claims[i].held.Plus(claims[i].more)) })
	}
	return amounts
}
