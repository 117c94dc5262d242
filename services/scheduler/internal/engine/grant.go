package engine

import (
	"fmt"
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/shared/ids"
)

// place grants one container to the first ask for which there is room, and reports whether there was one.
func (e *Engine) place() bool {
	if most := e.room.Most(); most[state.Memory] == 0 || most[state.VCores] == 0 {
		return false
	}
	var anywhere state.NodeNumber
	line, ok := e.demand.First(func(line *demand.Line) bool {
		node, found := e.room.Find(&line.Search)
		if found {
			anywhere = node
		}
		return found
	})
	if !ok {
		return false
	}
	ask := line.Head()
	node, locality := e.nearest(ask, e.state.Nodes[anywhere])
	app := ask.App
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerGranted{ContainerGranted: &journalpb.ContainerGranted{
		App: app.ID.Number, Container: int64(max(app.LastContainer, e.ceilings[app.ID]) + 1),
		Ask: int64(ask.ID), Node: int32(node.Number), Locality: locality,
	}}})
	return true
}

// nearest returns the first of the ask's hosts that has room, or else the fallback.
func (e *Engine) nearest(ask *state.Ask, fallback *state.Node) (*state.Node, weftv1.Locality_Value) {
	if len(ask.Hosts) == 0 {
		return fallback, weftv1.Locality_NONE
	}
	locality := weftv1.Locality_ANY
	for _, name := range ask.Hosts {
		host := e.state.Node(ids.Node(name))
		if host == nil {
			continue
		}
		if free := e.room.Free(host.Number); ask.Size.Within(&free) {
			return host, weftv1.Locality_NODE
		}
		if host.Rack == fallback.Rack {
			locality = weftv1.Locality_RACK
		}
	}
	return fallback, locality
}

// warnIfUnplaceable tells a master at once that no known node could hold an ask even when empty.
func (e *Engine) warnIfUnplaceable(ask *state.Ask) {
	var most state.Vector
	for capacity := range e.sizes {
		if ask.Size.Within(&capacity) {
			return
		}
		most = most.Max(capacity)
	}
	if len(e.sizes) == 0 {
		return // the cluster is starting
	}
	names := e.state.Resources
	reason := fmt.Sprintf("no node has %s together", names.Size(ask.Size))
	if place := slices.IndexFunc(ask.Size.Minus(most).Trimmed(), func(lack int64) bool { return lack > 0 }); place >= 0 {
		reason = fmt.Sprintf("no node has enough %s: asked %s, and the largest has %s",
			names.Name(place), names.Amount(ask.Size, place), names.Amount(most, place))
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_AskUnplaceable{AskUnplaceable: &journalpb.AskUnplaceable{
		App: ask.App.ID.Number, Ask: int64(ask.ID), Reason: reason,
	}}})
}
