package state

import (
	"cmp"
	"fmt"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// Sooner returns the stricter of two time limits, of which 0 is none.
func Sooner(a, b time.Duration) time.Duration { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// EndsBy returns when a container's time limit runs out, if it has one. One that is not backfilled may take longer, by as
// much as it took to start. For one that is being stopped, it is in the past.
func (c *Container) EndsBy() (at time.Duration, limited bool) {
	if c.Phase == PhaseStopping {
		return max(c.GrantedAt, 1), true
	}
	return c.GrantedAt + c.Ask.TimeLimit, c.Ask.TimeLimit > 0
}

func (*State) reserveStart(app *App, e *journalpb.StartReserved) (Change, error) {
	ask := app.Asks[ids.Ask(e.GetAsk())]
	if ask == nil || len(ask.Reservations) == 0 {
		return Change{}, fmt.Errorf("%s reserves a start for an ask that holds no room", app.ID)
	}
	ask.StartBy = time.Duration(e.GetAtNs())
	return Change{}, nil
}
