package engine

import (
	"cmp"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/placement"
	"github.com/weftrm/weft/services/scheduler/internal/engine/preempt"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// A reservation holds a node's freed room for an ask that smaller ones would otherwise overtake for ever.
//
// It is made in one of two ways:
//
//   - Placement finds that a later ask is about to get the node (placement/reserve.go).
//   - Preemption gives notice to victims on the node. That reservation is "promised" (preemption.go).
//
// Where time limits tell by when the ask will fit, that is its reserved start ([Engine.reviewStarts]). Until then the
// reservation does not lapse, and its room is backfilled with work that ends in time (placement/backfill.go).
//
// Its ask is then a holder, and is served before the fair order, in which it has had its turn. It ends when:
//
//   - the ask fits on the node ([Engine.serveOnReservedNodes]), or on another first ([Engine.serveOnOtherNodes]);
//   - an ask of higher priority in its queue could use the node ([Engine.yieldIfOutranked]);
//   - the node has freed nothing for too long ([Engine.lapseIfDue]);
//   - the ask would run into a maintenance window there ([Engine.yieldToWindows]);
//   - preemption takes its room for another ask; or its ask, attempt or node goes, or may no longer be used.

// unreserveCause is why a reservation ends.
type unreserveCause int

const (
	unneeded  unreserveCause = iota // the ask has no more use for it
	displaced                       // the ask must reserve again
	lapsed                          // and should do so elsewhere
)

func (e *Engine) reserve(ask *state.Ask, node *state.Node, promised bool) {
	event := &journalpb.Reserved{App: ask.App.ID.Number, Ask: int64(ask.ID), Node: int32(node.Number), Promised: promised}
	if ask.Grows != nil {
		event.Container = int64(ask.Grows.Number)
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_Reserved{Reserved: event}})
}

// serveOnReservedNodes grants holders the nodes that they have waited for, once those have room.
func (e *Engine) serveOnReservedNodes() bool {
	return e.index.Reservations.Review(func(h *index.Holder) (again bool) {
		yielded := e.yieldIfOutranked(h.Ask)
		if yielded {
			return true
		}
		d, again := e.placer.OnReservedNodes(h)
		e.carryOut(d)
		return again
	})
}

// serveOnOtherNodes grants one holder a node that has freed before its own, in exchange for its newest reservation.
func (e *Engine) serveOnOtherNodes() bool {
	d := e.placer.OnOtherNodes()
	if d.Action == placement.None {
		return false
	}
	yielded := e.yieldIfOutranked(d.Ask)
	if !yielded {
		e.unreserve(d.Ask.Reservations[len(d.Ask.Reservations)-1], unneeded)
		e.grant(d)
	}
	return true
}

func (e *Engine) yieldIfOutranked(holder *state.Ask) (yielded bool) {
	if !e.placer.Outranked(holder) {
		return false
	}
	e.unreserveUnpromised(holder, displaced)
	return true
}

// staleness is how soon reserved starts must be worked out again.
type staleness int

const (
	upToDate staleness = iota
	beforeBackfilling
	beforePlacing // a start may have come forward, and then other room must be held for it
)

func stalenessAfter(event *journalpb.Event) staleness {
	switch kind := event.GetKind().(type) {
	case *journalpb.Event_ContainerGranted:
		if kind.ContainerGranted.GetBackfilled() {
			return upToDate
		}
		return beforeBackfilling
	case *journalpb.Event_Reserved, *journalpb.Event_Unreserved:
		return beforeBackfilling
	case *journalpb.Event_StartReserved, *journalpb.Event_AskAdded, *journalpb.Event_UpdatesCommitted, *journalpb.Event_SuccessorQueued:
		return upToDate
	}
	return beforePlacing
}

func (e *Engine) reviewMovedStarts() bool { return e.staleStarts == beforePlacing && e.reviewStarts() }

