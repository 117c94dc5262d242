package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
)

// emit is the only way in which the engine changes state.
func (e *Engine) emit(event *journalpb.Event) state.Change {
	change, err := e.state.Apply(event)
	if err != nil {
		panic(fmt.Errorf("the engine made an event that does not apply: %w", err))
	}
	e.observe(event, change)
	e.pending = append(e.pending, event)
	if e.config.Emitted != nil {
		e.config.Emitted(event, change)
	}
	return change
}

// observe mirrors an event into the indexes. It does so by looking at what the event was about, with
// the same functions that rebuild uses, so that a new leader's indexes equal those of the old one.
func (e *Engine) observe(event *journalpb.Event, change state.Change) {
	e.review.changed, e.preemption.unchangedRounds = true, 0
	e.censuses = nil
	e.holdings.observe(event, change)
	app := change.App
	switch event.GetKind().(type) {
	case *journalpb.Event_ContainerGranted:
		e.filter.Count(change.Ask, change.Node, 1)
		e.near.Granted(change.Ask, change.Node)
		if change.Ask.Master() || app.StartDeadline > 0 && app.Containers.Len() == 1 {
			e.mirrorApp(app)
		}
	case *journalpb.Event_ContainerEnded:
		e.filter.Count(change.Ask, change.Node, -1)
		if s := e.seats[change.Node.Number]; len(change.Ask.Placement.GetTags()) > 0 || change.Container.Suspect {
			s.pool.setRoom(s.slot, nil) // so that asks that it kept away try the node, even if that has no more room
		}
		if change.Ask.Gang() && app.IsolatedUntil != 0 { // its gangs share their losses, so another may now be a suspect, or none
			for _, ask := range app.OpenAsks() {
				e.mirrorAsk(ask)
			}
		}
	case *journalpb.Event_Reserved:
		e.mirrorReservation(change.Reservation, 1)
	case *journalpb.Event_Unreserved:
		e.mirrorReservation(change.Reservation, -1)
	case *journalpb.Event_NodeRegistered, *journalpb.Event_NodeLeft, *journalpb.Event_NodeChanged:
		e.mirrorNode(change.Node)
	case *journalpb.Event_NodesShunned, *journalpb.Event_SuspectsIsolated:
		e.mirrorAsks(app)
		e.mirrorApp(app)
	case *journalpb.Event_QueuesApplied:
		e.mirrorQueues()
	case *journalpb.Event_AppSubmitted:
		return // it has no attempt yet
	case *journalpb.Event_AskAdded, *journalpb.Event_ResizeRequested:
		e.review.challenge(app)
	case *journalpb.Event_BlacklistSet:
		e.mirrorAsks(app)
	case *journalpb.Event_AppChanged:
		e.mirrorAsks(app)
		e.mirrorApp(app)
		e.stale = true // the queue that it left has less
	case *journalpb.Event_AppEnding:
		e.dequeueAll(app)
		e.mirrorApp(app)
	case *journalpb.Event_AppAdmitted, *journalpb.Event_AttemptStarted, *journalpb.Event_AttemptRegistered, *journalpb.Event_AttemptEnded:
		e.mirrorApp(app)
	case *journalpb.Event_AppEnded:
		delete(e.ceilings, app.ID)
		delete(e.unlaunched, app)
		delete(e.preemption.gaveWay, app)
		e.timers.Clear(timerKey{launch: app})
		e.admission.due = true
	}
	if c := change.Container; c != nil {
		e.mirrorContainer(c)
		e.stale = e.stale || c.Node.Running() && !c.Node.Open() // its part of the capacity follows its use
		e.pools[c.Partition.Number].tree.Of(app.Queue).Rekey()
	}
	if change.Node != nil {
		e.mirrorRoom(change.Node)
	}
	for _, ask := range [...]*state.Ask{change.Ask, change.Growth} {
		if ask != nil {
			e.mirrorAsk(ask)
		}
	}
	if app != nil {
		e.mirrorRank(app)
	}
}

func (e *Engine) rebuild() {
	e.mirrorPartitions()
	for _, node := range e.state.Nodes {
		e.mirrorNode(node)
		e.mirrorRoom(node)
	}
	var reservations []*state.Reservation
	for app := range e.state.Apps.All() {
		for c := range app.Containers.All() {
			e.filter.Count(c.Ask, c.Node, 1)
			e.mirrorContainer(c)
		}
		reservations = slices.AppendSeq(reservations, app.Reservations.All())
		e.mirrorAsks(app)
		e.mirrorApp(app)
		e.holdings.mirror(app)
	}
	slices.SortFunc(reservations, func(a, b *state.Reservation) int { return cmp.Compare(a.Number, b.Number) })
	for _, r := range reservations {
		e.mirrorReservation(r, 1)
	}
	e.refresh()
}

