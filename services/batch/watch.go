package batch

import (
	"context"

	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Result is how a task's last try ended.
type Result struct {
	Task  int    // its WEFT_TASK_INDEX
	Line  string // empty if the job has no lines
	Tries int
	Node  ids.Node
	End   *history.ContainerFinishData
}

// Observer hears what becomes of a job's tasks, in order.
type Observer struct {
	Started   func() // a task got a container
	Preempted func() // a task was preempted, for its first time

	// Settled is called once for each task that succeeds or fails for good, and not for one that was stopped
	// with the application.
	Settled func(Result) error
}

// Watch follows a job from its start, and returns the application's end.
func (j *Job) Watch(ctx context.Context, source history.Source, app ids.App, o Observer) (*history.ApplicationFinishData, error) {
	p := j.plan()
	running := map[ids.Container]*history.ContainerStartData{}
	preempted := map[int]bool{} // tasks
	for record, err := range history.Subscribe(ctx, source, history.Query{App: app, FromStart: true}) {
		if err != nil {
			return nil, err
		}
		if record.ApplicationFinish != nil {
			return record.ApplicationFinish, nil
		}
		if start := record.ContainerStart; start != nil && !start.Master {
			running[start.ID] = start
			o.Started()
		}
		end := record.ContainerFinish
		if end == nil || running[end.ID] == nil {
			continue
		}
		start := running[end.ID]
		delete(running, end.ID)
		t := p.tryOf(start.Ask, start.Index)
		if end.ExitStatus == status.ExitPreempted && !preempted[t.task] {
			preempted[t.task] = true
			o.Preempted()
		}
		if end.Replaced || end.ExitStatus == status.ExitKilled || end.ExitStatus == status.ExitAppEnded || !p.isLast(t, end.ExitStatus) {
			continue
		}
		delete(preempted, t.task)
		result := Result{Task: t.task, Tries: t.number + 1, Node: start.Node, End: end}
		if p.HasLines {
			result.Line = j.Lines[t.task]
		}
		if err := o.Settled(result); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}
