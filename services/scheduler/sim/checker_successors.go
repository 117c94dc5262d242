package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// queued checks a new successor as the container that it would be.
func (ec *eventChecker) queued(q *state.SuccessorQueue) error {
	s := q.Newest()
	c := &state.Container{Ask: s.Ask, Node: q.Node, Partition: q.Node.Partition, Number: s.Number, Attempt: s.Attempt}
	switch p := s.Ask.Placement; {
	case q.Recalled:
		return errors.New("a successor joins a queue that is recalled")
	case s.Ask.Launch == nil || p.GetGang() || p.GetOpportunistic() || len(p.GetConstraints()) > 0:
		return errors.New("an ask that cannot have successors has one")
	case len(q.App.Losses[s.Ask.Task(s.Index)]) > 0:
		return errors.New("a task that was lost with its node is a successor")
	}
	return errors.Join(ec.granted(c), ec.withinLimits(c, s.Ask.Size))
}

// succeeded checks that a successor takes exactly the room of the container that has just ended, so that no use rises.
func (ec *eventChecker) succeeded(c *state.Container) error {
	before := ec.vacated
	ec.vacated = nil
	if before == nil || before.Node != c.Node || before.App() != c.App() || before.Ask.Size != c.Size() ||
		!slices.Equal(before.Ask.Placement.GetTags(), c.Ask.Placement.GetTags()) {
		return errors.New("a successor starts in room that no container like it has just left")
	}
	return nil
}

// checkTurns checks that successors take no room that would have gone elsewhere without them. For each queue that is
// not recalled, it ends a container on a copy of the cluster that has none of those successors, and looks who gets the room.
// So shares, limits, priorities, reservations, drains and kills hold with successors as they do without.
func (c *checked) checkTurns(s *state.State, app *state.App) error {
	for _, q := range app.SuccessorQueues {
		i := slices.IndexFunc(q.Node.Containers, func(c *state.Container) bool {
			return c.App() == app && c.Phase == state.PhaseStarted && c.Version == 0 && c.Ask.SuccessorGroup() == q.Newest().Ask.SuccessorGroup()
		})
		if q.Recalled || i < 0 || s.PastUseDue() { // that end would first move past use on, and the queue would be reviewed
			continue
		}
		next, err := nextOnNode(s, q, q.Node.Containers[i])
		if err != nil {
			return err
		}
		grant := next.GetContainerGranted()
		if grant.GetAsk() < 0 && c.atMastersLimit(grant.GetApp()) { // a new engine has yet to learn what masters must leave for tasks
			continue
		}
		if cmp.Or(grant.GetApp(), next.GetReserved().GetApp()) != app.ID.Number {
			return fmt.Errorf("%s has successors on %s, but without them its room there would go to %v", app.ID, q.Node.Name, next)
		}
	}
	return nil
}

func (c *checked) atMastersLimit(app int32) bool {
	reply, _ := c.why(c.state.Apps.Get(state.AppNumber(app)).ID) // it is live, so there is one
	return slices.ContainsFunc(reply.GetWaits(), func(w *weftv1.Wait) bool { return w.GetCause() == weftv1.Wait_MASTERS_MAX })
}

// nextOnNode returns the first grant or reservation on a queue's node, if the queue were returned and a container ended.
// With none there, it returns the first grant anywhere: what has come free may be room under a limit.
func nextOnNode(s *state.State, q *state.SuccessorQueue, ended *state.Container) (*journalpb.Event, error) {
	copied, err := state.Load(s.Save())
	if err != nil {
		return nil, err
	}
	for _, app := range slices.Collect(copied.Apps.All()) { // the copy must not write to what it shares
		app.Hosts, app.SucceededOn = slices.Clone(app.Hosts), slices.Clone(app.SucceededOn)
		for _, ask := range app.Asks {
			ask.Lost = slices.Clone(ask.Lost)
		}
	}
	report := &weftv1.ReportRequest{Session: uint64(q.Node.Session), Exits: []*weftv1.ContainerExit{{ContainerId: ended.ID().String()}}}
	for _, successor := range q.Successors {
		report.Returned = append(report.Returned, successor.ID().String())
	}
	b, now := new(bare), s.Now.Engine
	b.lead(copied, nil, now)
	b.engine.Handle(clock(now), &journalpb.Command{Kind: &journalpb.Command_ReportExits{ReportExits: &journalpb.ReportExits{Node: string(q.Node.Name), Request: report}}})
	b.engine.Schedule(clock(now), stepEvents)
	events := b.engine.Take()
	for _, event := range events {
		if grant, held := event.GetContainerGranted(), event.GetReserved(); grant != nil && grant.GetNode() == int32(q.Node.Number) || held != nil && held.GetNode() == int32(q.Node.Number) {
			return event, nil
		}
	}
	if i := slices.IndexFunc(events, func(event *journalpb.Event) bool { return event.GetContainerGranted() != nil }); i >= 0 {
		return events[i], nil
	}
	return new(journalpb.Event), nil
}
