package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

// chaos is a checked engine in a bad world. Commands come again, nodes are slow to report, steps are cut
// short and picked up later, the journal fills, and the scheduler is replaced between any two steps.
type chaos struct {
	*checked
	dice
	log func(format string, args ...any)

	restarts, repeats, delays, lags float64 // the chance of each, in a step
	maxEvents                       int
	speed                           time.Duration // how many times shorter than some seconds a report's delay is

	journal []batch
	recent  []datedCommand
	delayed []datedCommand // in order of time
	resume  time.Duration  // when a step that was cut short goes on, if it is not 0
	room    time.Duration  // when a journal that is full has room again
}

type batch struct {
	at     time.Duration
	events []*journalpb.Event
}

type datedCommand struct {
	at time.Duration
	*journalpb.Command
}

func newChaos(r *rand.Rand) *chaos {
	d := dice{r}
	return &chaos{
		checked: newChecked(), dice: d, speed: 1, maxEvents: oneOf(d, 1, 3, stepEvents, stepEvents),
		restarts: oneOf(d, 0, 0.01, 0.03), repeats: oneOf(d, 0, 0.1), delays: oneOf(d, 0, 0.3), lags: oneOf(d, 0, 0.1),
	}
}

func (c *chaos) record(now time.Duration, events []*journalpb.Event) {
	if len(events) > 0 {
		c.journal = append(c.journal, batch{now, events})
	}
	for i := 0; c.log != nil && i < len(events); i++ {
		c.log("%s %v", now, events[i])
	}
}

func (c *chaos) maybeRestart(now time.Duration) error {
	if len(c.journal) == 0 || !c.chance(c.restarts) {
		return nil
	}
	replayed := state.New()
	for _, b := range c.journal {
		replayed.Now = clock(b.at)
		for _, event := range b.events {
			if _, err := replayed.Apply(event); err != nil {
				return err
			}
		}
	}
	ceilings := map[ids.App]ids.ContainerNumber{}
	for app := range replayed.Apps.All() {
		ceilings[app.ID] = app.LastContainer + ids.ContainerNumber(c.IntN(100))
	}
	err := c.sameAsReplayed()
	if c.chance(0.5) && err == nil {
		replayed, err = throughSnapshot(c.state)
	}
	if err != nil {
		return err
	}
	c.lead(replayed, ceilings, now)
	if c.chance(0.3) {
		c.engine.SetFull(clock(now), true)
		c.room = now + c.seconds(1, 20)
	}
	return nil
}

func throughSnapshot(s *state.State) (*state.State, error) {
	saved := new(journalpb.SavedState)
	data, err := proto.Marshal(s.Save())
	if err := cmp.Or(err, proto.Unmarshal(data, saved)); err != nil {
		return nil, err
	}
	loaded, err := state.Load(saved)
	if err != nil {
		return nil, err
	}
	if at := difference(s, loaded); at != "" {
		return nil, fmt.Errorf("the state differs from its snapshot at %s", at)
	}
	return loaded, nil
}

func (c *chaos) deliver(now time.Duration, command *journalpb.Command) (*journalpb.Outcome, []*journalpb.Event, error) {
	if command.GetSubmit() != nil || len(command.GetAllocate().GetAsks()) > 0 { // simulated masters do not wait for room
		c.engine.SetFull(clock(now), false)
	}
	outcome, events, err := c.checked.handle(now, command)
	c.record(now, events)
	return outcome, events, err
}

func (c *chaos) handle(now time.Duration, command *journalpb.Command) (*journalpb.Outcome, []*journalpb.Event, error) {
	command = proto.CloneOf(command)
	if at, late := c.delay(now, command.GetReportExits()); late {
		c.delayed = append(c.delayed, datedCommand{at, command})
		slices.SortStableFunc(c.delayed, func(a, b datedCommand) int { return cmp.Compare(a.at, b.at) })
		return nil, nil, nil
	}
	restartErr := c.maybeRestart(now)
	outcome, events, err := c.deliver(now, command)
	if outcome.GetError() != nil && slices.ContainsFunc(events, changesWork) && command.GetRegisterNode() == nil {
		err = fmt.Errorf("a refused command has the events %v", events)
	} else if outcome.GetError() == nil {
		c.recent = append(c.recent[max(len(c.recent)-20, 0):], datedCommand{now, command})
	}
	if len(c.recent) > 0 && c.chance(c.repeats) && err == nil {
		var more []*journalpb.Event
		more, err = c.repeat(now, oneOf(c.dice, c.recent...))
		events = slices.Concat(events, more)
	}
	return outcome, events, cmp.Or(restartErr, err)
}

// delay returns when a report, which may be nil, arrives. A node that has started successors keeps its reports in order.
func (c *chaos) delay(now time.Duration, report *journalpb.ReportExits) (at time.Duration, late bool) {
	if report == nil {
		return 0, false
	}
	if c.chance(c.delays) {
		at, late = now+c.seconds(1, 3)/c.speed, true
	}
	for _, earlier := range c.delayed {
		if r := earlier.GetReportExits(); r.GetNode() == report.GetNode() && c.state.Node(ids.Node(r.GetNode())).SuccessorQueues != nil {
			at, late = max(at, earlier.at), true
		}
	}
	return at, late
}

func changesWork(e *journalpb.Event) bool {
	return e.GetTermStarted() == nil && e.GetSpaceChanged() == nil
}

// repeat sends a command that has been applied. It must change nothing, unless it has a resize, which
// may have been refused the first time.
func (c *chaos) repeat(now time.Duration, old datedCommand) ([]*journalpb.Event, error) {
	if now-old.at > 30*time.Minute { // submissions are remembered for an hour
		return nil, nil
	}
	_, events, err := c.deliver(now, old.Command)
	if slices.ContainsFunc(events, changesWork) && len(old.GetAllocate().GetResizes()) == 0 {
		err = fmt.Errorf("sent again, %v has the events %v", old.Command, events)
	}
	return events, err
}

func (c *chaos) schedule(now time.Duration, _ int) ([]*journalpb.Event, bool, error) {
	if err := c.maybeRestart(now); err != nil {
		return nil, false, err
	}
	if len(c.delayed) > 0 && c.delayed[0].at <= now {
		command := c.delayed[0].Command
		c.delayed = c.delayed[1:]
		report := command.GetReportExits()
		report.Request.Session = uint64(c.state.Node(ids.Node(report.GetNode())).Session) // a node keeps its reports across sessions
		_, events, err := c.deliver(now, command)
		return events, true, err
	}
	if now >= c.room {
		c.engine.SetFull(clock(now), false)
	}
	events, more, err := c.checked.schedule(now, c.maxEvents)
	c.record(now, events)
	c.resume = 0
	if more && c.chance(c.lags) {
		more, c.resume = false, now+c.seconds(1, 2)
	}
	return events, more, err
}

func (c *chaos) deadline() (time.Duration, bool) {
	if c.resume != 0 {
		return c.resume, true
	}
	at, ok := c.checked.deadline()
	if c.state.Full && (!ok || c.room < at) {
		at, ok = c.room, true
	}
	if len(c.delayed) > 0 && (!ok || c.delayed[0].at < at) {
		return c.delayed[0].at, true
	}
	return at, ok
}
