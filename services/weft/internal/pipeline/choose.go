package pipeline

import (
	"fmt"
	"slices"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
)

// choose returns the tasks that a step runs, and fills in the rest of it. Rows are those that are new or have changed.
func (p *planner) choose(step *Step, indexes []int, rows map[int]client.Task) (tasks []client.Task) {
	next, head := step.planned, step.planned.before
	wanted := slices.DeleteFunc(slices.Clone(indexes), func(index int) bool {
		_, changed := rows[index]
		return !changed && !next.outdates(index) && !head.outcome(index).State.Unsuccessful()
	})
	if len(wanted) == 0 {
		return nil
	}
	if failed, index := next.barredBy(); failed != nil {
		p.leave(step, "its tasks", failed, index)
		return nil
	}
	if head.job.Gang {
		wanted = indexes
	}
	var left []int
	for _, index := range wanted {
		task, changed := rows[index]
		outcome := client.Outcome{Index: index, State: client.TaskWaiting}
		if next.taskBarredBy(index) != nil {
			left, outcome.State = append(left, index), client.TaskSkipped
			if !changed && !next.outdates(index) { // or it is run only to be skipped, so that its old results do not count
				continue
			}
		}
		if !changed {
			task = head.task(index)
		}
		task.Index = &index
		step.count(index, changed)
		tasks, next.tasks = append(tasks, task), append(next.tasks, outcome)
	}
	if len(left) > 0 {
		p.leave(step, cli.Counted(len(left), "task", "tasks"), next.taskBarredBy(left[0]), left[0])
	}
	return tasks
}

func (step *Step) count(index int, changed bool) {
	owner, place := step.planned.before.find(index)
	switch {
	case owner == nil:
		step.Added++
		return
	case changed:
		step.Changed++
	case owner.tasks[place].State == client.TaskFailed:
		step.Failed++
	case step.planned.outdates(index):
		step.Dependent++
	default:
		step.Unfinished++
	}
	if !owner.tasks[place].State.Settled() && !owner.doomed(index) && !slices.Contains(step.outlast, owner.id) {
		step.outlast = append(step.outlast, owner.id)
	}
}

// leave records that tasks cannot run, and names the stage at which the failure began, as far as that has been read.
func (p *planner) leave(step *Step, what string, upstream *run, index int) {
	for {
		further, at := upstream.barredBy()
		if further == nil {
			further, at = upstream.taskBarredBy(index), index
		}
		if further == nil {
			break
		}
		upstream, index = further, at
	}
	failed := upstream.stage.runs[len(upstream.stage.runs)-1]
	p.Left = append(p.Left, fmt.Sprintf("%s cannot run %s, since %s of %s did not succeed; to run that too: weft run --rerun-failed %s",
		step.Name, what, batch.TaskName(index, upstream.outcome(index).Line), upstream.stage.name(), failed.id))
}

// outcome returns how a task stands, or the zero value if there is none of that index.
func (r *run) outcome(index int) client.Outcome {
	if owner, place := r.find(index); owner != nil {
		return owner.tasks[place]
	}
	return client.Outcome{}
}

// outdates reports whether what a planned run waits for has been run again since one of its stage's tasks was submitted.
func (r *run) outdates(index int) bool {
	owner, _ := r.before.find(index)
	return owner == nil || slices.ContainsFunc(r.after, func(l link) bool {
		if l.run == nil {
			return false
		}
		had := owner.linkTo(l.run.stage)
		if had == nil || l.Kind != status.AfterEach {
			return had != nil && had != l.run
		}
		then, _ := had.find(index)
		now, _ := l.run.find(index)
		return then != now
	})
}

// barredBy returns a run that this one needs to succeed as a whole, and a task of it that will not.
func (r *run) barredBy() (_ *run, index int) {
	for _, l := range r.after {
		if l.run == nil || l.Kind != status.AfterSucceeded {
			continue
		}
		for _, index := range l.run.indexes() {
			if l.run.doomed(index) {
				return l.run, index
			}
		}
	}
	return nil, 0
}

// taskBarredBy returns a run whose task of this index is waited for, and will not succeed.
func (r *run) taskBarredBy(index int) *run {
	for _, l := range r.after {
		if l.run != nil && l.Kind == status.AfterEach && l.run.doomed(index) {
			return l.run
		}
	}
	return nil
}

// doomed reports whether a task has not succeeded and will not, even if the cluster has yet to skip it.
func (r *run) doomed(index int) bool {
	owner, place := r.find(index)
	if owner == nil {
		return false
	}
	state := owner.tasks[place].State
	planned := owner.start == nil // its states allow for what it waits for
	if state != client.TaskWaiting || planned {
		return state.Unsuccessful()
	}
	barred, known := owner.barred[index]
	if !known {
		barred = owner.taskBarredBy(index) != nil
		owner.barred[index] = barred
	}
	return barred
}
