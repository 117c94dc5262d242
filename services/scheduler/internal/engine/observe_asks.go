package engine

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// maxUncommitted is where an application's grants pause, until its master commits.
const maxUncommitted = 100_000

// mirrorAsks puts an application's asks in line afresh, after a change to what their shapes depend on.
func (e *Engine) mirrorAsks(app *state.App) {
	e.dequeueAll(app)
	for _, ask := range waitingAsks(app) {
		e.mirrorAsk(ask)
	}
}

func (e *Engine) dequeueAll(app *state.App) {
	for ask := e.demand.Any(app); ask != nil; ask = e.demand.Any(app) {
		e.dequeue(ask)
	}
	for ask := e.held.Any(app); ask != nil; ask = e.held.Any(app) {
		e.held.Remove(ask)
	}
}

func (e *Engine) dequeue(ask *state.Ask) {
	e.demand.Remove(ask)
	delete(e.placed, ask)
	if emptied := e.near.Remove(ask); emptied != nil {
		e.timers.Clear(timerKey{resting: emptied})
	}
}

func (e *Engine) enqueue(ask *state.Ask) {
	places := e.placesOf(ask)
	shape := e.shapeOf(ask, places)
	e.demand.Add(ask, shape)
	if ask.Locality() != weftv1.Locality_NONE {
		e.placed[ask] = struct{}{}
	}
	if !places.Empty() {
		e.near.Add(ask, e.demand.Line(ask), places, shape.Near.Waits)
	}
	if ask.Placement.GetOpportunistic() {
		e.poolOf(ask).keepSpare()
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
	if ask.App.IsolatedUntil != 0 { // whether an ask is isolated goes by its next index, so each grant can change its shape
		if line := cmp.Or(e.demand.Line(ask), e.held.Line(ask)); line != nil && line.Isolated() != rules.Isolated(ask) {
			e.dequeue(ask)
			e.held.Remove(ask)
		}
	}
	switch {
	case int(ask.Pending()) <= len(ask.Reservations):
		e.dequeue(ask)
	case e.demand.Line(ask) == nil:
		e.enqueue(ask)
	default:
		e.near.Recount(ask)
	}
	if len(ask.Reservations) == 0 || ask.Gang() {
		e.held.Remove(ask)
	} else if e.held.Line(ask) == nil {
		shape := e.shapeOf(ask, locality.Places{})
		shape.Leaf, shape.Queue = &e.poolOf(ask).holding, ask.App.Queue
		e.held.Add(ask, shape)
	}
}

func (e *Engine) shapeOf(ask *state.Ask, places locality.Places) demand.Shape {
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
		shape.App, shape.Rules = ask.App, rulesKey(ask)
	}
	if !places.Empty() {
		shape.App, shape.Near = ask.App, nearOf(ask, places)
	}
	if shape.Isolated = rules.Isolated(ask); shape.Isolated || ask.Gang() || ask.Grows != nil {
		shape.Alone = ask
	}
	return shape
}

// rulesKey is the same for two asks of an application if they refuse the same nodes.
func rulesKey(ask *state.Ask) string {
	p := ask.Placement
	rest := &weftv1.Ask{Attributes: p.GetAttributes(), Tags: p.GetTags(), Constraints: p.GetConstraints()}
	if rules.Strict(ask) {
		rest.Strict, rest.Hosts, rest.Racks = p.GetStrict(), ask.Hosts, p.GetRacks()
	}
	key, _ := proto.MarshalOptions{Deterministic: true}.Marshal(rest) // it was decoded, so it encodes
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

func (e *Engine) rankOf(app *state.App) demand.Rank {
	rank := demand.Rank{Priority: app.Priority, Arrival: app.Arrival}
	if app.Queue.Spec.GetPolicy() == weftv1.QueueSpec_FAIR {
		rank.Share = app.Used.Plus(app.Reserved).Share(e.state.Capacity)
	}
	return rank
}

func (e *Engine) mirrorRank(app *state.App) {
	e.held.Rank(app, holdOn(app), func(*demand.Leaf) demand.Rank { return demand.Rank{Priority: app.Priority, Arrival: app.Arrival} })
	if !e.demand.Waits(app) {
		return
	}
	rank := e.rankOf(app)
	e.demand.Rank(app, holdOn(app), func(leaf *demand.Leaf) demand.Rank {
		if leaf.Opportunistic { // the priorities of different queues do not compare
			return demand.Rank{Share: app.Opportunistic.Share(e.state.Capacity), Arrival: app.Arrival}
		}
		return rank
	})
}
