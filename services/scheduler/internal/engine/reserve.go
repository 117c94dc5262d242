package engine

import (
	"cmp"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// An ask reserves a node at the moment when a later ask would overtake it there. So a cluster whose asks
// are all of one size has no reservations at all, and the node is always one on which room is coming free.
const (
	// firstWait lets room that is idle when an ask arrives be used by later asks. Only freed room is held.
	firstWait = time.Second
	// A reservation lapses when its node has freed nothing for this long, which doubles with each lapse.
	firstPatience = time.Minute
	// A partition has a reservation for every tenth node, within these bounds, besides those of one gang.
	leastWaits, mostWaits = 2, 256
)

// loss is why a reservation ends.
type loss int

const (
	gone      loss = iota // the ask has no more use for it
	displaced             // the ask must reserve again
	lapsed                // and should do so elsewhere
)

// reserveAhead reserves a node that line is about to get, for an ask that is ahead of it and does not yet fit.
func (e *Engine) reserveAhead(at spot, line *demand.Line) bool {
	p, winner, nodes := e.seats[at.node.Number].pool, line.Head(), at.gang
	if p.waits >= p.mostWaits() && e.demand.Gangs() == 0 {
		return false
	}
	if nodes == nil {
		nodes = []*state.Node{at.node}
	}
	for _, node := range nodes {
		may := func(ask *state.Ask) bool { return e.mayReserve(p, ask, node, winner.App.Queue) }
		// A gang goes on reserving though that has put it behind others, or it would hold part for ever.
		if p.gang != nil && p.gang != winner && !p.gang.Outranked(winner) && may(p.gang) {
			e.reserve(p.gang, node, false)
			return true
		}
		bounds := demand.Bounds{All: node.Capacity, Asleep: node.Capacity}
		first := p.tree.Root.First(winner.Grows != nil, func(leaf *share.Queue) *demand.Line {
			if headroom := leaf.Headroom(); leaf.Queue != winner.App.Queue && min(headroom[state.Memory], headroom[state.VCores]) == 0 {
				return nil
			}
			return leaf.Lines.First(&bounds, func(other *demand.Line) bool { return other == line || may(other.Head()) })
		})
		if first != nil && first != line {
			e.reserve(first.Head(), node, false)
			return true
		}
	}
	return false
}

// coolsOff reports whether an ask keeps off a node after a lapse. What blocked it then outlasted its
// patience, so holding room again is of use only once such a container has ended. The time limit is for
// an end that it has missed, and lets an ask that can never fit hold room for a fifth of the time at most.
func (e *Engine) coolsOff(ask *state.Ask, node *state.Node) bool {
	lapsed := slices.Contains(ask.Lapsed, node)
	if ask.Gang() {
		lapsed = len(ask.Lapsed) > 0 && len(ask.Reservations) == 0
	}
	oldEnded := node.FreedAt > ask.WaitingSince && node.FreedFrom < ask.WaitingSince
	return lapsed && !oldEnded && e.state.Now.Engine-ask.WaitingSince < 4*patience(ask)
}

func (p *pool) mostWaits() int { return min(max(p.Open/10, leastWaits), mostWaits) }

// mayReserve reports whether an ask may reserve a node now, against an ask of the rival queue.
func (e *Engine) mayReserve(p *pool, ask *state.Ask, node *state.Node, rival *state.Queue) bool {
	waited := e.state.Now.Engine - ask.WaitingSince
	switch {
	case waited < firstWait || int(ask.Pending()) <= len(ask.Reservations) || onHold(ask):
		return false
	case e.coolsOff(ask, node):
		return false
	case node.LapsedAt > 0 && e.state.Now.Engine-node.LapsedAt < firstWait:
		return false // or two large asks would take turns, and keep its idle room from small ones for ever
	case ask.Gang():
		if p.gang != nil && p.gang != ask || len(ask.Reservations) > 0 && ask.Reservations[0].Promised {
			return false
		}
	case p.waits >= p.mostWaits(),
		len(ask.Reservations) > 0 && len(ask.Placement.GetConstraints()) > 0: // each could break the other's constraints
		return false
	}
	if g := e.near.Group(e.demand.Line(ask)); g != nil && waited < g.Node+g.Rack && e.state.LocalityOn(ask, node) > ask.Locality() {
		return false
	}
	for _, r := range node.Reservations {
		if r.Ask != ask || !ask.Gang() {
			return false
		}
	}
	return e.couldUse(p, ask, node, len(node.Reservations)+1, rival)
}

// couldUse reports whether holding a node against the rival queue would get an ask n containers there.
func (e *Engine) couldUse(p *pool, ask *state.Ask, node *state.Node, n int, rival *state.Queue) bool {
	// Masters stay as long as their applications, so their room is never coming.
	room := node.Capacity.Minus(node.Masters)
	if ask.Grows != nil {
		room = room.Minus(ask.Grows.Guaranteed())
	}
	if !node.Open() || ask.Size.Copies(room) < n || ask.Grows != nil && ask.Grows.Node != node {
		return false
	}
	leaf, need := p.tree.Of(ask.App.Queue), ask.Size.Times(ask.Step())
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
		if q.Capped && rules.Passes(counted, need, q.Max) {
			return false
		}
	}
	if ask.Gang() && len(ask.Placement.GetConstraints()) > 0 {
		held := ask.Reservations
		if rules.NodeByNode(ask) {
			held = node.Reservations
		}
		for _, r := range held {
			if r.Ask == ask {
				e.filter.Assume(ask, r.Node, 1)
				defer e.filter.Assume(ask, r.Node, -1)
			}
		}
	}
	return e.filter.Refuses(ask, node) == rules.Accepted && (!ask.Gang() || e.unplaceable(ask) == "")
}

