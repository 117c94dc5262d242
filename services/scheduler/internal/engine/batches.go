package engine

import (
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/quota"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// A batch's master is hosted by appmaster, and makes its requests as any master does. The engine takes its first
// step and its last for it, so that a small batch costs no round but those of its submission and of its tasks' ends.

const (
	batchType     = "batch"
	batchAttempts = 10

	// askReserve is the part of a user's quota that new batches leave free, so that the live ones can go on asking.
	askReserve = 16 << 20
)

// checkBatch returns the events for the asks that come with the submission of a batch.
func (e *Engine) checkBatch(c *journalpb.Submit, queue *state.Queue, app state.AppNumber) (asks []*journalpb.AskAdded, _ error) {
	if err := check.Allocate(&journalpb.Allocate{Asks: c.GetAsks(), Checkpoint: c.GetCheckpoint()}); err != nil {
		return nil, err
	}
	for i, a := range c.GetAsks() {
		if i > 0 && a.GetId() <= asks[i-1].GetAsk() {
			return nil, apierr.New(apierr.Invalid, "asks", "must have ids that rise")
		}
		asks = append(asks, askEvent(app, a))
		if err := applyDefaults(e.state, queue, a, asks[i], 0); err != nil {
			return nil, check.Under("batch", err)
		}
	}
	if batch := c.GetRequest().GetBatch(); len(asks) == 0 && batch.GetCount() > 0 && len(c.GetUpstreams()) > 0 { // its first ask comes later
		first := &weftv1.Ask{Resources: batch.GetResources(), Partition: batch.GetPartition(), Launch: batch.GetLaunch()}
		if err := applyDefaults(e.state, queue, first, askEvent(app, first), 0); err != nil {
			return nil, check.Under("batch", err)
		}
	}
	added := proto.Size(c.GetRequest().GetBatch()) + len(c.GetTaskList()) + quota.AddedBytes(nil, nil, asks)
	if err := e.quota.Check(ids.User(c.GetCaller().GetUser()), "", added+askReserve); err != nil {
		return nil, err
	}
	return asks, nil
}

// batchTimeout returns the timeout with which a batch was accepted. It is 0 if it gave none, and for any other application.
func batchTimeout(app *state.App) time.Duration {
	return state.Millis(app.Batch.GetBatch().GetLaunch().GetTimeoutMs())
}

// startBatch follows the AppSubmitted of a batch.
func (e *Engine) startBatch(app *state.App, c *journalpb.Submit, asks []*journalpb.AskAdded) {
	e.emit(&journalpb.Event{Kind: &journalpb.Event_BatchAdded{BatchAdded: &journalpb.BatchAdded{
		App: app.ID.Number, Batch: c.GetRequest().GetBatch(), TaskList: c.GetTaskList(),
	}}})
	e.startAttempt(app)
	if c.Checkpoint != nil {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_UpdatesCommitted{UpdatesCommitted: &journalpb.UpdatesCommitted{
			App: app.ID.Number, Checkpoint: c.GetCheckpoint(), Serial: 1,
		}}})
	}
	for _, ask := range asks {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_AskAdded{AskAdded: ask}})
	}
}

// admitIfHosted follows an admission. Only then are a batch's first asks judged, since the cluster may grow while it waits.
func (e *Engine) admitIfHosted(app *state.App) {
	if !app.Hosted {
		return
	}
	e.registerIfHosted(app)
	for _, ask := range app.OpenAsks() {
		e.warnIfUnplaceable(ask)
	}
}

// registerIfHosted starts the master of a batch that has been admitted. It needs no room, and so waits for nothing else.
func (e *Engine) registerIfHosted(app *state.App) {
	if app.Hosted && app.Admitted && app.Attempt().State == weftv1.AttemptState_SCHEDULED {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_AttemptRegistered{AttemptRegistered: &journalpb.AttemptRegistered{App: app.ID.Number}}})
	}
}

// checkHostedSerial refuses a step that was worked out from a checkpoint which has since been replaced. So a command
// that is late, or is from a deposed appmaster, asks for no task twice.
func checkHostedSerial(app *state.App, c *journalpb.Allocate) error {
	if app.Hosted && c.Checkpoint != nil && c.GetSerial() != app.Updates.Serial+1 {
		return apierr.New(apierr.Stale, "serial", "is %d, and the master's last commit was %d", c.GetSerial(), app.Updates.Serial)
	}
	return nil
}

// retryIfHosted has a batch wait while its user is at the quota, and not fail for what the user's other work holds.
func retryIfHosted(app *state.App, err error) error {
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && app.Hosted {
		refusal.Retry = true
	}
	return err
}

// finishBatchIfDone follows the end of a container, and gives a batch its master's verdict if that was the last.
func (e *Engine) finishBatchIfDone(app *state.App) {
	if !app.Hosted || app.Running > 0 || app.Pending > 0 || app.Verdict != nil || !app.Attempt().Acting() {
		return
	}
	if verdict := batchmaster.Review(app.Batch.GetBatch(), batchmaster.ViewOf(app), 0).Verdict; verdict != nil {
		e.decideEnd(app, weftv1.AppState_FINISHED, verdict.GetFinalStatus(), verdict.GetDiagnostics())
		e.endFinishing(app)
	}
}
