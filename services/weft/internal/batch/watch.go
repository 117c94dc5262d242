package batch

import (
	"context"
	"fmt"
	"iter"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// State is where a task stands.
type State string

// The states of a task.
const (
	Waiting    State = "WAITING" // for a container, or for the rest of its gang to end
	Running    State = "RUNNING"
	Succeeded  State = "SUCCEEDED"
	Failed     State = "FAILED"     // with no retry left
	Stopped    State = "STOPPED"    // because another of its gang failed
	Unfinished State = "UNFINISHED" // its application ended first
)

// Settled reports whether a task has had its last try, and its application was there to see it end.
func (s State) Settled() bool { return s == Succeeded || s == Failed || s == Stopped }

// Unsuccessful reports whether a task has not succeeded, and will not.
func (s State) Unsuccessful() bool { return s == Failed || s == Stopped || s == Unfinished }

// Task is a task, and its latest try.
type Task struct {
	Index int    // its WEFT_TASK_INDEX
	Line  string // empty if the job has no lines
	State State
	Tries int                          // not counting those that were lost or preempted and then replaced
	Start *history.ContainerStartData  // nil if it never had a container
	End   *history.ContainerFinishData // nil until that has ended

	position int // in its job
}

// Watch follows a job from its start, and returns what it has read of the application. It calls changed, in
// order, each time that a task's container starts or ends. A task is settled at most once.
func (j *Job) Watch(ctx context.Context, c *client.Client, app ids.App, changed func(Task) error) (history.ApplicationHistoryData, error) {
	return j.fold(history.Subscribe(ctx, c.KeptHistory(), history.Query{App: app, FromStart: true}), changed)
}

// Report returns every task of a job as it stands, in order of index.
func (j *Job) Report(ctx context.Context, c *client.Client, app ids.App) ([]Task, history.ApplicationHistoryData, error) {
	tasks := make([]Task, j.Tasks())
	for position := range tasks {
		tasks[position] = j.task(position)
	}
	data, err := j.fold(history.Read(ctx, c.KeptHistory(), history.Query{App: app, FromStart: true}), func(t Task) error {
		tasks[t.position] = t
		return nil
	})
	for i, t := range tasks {
		if data.Finish != nil && !t.State.Settled() {
			tasks[i].State = Unfinished
		}
	}
	return tasks, data, err
}

func (j *Job) task(position int) Task {
	t := Task{Index: position, State: Waiting, position: position}
	if j.indexes != nil {
		t.Index = j.indexes[position]
	}
	if len(j.Lines) > 0 {
		t.Line = j.Lines[position]
	}
	return t
}

func (j *Job) fold(records iter.Seq2[history.Record, error], changed func(Task) error) (app history.ApplicationHistoryData, _ error) {
	tracker := taskTracker{job: j, plan: j.plan(), running: map[ids.Container]Task{}}
	settled := 0
	for record, err := range records {
		var tasks []Task
		switch {
		case err != nil:
			return app, err
		case record.ApplicationStart != nil:
			app = history.NewApplicationHistoryData(record.ApplicationStart, nil)
		case app.Start == nil:
			return app, fmt.Errorf("history has dropped its first records, so what became of its %d tasks is not known", j.Tasks())
		case record.ApplicationFinish != nil:
			app.Finish, tasks = record.ApplicationFinish, tracker.settleGang()
		case record.ContainerStart != nil && !record.ContainerStart.Master:
			tasks = tracker.start(record.ContainerStart)
		case record.ContainerFinish != nil:
			tasks = tracker.end(record.ContainerFinish)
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
	if app.Finish != nil && app.Finish.FinalStatus == status.Succeeded && settled < j.Tasks() {
		return app, fmt.Errorf("history dropped the records of %d of its %d tasks before they could be kept; raise storage.history", j.Tasks()-settled, j.Tasks())
	}
	return app, nil
}

// taskTracker turns the records of containers into changes of tasks.
type taskTracker struct {
	job     *Job
	plan    plan
	running map[ids.Container]Task
	members []Task // of a gang, that have ended since its latest start
}

func (tracker *taskTracker) start(start *history.ContainerStartData) []Task {
	at := tracker.plan.tryOf(start.Ask, start.Index)
	if tracker.plan.Gang {
		at.task, tracker.members = start.Index, nil
	}
	t := tracker.job.task(at.task)
	t.State, t.Tries, t.Start = Running, at.number+1, start
	tracker.running[start.ID] = t
	return []Task{t}
}

func (tracker *taskTracker) end(end *history.ContainerFinishData) []Task {
	t, known := tracker.running[end.ID]
	if !known {
		return nil
	}
	delete(tracker.running, end.ID)
	t.State, t.End = Waiting, end
	switch exit := end.ExitStatus; {
	case exit == status.ExitKilled || exit == status.ExitAppEnded:
		t.State = Unfinished
	case tracker.plan.Gang:
		tracker.members = append(tracker.members, t)
	case !end.Replaced && tracker.plan.isLast(try{t.position, t.Tries - 1}, exit):
		t.State = verdict(exit)
	}
	return []Task{t}
}

// settleGang waits for the application's end, since only the master knows whether a gang starts again.
// It settles none of a gang that was cut short.
func (tracker *taskTracker) settleGang() []Task {
	succeeded, failed := 0, false
	for i := range tracker.members {
		switch t := &tracker.members[i]; t.End.ExitStatus {
		case status.ExitSuccess:
			t.State = Succeeded
			succeeded++
		case status.ExitAborted, status.ExitPreempted, status.ExitNodeFault:
			t.State = Stopped
		default:
			t.State, failed = Failed, failed || t.Tries > tracker.plan.Retries || t.End.ExitStatus == status.ExitNodesLost
		}
	}
	if succeeded == tracker.plan.Tasks || failed && len(tracker.members) == tracker.plan.Tasks {
		return tracker.members
	}
	return nil
}

func verdict(exit status.Exit) State {
	if exit == status.ExitSuccess {
		return Succeeded
	}
	return Failed
}
