package placement

import (
	"slices"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// OnReservedNodes decides whether a holder now fits on the nodes that it has reserved. If again is set, something other
// than room on those nodes may be what it waits for.
func (pl *Placer) OnReservedNodes(h *index.Holder) (d Decision, again bool) {
	ask := h.Ask
	blocked := rules.OnHold(ask) || rules.Limit(pl.LeafOf(ask), ask).Blocked()
	if ask.Gang() {
		if blocked {
			return Decision{}, true
		}
		if members := pl.FindGang(pl.PartitionOf(ask), ask, &h.Cache); members != nil {
			d = Decision{Action: Grant, Ask: ask, Node: members[0], Members: members}
		}
		return d, true
	}
	for _, r := range ask.Reservations {
		if room := rules.RoomFor(ask, r.Node); !ask.Size.Within(&room) {
			continue
		}
		again = true
		if !blocked && (ask.Grows != nil || rules.TakesContainers(r.Node)) && pl.Filter.Refuses(ask, r.Node) == rules.Accepted {
			return grant(ask, r.Node), true
		}
	}
	return Decision{}, again
}

// OnOtherNodes decides for the first holder that fits on a node that has freed before its own.
func (pl *Placer) OnOtherNodes() (d Decision) {
	for _, p := range slices.Backward(pl.Partitions) {
		if p.Holders.Waiting() && !pl.largestRoom(p).IsZero() && pl.firstInSet(p, &p.Holders, queues.NoLimit, &d) != nil {
			return pl.preferredNode(d)
		}
	}
	return d
}

// Outranked reports whether an ask of higher priority in a holder's queue could use one of the nodes that it holds.
func (pl *Placer) Outranked(holder *state.Ask) bool {
	p, leaf := pl.PartitionOf(holder), pl.LeafOf(holder)
	wantsItsNodes := func(other *state.Ask) bool {
		return holder.Outranked(other) && !rules.OnHold(other) && pl.PartitionOf(other) == p && !other.Placement.GetOpportunistic() &&
			slices.ContainsFunc(holder.Reservations, func(r *state.Reservation) bool { return !r.Promised && pl.couldUse(p, other, r.Node, 1, leaf.Queue) })
	}
	// Classes are in order of priority, so the search ends at the first that is not above the holder's.
	priority := holder.App.EffectivePriority()
	first := leaf.Classes.First(demand.Any, func(class *demand.Class) bool {
		return class.Rank().Priority <= priority || wantsItsNodes(class.Head())
	})
	if first != nil && first.Rank().Priority > priority {
		return true
	}
	if len(holder.App.Member.Apps) > 1 { // its user's own priorities, which do not show in that order
		for other := range pl.Pending.UserHeads(holder.App.Member, &leaf.Classes) {
			if wantsItsNodes(other) {
				return true
			}
		}
	}
	for other := range pl.Pending.Heads(holder.App) {
		if wantsItsNodes(other) {
			return true
		}
	}
	return false
}
