package engine

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// An application with dependencies is held from its submission until [Engine.release]. The engine goes by whole
// applications. What takes the outcomes of single tasks is left to a batch's master, and to clientapi.
//
// An upstream must have been submitted before its dependent, so there can be no cycle.

// checkUpstreams returns what a submission waits for. One that is withdrawn waits for nothing, and so is not refused.
func checkUpstreams(s *state.State, c *journalpb.Submit) (upstreams []*journalpb.Upstream, _ error) {
	if c.GetRequest().GetWithdraw() {
		return nil, nil
	}
	err := check.Each("begin.after", c.GetRequest().GetBegin().GetAfter(), func(d *weftv1.Dependency) error {
		u := &journalpb.Upstream{Dependency: d}
		if i := len(upstreams); i < len(c.GetUpstreams()) && proto.Equal(c.GetUpstreams()[i].GetDependency(), d) {
			u = c.GetUpstreams()[i]
		}
		upstreams = append(upstreams, u)
		id, _ := ids.ParseApp(d.GetApplicationId()) // it has passed package check
		switch app, err := s.Upstream("application_id", id); {
		case err != nil:
			return err
		case app == nil && u.Failure == nil:
			return apierr.New(apierr.Unavailable, "application_id", "%s has just been moved to history; send the request again", id)
		}
		return check.Each("reruns", u.GetReruns(), func(text string) error {
			_, err := check.ID("", text, ids.ParseApp)
			return err
		})
	})
	return upstreams, err
}

// hold follows the AppSubmitted of an application that may have upstreams.
func (e *Engine) hold(app *state.App, upstreams []*journalpb.Upstream) {
	if len(upstreams) > 0 {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_DependenciesAdded{DependenciesAdded: &journalpb.DependenciesAdded{App: app.ID.Number, Upstreams: upstreams}}})
	}
}

// syncHeld puts an application in line for [Engine.releaseNext] if its wait is over.
func (e *Engine) syncHeld(app *state.App) {
	met := func() bool {
		return len(e.state.Awaited(app)) == 0 && !slices.ContainsFunc(app.Upstreams, state.Upstream.Inherits)
	}
	if app.Held && app.Verdict == nil && (app.Blocked != "" || met()) {
		e.releases.Set(app, time.Duration(app.Arrival))
	} else {
		e.releases.Clear(app)
	}
}

// syncDependents follows an event, which may be an application's end or its first success.
func (e *Engine) syncDependents(event *journalpb.Event, change state.Change) {
	app := change.App
	if event.GetAppEnded() != nil || event.GetContainerEnded() != nil && change.Container.Exit == status.ExitSuccess && app.TasksSucceeded == 1 {
		for _, dependent := range app.Dependents {
			e.syncHeld(dependent)
		}
	}
}

// releaseNext ends the wait of the oldest application for which that is due.
func (e *Engine) releaseNext() bool {
	app, _, ok := e.releases.Next()
	if ok {
		e.release(app, app.Blocked)
	}
	return ok
}

// release lets a held application be admitted or, given a failure, ends it.
func (e *Engine) release(app *state.App, failure string) {
	e.emit(&journalpb.Event{Kind: &journalpb.Event_AppReleased{AppReleased: &journalpb.AppReleased{App: app.ID.Number}}})
	if failure != "" {
		e.abortApp(app, weftv1.AppState_FAILED, state.NeverRuns+failure)
	}
}

func (e *Engine) judgeInherited(c *journalpb.JudgeInherited) error {
	app, err := e.state.App("", attemptID(c.GetTarget()).App)
	if err == nil && e.state.AwaitsJudgement(app) { // or else another copy of clientapi was first
		e.release(app, check.Cut(c.GetFailure(), check.MaxDiagnostics-len(state.NeverRuns)))
	}
	return err
}

// skipTasks is a part of a hosted master's step.
func (e *Engine) skipTasks(app *state.App, tasks []*journalpb.TaskSkip) {
	if app.Hosted && len(tasks) > 0 {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_TasksSkipped{TasksSkipped: &journalpb.TasksSkipped{App: app.ID.Number, Tasks: tasks}}})
	}
}
