package batch

import (
	"fmt"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// plan is a job without its lines. It holds the rules on which the master and the watcher must agree.
// It is stored by the names of its fields, and of theirs: add to them, but rename none.
type plan struct {
	Format    int
	Tasks     int
	HasLines  bool
	Retries   int
	Resources resource.Size
	Launch    launch.Spec

	Partition  string
	Attributes map[string]string
	MaxRunning int
	Wait       bool

	Columns    Columns
	HasIndexes bool // its tasks are some of an earlier job's, and keep their indexes
	HasInputs  bool // each task has a file of its own, and so a launch and an ask of its own
	Gang       bool
	FailFast   bool
	Together   []ids.Node // that are known to be one machine
	PerTask    perTask
}

// ask returns what all the job's asks have in common.
func (p *plan) ask(id ids.Ask) am.Ask {
	return am.Ask{ID: id, Resources: p.Resources, Partition: p.Partition, Attributes: p.Attributes}
}

func (p *plan) unplaceable(u am.Unplaceable) error {
	if p.Wait {
		return nil
	}
	return permanentError{fmt.Errorf("its tasks cannot be placed: %s; --wait waits for that to change", u.Reason)}
}

// try is one run of one task. Both count from 0, the task by its position in this job.
type try struct{ task, number int }

// askID names the ask that starts with this try. An ask is for the first tries of a run of tasks, or for one
// retry. Ids rise with the task, so a retry is served before the tasks that have yet to start.
func (p *plan) askID(t try) ids.Ask { return ids.Ask(1 + t.task*(p.Retries+1) + t.number) }

// tryOf reverses askID, for the container at an index of the ask.
func (p *plan) tryOf(ask ids.Ask, index int) try {
	n := int(ask - 1)
	return try{task: n/(p.Retries+1) + index, number: n % (p.Retries + 1)}
}

// isLast reports whether a try that ended so, and was not replaced, settles its task.
func (p *plan) isLast(t try, exit status.Exit) bool {
	return exit == status.ExitSuccess || exit == status.ExitNodesLost || t.number == p.Retries
}

// askLimit is the most tasks in one ask. Under MaxRunning an ask waits until all its tasks may run, so it is
// small enough to leave at most a hundredth of them idle.
func (p *plan) askLimit() int {
	if p.HasInputs {
		return 1
	}
	if p.MaxRunning == 0 {
		return askTasks
	}
	return min(max(p.MaxRunning/100, 1), askTasks)
}