// reviewStarts records each holder's reserved start that has changed, and reports whether anything did.
func (e *Engine) reviewStarts() (changed bool) {
	anyLimit := slices.ContainsFunc(e.index.Partitions, func(p *index.Partition) bool { return p.TimeLimited > 0 })
	if e.staleStarts == upToDate || e.noStarts && !anyLimit {
		return false
	}
	e.noStarts = !anyLimit
	before := len(e.pending)
	for _, h := range slices.Clone(e.index.Reservations.Holders) {
		at, useless := e.placer.ReservedStart(h.Ask)
		for _, r := range useless {
			e.unreserve(r, unneeded)
		}
		if at != h.Ask.StartBy && len(h.Ask.Reservations) > 0 {
			e.emit(&journalpb.Event{Kind: &journalpb.Event_StartReserved{StartReserved: &journalpb.StartReserved{
				App: h.Ask.App.ID.Number, Ask: int64(h.Ask.ID), AtNs: int64(at),
			}}})
			e.lapseIfDue(h.Ask) // which sets its timer anew
		}
	}
	e.staleStarts = upToDate
	return len(e.pending) > before
}

// watchReservation starts the timer with an ask's first reservation. [Engine.lapseIfDue] works out the real deadline.
func (e *Engine) watchReservation(r *state.Reservation) {
	if len(e.state.Windows) > 0 { // which may end it sooner
		e.timers.Set(reservationTimer{r.Ask}, r.At)
	} else if r == r.Ask.Reservations[0] {
		e.timers.Set(reservationTimer{r.Ask}, r.At+rules.FirstReservationTimeout)
	}
}

// lapseIfDue ends a reservation of an ask on a node that has freed nothing for too long. A gang's reservations
// end together, once all are due.
func (e *Engine) lapseIfDue(ask *state.Ask) {
	tooLate := e.yieldToWindows(ask)
	if len(ask.Reservations) == 0 {
		return
	}
	deadline := func(r *state.Reservation) time.Duration {
		since := r.At
		if r.Promised {
			since += preempt.Grace(e.state)
		}
		return max(since, r.Node.FreedAt, ask.StartBy) + rules.ReservationTimeout(ask)
	}
	byDeadline := func(a, b *state.Reservation) int { return cmp.Compare(deadline(a), deadline(b)) }
	next := slices.MinFunc(ask.Reservations, byDeadline)
	if ask.Gang() {
		next = slices.MaxFunc(ask.Reservations, byDeadline)
	}
	if deadline(next) > e.state.Now.Engine {
		e.timers.Set(reservationTimer{ask}, state.Sooner(deadline(next), tooLate))
		return
	}
	e.unreserve(next, lapsed)
	if ask.Gang() {
		e.unreserveAsk(ask)
	}
}

func (e *Engine) unreserve(r *state.Reservation, cause unreserveCause) {
	e.emit(&journalpb.Event{Kind: &journalpb.Event_Unreserved{Unreserved: &journalpb.Unreserved{
		App: r.Ask.App.ID.Number, Reservation: uint64(r.Number), Again: cause != unneeded, Lapsed: cause == lapsed,
	}}})
}

// unreserveAsk ends all the reservations of an ask, which may be nil.
func (e *Engine) unreserveAsk(ask *state.Ask) {
	for ask != nil && len(ask.Reservations) > 0 {
		e.unreserve(ask.Reservations[len(ask.Reservations)-1], unneeded)
	}
}

func (e *Engine) unreserveUnpromised(ask *state.Ask, cause unreserveCause) {
	for _, r := range slices.Backward(slices.Clone(ask.Reservations)) {
		if !r.Promised {
			e.unreserve(r, cause)
		}
	}
}

func (e *Engine) unreserveNode(node *state.Node) {
	for len(node.Reservations) > 0 {
		e.revoke(node.Reservations[len(node.Reservations)-1], displaced)
	}
}

func (e *Engine) unreserveApp(app *state.App, which func(*state.Reservation) bool, cause unreserveCause) {
	for _, r := range slices.Backward(slices.Collect(app.Reservations.All())) {
		if app.Reservations.Get(r.Number) != nil && which(r) {
			e.revoke(r, cause)
		}
	}
}

func everyReservation(*state.Reservation) bool { return true }

// revoke ends a reservation whose ask may still wait. A gang that was promised all its room loses all of it.
func (e *Engine) revoke(r *state.Reservation, cause unreserveCause) {
	e.unreserve(r, cause)
	if r.Promised && r.Ask.Gang() {
		e.unreserveAsk(r.Ask)
	}
}
