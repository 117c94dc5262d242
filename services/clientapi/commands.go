package clientapi

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// withdrawPatience is how long a withdrawal that is on disk waits for the scheduler. Its caller is on the way out.
// A scheduler that is silent for this long has stalled, and so refuses the submission itself.
const withdrawPatience = 1500 * time.Millisecond

func (s *Service) submit(ctx context.Context, user ids.User, r *weftv1.SubmitRequest) (proto.Message, error) {
	if err := check.Submit(r); err != nil {
		return nil, err
	}
	if err := s.checkNotRevoked(ctx, user); err != nil {
		return nil, err
	}
	var repeated bool
	err := s.journal.ReadFresh(ctx, func(st *state.State) error { // here too, since the scheduler's refusals take room
		submission := state.Submission{User: user, ID: uuid.MustParse(check.SubmissionID(r))}
		_, repeated = st.Submissions.App(submission)
		return st.RoomForApp(submission)
	})
	if err != nil {
		return nil, err
	}
	submit, keep := &journalpb.Submit{Caller: s.caller(user), Request: r, ReceivedMs: time.Now().UnixMilli()}, r.GetKeep()
	r.Keep = nil // the scheduler has no use for it
	isNew := !repeated && !r.GetWithdraw()
	var batch *journalpb.BatchAdded
	if r.GetBatch() != nil {
		keep = append(keep, uploadsOf(r.GetBatch())...)
		if batch, err = s.prepareBatch(ctx, user, submit, isNew); err != nil {
			return nil, check.Under("batch", err)
		}
	}
	if isNew {
		if err := s.resolveUpstreams(ctx, user, submit, batch); err != nil {
			return nil, err
		}
	}
	after := r.GetBegin().GetAfter()
	keeps := len(keep)+len(after) > 0 || batch != nil
	if keeps && isNew {
		if err := s.store.CheckKeep(ctx, user, keep, batch); err != nil {
			return nil, err
		}
	}
	command := &journalpb.Command{Kind: &journalpb.Command_Submit{Submit: submit}}
	if journal.Attended(command) && s.core.Stalls.Now() {
		return nil, journal.HeldUp()
	}
	if r.GetWithdraw() {
		outcome, err := s.journal.SubmitOrLeave(ctx, command, withdrawPatience)
		return &weftv1.SubmitReply{ApplicationId: outcome.GetApplicationId()}, err
	}
	outcome, err := s.journal.Submit(ctx, command)
	switch refused := outcome.GetError().GetField(); {
	case err == nil && keeps:
		err = s.keep(ctx, user, outcome.GetApplicationId(), keep, batch, after)
	case r.GetBegin() != nil && refused == "submission_id": // it has passed over the Begin
		err = apierr.New(apierr.Conflict, "begin", "the cluster's scheduler is too old to wait for a time or for an application; finish the upgrade")
	case batch != nil && refused == "master": // it has passed over the batch
		err = apierr.New(apierr.Conflict, "batch", "the cluster's scheduler is too old to run it; finish the upgrade, or use the weft command of the older release")
	}
	return &weftv1.SubmitReply{ApplicationId: outcome.GetApplicationId()}, err
}

func (s *Service) reserveApp(ctx context.Context, user ids.User, r *weftv1.ReserveAppRequest) (proto.Message, error) {
	if err := check.ReserveApp(r); err != nil {
		return nil, err
	}
	if err := s.journal.ReadFresh(ctx, func(st *state.State) error { return st.RoomForID(user, uuid.MustParse(r.GetReservationId())) }); err != nil {
		return nil, err
	}
	outcome, err := s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_ReserveId{
		ReserveId: &journalpb.ReserveId{User: string(user), Request: r},
	}})
	return &weftv1.ReserveAppReply{ApplicationId: outcome.GetApplicationId()}, err
}

