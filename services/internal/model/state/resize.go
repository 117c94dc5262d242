package state

import (
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// resized is what only a container that has been resized needs.
type resized struct {
	size  Vector
	meter Meter
}

// Guaranteed returns what the container counts against its node and its queue.
func (c *Container) Guaranteed() Vector {
	if c.Opportunistic {
		return Vector{}
	}
	return c.Size()
}

// Held returns the container's sizes, times the time for which it has had each.
func (c *Container) Held(now time.Duration) Meter {
	if c.resized != nil {
		return c.resized.meter.At(now, c.Size())
	}
	return Meter{Since: c.GrantedAt}.At(now, c.Size())
}

// requestResize makes the wait an ask, so that it is ordered, limited, reserved for and explained like any other.
func (s *State) requestResize(c *Container, e *journalpb.ResizeRequested) {
	c.stopGrowing()
	c.Growth = &Ask{
		App: c.App(), Count: 1, Priority: -1, Grows: c, WaitingSince: s.Now.Engine,
		Size: VectorOf(e.GetSize()).Minus(c.Guaranteed()),
	}
	c.App().Growths = append(c.App().Growths, c.Growth)
}

func (c *Container) stopGrowing() {
	if growth := c.Growth; growth != nil {
		growth.Cancelled, c.Growth = true, nil
		c.App().Growths = slices.DeleteFunc(c.App().Growths, func(a *Ask) bool { return a == growth })
	}
}

func (s *State) resizeContainer(c *Container, e *journalpb.ContainerResized) {
	before := c.Guaranteed()
	c.stopGrowing()
	c.resized, c.Opportunistic = &resized{VectorOf(e.GetSize()), c.Held(s.Now.Engine)}, e.GetOpportunistic()
	c.Version++
	if c.Phase == PhaseStarted {
		c.Node.Orders++
	}
	if before.Lacking(c.Guaranteed()) >= 0 {
		c.Node.freed(c, s.Now.Engine)
	}
	if c.Opportunistic && c.Doomed { // its room has been given back, and it may stay while that is spare
		s.spareContainer(c, nil)
	}
	s.addRare(c.App(), &weftv1.Update{Kind: &weftv1.Update_Changed{Changed: c.Proto(s.Resources)}})
}

func (s *State) refuseResize(app *App, e *journalpb.ResizeRefused) (Change, error) {
	s.addRare(app, &weftv1.Update{Kind: &weftv1.Update_Refused{Refused: e.GetRefusal()}})
	return Change{}, nil
}
