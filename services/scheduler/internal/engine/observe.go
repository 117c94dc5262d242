package engine

import (
	"fmt"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
)

const (
	// maxNodeContainers keeps a node's full list of containers within one request.
	maxNodeContainers = 10_000
	// maxUncommitted is where an application's grants pause, until its master commits.
	maxUncommitted = 100_000
)

// emit is the only way in which the engine changes state.
func (e *Engine) emit(event *journalpb.Event) state.Change {
	change, err := e.state.Apply(event)
	if err != nil {
		panic(fmt.Errorf("the engine made an event that does not apply: %w", err))
	}
	e.observe(event, change)
	e.pending = append(e.pending, event)
	return change
}

// observe mirrors an event into the indexes. It does so by looking at what the event was about, with
// the same functions that rebuild uses, so that a new leader's indexes equal those of the old one.
func (e *Engine) observe(event *journalpb.Event, change state.Change) {
	if change.Container != nil {
		e.mirrorContainer(change.Container)
	}
	if change.Node != nil {
		e.mirrorRoom(change.Node)
	}
	if change.Ask != nil {
		e.mirrorAsk(change.Ask)
	}
	switch event.GetKind().(type) {
	case *journalpb.Event_NodeRegistered, *journalpb.Event_NodeLeft:
		e.mirrorNode(change.Node)
	case *journalpb.Event_AppEnding:
		e.demand.RemoveAll(change.App)
		e.mirrorAttempt(change.App)
	case *journalpb.Event_AttemptStarted, *journalpb.Event_AttemptRegistered, *journalpb.Event_AttemptEnded:
		e.mirrorAttempt(change.App)
	case *journalpb.Event_ContainerGranted:
		if change.Ask.Master() {
			e.mirrorAttempt(change.App)
		}
	case *journalpb.Event_AppSubmitted:
		return // it has no attempt yet
	case *journalpb.Event_AppEnded:
		delete(e.ceilings, change.App.ID)
	}
	if change.App != nil {
		e.mirrorRank(change.App)
	}
}

func (e *Engine) rebuild() {
	for _, node := range e.state.Nodes {
		e.mirrorRoom(node)
		e.mirrorNode(node)
	}
	for app := range e.state.Apps.All() {
		if master := app.Asks[app.Attempt().MasterAsk()]; master != nil {
			e.mirrorAsk(master)
		}
		for _, ask := range app.OpenAsks() {
			e.mirrorAsk(ask)
		}
		for c := range app.Containers.All() {
			e.mirrorContainer(c)
		}
		e.mirrorAttempt(app)
		e.mirrorRank(app)
	}
}

func (e *Engine) mirrorRoom(node *state.Node) {
	var free state.Vector
	if node.Running() && len(node.Containers) < maxNodeContainers {
		free = node.Free()
	}
	e.room.Set(node.Number, free)
}

func (e *Engine) mirrorNode(node *state.Node) {
	if int(node.Number) == len(e.sizeOf) {
		e.sizeOf = append(e.sizeOf, node.Capacity)
		e.sizes[node.Capacity]++
	}
	if old := e.sizeOf[node.Number]; old != node.Capacity {
		if e.sizes[old]--; e.sizes[old] == 0 {
			delete(e.sizes, old)
		}
		e.sizeOf[node.Number] = node.Capacity
		e.sizes[node.Capacity]++
	}
	if !node.Running() && len(node.Containers) > 0 {
		e.sweeps = append(e.sweeps, sweep{node: node})
	}
}

func (e *Engine) mirrorAsk(ask *state.Ask) {
	if ask.Pending() > 0 {
		e.demand.Add(ask)
	} else {
		e.demand.Remove(ask)
	}
}

func (e *Engine) mirrorContainer(c *state.Container) {
	if key := (timerKey{c.App(), c}); c.Phase == state.PhaseGranted {
		e.timers.Set(key, c.GrantedAt+e.config.LaunchExpiry)
	} else {
		e.timers.Clear(key)
	}
}

func (e *Engine) mirrorAttempt(app *state.App) {
	if at, ok := e.attemptDeadline(app); ok {
		e.timers.Set(timerKey{app: app}, at)
	} else {
		e.timers.Clear(timerKey{app: app})
	}
	if app.Containers.Len() > 0 && (app.Verdict != nil || !app.KeepContainers) {
		e.sweeps = append(e.sweeps, sweep{app: app})
	}
}

// mirrorRank uses the cluster's capacity as it is now. Ranks are not all redone when that changes, since
// each application's next event does it.
func (e *Engine) mirrorRank(app *state.App) {
	// Without this, an application's own tasks would take the room that its next master needs.
	held := !app.Attempt().Acting() || len(app.Updates.Uncommitted) >= maxUncommitted
	e.demand.Rank(app, demand.Rank{Priority: app.Priority, Share: app.Used.Share(e.state.Capacity), App: app.Number()}, held)
}
