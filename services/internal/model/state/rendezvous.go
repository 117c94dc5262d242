package state

import (
	"fmt"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// HasRendezvous reports whether the ask is for the gang of a batch, whose members are told where to meet.
//
// The first member is launched alone. Its node chooses a port and a key, and once those are in the journal the others
// are launched with them.
func (a *Ask) HasRendezvous() bool { return a.App.Hosted && a.Gang() }

// GivesPorts reports whether the node's manager is later than the first release, which tells neither its version nor a port.
func (n *Node) GivesPorts() bool { return n.WeftVersion != "" }

func (*State) setRendezvous(app *App, e *journalpb.RendezvousSet) (Change, error) {
	ask := app.Asks[ids.Ask(e.GetAsk())]
	if ask == nil {
		return Change{}, fmt.Errorf("ask %d of %s has a rendezvous, and is unknown", e.GetAsk(), app.ID)
	}
	ask.Rendezvous = e.GetRendezvous()
	return Change{}, nil
}
