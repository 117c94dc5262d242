package client

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/weftrm/weft/internal/tasklist"
	"github.com/weftrm/weft/internal/tries"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// longestPause is how long a watch may let records gather.
const longestPause = 100 * time.Millisecond

// TaskState is where a task stands.
type TaskState string

// The states of a task.
const (
	TaskWaiting    TaskState = "WAITING" // for a container, or for the rest of its gang to end
	TaskRunning    TaskState = "RUNNING"
	TaskSucceeded  TaskState = "SUCCEEDED"
	TaskFailed     TaskState = "FAILED"     // with no retry left
	TaskStopped    TaskState = "STOPPED"    // because another of its gang failed
	TaskUnfinished TaskState = "UNFINISHED" // it was killed as it ran, or its application ended first
	TaskSkipped    TaskState = "SKIPPED"    // a task that it waited for did not succeed, or it was killed as it waited
)

// Settled reports whether a task has had its last try or is skipped, and its application was there to see that.
func (s TaskState) Settled() bool {
	return s == TaskSucceeded || s == TaskFailed || s == TaskStopped || s == TaskSkipped
}

// Unsuccessful reports whether a task has not succeeded, and will not.
func (s TaskState) Unsuccessful() bool {
	return s == TaskFailed || s == TaskStopped || s == TaskUnfinished || s == TaskSkipped
}

// Outcome is a task of a batch, and its latest try.
type Outcome struct {
	Index int    // its WEFT_TASK_INDEX
	Line  string // empty if it has neither a Line nor Args
	State TaskState
	Tries int                          // not counting those that were lost or preempted and then replaced
	Start *history.ContainerStartData  // nil if it never had a container
	End   *history.ContainerFinishData // nil until that has ended
	Cause string                       // if it is skipped: which task of which application failed first, and how. Start and End are then nil.

	place int // in its batch
}

// WatchBatch follows the application of a batch from its start to its end, and returns what it has read of that. It calls
// changed, in order, each time that a task's container starts or ends, or a task is skipped. A task is settled at most once.
func (c *Client) WatchBatch(ctx context.Context, app ids.App, b *Batch, changed func(Outcome) error) (history.ApplicationHistoryData, error) {
	source := &pacedHistory{Source: c.KeptHistory(), began: time.Now(), left: b.Len()}
	return b.fold(history.Subscribe(ctx, source, history.Query{App: app, FromStart: true}), func(t Outcome) error {
		if t.State.Settled() {
			source.settled, source.left = source.settled+1, source.left-1
		}
		return changed(t)
	})
}

// pacedHistory lets records gather while many tasks are left, since a read costs the cluster far more than a record does.
// It pauses for a small part of the time that those should take, so the last are heard of at once.
type pacedHistory struct {
	history.Source
	began         time.Time
	settled, left int
	caughtUp      bool
}

func (p *pacedHistory) ReadHistory(ctx context.Context, q history.Query, wait time.Duration) (history.Page, error) {
	const fewTasks = 32
	if p.caughtUp && p.settled >= fewTasks && p.left >= fewTasks {
		select {
		case <-time.After(time.Duration(min(float64(time.Since(p.began))*float64(p.left)/float64(p.settled)/8, float64(longestPause)))):
		case <-ctx.Done():
		}
	}
	page, err := p.Source.ReadHistory(ctx, q, wait)
	p.caughtUp = len(page.Records) > 0 && !page.More
	return page, err
}

// Outcomes returns every task of the application of a batch as it stands, in order, and what it has read of the application.
func (c *Client) Outcomes(ctx context.Context, app ids.App, b *Batch) ([]Outcome, history.ApplicationHistoryData, error) {
	tasks := make([]Outcome, b.Len())
	for place := range tasks {
		tasks[place] = b.waiting(place)
	}
	data, err := b.fold(history.Read(ctx, c.KeptHistory(), history.Query{App: app, FromStart: true}), func(t Outcome) error {
		tasks[t.place] = t
		return nil
	})
	for i, t := range tasks {
		if data.Finish != nil && !t.State.Settled() {
			tasks[i].State = TaskUnfinished
		}
	}
	return tasks, data, err
}

func (b *Batch) waiting(place int) Outcome {
	t := Outcome{Index: b.Index(place), State: TaskWaiting, place: place}
	if len(b.Tasks) > 0 {
		t.Line = tasklist.Line(b.Tasks[place].Line, b.Tasks[place].Args)
	}
	return t
}

