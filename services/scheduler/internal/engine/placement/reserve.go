package placement

import (
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/plan"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// An ask reserves a node at the moment when a later ask would overtake it there. So a cluster whose asks
// are all of one size has no reservations at all, and the node is always one on which room is coming free.
// The engine's reservations.go tells what becomes of it afterwards.
const (
	// minWait lets room that is idle when an ask arrives be used by later asks. Only freed room is held.
	minWait = time.Second
	// A partition has a reservation for every tenth node, within these bounds, besides those of one gang.
	leastReservations, mostReservations = 2, 256
	// maxEarlyPlans bounds how many asks one search plans for that could not otherwise reserve yet.
	maxEarlyPlans = 4
)

// reserveForEarlierAsk reserves a node that is about to be granted, for an ask that is ahead in fair order and does not fit yet.
func (pl *Placer) reserveForEarlierAsk(d Decision) Decision {
	p := pl.PartitionWith(d.Node)
	if atReservationLimit(p) && pl.Pending.Gangs() == 0 {
		return d
	}
	for _, node := range d.Nodes() {
		earlier := pl.overtakenAsk(p, d.class, node)
		if earlier == nil {
			continue
		}
		if planned := pl.planFor(earlier); planned != nil {
			return pl.reserveIfNeeded(d, earlier, planned)
		}
		return Decision{Action: Reserve, Ask: earlier, Node: node}
	}
	return d
}

// reserveIfNeeded lets a grant go ahead of an ask that has a plan, if that leaves the ask enough. Else it reserves the nodes
// that are in the way, even if the grant would end in time: which of all the asks that would gets that room is for backfilling to say.
func (pl *Placer) reserveIfNeeded(d Decision, earlier *state.Ask, planned *plan.Plan) Decision {
	needed := planned.InTheWay(d.Ask, d.Nodes())
	if len(needed) == 0 && len(earlier.Reservations) == 0 && pl.leftToBackfill(d.Ask, earlier) && planned.CopiesOn(d.Node) > 0 {
		needed = []*state.Node{d.Node} // which gives the gang its reserved start
	}
	if len(needed) == 0 {
		d.Backfilled = d.Ask.Grows == nil && pl.endsBy(d.Ask, planned.At) // later grants will count on its end
		return d
	}
	p, reserve := pl.PartitionOf(earlier), Decision{Action: Reserve, Ask: earlier}
	more := map[*state.Node]int{}
	for _, node := range needed {
		if len(reserve.Members) == min(earlier.PerGrant(), int(earlier.Pending())-len(earlier.Reservations)) {
			break
		}
		if n := len(node.Reservations) + more[node] + 1; heldOnlyBy(earlier, node) && pl.couldUse(p, earlier, node, n, d.Ask.App.Queue) {
			reserve.Members = append(reserve.Members, node)
			more[node]++
		}
	}
	if reserve.Members == nil {
		return d
	}
	return reserve
}

func reservationLimit(p *index.Partition) int {
	return min(max(p.Open/10, leastReservations), mostReservations)
}

func atReservationLimit(p *index.Partition) bool { return p.Reservations >= reservationLimit(p) }

// overtakenAsk returns the first ask that is ahead of a class and may reserve a node, or nil.
func (pl *Placer) overtakenAsk(p *index.Partition, class *demand.Class, node *state.Node) *state.Ask {
	later, now, plans, gangsRest := class.Head(), pl.State.Now.Engine, 0, false
	mayReserve := func(ask *state.Ask) bool {
		gangsRest = gangsRest || rests(ask, now)
		if hasWaited(ask, node, now) && (!gangsRest || !ask.Gang() || len(ask.Reservations) > 0) {
			return pl.mayReserve(p, ask, node, later.App.Queue)
		}
		// With a plan, held room is backfilled, so there is no cause to wait.
		if p.TimeLimited == 0 || plans == maxEarlyPlans || !pl.mayReserve(p, ask, node, later.App.Queue) {
			return false
		}
		plans++
		return pl.planFor(ask) != nil
	}
	// A gang goes on reserving though that has put it behind others, or it would hold part for ever.
	if p.Gang != nil && p.Gang != later && !p.Gang.Outranked(later) && mayReserve(p.Gang) {
		return p.Gang
	}
	bounds := demand.Bounds{All: node.Capacity, Missed: node.Capacity}
	first := p.Queues.Root.First(later.Grows != nil, func(leaf *share.Queue) *demand.Class {
		if headroom := leaf.Headroom(); leaf.Queue != later.App.Queue && min(headroom[state.Memory], headroom[state.VCores]) == 0 {
			return nil
		}
		return leaf.Classes.First(&bounds, func(other *demand.Class) bool { return other == class || mayReserve(other.Head()) })
	})
	if first == nil || first == class {
		return nil
	}
	return first.Head()
}

// hasWaited reports whether it is time for an ask to keep a node's room idle.
func hasWaited(ask *state.Ask, node *state.Node, now time.Duration) bool {
	justLapsed := node.LapsedAt > 0 && now-node.LapsedAt < minWait // or two large asks would take turns, and keep its idle room from small ones for ever
	return now-ask.WaitingSince >= minWait && !justLapsed && !backsOff(ask, node, now)
}

// mayReserve reports whether an ask may reserve a node, against an ask of the rival queue.
func (pl *Placer) mayReserve(p *index.Partition, ask *state.Ask, node *state.Node, rival *state.Queue) bool {
	reserved := len(ask.Reservations)
	switch {
	case int(ask.Pending()) <= reserved || rules.OnHold(ask):
		return false
	case ask.Gang():
		if p.Gang != nil && p.Gang != ask || reserved > 0 && ask.Reservations[0].Promised {
			return false
		}
	case atReservationLimit(p):
		return false
	case reserved > 0 && len(ask.Placement.GetConstraints()) > 0:
		return false // each could break the other's constraints
	}
	return !pl.waitsForNearer(ask, node) && heldOnlyBy(ask, node) && pl.couldUse(p, ask, node, len(node.Reservations)+1, rival) && !pl.fitsTooLate(ask, node)
}

// fitsTooLate reports whether, by the time that an ask is sure to fit, it would run into a maintenance window of a node.
// Room that was held for it there could then stand idle for nothing, when shorter work could have had it.
func (pl *Placer) fitsTooLate(ask *state.Ask, node *state.Node) bool {
	if pl.State.WindowOn(node) == nil {
		return false
	}
	planned := pl.planFor(ask)
	return planned != nil && pl.Filter.WindowInTheWay(ask, node, planned.At-pl.State.Now.Engine) != nil
}

func (pl *Placer) waitsForNearer(ask *state.Ask, node *state.Node) bool {
	g := pl.GroupOf(ask)
	return g != nil && pl.State.Now.Engine-ask.WaitingSince < g.Node+g.Rack && pl.State.LocalityOn(ask, node) > ask.Locality()
}

// heldOnlyBy reports whether a node has no reservation, or only those of this gang.
func heldOnlyBy(ask *state.Ask, node *state.Node) bool {
	return !slices.ContainsFunc(node.Reservations, func(r *state.Reservation) bool { return r.Ask != ask || !ask.Gang() })
}

// rests reports whether a gang's reservations have lapsed a short while ago. All that it had gathered was idle for
// nothing, so neither it nor a gang behind it begins again before other work has had the nodes for some time.
func rests(ask *state.Ask, now time.Duration) bool {
	return ask.Gang() && len(ask.Lapsed) > 0 && len(ask.Reservations) == 0 && now-ask.WaitingSince < 2*rules.ReservationTimeout(ask)
}

// backsOff reports whether an ask keeps off a node after a lapse. What blocked it then outlasted its
// timeout, so holding room again is of use only once such a container has ended. The time limit is for
// an end that it has missed, and lets an ask that can never fit hold room for a fifth of the time at most.
func backsOff(ask *state.Ask, node *state.Node, now time.Duration) bool {
	lapsed := slices.Contains(ask.Lapsed, node)
	if ask.Gang() {
		lapsed = len(ask.Lapsed) > 0 && len(ask.Reservations) == 0
	}
	oldEnded := node.FreedAt > ask.WaitingSince && node.FreedFrom < ask.WaitingSince
	return lapsed && !oldEnded && now-ask.WaitingSince < 4*rules.ReservationTimeout(ask)
}

// couldUse reports whether holding a node against the rival queue would get an ask n containers there.
func (pl *Placer) couldUse(p *index.Partition, ask *state.Ask, node *state.Node, n int, rival *state.Queue) bool {
	// Masters stay as long as their applications, so their room is never coming.
	room := node.Capacity.Minus(node.Masters)
	if ask.Grows != nil {
		room = room.Minus(ask.Grows.Guaranteed())
	}
	if !node.Open() || ask.Size.Copies(room) < n || ask.Grows != nil && ask.Grows.Node != node || !limitsWouldAllow(p.Leaf(ask), ask, rival) {
		return false
	}
	if ask.Gang() && len(ask.Placement.GetConstraints()) > 0 {
		held := ask.Reservations
		if rules.NodeByNode(ask) {
			held = node.Reservations
		}
		for _, r := range held {
			if r.Ask == ask {
				pl.Filter.Assume(ask, r.Node, 1)
				defer pl.Filter.Assume(ask, r.Node, -1)
			}
		}
	}
	return pl.Filter.Refuses(ask, node) == rules.Accepted && (!ask.Gang() || pl.Unplaceable(ask) == "")
}

// limitsWouldAllow reports whether an ask would be within its queues' limits in time, if the rival queue got no more.
func limitsWouldAllow(leaf *share.Queue, ask *state.Ask, rival *state.Queue) bool {
	need := ask.Size.Times(ask.PerGrant())
	if rules.OwnLimit(leaf, ask, need).Blocked() {
		return false
	}
	for q := leaf; q != nil; q = q.Parent {
		// Under a maximum, holding room helps only against those who share that maximum.
		u := q.Usage()
		counted := u.Masters
		if !rival.Within(q.Queue) {
			counted = u.Used
		}
		if !ask.Gang() {
			counted = counted.Plus(u.Reserved)
		}
		if q.Capped && rules.Exceeds(counted, need, q.Max) {
			return false
		}
	}
	return true
}
