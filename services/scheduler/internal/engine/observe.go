package engine

import (
	"fmt"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
)

// emit is the only way in which the engine changes state.
func (e *Engine) emit(event *journalpb.Event) state.Change {
	change, err := e.state.Apply(event)
	if err != nil {
		panic(fmt.Errorf("the engine made an event that does not apply: %w", err))
	}
	e.index.Observe(event, change)
	e.admission.Observe(event, change)
	e.quota.Observe(event, change)
	e.placer.Observe(event, change)
	e.preemptor.Observe(event, change)
	e.explainer.Invalidate()
	e.observe(event, change)
	e.pending = append(e.pending, event)
	if e.config.Emitted != nil {
		e.config.Emitted(event, change)
	}
	return change
}

// observe keeps the timers, and the lists of work for Schedule, in step with an event. It uses the same functions as
// [Engine.rebuild], which look only at the state, so that a new leader has the same work as the old one.
func (e *Engine) observe(event *journalpb.Event, change state.Change) {
	app := change.App
	switch event.GetKind().(type) {
	case *journalpb.Event_ContainerGranted:
		if change.Ask.Master() || app.StartDeadline > 0 && app.Containers.Len() == 1 {
			e.syncApp(app)
		}
		if change.Node.Maintenance != "" { // a successor, which its node started before it was recalled
			e.windows.begun = false
		}
	case *journalpb.Event_WindowPlanned, *journalpb.Event_WindowRemoved:
		e.windows.begun = false
	case *journalpb.Event_Reserved:
		e.watchReservation(change.Reservation)
	case *journalpb.Event_Unreserved:
		if len(change.Ask.Reservations) == 0 {
			e.timers.Clear(reservationTimer{change.Ask})
		}
	case *journalpb.Event_NodeRegistered, *journalpb.Event_NodeLeft, *journalpb.Event_NodeChanged:
		e.syncNode(change.Node)
	case *journalpb.Event_NodesShunned, *journalpb.Event_SuspectsIsolated, *journalpb.Event_AppBegan, *journalpb.Event_AppReleased,
		*journalpb.Event_AppChanged, *journalpb.Event_AppEnding, *journalpb.Event_AppAdmitted,
		*journalpb.Event_AttemptStarted, *journalpb.Event_AttemptRegistered, *journalpb.Event_AttemptEnded:
		e.syncApp(app)
	case *journalpb.Event_AppEnded:
		delete(e.ceilings, app.ID)
		delete(e.unlaunched, app)
		e.timers.Clear(launchTimer{app})
	}
	e.syncDependents(event, change)
	if change.Container != nil {
		e.syncContainer(change.Container)
	}
	if change.Successors != nil {
		e.syncSuccessors(change.Successors)
	}
	if event.GetSuccessorQueued() == nil {
		e.successors.reviewed = false
	}
	e.staleStarts = max(e.staleStarts, stalenessAfter(event))
	if change.Node != nil {
		e.nodeQueues.sync(change.Node)
	}
}

func (e *Engine) rebuild() {
	e.staleStarts = beforePlacing
	for _, node := range e.state.Nodes {
		e.syncNode(node)
		e.nodeQueues.sync(node)
	}
	for app := range e.state.Apps.All() {
		for c := range app.Containers.All() {
			e.syncContainer(c)
		}
		for _, q := range app.SuccessorQueues {
			e.syncSuccessors(q)
		}
		e.syncApp(app)
	}
	for _, r := range e.state.Reservations() {
		e.watchReservation(r)
	}
}

func (e *Engine) syncNode(node *state.Node) {
	at, ok := nodeDeadline(node)
	e.setTimer(nodeTimer{node}, at, ok)
	if !node.Running() && node.Occupied() {
		e.sweeps = append(e.sweeps, sweep{node: node})
	}
}

func (e *Engine) syncContainer(c *state.Container) {
	if c.KillAt != 0 {
		e.setTimer(graceTimer{c}, c.KillAt, c.Doomed && c.Phase < state.PhaseStopping)
	}
	if c.Backfilled {
		e.setTimer(backfillTimer{c}, c.GrantedAt+c.Ask.TimeLimit, c.Phase < state.PhaseStopping)
	}
	// Containers expire in the order of their numbers, so one timer does for an application.
	if c.Phase == state.PhaseGranted && e.unlaunched[c.App()] == 0 {
		e.watchLaunch(c)
	}
}

func (e *Engine) syncApp(app *state.App) {
	at, ok := attemptDeadline(app, e.config.LaunchExpiry)
	e.setTimer(attemptTimer{app}, at, ok)
	at, ok = lifetimeDeadline(app)
	e.setTimer(lifetimeTimer{app}, at, ok)
	e.syncBegin(app)
	e.syncHeld(app)
	e.setTimer(shunTimer{app}, app.Shunned.Until, app.Shunned.Until != 0 && app.Verdict == nil)
	e.setTimer(isolationTimer{app}, app.IsolatedUntil, app.IsolatedUntil != 0 && app.Verdict == nil)
	if app.Containers.Len() > 0 && (app.Verdict != nil || !app.KeepContainers && app.Attempts[0].Ended()) {
		e.sweeps = append(e.sweeps, sweep{app: app})
	}
}
