package engine

import (
	"maps"
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

// setRendezvous records what a node has chosen for the gangs whose first members it runs. The first choice stands.
func (e *Engine) setRendezvous(node *state.Node, chosen map[string]*weftv1.Rendezvous) {
	if len(chosen) == 0 { // as in nearly every report, which then allocates nothing
		return
	}
	for _, text := range slices.Sorted(maps.Keys(chosen)) {
		id, _ := ids.ParseContainer(text)
		c := e.state.Container(id)
		if c == nil || c.Node != node || c.Index != 0 || !c.Ask.HasRendezvous() || c.Ask.Rendezvous != nil {
			continue
		}
		e.emit(&journalpb.Event{Kind: &journalpb.Event_RendezvousSet{RendezvousSet: &journalpb.RendezvousSet{
			App: c.App().ID.Number, Ask: int64(c.Ask.ID), Rendezvous: chosen[text],
		}}})
	}
}