func (b *Batch) fold(records iter.Seq2[history.Record, error], changed func(Outcome) error) (app history.ApplicationHistoryData, _ error) {
	tracker := taskTracker{batch: b, retries: tries.Retries(b.Retries), running: map[ids.Container]Outcome{}}
	settled := 0
	for record, err := range records {
		var tasks []Outcome
		switch {
		case err != nil:
			return app, err
		case record.ApplicationStart != nil:
			app = history.NewApplicationHistoryData(record.ApplicationStart, nil)
		case app.Start == nil:
			return app, fmt.Errorf("history has dropped its first records, so what became of its %d tasks is not known", b.Len())
		case record.ApplicationFinish != nil:
			app.Finish, tasks = record.ApplicationFinish, tracker.settleGang()
		case record.ContainerStart != nil && !record.ContainerStart.Master:
			tasks = tracker.start(record.ContainerStart)
			if tasks == nil {
				return app, fmt.Errorf("%s is for none of the %d tasks, so its application is not this batch", record.ContainerStart.ID, b.Len())
			}
		case record.ContainerFinish != nil:
			tasks = tracker.end(record.ContainerFinish)
		case record.TaskSkip != nil:
			tasks = tracker.skip(record.TaskSkip)
		}
		for _, t := range tasks {
			if t.State.Settled() {
				settled++
			}
			if err := changed(t); err != nil {
				return app, err
			}
		}
		if app.Finish != nil {
			break
		}
	}
	if app.Finish != nil && app.Finish.FinalStatus == status.Succeeded && settled < b.Len() {
		return app, fmt.Errorf("history dropped the records of %d of its %d tasks before they could be kept; raise storage.history", b.Len()-settled, b.Len())
	}
	return app, nil
}

// taskTracker turns the records of containers into changes of tasks.
type taskTracker struct {
	batch   *Batch
	retries tries.Retries
	running map[ids.Container]Outcome
	members []Outcome // of a gang, that have ended since its latest start
}

// TaskOf returns the index of the task that a container of the batch's application ran, if it ran one.
func (b *Batch) TaskOf(start *history.ContainerStartData) (index int, ok bool) {
	at, ok := b.tryOf(start)
	if !ok {
		return 0, false
	}
	return b.Index(at.Task), true
}

func (b *Batch) tryOf(start *history.ContainerStartData) (_ tries.Try, ok bool) {
	at := tries.Retries(b.Retries).Of(start.Ask, start.Index)
	if b.Gang {
		at.Task = start.Index
	}
	return at, !start.Master && at.Task >= 0 && at.Task < b.Len()
}

func (tracker *taskTracker) start(start *history.ContainerStartData) []Outcome {
	at, ok := tracker.batch.tryOf(start)
	if !ok {
		return nil
	}
	tracker.members = nil
	t := tracker.batch.waiting(at.Task)
	t.State, t.Tries, t.Start = TaskRunning, at.Number+1, start
	tracker.running[start.ID] = t
	return []Outcome{t}
}

func (tracker *taskTracker) end(end *history.ContainerFinishData) []Outcome {
	t, known := tracker.running[end.ID]
	if !known {
		return nil
	}
	delete(tracker.running, end.ID)
	t.State, t.End = TaskWaiting, end
	switch exit := end.ExitStatus; {
	case exit == status.ExitKilled || exit == status.ExitAppEnded:
		t.State = TaskUnfinished
	case tracker.batch.Gang:
		tracker.members = append(tracker.members, t)
	case !end.Replaced && tracker.retries.IsLast(tries.Try{Task: t.place, Number: t.Tries - 1}, exit):
		t.State = verdict(exit)
	}
	return []Outcome{t}
}

func (tracker *taskTracker) skip(skip *history.TaskSkipData) []Outcome {
	if skip.Place < 0 || skip.Place >= tracker.batch.Len() {
		return nil
	}
	t := tracker.batch.waiting(skip.Place)
	t.State, t.Cause = TaskSkipped, skip.Cause
	return []Outcome{t}
}

// settleGang waits for the application's end, since only the master knows whether a gang starts again.
// It settles none of a gang that was cut short.
func (tracker *taskTracker) settleGang() []Outcome {
	succeeded, failed := 0, false
	for i := range tracker.members {
		switch t := &tracker.members[i]; t.End.ExitStatus {
		case status.ExitSuccess:
			t.State = TaskSucceeded
			succeeded++
		case status.ExitAborted, status.ExitPreempted, status.ExitNodeFault, status.ExitRequeued:
			t.State = TaskStopped
		default:
			t.State, failed = TaskFailed, failed || t.Tries > tracker.batch.Retries || t.End.ExitStatus == status.ExitNodesLost
		}
	}
	if succeeded == tracker.batch.Len() || failed && len(tracker.members) == tracker.batch.Len() {
		return tracker.members
	}
	return nil
}

func verdict(exit status.Exit) TaskState {
	if exit == status.ExitSuccess {
		return TaskSucceeded
	}
	return TaskFailed
}