// roomFor returns the room that an ask may use on a node: what is free, less what was reserved by others before it.
func roomFor(ask *state.Ask, node *state.Node) state.Vector {
	if !node.Open() {
		return state.Vector{}
	}
	room := node.Free()
	own := slices.IndexFunc(node.Reservations, func(r *state.Reservation) bool { return r.Ask == ask })
	for i, r := range node.Reservations {
		// Preemption counts on ordinary reservations being served first. A gang's may take for ever.
		if r.Ask != ask && (own < 0 || i < own && !r.Ask.Gang()) {
			room = room.Beyond(r.Ask.Size)
		}
	}
	return room
}

func patience(ask *state.Ask) time.Duration { return firstPatience << len(ask.Lapsed) }

// lapse ends the reservations of an ask on nodes that have freed nothing for too long. A gang's end together.
func (e *Engine) lapse(ask *state.Ask) {
	deadline := func(r *state.Reservation) time.Duration {
		since := r.At
		if r.Promised {
			since += e.grace()
		}
		return max(since, r.Node.FreedAt) + patience(ask)
	}
	byDeadline := func(a, b *state.Reservation) int { return cmp.Compare(deadline(a), deadline(b)) }
	next := slices.MinFunc(ask.Reservations, byDeadline)
	if ask.Gang() {
		next = slices.MaxFunc(ask.Reservations, byDeadline)
	}
	if deadline(next) > e.state.Now.Engine {
		e.timers.Set(timerKey{holder: ask}, deadline(next))
		return
	}
	if e.unreserve(next, lapsed); ask.Gang() {
		e.unreserveAll(ask)
	}
}

func (e *Engine) reserve(ask *state.Ask, node *state.Node, promised bool) {
	event := &journalpb.Reserved{App: ask.App.ID.Number, Ask: int64(ask.ID), Node: int32(node.Number), Promised: promised}
	if ask.Grows != nil {
		event.Container = int64(ask.Grows.Number)
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_Reserved{Reserved: event}})
}

func (e *Engine) unreserve(r *state.Reservation, why loss) {
	e.emit(&journalpb.Event{Kind: &journalpb.Event_Unreserved{Unreserved: &journalpb.Unreserved{
		App: r.Ask.App.ID.Number, Reservation: uint64(r.Number), Again: why != gone, Lapsed: why == lapsed,
	}}})
}

// unreserveAll ends the reservations of an ask, which may be nil.
func (e *Engine) unreserveAll(ask *state.Ask) {
	for ask != nil && len(ask.Reservations) > 0 {
		e.unreserve(ask.Reservations[len(ask.Reservations)-1], gone)
	}
}

// unreserveWaits ends the reservations of an ask that are not promised.
func (e *Engine) unreserveWaits(ask *state.Ask, why loss) {
	for _, r := range slices.Backward(slices.Clone(ask.Reservations)) {
		if !r.Promised {
			e.unreserve(r, why)
		}
	}
}

// drop ends a reservation whose ask may still wait. A gang that was promised all its room loses all of it.
func (e *Engine) drop(r *state.Reservation, why loss) {
	if e.unreserve(r, why); r.Promised && r.Ask.Gang() {
		e.unreserveAll(r.Ask)
	}
}

func (e *Engine) unreserveOn(node *state.Node) {
	for len(node.Reservations) > 0 {
		e.drop(node.Reservations[len(node.Reservations)-1], displaced)
	}
}

func (e *Engine) unreserveApp(app *state.App, which func(*state.Reservation) bool, why loss) {
	for _, r := range slices.Backward(slices.Collect(app.Reservations.All())) {
		if app.Reservations.Get(r.Number) != nil && which(r) {
			e.drop(r, why)
		}
	}
}
