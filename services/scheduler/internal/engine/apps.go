package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	maxLiveApps     = 10_000
	maxUserApps     = 5000
	maxSubmissions  = 100_000 // of one user, among those that are remembered
	keptEndedApps   = 1000
	submissionLife  = time.Hour
	defaultAttempts = 2
)

func (e *Engine) submit(c *journalpb.Submit, outcome *journalpb.Outcome) error {
	r := c.GetRequest()
	if err := check.Submit(r); err != nil {
		return err
	}
	submission := state.Submission{User: ids.User(c.GetCaller().GetUser()), ID: uuid.MustParse(check.SubmissionID(r))}
	if id, ok := e.state.Submissions.App(submission); ok {
		if named, err := ids.ParseApp(r.GetApplicationId()); err == nil && named != id {
			return apierr.New(apierr.Conflict, "application_id", "is %s, but this submission_id has already made %s", named, id)
		}
		outcome.ApplicationId = id.String()
		if app, err := e.state.App("", id); err == nil && r.GetWithdraw() {
			e.withdraw(app)
		}
		return nil
	}
	if err := e.state.RoomForApp(submission); err != nil {
		return err
	}
	number, err := appNumberFor(e.state, submission.User, r.GetApplicationId())
	if err != nil {
		return err
	}
	queue, err := queues.Destination(e.state, c.GetCaller(), r.GetQueue())
	if err != nil {
		return err
	}
	if err := cmp.Or(e.checkSubmitLimits(submission.User, r), check.Ahead("begin.at", r.GetBegin().GetAt().AsTime(), e.state.Now.Wall)); err != nil {
		return err
	}
	upstreams, err := checkUpstreams(e.state, c)
	if err != nil {
		return err
	}
	event := &journalpb.AppSubmitted{
		App: int32(number), User: string(submission.User), Group: queues.AccountingGroup(e.state, c.GetCaller()), Submission: submission.ID[:],
		Name: r.GetName(), Type: r.GetType(), Queue: queue.Path, Priority: r.GetPriority(), Tags: r.GetTags(),
		MaxAttempts: 1, KeepContainers: r.KeepContainers == nil || r.GetKeepContainers(), ReceivedMs: c.GetReceivedMs(),
		Pack: r.GetPack(), FailureWindowMs: r.GetFailureWindowMs(), MaxLifetimeMs: lifetimeIn(queue, r.GetMaxLifetimeMs()), StartDeadlineMs: r.GetStartDeadlineMs(),
		AdminPriority: isAdminPriority(e.state, c.GetCaller(), queue, r.GetPriority()), Dependencies: r.GetBegin().GetAfter(),
	}
	var firstAsks []*journalpb.AskAdded
	if r.GetBatch() != nil {
		if firstAsks, err = e.checkBatch(c, queue, number); err != nil {
			return err
		}
		event.Type, event.MaxAttempts = cmp.Or(r.GetType(), batchType), cmp.Or(r.GetMaxAttempts(), batchAttempts)
	} else if !r.GetUnmanaged() {
		size, err := checkSize(e.state, queue, r.GetMaster().GetPartition(), r.GetMaster().GetResources(), 1)
		if err != nil {
			return check.Under("master", err)
		}
		event.MasterSize, event.MasterLaunch = size.Trimmed(), r.GetMaster().GetLaunch()
		event.MasterPartition = r.GetMaster().GetPartition()
		event.MaxAttempts = cmp.Or(r.GetMaxAttempts(), defaultAttempts)
	}

	if old := e.state.Submissions.Before(e.state.Now.Engine - submissionLife); old > 0 {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_SubmissionsForgotten{SubmissionsForgotten: &journalpb.SubmissionsForgotten{Count: int32(old)}}})
	}
	e.expireIDs()
	app := e.emit(&journalpb.Event{Kind: &journalpb.Event_AppSubmitted{AppSubmitted: event}}).App
	e.deferIfEarly(app, r.GetBegin())
	e.hold(app, upstreams)
	if r.GetBatch() != nil {
		e.startBatch(app, c, firstAsks)
	} else {
		e.startAttempt(app)
	}
	if r.GetWithdraw() {
		e.withdraw(app)
	}
	outcome.ApplicationId = app.ID.String()
	return nil
}

// lifetimeIn bounds a lifetime by those of a queue and its parents. 0 is no limit.
func lifetimeIn(queue *state.Queue, ms int64) int64 {
	for q := queue; q != nil; q = q.Parent {
		if most := q.Spec.GetMaxLifetimeMs(); most > 0 {
			ms = min(cmp.Or(ms, most), most)
		}
	}
	return ms
}

