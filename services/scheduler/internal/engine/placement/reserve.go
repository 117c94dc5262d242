package placement

import (
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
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
)

// reserveForEarlierAsk reserves a node that is about to be granted, for an ask that is ahead in fair order and does not fit yet.
func (pl *Placer) reserveForEarlierAsk(d Decision) Decision {
	p, nodes := pl.PartitionWith(d.Node), d.Members
	if atReservationLimit(p) && pl.Pending.Gangs() == 0 {
		return d
	}
	if nodes == nil {
		nodes = []*state.Node{d.Node}
	}
	for _, node := range nodes {
		if earlier := pl.overtakenAsk(p, d.class, node); earlier != nil {
			return Decision{Action: Reserve, Ask: earlier, Node: node}
		}
	}
	return d
}

func atReservationLimit(p *index.Partition) bool {
	return p.Reservations >= min(max(p.Open/10, leastReservations), mostReservations)
}

// overtakenAsk returns the first ask that is ahead of a class and may reserve a node, or nil.
func (pl *Placer) overtakenAsk(p *index.Partition, class *demand.Class, node *state.Node) *state.Ask {
	later := class.Head()
	mayReserve := func(ask *state.Ask) bool { return pl.mayReserve(p, ask, node, later.App.Queue) }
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

// mayReserve reports whether an ask may reserve a node now, against an ask of the rival queue.
func (pl *Placer) mayReserve(p *index.Partition, ask *state.Ask, node *state.Node, rival *state.Queue) bool {
	now := pl.State.Now.Engine
	waited, reserved := now-ask.WaitingSince, len(ask.Reservations)
	switch {
	case waited < minWait || int(ask.Pending()) <= reserved || rules.OnHold(ask):
		return false
	case backsOff(ask, node, now):
		return false
	case node.LapsedAt > 0 && now-node.LapsedAt < minWait:
		return false // or two large asks would take turns, and keep its idle room from small ones for ever
	case ask.Gang():
		if p.Gang != nil && p.Gang != ask || reserved > 0 && ask.Reservations[0].Promised {
			return false
		}
	case atReservationLimit(p):
		return false
	case reserved > 0 && len(ask.Placement.GetConstraints()) > 0:
		return false // each could break the other's constraints
	}
	if g := pl.GroupOf(ask); g != nil && waited < g.Node+g.Rack && pl.State.LocalityOn(ask, node) > ask.Locality() {
		return false // it still waits for a nearer one
	}
	for _, r := range node.Reservations {
		if r.Ask != ask || !ask.Gang() {
			return false
		}
	}
	return pl.couldUse(p, ask, node, len(node.Reservations)+1, rival)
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
