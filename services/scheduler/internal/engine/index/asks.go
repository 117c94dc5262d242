package index

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// syncAsks enqueues an application's asks afresh, after a change to what their shapes depend on.
func (x *Index) syncAsks(app *state.App) {
	x.dequeueAll(app)
	for _, ask := range app.WaitingAsks() {
		x.syncAsk(ask)
	}
}

// syncAsk keeps an ask in Pending while it waits for more than it has reserved, and in Reservations while it has reserved any.
func (x *Index) syncAsk(ask *state.Ask) {
	holders := x.Reservations.Asks
	if ask.App.IsolatedUntil != 0 { // whether an ask is isolated goes by its next index, so each grant can change its shape
		if class := cmp.Or(x.Pending.Class(ask), holders.Class(ask)); class != nil && class.Isolated() != rules.Isolated(ask) {
			x.dequeue(ask)
			holders.Remove(ask)
		}
	}
	switch {
	case int(ask.Pending()) <= len(ask.Reservations):
		x.dequeue(ask)
	case x.Pending.Class(ask) == nil:
		x.enqueue(ask)
	default:
		x.Locality.Recount(ask)
	}
	if len(ask.Reservations) == 0 || ask.Gang() {
		holders.Remove(ask)
	} else if holders.Class(ask) == nil {
		shape := x.ShapeOf(ask, locality.Places{})
		shape.Set, shape.Queue = &x.PartitionOf(ask).Holders, ask.App.Queue
		holders.Add(ask, shape)
	}
}

func (x *Index) enqueue(ask *state.Ask) {
	places := x.PlacesOf(ask)
	shape := x.ShapeOf(ask, places)
	x.Pending.Add(ask, shape)
	if !places.Empty() {
		x.Locality.Add(ask, x.Pending.Class(ask), places, shape.Locality.Waits)
	} else if ask.Locality() != weftv1.Locality_NONE {
		x.noPlaces[ask] = struct{}{}
	}
	if ask.Placement.GetOpportunistic() {
		x.PartitionOf(ask).indexSpareRoom()
	}
}

func (x *Index) dequeue(ask *state.Ask) {
	x.Pending.Remove(ask)
	delete(x.noPlaces, ask)
	emptied := x.Locality.Remove(ask)
	if emptied != nil {
		x.delays.Clear(emptied)
	}
}

func (x *Index) dequeueAll(app *state.App) {
	for ask := x.Pending.Any(app); ask != nil; ask = x.Pending.Any(app) {
		x.dequeue(ask)
	}
	holders := x.Reservations.Asks
	for ask := holders.Any(app); ask != nil; ask = holders.Any(app) {
		holders.Remove(ask)
	}
}

// ShapeOf returns all that decides whether an ask with these places can be placed.
func (x *Index) ShapeOf(ask *state.Ask, places locality.Places) demand.Shape {
	p := x.PartitionOf(ask)
	shape := demand.Shape{Set: &p.Leaf(ask).Classes, Size: ask.Size, Master: ask.Master(), Isolated: rules.Isolated(ask), TimeLimit: ask.TimeLimit}
	if ask.Placement.GetOpportunistic() {
		shape.Set, shape.Queue = &p.Opportunistic, ask.App.Queue
	}
	if queues.LimitsUsers(ask.App.Queue) {
		shape.User = ask.App.User
	}
	if rules.HasNodeRules(ask) && !ask.Master() { // the masters of one queue refuse the same nodes
		shape.Rules = rulesKey(ask)
		if rules.DependsOnApp(ask) {
			shape.App = ask.App
		}
	}
	if len(x.State.Windows) > 0 {
		shape.EndsBy = ask.App.EndsBy()
	}
	if !places.Empty() {
		shape.App, shape.Locality = ask.App, localityShape(ask, places)
	}
	if shape.Isolated || ask.Gang() || ask.Grows != nil {
		shape.Unique = ask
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
