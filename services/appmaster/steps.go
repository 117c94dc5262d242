package appmaster

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/backoff"
	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/transport/operator"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// maxSteps is how many steps, of all users together, may hold tasks in memory.
	maxSteps = 64
	stepTime = 15 * time.Second

	// A user with more live batches than wideBatches gets narrow windows, which grow with the tasks that run.
	wideBatches      = 8
	windowPerRunning = 16

	// A step that fails this often in a row is worth a warning.
	warnAtFailures = 10
)

// stepper takes the steps of hosted masters for one term.
type stepper struct {
	*Service
	room     *semaphore.Weighted
	commands throttle[ids.User]
}

// hostMasters runs the masters of batches until ctx ends. They keep nothing here, so another leader simply goes on.
func (s *Service) hostMasters(ctx context.Context) {
	steps := &stepper{Service: s, room: semaphore.NewWeighted(maxSteps)}
	var workers sync.WaitGroup
	s.hosted.lead(func(user *hostedUser) { workers.Go(func() { steps.work(ctx, user) }) })
	<-ctx.Done()
	s.hosted.lead(nil)
	workers.Wait()
}

// work takes steps for a user until none is due. After a failure it pauses, which slows only that user.
func (s *stepper) work(ctx context.Context, user *hostedUser) {
	failures := 0
	for b, live := s.hosted.next(user, nil); b != nil; b, live = s.hosted.next(user, b) {
		err := s.step(ctx, b.id, live)
		if err == nil || ctx.Err() != nil {
			s.hosted.stepped(b)
			failures = 0
			continue
		}
		failures++
		if failures == warnAtFailures {
			s.log.Warn("the master of a batch is held up, and goes on trying", zap.Stringer("application", b.id), zap.Error(err))
		}
		if retry.Pause(ctx, backoff.Default.Delay(failures)) == nil {
			s.hosted.wake(b.id)
		}
	}
}

// review is a master's plan, and what its step needs of the state.
type review struct {
	plan    *batchmaster.Plan
	attempt ids.Attempt
	user    ids.User
	batch   *journalpb.BatchAdded
	cursor  state.Cursor // after the updates
	serial  uint64       // of the last commit
}

// step does what a master has to, if anything. A batch that can never go on is failed, and an error is one that may pass.
func (s *stepper) step(ctx context.Context, id ids.App, usersBatches int) (err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTime)
	defer cancel()
	var r review
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("the master of a batch panicked", zap.Stringer("application", id), zap.Any("cause", cause), zap.Stack("stack"))
			err = s.finishHosted(ctx, r.attempt, batchmaster.Failure("its master failed: %v", cause))
		}
	}()
	err = s.journal.Read(func(st *state.State) error {
		r.read(st, id, usersBatches)
		return nil
	})
	if err != nil || r.plan == nil || r.plan.Idle() {
		return err
	}
	err = s.carryOut(ctx, &r)
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && !refusal.Retry && refusal.Code != apierr.Stale {
		return s.finishHosted(ctx, r.attempt, batchmaster.Failure("its tasks were refused: %s", describe(refusal)))
	} else if errors.Is(err, apierr.Stale) { // whatever has overtaken this step wakes the master again
		return nil
	}
	return err
}

// describe leaves out a field of the master's own request, which the user never saw.
func describe(refusal *apierr.Error) string {
	if strings.HasPrefix(refusal.Field, "task") {
		return refusal.Error()
	}
	return refusal.Message
}

// read leaves the plan nil if the master may not act.
func (r *review) read(st *state.State, id ids.App, usersBatches int) {
	app, err := st.App("", id)
	if err != nil || app.Verdict != nil || !app.Attempt().Acting() {
		return
	}
	r.attempt, r.user, r.batch, r.cursor, r.serial = app.Attempt().ID, app.User, app.Batch, st.Committed(app), app.Updates.Serial
	if n := len(app.Updates.Uncommitted); n > 0 {
		r.cursor.Term, r.cursor.Count = app.Updates.Uncommitted[n-1].Term, r.cursor.Count+uint64(n)
	}
	window := batchmaster.MaxWindow
	if usersBatches > wideBatches {
		window = min(max(windowPerRunning*int(app.Running), batchmaster.MinWindow), window)
	}
	view := batchmaster.ViewOf(app)
	view.Upstream = batchmaster.UpstreamOf(st, app)
	r.plan = batchmaster.Review(app.Batch.GetBatch(), view, window)
}

func (s *stepper) carryOut(ctx context.Context, r *review) error {
	if err := s.room.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.room.Release(1)
	if query := r.plan.Query(); query != nil {
		query.App = r.attempt.App
		answer, err := operator.ReadUpstream.Ask(ctx, s.core.Conn, *query)
		if err != nil {
			return err
		}
		r.plan.Learn(answer)
	}
	step, err := r.plan.Step(s.tasksOf(ctx, r))
	if err != nil {
		return err
	} else if step.Finish != nil {
		return s.finishHosted(ctx, r.attempt, step.Finish)
	}
	c := &journalpb.Allocate{Target: journal.Target(r.attempt), Asks: step.Asks, Skips: step.Skips}
	if step.Checkpoint != nil {
		c.Commit, c.Checkpoint, c.Serial = r.cursor.Proto(), step.Checkpoint, r.serial+1
	}
	for _, l := range step.Launches {
		c.Launches = append(c.Launches, &journalpb.LaunchContainer{Container: int64(l.Container.Number), Launch: l.Launch})
	}
	for _, id := range step.Releases {
		c.Releases = append(c.Releases, int64(id.Number))
	}
	err = s.journal.Read(func(st *state.State) error { // here too, since the scheduler's refusals take room
		app, err := st.RegisteredFor(r.attempt)
		if err != nil {
			return err
		}
		return st.RoomForAsks(app, step.Asks)
	})
	if err != nil {
		return err
	}
	return s.commands.do(ctx, r.user, proto.Size(c), func() error {
		_, err := s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_Allocate{Allocate: c}})
		return err
	})
}

// finishHosted returns only an error that may pass.
func (s *stepper) finishHosted(ctx context.Context, id ids.Attempt, verdict *weftv1.FinishRequest) error {
	_, err := s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_Finish{Finish: &journalpb.Finish{Target: journal.Target(id), Request: verdict}}})
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && !refusal.Retry { // the attempt or the application has ended meanwhile
		return nil
	}
	return err
}

func (s *stepper) tasksOf(ctx context.Context, r *review) batchmaster.Source {
	file := r.batch.GetBatch().GetTaskFile()
	if file == nil {
		return batchmaster.InlineTasks(r.batch)
	}
	return func(first, limit int) ([]*weftv1.Task, error) {
		piece, err := operator.ReadTasks.Ask(ctx, s.core.Conn, operator.TaskRange{
			User: r.user, SHA256: file.GetSha256(), Size: file.GetSize(), Count: int(r.batch.GetBatch().GetCount()), First: first, Limit: limit,
		})
		if err != nil {
			return nil, err
		} else if piece.Refusal != nil {
			return nil, piece.Refusal
		}
		var read weftv1.Batch
		err = proto.Unmarshal(piece.Tasks, &read)
		return read.GetTasks(), err
	}
}