func (s *Service) killApp(ctx context.Context, user ids.User, r *weftv1.KillAppRequest) (proto.Message, error) {
	id, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
	if err != nil {
		return nil, err
	}
	_, err = s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_Kill{
		Kill: &journalpb.Kill{Caller: s.caller(user), Target: journal.Target(ids.Attempt{App: id})},
	}})
	return nil, err
}

func (s *Service) killTasks(ctx context.Context, user ids.User, r *weftv1.KillTasksRequest) (proto.Message, error) {
	id, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
	if err = cmp.Or(err, check.KilledTasks("indexes", len(r.GetIndexes()))); err != nil {
		return nil, err
	}
	c := &journalpb.KillTasks{Caller: s.caller(user), Target: journal.Target(ids.Attempt{App: id})}
	var owner ids.User
	var batch *journalpb.BatchAdded
	err = s.read(ctx, func(st *state.State) error {
		app, err := st.App("application_id", id)
		if err != nil {
			return err
		}
		owner, batch = app.User, app.Batch
		return queues.MayControl(st, c.GetCaller(), app)
	})
	if err != nil {
		return nil, err
	}
	if batch != nil { // or else the scheduler knows whether it has ended, or is no batch
		list, err := listOf(batch.GetBatch(), s.tasksOf(ctx, owner, batch))
		if err != nil {
			return nil, err
		}
		for _, index := range r.GetIndexes() {
			place, found := list.Place(int(index))
			if !found || index < 0 {
				return nil, apierr.New(apierr.NotFound, "indexes", "%s has no task %d", id, index)
			}
			c.Tasks = append(c.Tasks, &journalpb.TaskSkip{Place: int32(place), Index: index})
		}
	}
	_, err = s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_KillTasks{KillTasks: c}})
	return nil, err
}

func (s *Service) failAttempt(ctx context.Context, user ids.User, r *weftv1.FailAttemptRequest) (proto.Message, error) {
	id, err := check.ID("attempt_id", r.GetAttemptId(), ids.ParseAttempt)
	if err != nil {
		return nil, err
	}
	if err := check.Diagnostics(r.GetDiagnostics()); err != nil {
		return nil, err
	}
	_, err = s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_FailAttempt{
		FailAttempt: &journalpb.FailAttempt{Caller: s.caller(user), Target: journal.Target(id), Diagnostics: r.GetDiagnostics()},
	}})
	return nil, err
}

// versionOf returns an application's id and version. A command that holds them cannot undo a later change.
func (s *Service) versionOf(ctx context.Context, text string) (target *journalpb.Target, version uint64, err error) {
	id, err := check.ID("application_id", text, ids.ParseApp)
	if err != nil {
		return nil, 0, err
	}
	err = s.read(ctx, func(st *state.State) error {
		app, err := st.App("application_id", id)
		if err == nil {
			version = app.Version
		}
		return err
	})
	return journal.Target(ids.Attempt{App: id}), version, err
}

func (s *Service) moveApp(ctx context.Context, user ids.User, r *weftv1.MoveAppRequest) (proto.Message, error) {
	if err := check.QueueName(r.GetQueue()); err != nil {
		return nil, err
	}
	target, version, err := s.versionOf(ctx, r.GetApplicationId())
	if err != nil {
		return nil, err
	}
	_, err = s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_Move{
		Move: &journalpb.Move{Caller: s.caller(user), Target: target, Queue: r.GetQueue(), Version: version},
	}})
	return nil, err
}

func (s *Service) setPriority(ctx context.Context, user ids.User, r *weftv1.SetPriorityRequest) (proto.Message, error) {
	if err := check.Priority(r.GetPriority()); err != nil {
		return nil, err
	}
	target, version, err := s.versionOf(ctx, r.GetApplicationId())
	if err != nil {
		return nil, err
	}
	_, err = s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_SetPriority{
		SetPriority: &journalpb.SetPriority{Caller: s.caller(user), Target: target, Priority: r.GetPriority(), Version: version},
	}})
	return nil, err
}
