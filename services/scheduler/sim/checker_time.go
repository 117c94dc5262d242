package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
)

// These check the guarantee On time.

// onTime checks that a new container that takes room which is held for a reserved start ends by then, or leaves enough.
func (ec *eventChecker) onTime(c *state.Container) error {
	if c.Backfilled && c.Ask.TimeLimit == 0 {
		return errors.New("a container with no time limit is backfilled")
	}
	hadItsTurn := len(c.Ask.Reservations) > 0 || c.Ask == ec.holder // as when room was preempted for it
	if c.Opportunistic || hadItsTurn || !past(c.Node.Used.Plus(c.Node.Reserved), c.Node.Capacity, c.Size()) {
		return nil
	}
	for _, r := range c.Node.Reservations {
		holder := r.Ask
		inTime := c.Backfilled && c.GrantedAt+c.Ask.TimeLimit <= holder.StartBy
		if holder.StartBy > c.GrantedAt && !inTime && ec.roomAt(holder, nil) < holder.PerGrant() && ec.roomAt(holder, c) >= holder.PerGrant() {
			return fmt.Errorf("%s delays the start of ask %d of %s, which is reserved for %s", c.ID(), holder.ID, holder.App.ID, holder.StartBy)
		}
	}
	return nil
}

// roomAt returns how many of a holder's containers will fit at its reserved start, leaving out one container, or nil.
func (ec *eventChecker) roomAt(holder *state.Ask, without *state.Container) (copies int) {
	for _, node := range ec.state.Nodes {
		if takesNothing(node) || node.Partition != holder.Reservations[0].Partition {
			continue
		}
		room := node.Capacity
		for _, c := range node.Containers {
			ended := c.Phase == state.PhaseStopping || c.Ask.TimeLimit > 0 && c.GrantedAt+c.Ask.TimeLimit <= holder.StartBy
			if c != without && !ended {
				room = room.Minus(c.Guaranteed())
			}
		}
		copies += holder.Size.Copies(room)
	}
	return copies
}

// checkTimeLimits wants every backfilled container to have been told to stop by the end of its limit.
func checkTimeLimits(app *state.App, now time.Duration) error {
	overdue := func(c *state.Container) bool {
		return c.Backfilled && c.Phase != state.PhaseStopping && c.GrantedAt+c.Ask.TimeLimit <= now
	}
	if slices.ContainsFunc(slices.Collect(app.Containers.All()), overdue) {
		return fmt.Errorf("%s has a backfilled container that is past its time limit", app.ID)
	}
	return nil
}
