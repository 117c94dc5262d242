package engine

import (
	"slices"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/queues"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// maxUncommitted is where an application's grants pause, until its master commits.
const maxUncommitted = 100_000

// mirrorAsks puts an application's asks in line afresh, after a change to what their shapes depend on.
func (e *Engine) mirrorAsks(app *state.App) {
	e.demand.RemoveAll(app)
	e.held.RemoveAll(app)
	for _, ask := range waitingAsks(app) {
		e.mirrorAsk(ask)
	}
}

// waitingAsks returns all that an application waits for, as it is served.
func waitingAsks(app *state.App) (asks []*state.Ask) {
	if master := app.Asks[app.Attempt().MasterAsk()]; master != nil && master.Pending() > 0 {
		asks = append(asks, master)
	}
	return slices.Concat(asks, slices.SortedFunc(slices.Values(app.Growths), (*state.Ask).Compare), app.OpenAsks())
}

// mirrorAsk keeps in line an ask that waits for more than it has reserved, and among the held one that has reserved any.
func (e *Engine) mirrorAsk(ask *state.Ask) {
	if int(ask.Pending()) <= len(ask.Reservations) {
		e.demand.Remove(ask)
	} else if e.demand.Line(ask) == nil {
		e.demand.Add(ask, e.shapeOf(ask))
		if ask.Placement.GetOpportunistic() {
			e.poolOf(ask).keepSpare()
		}
	}
	if len(ask.Reservations) == 0 || ask.Gang() {
		e.held.Remove(ask)
	} else if e.held.Line(ask) == nil {
		shape := e.shapeOf(ask)
		shape.Leaf, shape.Queue = &e.poolOf(ask).holding, ask.App.Queue
		e.held.Add(ask, shape)
	}
}

func (e *Engine) shapeOf(ask *state.Ask) demand.Shape {
	p := e.poolOf(ask)
	shape := demand.Shape{Leaf: &p.tree.Of(ask.App.Queue).Lines, Size: ask.Size, Master: ask.Master()}
	if ask.Placement.GetOpportunistic() {
		shape.Leaf = &p.opportunistic
		shape.Queue = ask.App.Queue
	}
	if queues.LimitsUsers(ask.App.Queue) {
		shape.User = ask.App.User
	}
	if rules.Picky(ask) && !ask.Master() { // the masters of one queue refuse the same nodes
		shape.App, shape.Rules = ask.App, rulesKey(ask.Placement)
	}
	if ask.Gang() || ask.Grows != nil {
		shape.Alone = ask
	}
	return shape
}

func rulesKey(p *journalpb.Placement) string {
	key, _ := proto.MarshalOptions{Deterministic: true}.Marshal(p) // it was decoded, so it encodes
	return string(key)
}

func holdOn(app *state.App) demand.Hold {
	switch {
	case !app.Admitted:
		return demand.HoldAll
	// Without the first, an application's own tasks would take the room that its next master needs.
	case !app.Attempt().Acting(), len(app.Updates.Uncommitted) >= maxUncommitted:
		return demand.HoldTasks
	}
	return demand.HoldNone
}

// onHold reports whether an ask must wait for its application, whatever room there is.
func onHold(ask *state.Ask) bool {
	hold := holdOn(ask.App)
	return hold == demand.HoldAll || hold == demand.HoldTasks && !ask.Master()
}

func (e *Engine) mirrorRank(app *state.App) {
	e.held.Rank(app, holdOn(app), func(*demand.Leaf) demand.Rank { return demand.Rank{Priority: app.Priority, App: app.Number()} })
	if !e.demand.Waits(app) {
		return
	}
	rank := demand.Rank{Priority: app.Priority, App: app.Number()}
	if app.Queue.Spec.GetPolicy() == weftv1.QueueSpec_FAIR {
		rank.Share = app.Used.Plus(app.Reserved).Share(e.state.Capacity)
	}
	e.demand.Rank(app, holdOn(app), func(leaf *demand.Leaf) demand.Rank {
		if leaf.Opportunistic { // the priorities of different queues do not compare
			return demand.Rank{Share: app.Opportunistic.Share(e.state.Capacity), App: app.Number()}
		}
		return rank
	})
}
