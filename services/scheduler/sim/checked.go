package sim

import (
	"cmp"
	"fmt"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// checked is the engine with its invariants checked after every step. It follows the events into a state
// of its own, so that it can check each against the cluster as it was just before.
type checked struct {
	*bare
	checker *eventChecker
	changed bool // since the engine was last quiet
}

func newChecked() *checked { return &checked{bare: newBare(), checker: newEventChecker()} }

func (c *checked) handle(now time.Duration, command *journalpb.Command) (*journalpb.Outcome, []*journalpb.Event, error) {
	outcome, events, _ := c.bare.handle(now, command)
	return outcome, events, c.step(now, events)
}

func (c *checked) schedule(now time.Duration, maxEvents int) ([]*journalpb.Event, bool, error) {
	events, more, _ := c.bare.schedule(now, maxEvents)
	err := c.step(now, events)
	if err == nil && !more {
		err = c.quiet(now)
	}
	return events, more, err
}

func (c *checked) step(now time.Duration, events []*journalpb.Event) error {
	if len(events) == 0 {
		return nil
	}
	c.changed = true
	if err := c.checker.batch(now, events); err != nil {
		return err
	}
	return cmp.Or(checkSums(c.state, c.checker.state), c.engine.Audit())
}

// quiet checks an engine that says that it has nothing to do.
func (c *checked) quiet(now time.Duration) error {
	if at, ok := c.deadline(); ok && at <= now {
		return fmt.Errorf("the engine is quiet with a deadline due at %s", at)
	}
	if err := c.checker.checkWindows(clock(now).Wall); err != nil {
		return err
	}
	if !c.changed {
		return nil
	}
	c.changed = false
	for _, node := range c.state.Nodes {
		if !node.Running() && len(node.Containers)+len(node.Reservations)+len(node.SuccessorQueues) > 0 {
			return fmt.Errorf("node %s is %s, and still has containers, reservations or successors", node.Name, node.State)
		}
	}
	for app := range c.state.Apps.All() {
		if app.Ended() {
			continue
		}
		reply, err := c.why(app.ID)
		err = cmp.Or(err, c.checker.after.quiet(c.checker.app(app.ID.Number)))
		if err := cmp.Or(err, checkWaits(app, reply), c.checkTurns(c.state, app), checkTimeLimits(app, now), checkBegin(app, clock(now).Wall)); err != nil {
			return err
		}
	}
	return nil
}

// checkWaits wants a cause for all that waits.
func checkWaits(app *state.App, reply *weftv1.WhyReply) error {
	explained := map[int64]bool{}
	for _, wait := range reply.GetWaits() {
		if wait.GetCause() == weftv1.Wait_NONE || wait.GetReason() == "" {
			return fmt.Errorf("ask %d of %s waits for no cause: %s", wait.GetAskId(), app.ID, wait.GetReason())
		}
		explained[wait.GetAskId()] = explained[wait.GetAskId()] || wait.GetContainerId() == ""
	}
	for _, ask := range app.Asks {
		if ask.Outstanding() > 0 && !explained[ask.PublicID()] && reply.GetOmitted() == 0 {
			return fmt.Errorf("ask %d of %s waits, and why does not show it", ask.ID, app.ID)
		}
	}
	return nil
}

// sameAsReplayed compares every field of the live state with the one that the events alone give.
func (c *checked) sameAsReplayed() error {
	c.checker.state.Now = c.state.Now
	if at := difference(c.state, c.checker.state); at != "" {
		return fmt.Errorf("the live state differs from the replayed one at %s", at)
	}
	return nil
}