func (e *Engine) mirrorPartitions() {
	for _, partition := range e.state.Partitions[len(e.pools):] {
		p := &pool{Partition: partition, sizes: map[state.Vector]int{}, racks: map[string]*rack{}}
		e.pools = append(e.pools, p)
		e.plant(p)
	}
}

// mirrorQueues starts demand afresh, since any ask may now have another leaf or shape.
func (e *Engine) mirrorQueues() {
	for app := range e.state.Apps.All() {
		e.dequeueAll(app)
	}
	e.shared, e.admission.due = nil, true
	for _, p := range e.pools {
		e.plant(p)
	}
	for app := range e.state.Apps.All() {
		e.mirrorAsks(app)
	}
}

func (e *Engine) mirrorNode(node *state.Node) {
	e.mirrorPartitions()
	if int(node.Number) == len(e.seats) {
		e.seats = append(e.seats, seat{})
	}
	s, p := &e.seats[node.Number], e.pools[node.Partition.Number]
	if old := s.pool; old != nil {
		countSize(old.sizes, s.capacity, -1)
		if old != p {
			old.nodes[s.slot] = nil
			old.setRoom(s.slot, nil)
			old.unmatched.Set(s.slot, state.Vector{})
		}
	}
	if s.pool != p {
		s.pool, s.slot, p.nodes = p, fit.Slot(len(p.nodes)), append(p.nodes, node)
	}
	s.capacity, e.stale = node.Capacity, true
	countSize(p.sizes, node.Capacity, 1)
	p.seatInRack(&s.inRack, node, s.slot)
	e.nodesChanged = true
	at, ok := nodeDeadline(node)
	e.setTimer(timerKey{node: node}, at, ok)
	p.setRoom(s.slot, nil) // so that it counts as having gained its room: its attributes may have changed
	if !node.Running() && len(node.Containers) > 0 {
		e.sweeps = append(e.sweeps, sweep{node: node})
	}
}

func (e *Engine) mirrorRoom(node *state.Node) {
	s := &e.seats[node.Number]
	if s.pool.setRoom(s.slot, node) {
		e.near.Gained(node)
	}
	e.near.Touch(node)
	s.inRack.rack.setRoom(s.inRack.slot)
	for _, r := range node.Reservations {
		if h := e.review.holders[r.Ask]; h != nil {
			e.review.look(h)
		}
	}
	if !s.unsettled && (node.Queued > 0 || !node.InSpare.IsZero()) {
		s.unsettled, e.unsettled = true, append(e.unsettled, node)
	}
}

func (e *Engine) mirrorContainer(c *state.Container) {
	if c.KillAt != 0 {
		e.setTimer(timerKey{doomed: c}, c.KillAt, c.Doomed && c.Phase < state.PhaseStopping)
	}
	// Containers expire in the order of their numbers, so one timer does for an application.
	if c.Phase == state.PhaseGranted && e.unlaunched[c.App()] == 0 {
		e.watchLaunch(c)
	}
}

func (e *Engine) mirrorApp(app *state.App) {
	at, ok := e.attemptDeadline(app)
	e.setTimer(timerKey{attempt: app}, at, ok)
	at, ok = lifeDeadline(app)
	e.setTimer(timerKey{life: app}, at, ok)
	e.setTimer(timerKey{shunning: app}, app.Shunned.Until, app.Shunned.Until != 0 && app.Verdict == nil)
	e.setTimer(timerKey{isolating: app}, app.IsolatedUntil, app.IsolatedUntil != 0 && app.Verdict == nil)
	e.admission.mirror(app)
	e.review.challenge(app)
	if app.Containers.Len() > 0 && (app.Verdict != nil || !app.KeepContainers && app.Attempts[0].Ended()) {
		e.sweeps = append(e.sweeps, sweep{app: app})
	}
}

func (e *Engine) setTimer(key timerKey, at time.Duration, set bool) {
	if set {
		e.timers.Set(key, at)
	} else {
		e.timers.Clear(key)
	}
}

func (e *Engine) mirrorReservation(r *state.Reservation, sign int) {
	p, ask := e.pools[r.Partition.Number], r.Ask
	switch {
	case r.Promised:
		p.promised += sign
	case !ask.Gang():
		p.waits += sign
	case len(ask.Reservations) > 0:
		p.gang = ask
	default:
		p.gang = nil
	}
	p.tree.Of(ask.App.Queue).Rekey()
	// The timer only says when to look: lapse works out the real deadline.
	switch key, h := (timerKey{holder: ask}), e.review.holders[ask]; {
	case len(ask.Reservations) == 0:
		e.timers.Clear(key)
		delete(e.review.holders, ask)
		e.review.order = slices.DeleteFunc(e.review.order, func(other *holder) bool { return other == h })
	case h == nil:
		e.timers.Set(key, r.At+firstPatience)
		h = &holder{ask: ask}
		e.review.holders[ask], e.review.order = h, append(e.review.order, h)
		e.review.look(h)
	}
}
