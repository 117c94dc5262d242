package placement

import (
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/plan"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// Observe follows an event that has just been applied, and keeps the plans that it leaves right.
func (pl *Placer) Observe(event *journalpb.Event, change state.Change) {
	if round := &pl.backfill; round.granting > 0 && event.GetContainerGranted() != nil {
		round.granting--
	} else if round.begun {
		*round = backfillRound{}
	}
	if len(pl.plans) == 0 {
		return
	}
	switch event.GetKind().(type) {
	case *journalpb.Event_ContainerGranted:
		for ask, p := range pl.plans {
			if p != nil {
				p.Granted(change.Container)
			}
			if ask == change.Ask || p != nil && !p.Holds() {
				delete(pl.plans, ask)
			}
		}
	case *journalpb.Event_Reserved, *journalpb.Event_Unreserved:
		own, ok := pl.plans[change.Ask]
		clear(pl.plans)
		if ok && change.Ask.Gang() && own != nil {
			pl.plans[change.Ask] = own
		}
	case *journalpb.Event_StartReserved, *journalpb.Event_AskAdded, *journalpb.Event_UpdatesCommitted, *journalpb.Event_SuccessorQueued:
	default:
		clear(pl.plans)
	}
}

// planFor returns the plan for all that an ask could hold reservations for, or nil if there is none.
func (pl *Placer) planFor(ask *state.Ask) *plan.Plan {
	p := pl.PartitionOf(ask)
	if p.TimeLimited == 0 {
		return nil
	}
	if _, ok := pl.plans[ask]; !ok {
		need := ask.PerGrant()
		if !ask.Gang() {
			need = min(int(ask.Pending()), reservationLimit(p))
		}
		pl.plans[ask] = plan.New(pl.Index, ask, p.Nodes, need)
	}
	return pl.plans[ask]
}

// holderPlan returns the plan that gives a holder's reserved start, or nil. For single containers, which may be many
// holders, it looks only at the nodes that are held. One that fits on another first goes there.
func (pl *Placer) holderPlan(holder *state.Ask) *plan.Plan {
	if pl.PartitionOf(holder).TimeLimited == 0 || slices.ContainsFunc(holder.Reservations, func(r *state.Reservation) bool { return r.Promised }) {
		return nil
	}
	if holder.Gang() {
		return pl.planFor(holder)
	}
	nodes := make([]*state.Node, len(holder.Reservations))
	for i, r := range holder.Reservations {
		nodes[i] = r.Node
	}
	return plan.New(pl.Index, holder, nodes, 1)
}

// ReservedStart returns the time by which a holder will start, or 0 if that is not known. It also returns a
// gang's reservations for room that it will then not have, because the time has come forward.
func (pl *Placer) ReservedStart(holder *state.Ask) (at time.Duration, useless []*state.Reservation) {
	p := pl.holderPlan(holder)
	if p == nil {
		return 0, nil
	}
	var last *state.Node
	for _, r := range holder.Reservations {
		if r.Node == last {
			continue
		}
		last = r.Node
		excess := plan.Held(holder, r.Node) - p.CopiesOn(r.Node)
		for i := 0; holder.Gang() && excess > 0; i++ {
			if own := r.Node.Reservations[i]; own.Ask == holder {
				excess--
				if !slices.Contains(useless, own) {
					useless = append(useless, own)
				}
			}
		}
	}
	return p.At, useless
}

// LatestStart returns the time by which an ask's next grant will come, if that is known: its reserved start or, for
// the ask whose turn it is, what that would be. It changes nothing.
func (pl *Placer) LatestStart(ask *state.Ask) (at time.Duration, known bool) {
	p := pl.PartitionOf(ask)
	if len(ask.Reservations) > 0 || p.TimeLimited == 0 || p.Holders.Waiting() || p.Gang != nil {
		return ask.StartBy, ask.StartBy != 0
	}
	first := p.Queues.Root.First(true, func(leaf *share.Queue) *demand.Class {
		return leaf.Classes.First(demand.Any, func(class *demand.Class) bool {
			head := class.Head()
			return head == ask || pl.Unplaceable(head) == "" && limitsWouldAllow(leaf, head, ask.App.Queue)
		})
	})
	if first == nil || first.Head() != ask || rules.OnHold(ask) {
		return 0, false
	}
	if own := plan.New(pl.Index, ask, p.Nodes, ask.PerGrant()); own != nil {
		return own.At, true
	}
	return 0, false
}
