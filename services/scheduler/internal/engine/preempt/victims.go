package preempt

import (
	"cmp"
	"slices"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
	"github.com/weftrm/weft/shared/ids"
)

// candidate is room that a plan can take: a container, or else a reservation.
type candidate struct {
	container   *state.Container
	reservation *state.Reservation
	leaf        *share.Queue
	size        state.Vector
	putBack     bool // its user has given another application a higher priority
}

// candidates returns what is on a node, in the order in which it would be taken.
func (p *planner) candidates(node *state.Node) (all []candidate) {
	for _, c := range node.Containers {
		if !c.Opportunistic && !c.Leaving() && c.Partition == p.Leaf.Partition && (c.App().Queue != p.Leaf.Queue || borrows(c) || p.Deadlock) && c != p.Ask.Grows {
			all = append(all, candidate{container: c, leaf: p.Tree.Of(c.App().Queue), size: c.Size(), putBack: p.PutBack(c.App())})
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
		cmp.Compare(x.App().EffectivePriority(), y.App().EffectivePriority()), orderUsers(a, b), cmp.Compare(y.Ask.Priority, x.Ask.Priority),
		cmp.Compare(y.GrantedAt, x.GrantedAt), cmp.Compare(y.App().Arrival, x.App().Arrival), cmp.Compare(y.Number, x.Number),
	)
}

// orderUsers puts first the user who is furthest above their share of a leaf that is divided among users, and then
// what its own user thinks least urgent. Users who tie go by name, so that one's priorities never meet the other's.
func orderUsers(a, b candidate) int {
	if a.container.App() == b.container.App() {
		return 0
	}
	own := func(h candidate) (user ids.User, priority int32) {
		if app := h.container.App(); queues.ByUsers(app.Queue) {
			return app.User, app.Priority
		}
		return "", 0
	}
	userA, priorityA := own(a)
	userB, priorityB := own(b)
	return cmp.Or(cmp.Compare(b.userLoad(), a.userLoad()), cmp.Compare(userA, userB), cmp.Compare(priorityA, priorityB), last(b.putBack)-last(a.putBack))
}

// userLoad returns the part of its leaf's use that will be left to a container's user, weighed by their past use.
func (h candidate) userLoad() float64 {
	app, p := h.container.App(), h.leaf.Partition
	all := h.leaf.Usage().Used.Minus(h.leaf.Usage().Leaving).Share(p.Capacity)
	if !queues.ByUsers(app.Queue) || all == 0 {
		return 1
	}
	u := app.Member.Usage(p)
	return queues.Load(u.Used.Minus(u.Leaving).Share(p.Capacity)/all, u.PastUse(p))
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