func (e *Engine) withdraw(app *state.App) {
	if app.Verdict == nil {
		e.abortApp(app, weftv1.AppState_KILLED, "its submission was withdrawn by "+string(app.User))
	}
}

func (e *Engine) checkSubmitLimits(user ids.User, r *weftv1.SubmitRequest) error {
	switch {
	case e.quota.LiveApps(user) >= maxUserApps:
		return apierr.New(apierr.Limit, "", "%s has %d live applications, which is the limit for one user; wait for some to end", user, maxUserApps)
	case e.state.Apps.Len()-len(e.state.EndedApps) >= maxLiveApps:
		return apierr.New(apierr.Limit, "", "the cluster has %d live applications, which is its limit; wait for some to end", maxLiveApps)
	case e.state.Submissions.Since(user, e.state.Now.Engine-submissionLife) >= maxSubmissions:
		return apierr.New(apierr.Limit, "", "%s has submitted %d applications within an hour, which is the limit; put more tasks in each", user, maxSubmissions)
	}
	return e.quota.Check(user, "master.launch", proto.Size(r.GetMaster().GetLaunch()))
}

func (e *Engine) kill(c *journalpb.Kill) error {
	app, err := controlledApp(e.state, c.GetCaller(), c.GetTarget())
	if err == nil && app.Verdict == nil {
		e.abortApp(app, weftv1.AppState_KILLED, "killed by "+c.GetCaller().GetUser())
	}
	return err
}

// controlledApp returns an application that the caller may control.
func controlledApp(s *state.State, caller *journalpb.Caller, target *journalpb.Target) (*state.App, error) {
	app, err := s.App("application_id", attemptID(target).App)
	if err != nil {
		return nil, err
	}
	return app, queues.MayControl(s, caller, app)
}

// abortApp ends an application as KILLED or FAILED, without its master's word.
func (e *Engine) abortApp(app *state.App, end weftv1.AppState_Value, why string) {
	verdict, attempt := weftv1.FinalStatus_KILLED, weftv1.AttemptState_KILLED
	if end == weftv1.AppState_FAILED {
		verdict, attempt = weftv1.FinalStatus_FAILED, weftv1.AttemptState_FAILED
	}
	e.decideEnd(app, end, verdict, why)
	if !app.Attempt().Ended() {
		e.endAttempt(app, attempt, why, nobody)
	}
	e.endAppIfDone(app)
}

// lifetimeDeadline returns when [Engine.lifetimeOverdue] is due for an application.
func lifetimeDeadline(app *state.App) (time.Duration, bool) {
	limit := app.MaxLifetime
	if app.LastContainer == 0 && app.StartDeadline > 0 {
		limit = min(cmp.Or(limit, app.StartDeadline), app.StartDeadline)
	}
	return app.Submitted + app.Waited + limit, limit > 0 && app.Verdict == nil && !app.Waits()
}

func (e *Engine) lifetimeOverdue(app *state.App) {
	if at, _ := lifetimeDeadline(app); at == app.EndsBy() {
		e.abortApp(app, weftv1.AppState_KILLED, fmt.Sprintf("it reached its lifetime of %s", app.MaxLifetime))
		return
	}
	why := fmt.Sprintf("it had no container by its start deadline of %s", app.StartDeadline)
	if asks := app.WaitingAsks(); len(asks) > 0 {
		why += ": " + e.explainer.Reason(asks[0])
	}
	e.abortApp(app, weftv1.AppState_FAILED, why)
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
	e.decideEnd(app, weftv1.AppState_FINISHED, r.GetFinalStatus(), r.GetDiagnostics())
	if app.Unmanaged || app.Hosted {
		e.endFinishing(app)
	}
	e.endAppIfDone(app)
	return nil
}

func (e *Engine) decideEnd(app *state.App, end weftv1.AppState_Value, verdict weftv1.FinalStatus_Value, why string) {
	e.unreserveApp(app, everyReservation, unneeded)
	e.emit(&journalpb.Event{Kind: &journalpb.Event_AppEnding{AppEnding: &journalpb.AppEnding{
		App: app.ID.Number, State: end, FinalStatus: verdict, Diagnostics: why,
	}}})
}

// endAppIfDone ends an application whose end is decided, once its last container is gone.
func (e *Engine) endAppIfDone(app *state.App) {
	if app.Verdict == nil || app.Containers.Len()+len(app.SuccessorQueues) > 0 || app.Ended() {
		return
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_AppEnded{AppEnded: &journalpb.AppEnded{App: app.ID.Number}}})
	if len(e.state.EndedApps) > keptEndedApps {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_AppForgotten{AppForgotten: &journalpb.AppForgotten{App: e.state.EndedApps[0].ID.Number}}})
	}
}
