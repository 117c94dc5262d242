package engine

import (
	"slices"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// holder is an ask with reservations. Holders are served before the fair walk: they have had their turn in it.
type holder struct {
	ask  *state.Ask
	memo demand.Memo // for preemption, and for a gang
	due  bool        // it is in review.due
}

// review is the holders, and which of them to look at.
type review struct {
	holders     map[*state.Ask]*holder
	order       []*holder // oldest first
	due         []*holder
	challengers []*state.App // whose new asks or priority may outrank a holder
	changed     bool         // since the due were last looked at
}

func (r *review) look(h *holder) {
	if !h.due {
		h.due, r.due = true, append(r.due, h)
	}
}

func (r *review) challenge(app *state.App) {
	if n := len(r.challengers); len(r.order) > 0 && (n == 0 || r.challengers[n-1] != app) {
		r.challengers = append(r.challengers, app)
	}
}

// reviewStep serves holders on the nodes that they hold, and reports whether it changed anything.
func (e *Engine) reviewStep() bool {
	r := &e.review
	if !r.changed {
		return false
	}
	for _, app := range r.challengers {
		for _, h := range r.order {
			if h.ask.App.Queue == app.Queue && (h.ask.App == app || h.ask.App.Priority < app.Priority) {
				r.look(h)
			}
		}
	}
	due := r.due
	r.changed, r.due, r.challengers = false, nil, nil
	for _, h := range due {
		if h.due = false; r.holders[h.ask] == h && e.serveHolder(h.ask) {
			r.look(h)
		}
	}
	return r.changed
}

// serveHolder reports whether the ask should be looked at again after any change, and not only when
// one of its nodes gains room.
func (e *Engine) serveHolder(ask *state.Ask) (again bool) {
	if e.yield(ask) {
		return true
	}
	p := e.poolOf(ask)
	blocked := onHold(ask) || rules.Limit(e.leafOf(ask), ask).Blocked()
	if ask.Gang() {
		if blocked {
			return true
		}
		if at, ok := e.findGang(p, ask, &e.review.holders[ask].memo); ok {
			e.grant(ask, at)
		}
		return true
	}
	for _, r := range ask.Reservations {
		if room := roomFor(ask, r.Node); ask.Size.Within(&room) {
			if again = true; !blocked && (ask.Grows != nil || takesContainers(r.Node)) && e.filter.Refuses(ask, r.Node) == rules.Accepted {
				e.grant(ask, spot{node: r.Node})
				break
			}
		}
	}
	return again
}

// placeHolder serves a holder on a node that has freed before its own, and reports whether there was one.
func (e *Engine) placeHolder() bool {
	for _, p := range slices.Backward(e.pools) {
		if !p.holding.Waiting() || e.reach(p).IsZero() {
			continue
		}
		var at spot
		if line := e.search(p, &p.holding, queues.NoLimit, &at); line != nil {
			if ask := line.Head(); !e.yield(ask) {
				at = e.refine(ask, at)
				e.unreserve(ask.Reservations[len(ask.Reservations)-1], gone)
				e.grant(ask, at)
			}
			return true
		}
	}
	return false
}

// yield gives up what an ask holds, if an ask of higher priority in its queue could use one of the nodes.
func (e *Engine) yield(ask *state.Ask) bool {
	p, leaf := e.poolOf(ask), e.leafOf(ask)
	wants := func(other *state.Ask) bool {
		return ask.Outranked(other) && !onHold(other) && e.poolOf(other) == p && !other.Placement.GetOpportunistic() &&
			slices.ContainsFunc(ask.Reservations, func(r *state.Reservation) bool { return !r.Promised && e.couldUse(p, other, r.Node, 1, leaf.Queue) })
	}
	// Lines are in order of priority, so the search ends at the first that is not above this ask's.
	line := leaf.Lines.First(demand.Any, func(line *demand.Line) bool {
		return line.Head().App.Priority <= ask.App.Priority || wants(line.Head())
	})
	outranked := line != nil && line.Head().App.Priority > ask.App.Priority
	for other := range e.demand.Heads(ask.App) {
		outranked = outranked || wants(other)
	}
	if outranked {
		e.unreserveWaits(ask, displaced)
	}
	return outranked
}
