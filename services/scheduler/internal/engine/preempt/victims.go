package preempt

import (
	"cmp"
	"slices"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// candidate is room that a plan can take: a container, or else a reservation.
type candidate struct {
	container   *state.Container
	reservation *state.Reservation
	leaf        *share.Queue
	size        state.Vector
}

// candidates returns what is on a node, in the order in which it would be taken.
func (p *planner) candidates(node *state.Node) (all []candidate) {
	for _, c := range node.Containers {
		if !c.Opportunistic && !c.Leaving() && c.Partition == p.Leaf.Partition && (c.App().Queue != p.Leaf.Queue || borrows(c) || p.Deadlock) && c != p.Ask.Grows {
			all = append(all, candidate{container: c, leaf: p.Tree.Of(c.App().Queue), size: c.Size()})
		}
	}
	slices.SortFunc(all, order)
	for _, r := range node.Reservations {
		if !r.Promised && r.Ask != p.Ask {
			all = slices.Insert(all, 0, candidate{reservation: r, leaf: p.Tree.Of(r.Ask.App.Queue), size: r.Ask.Size})
		}
	}
	return all
}

// largestFirst returns candidates in another order, with reservations still first and masters still last.
func largestFirst(candidates []candidate, node *state.Node) []candidate {
	return slices.SortedStableFunc(slices.Values(candidates), func(a, b candidate) int {
		return cmp.Or(
			last(a.container != nil)-last(b.container != nil), last(a.master())-last(b.master()),
			cmp.Compare(b.size.Share(node.Capacity), a.size.Share(node.Capacity)),
		)
	})
}

func (h candidate) master() bool { return h.container != nil && h.container.Ask.Master() }

func masters(picked []candidate) (n int) {
	for _, h := range picked {
		if h.master() {
			n++
		}
	}
	return n
}

func last(is bool) int {
	if is {
		return 1
	}
	return 0
}

// order puts first the container whose loss costs least, or is most deserved.
func order(a, b candidate) int {
	x, y := a.container, b.container
	if c := cmp.Or(last(a.master())-last(b.master()), last(!borrows(x))-last(!borrows(y)), last(x.Ask.Gang())-last(y.Ask.Gang())); c != 0 {
		return c
	}
	if a.leaf != b.leaf {
		if c := cmp.Compare(b.leaf.Weighted(afterPreemption(b.leaf)), a.leaf.Weighted(afterPreemption(a.leaf))); c != 0 {
			return c
		}
	}
	return cmp.Or(
		cmp.Compare(x.App().Priority, y.App().Priority), cmp.Compare(y.Ask.Priority, x.Ask.Priority),
		cmp.Compare(y.GrantedAt, x.GrantedAt), cmp.Compare(y.App().Arrival, x.App().Arrival), cmp.Compare(y.Number, x.Number),
	)
}

// compare orders two plans: by their masters, their number of victims, and then their costliest victim.
func compare(a, b []candidate) int {
	victims := func(picked []candidate) []candidate {
		return slices.DeleteFunc(slices.Clone(picked), func(h candidate) bool { return h.container == nil })
	}
	a, b = victims(a), victims(b)
	if c := cmp.Or(masters(a)-masters(b), len(a)-len(b)); c != 0 || len(a) == 0 {
		return c
	}
	return order(a[len(a)-1], b[len(b)-1])
}
