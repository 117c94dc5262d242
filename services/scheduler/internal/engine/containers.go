package engine

import (
	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/status"
)

// ending is how and why a container ends.
type ending struct {
	exit  status.Exit
	why   string
	taken bool // the cluster took it away, through no fault or wish of its application

	losses []*journalpb.NodeLoss // of its task, if this is one
}

// ordered returns the ending that a stopping container was given.
func ordered(c *state.Container) ending {
	return ending{exit: c.Exit, why: c.Diagnostics, taken: c.Taken}
}

// stop begins a container's end. Its room is free only once its node says that the processes are gone,
// unless the node has never heard of it.
func (e *Engine) stop(c *state.Container, end ending) {
	switch c.Phase {
	case state.PhaseGranted, state.PhaseQueued:
		e.end(c, end, nil)
	case state.PhaseStarted:
		e.unreserveAll(c.Growth)
		e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerStopping{ContainerStopping: &journalpb.ContainerStopping{
			App: c.App().ID.Number, Container: int64(c.Number), ExitStatus: int32(end.exit), Diagnostics: end.why, Taken: end.taken,
		}}})
	case state.PhaseStopping, state.PhaseEnded:
	}
}

// end frees a container's room. The report is its node's, if there is one.
func (e *Engine) end(c *state.Container, end ending, report *weftv1.ContainerExit) {
	app, output := c.App(), report.GetOutputBytes()
	if report == nil && c.Started {
		output = -1
	}
	harmless := c.Taken || end.exit == status.ExitPreempted || end.exit == status.ExitNodeFault
	e.unreserveAll(c.Growth)
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerEnded{ContainerEnded: &journalpb.ContainerEnded{
		App: app.ID.Number, Container: int64(c.Number), ExitStatus: int32(end.exit), Diagnostics: end.why,
		Replaced: end.taken && c.Ask.Replace && !c.Ask.Cancelled, Preempted: end.taken && end.exit == status.ExitPreempted,
		PeakMemoryBytes: report.GetPeakMemoryBytes(), CpuMs: report.GetCpuMs(), OutputBytes: output, Losses: end.losses,
	}}})
	if end.losses != nil && rules.Suspect(app, c.Task()) {
		e.isolateSuspects(app, e.state.Now.Engine+isolationTime)
	}
	if attempt := app.Attempt(); attempt.Master == c.ID() && !attempt.Ended() {
		e.masterGone(app, end, harmless)
	}
	e.endIfDone(app)
}

func (e *Engine) watchLaunch(c *state.Container) {
	e.unlaunched[c.App()] = c.Number
	e.timers.Set(timerKey{launch: c.App()}, c.GrantedAt+e.config.LaunchExpiry)
}

// launchOverdue ends an application's oldest container that was never launched, or waits for that one's time.
func (e *Engine) launchOverdue(app *state.App) {
	for c := range app.Containers.After(e.unlaunched[app] - 1) {
		if c.Phase != state.PhaseGranted {
			continue
		}
		if e.watchLaunch(c); c.GrantedAt+e.config.LaunchExpiry <= e.state.Now.Engine {
			e.stop(c, ending{exit: status.ExitAborted, why: "not launched within " + e.config.LaunchExpiry.String()})
		}
		return
	}
	delete(e.unlaunched, app)
	e.timers.Clear(timerKey{launch: app})
}
