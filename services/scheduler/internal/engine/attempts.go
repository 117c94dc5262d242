package engine

import (
	"fmt"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/status"
)

// exitTime is how long a master has to exit after it has called finish.
const exitTime = 10 * time.Second

func (e *Engine) startAttempt(app *state.App) {
	master := e.emit(&journalpb.Event{Kind: &journalpb.Event_AttemptStarted{AttemptStarted: &journalpb.AttemptStarted{
		App: app.ID.Number, Skipped: attemptsSkipped(e.state, app),
	}}}).Ask
	if master != nil {
		e.warnIfUnplaceable(master)
	}
	e.registerIfHosted(app)
}

func (e *Engine) registerMaster(c *journalpb.RegisterMaster) error {
	r := c.GetRequest()
	if err := check.RegisterMaster(r); err != nil {
		return err
	}
	app, err := e.state.ActingFor(attemptID(c.GetTarget()))
	if err != nil || app.Attempt().Registered {
		return err
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_AttemptRegistered{AttemptRegistered: &journalpb.AttemptRegistered{
		App: app.ID.Number, RpcPort: r.GetRpcPort(), TrackingUrl: r.GetTrackingUrl(),
	}}})
	return nil
}

func (e *Engine) failByUser(c *journalpb.FailAttempt) error {
	if err := check.Diagnostics(c.GetDiagnostics()); err != nil {
		return err
	}
	id := attemptID(c.GetTarget())
	app, err := e.state.AppOf("attempt_id", id)
	if err != nil {
		return err
	}
	if err := queues.MayControl(e.state, c.GetCaller(), app); err != nil || app.Verdict != nil || app.Attempt().ID != id || app.Attempt().Ended() {
		return err
	}
	why := "failed by " + c.GetCaller().GetUser()
	if c.GetDiagnostics() != "" {
		why += ": " + c.GetDiagnostics()
	}
	e.failAttempt(app, why, application)
	return nil
}

func (e *Engine) expireMaster(c *journalpb.ExpireMaster) error {
	if err := checkTerm(e.state, journalpb.Role_ROLE_APPMASTER, state.Term(c.GetTerm())); err != nil {
		return err
	}
	app, err := e.state.RegisteredFor(attemptID(c.GetTarget()))
	if err != nil {
		return err
	}
	e.failAttempt(app, fmt.Sprintf("its master was silent for %s", time.Duration(c.GetSilenceMs())*time.Millisecond), applicationOrNode)
	return nil
}

// masterEnded follows the end of the container of a live attempt's master.
func (e *Engine) masterEnded(app *state.App, end ending, harmless bool) {
	switch {
	case app.Attempt().State == weftv1.AttemptState_FINISHING:
		e.endFinishing(app)
	case end.exit == status.ExitNodesLost:
		why := "its master is not started again: " + end.why
		e.endAttempt(app, weftv1.AttemptState_FAILED, why, application)
		e.decideEnd(app, weftv1.AppState_FAILED, weftv1.FinalStatus_FAILED, why)
	// One attempt means "never run this twice", and a lost master may have done anything. Some ends are
	// harmless, and must cost nothing: preemption and a drain are the cluster's choice, and after a node's fault nothing ran.
	case end.taken && !harmless && app.MaxAttempts == 1:
		e.failAttempt(app, "its master is gone: "+end.why, application)
	case end.taken:
		e.failAttempt(app, "its master is gone: "+end.why, nobody)
	case end.why != "":
		e.failAttempt(app, fmt.Sprintf("its master ended with exit status %d: %s", end.exit, end.why), applicationOrNode)
	default:
		e.failAttempt(app, fmt.Sprintf("its master ended with exit status %d, and had not called finish", end.exit), applicationOrNode)
	}
}

// blame says what a failed attempt is held against.
type blame int

const (
	nobody blame = iota
	application
	applicationOrNode
)

func (e *Engine) failAttempt(app *state.App, why string, b blame) {
	e.endAttempt(app, weftv1.AttemptState_FAILED, why, b)
	if rules.Failures(app) >= int(app.MaxAttempts) {
		e.decideEnd(app, weftv1.AppState_FAILED, weftv1.FinalStatus_FAILED,
			fmt.Sprintf("no attempt is left (max_attempts is %d); attempt %d failed: %s", app.MaxAttempts, app.Attempt().ID.Number, why))
		e.endAppIfDone(app)
	}
}

func (e *Engine) endFinishing(app *state.App) {
	e.endAttempt(app, weftv1.AttemptState_FINISHED, app.Verdict.Diagnostics, nobody)
}

func (e *Engine) endAttempt(app *state.App, end weftv1.AttemptState_Value, why string, b blame) {
	e.unreserveApp(app, everyReservation, unneeded) // they could keep its next master out
	e.emit(&journalpb.Event{Kind: &journalpb.Event_AttemptEnded{AttemptEnded: &journalpb.AttemptEnded{
		App: app.ID.Number, State: end, Diagnostics: why, Counted: b != nobody, AvoidNode: b == applicationOrNode,
	}}})
	switch master := app.Containers.Get(app.Attempt().Master.Number); {
	case master == nil:
	case end == weftv1.AttemptState_FINISHED:
		e.stopContainer(master, ending{exit: status.ExitAppEnded, why: fmt.Sprintf("still alive %s after it called finish", exitTime)})
	default:
		e.stopContainer(master, ending{exit: status.ExitKilled, why: "its attempt ended: " + why})
	}
}

// attemptDeadline returns when [Engine.attemptOverdue] is due for an application.
func attemptDeadline(app *state.App, launchExpiry time.Duration) (time.Duration, bool) {
	switch attempt := app.Attempt(); {
	case attempt.State == weftv1.AttemptState_LAUNCHED:
		return attempt.Since + launchExpiry, true
	case attempt.State == weftv1.AttemptState_FINISHING:
		return app.Verdict.At + exitTime, true
	case attempt.State == weftv1.AttemptState_FAILED && app.Verdict == nil:
		return rules.NextAttemptAt(app), true
	}
	return 0, false
}

func (e *Engine) attemptOverdue(app *state.App) {
	switch app.Attempt().State {
	case weftv1.AttemptState_LAUNCHED:
		e.failAttempt(app, fmt.Sprintf("its master did not register within %s", e.config.LaunchExpiry), applicationOrNode)
	case weftv1.AttemptState_FINISHING:
		e.endFinishing(app)
	default:
		e.startAttempt(app)
	}
}
