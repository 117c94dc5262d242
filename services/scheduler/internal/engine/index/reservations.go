package index

import (
	"slices"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
)

// Holder is an ask with reservations.
type Holder struct {
	Ask   *state.Ask
	Cache demand.Cache // for preemption, and for a gang
	due   bool         // it is in Reservations.due
}

// Reservations indexes the holders, and knows which of them are due for a review: those that are new, whose
// nodes have changed, or that may have been outranked.
type Reservations struct {
	Holders []*Holder      // oldest first
	Asks    *demand.Demand // the same but for gangs, so that those of one shape share a search for other nodes

	byAsk       map[*state.Ask]*Holder
	due         []*Holder
	challengers []*state.App // whose new asks or priority may outrank a holder
	changed     bool         // anything has, since the last review
}

// Review calls serve for each holder that is due, and reports whether that caused any event. If serve returns
// true, the holder is due again after any change, and not only after one to its nodes.
func (r *Reservations) Review(serve func(*Holder) (again bool)) (changed bool) {
	if !r.changed {
		return false
	}
	for _, app := range r.challengers {
		for _, h := range r.Holders {
			if h.Ask.App == app || app.Outranks(h.Ask.App) {
				r.markDue(h)
			}
		}
	}
	due := r.due
	r.changed, r.due, r.challengers = false, nil, nil
	for _, h := range due {
		h.due = false
		if r.byAsk[h.Ask] != h {
			continue // its reservations have ended
		}
		again := serve(h)
		if again {
			r.markDue(h)
		}
	}
	return r.changed
}

func (r *Reservations) markDue(h *Holder) {
	if !h.due {
		h.due, r.due = true, append(r.due, h)
	}
}

func (r *Reservations) nodeChanged(node *state.Node) {
	for _, reservation := range node.Reservations {
		if h := r.byAsk[reservation.Ask]; h != nil {
			r.markDue(h)
		}
	}
}

// challenge notes that an application's asks may now outrank some holder.
func (r *Reservations) challenge(app *state.App) {
	if n := len(r.challengers); len(r.Holders) > 0 && (n == 0 || r.challengers[n-1] != app) {
		r.challengers = append(r.challengers, app)
	}
}

func (r *Reservations) challengeAll() {
	for _, h := range r.Holders {
		r.markDue(h)
	}
}

func (r *Reservations) syncHolder(ask *state.Ask) {
	switch h := r.byAsk[ask]; {
	case len(ask.Reservations) == 0:
		delete(r.byAsk, ask)
		r.Holders = slices.DeleteFunc(r.Holders, func(other *Holder) bool { return other == h })
	case h == nil:
		h = &Holder{Ask: ask}
		r.byAsk[ask], r.Holders = h, append(r.Holders, h)
		r.markDue(h)
	}
}

// countReservation follows the start of a reservation, with a sign of 1, or its end, with -1.
func (x *Index) countReservation(r *state.Reservation, sign int) {
	p, ask := x.Partitions[r.Partition.Number], r.Ask
	switch {
	case r.Promised:
		p.Promised += sign
	case !ask.Gang():
		p.Reservations += sign
	case len(ask.Reservations) > 0:
		p.Gang = ask
	default:
		p.Gang = nil
	}
	p.Leaf(ask).Rekey()
	x.Reservations.syncHolder(ask)
}
