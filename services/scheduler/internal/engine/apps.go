package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	maxLiveApps     = 10_000
	keptEndedApps   = 1000
	submissionLife  = time.Hour
	defaultAttempts = 2
	onlyQueue       = "root.default"
)

func (e *Engine) submit(c *journalpb.Submit, outcome *journalpb.Outcome) error {
	r := c.GetRequest()
	if err := check.Submit(r); err != nil {
		return err
	}
	submission := state.Submission{User: ids.User(c.GetCaller().GetUser()), ID: uuid.MustParse(r.GetSubmissionId())}
	if id, ok := e.state.Submissions.App(submission); ok {
		outcome.ApplicationId = id.String()
		return nil
	}
	if !slices.Contains([]string{"", "default", onlyQueue}, r.GetQueue()) {
		return apierr.New(apierr.NotFound, "queue", "there is no queue %q; the only one is %s", r.GetQueue(), onlyQueue)
	}
	if e.state.Apps.Len()-len(e.state.EndedApps) >= maxLiveApps {
		return apierr.New(apierr.Limit, "", "the cluster has %d live applications, which is its limit; wait for some to end", maxLiveApps)
	}
	event := &journalpb.AppSubmitted{
		App: int32(e.state.LastApp + 1), User: string(submission.User), Submission: submission.ID[:],
		Name: r.GetName(), Type: r.GetType(), Queue: onlyQueue, Priority: r.GetPriority(), Tags: r.GetTags(),
		MaxAttempts: 1, KeepContainers: r.KeepContainers == nil || r.GetKeepContainers(), ReceivedMs: c.GetReceivedMs(),
	}
	if !r.GetUnmanaged() {
		size, err := e.size(r.GetMaster().GetResources())
		if err != nil {
			return check.Under("master", err)
		}
		event.MasterSize, event.MasterLaunch = size.Trimmed(), r.GetMaster().GetLaunch()
		event.MaxAttempts = cmp.Or(r.GetMaxAttempts(), defaultAttempts)
	}

	if old := e.state.Submissions.Before(e.state.Now.Engine - submissionLife); old > 0 {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_SubmissionsForgotten{SubmissionsForgotten: &journalpb.SubmissionsForgotten{Count: int32(old)}}})
	}
	app := e.emit(&journalpb.Event{Kind: &journalpb.Event_AppSubmitted{AppSubmitted: event}}).App
	e.startAttempt(app)
	outcome.ApplicationId = app.ID.String()
	return nil
}

func mayControl(caller *journalpb.Caller, app *state.App) error {
	if !caller.GetAdmin() && ids.User(caller.GetUser()) != app.User {
		return apierr.New(apierr.Forbidden, "", "%s belongs to %s, and %s is not an admin", app.ID, app.User, caller.GetUser())
	}
	return nil
}

func (e *Engine) kill(c *journalpb.Kill) error {
	app, err := e.state.App("application_id", attemptID(c.GetTarget()).App)
	if err != nil {
		return err
	}
	if err := mayControl(c.GetCaller(), app); err != nil || app.Verdict != nil {
		return err
	}
	why := "killed by " + c.GetCaller().GetUser()
	e.decide(app, weftv1.AppState_KILLED, weftv1.FinalStatus_KILLED, why)
	if !app.Attempt().Ended() {
		e.endAttempt(app, weftv1.AttemptState_KILLED, why, false)
	}
	e.endIfDone(app)
	return nil
}

func (e *Engine) finish(c *journalpb.Finish) error {
	id, r := attemptID(c.GetTarget()), c.GetRequest()
	if err := check.Finish(r); err != nil {
		return err
	}
	if app, err := e.state.AppOf("", id); err == nil && app.Attempt().ID == id && app.Verdict != nil && app.Verdict.State == weftv1.AppState_FINISHED {
		if app.Verdict.FinalStatus != r.GetFinalStatus() {
			return apierr.New(apierr.Conflict, "final_status", "the application has already finished as %s", app.Verdict.FinalStatus)
		}
		return nil
	}
	app, err := e.state.RegisteredFor(id)
	if err != nil {
		return err
	}
	e.decide(app, weftv1.AppState_FINISHED, r.GetFinalStatus(), r.GetDiagnostics())
	if app.Unmanaged {
		e.endFinishing(app)
	}
	e.endIfDone(app)
	return nil
}

func (e *Engine) decide(app *state.App, end weftv1.AppState_Value, verdict weftv1.FinalStatus_Value, why string) {
	e.emit(&journalpb.Event{Kind: &journalpb.Event_AppEnding{AppEnding: &journalpb.AppEnding{
		App: app.ID.Number, State: end, FinalStatus: verdict, Diagnostics: why,
	}}})
}

// endIfDone ends an application whose end is decided, once its last container is gone.
func (e *Engine) endIfDone(app *state.App) {
	if app.Verdict == nil || app.Containers.Len() > 0 || app.Ended() {
		return
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_AppEnded{AppEnded: &journalpb.AppEnded{App: app.ID.Number}}})
	if len(e.state.EndedApps) > keptEndedApps {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_AppForgotten{AppForgotten: &journalpb.AppForgotten{App: e.state.EndedApps[0].ID.Number}}})
	}
}
