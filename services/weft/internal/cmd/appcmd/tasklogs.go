package appcmd

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// These end a read early, and are no failures.
var (
	errNoMoreWanted = errors.New("no more output is wanted")
	errSettled      = errors.New("the task has had its last try")
)

// taskLogs reads the output of some of a batch's tasks, a container at a time, so that the rest is never fetched.
type taskLogs struct {
	client *client.Client
	app    ids.App
	job    *batch.Job
	follow bool

	yield   func(client.Chunk, error) bool
	missing error // the first output that was not whole, which does not keep that of other tries from being printed
}

func (l *taskLogs) output(read func() error) iter.Seq2[client.Chunk, error] {
	return func(yield func(client.Chunk, error) bool) {
		l.yield = yield
		err := read()
		if err == nil {
			err = l.missing
		}
		if err != nil && !errors.Is(err, errNoMoreWanted) {
			yield(client.Chunk{}, err)
		}
	}
}

func (l *taskLogs) pass(ctx context.Context, id ids.Container, end *history.ContainerFinishData) error {
	output := l.client.Logs(ctx, client.LogQuery{Container: id, Follow: l.follow})
	if end != nil {
		output = l.client.Output(ctx, end)
	}
	for chunk, err := range output {
		switch {
		case errors.Is(err, client.ErrOutputMissing):
			if l.missing == nil {
				l.missing = err
			}
		case err != nil:
			return err
		case !l.yield(chunk, nil):
			return errNoMoreWanted
		}
	}
	return nil
}

// ofTask passes on every try of one task, in order.
func (l *taskLogs) ofTask(ctx context.Context, index int) error {
	tries, ends := 0, map[ids.Container]*history.ContainerFinishData{}
	var started []ids.Container
	query, ended := history.Query{App: l.app, FromStart: true}, false
	for r, err := range history.Read(ctx, l.client.KeptHistory(), query) {
		if err != nil {
			return err
		}
		if l.isTry(r, index) {
			started = append(started, r.ContainerStart.ID)
		} else if end := r.ContainerFinish; end != nil && slices.Contains(started, end.ID) {
			ends[end.ID] = end
		}
		query.After, ended = r.Cursor, ended || r.ApplicationFinish != nil
	}
	if len(started) == 0 && (ended || !l.follow) {
		cli.Note("task %d of %s has not run; `weft app tasks %[2]s` shows its state", index, l.app)
	}
	for _, id := range started {
		if err := l.pass(ctx, id, ends[id]); err != nil {
			return err
		}
	}
	if ended || !l.follow {
		return nil
	}
	_, err := l.client.WatchBatch(ctx, l.app, &l.job.Batch, func(t client.Outcome) error {
		switch {
		case t.Index != index:
		case t.State.Settled():
			return errSettled
		case t.State == client.TaskRunning:
			tries++
			if tries > len(started) {
				return l.pass(ctx, t.Start.ID, nil)
			}
		}
		return nil
	})
	if errors.Is(err, errSettled) {
		return nil
	}
	return err
}

func (l *taskLogs) isTry(r history.Record, index int) bool {
	if r.ContainerStart == nil {
		return false
	}
	task, ok := l.job.TaskOf(r.ContainerStart)
	return ok && task == index
}

// ofFailed passes on the last try of each task that did not succeed. When it follows, those that fail come as they do.
func (l *taskLogs) ofFailed(ctx context.Context) error {
	passed := map[int]bool{}
	pass := func(t client.Outcome) error {
		if !t.State.Unsuccessful() || t.Start == nil || passed[t.Index] {
			return nil
		}
		passed[t.Index] = true
		return l.pass(ctx, t.Start.ID, t.End)
	}
	if l.follow {
		if _, err := l.client.WatchBatch(ctx, l.app, &l.job.Batch, pass); err != nil {
			return err
		}
	}
	tasks, _, err := l.client.Outcomes(ctx, l.app, &l.job.Batch)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		if err := pass(t); err != nil {
			return err
		}
	}
	if len(passed) == 0 {
		cli.Note("no task of %s has run and failed", l.app)
	}
	return nil
}

// taskFinder tells which task a container ran. It reads history only as far as it must.
type taskFinder struct {
	job     *batch.Job // nil if the application is no batch
	next    func() (history.Record, error, bool)
	indexes map[ids.ContainerNumber]int // -1 for a master
}

// findTasks returns a finder, and what stops it.
func findTasks(ctx context.Context, c *client.Client, app ids.App, job *batch.Job) (*taskFinder, func()) {
	next, stop := iter.Pull2(history.Subscribe(ctx, c.KeptHistory(), history.Query{App: app, FromStart: true}))
	return &taskFinder{job: job, next: next, indexes: map[ids.ContainerNumber]int{}}, stop
}

// task returns nil for a container that is no task.
func (f *taskFinder) task(id ids.Container) (*int, error) {
	for f.job != nil {
		if index, known := f.indexes[id.Number]; known && index >= 0 {
			return &index, nil
		} else if known {
			break
		}
		r, err, more := f.next()
		switch {
		case err != nil:
			return nil, err
		case !more || r.ApplicationFinish != nil:
			return nil, fmt.Errorf("history has no record of %s, so its task is not known; leave out --label", id)
		case r.ContainerStart != nil:
			index, ok := f.job.TaskOf(r.ContainerStart)
			if !ok {
				index = -1
			}
			f.indexes[r.ContainerStart.ID.Number] = index
		}
	}
	return nil, nil //nolint:nilnil // no task is an answer
}

func (f *taskFinder) label(id ids.Container) (string, error) {
	index, err := f.task(id)
	if index == nil {
		return id.String(), err
	}
	return strconv.Itoa(*index), nil
}
