package jobs

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/status"
)

// NoIndex is the index of a record that is not one task of an array.
const NoIndex = -1

// The diagnostics of applications start with these.
const (
	killedBy  = "killed by "
	neverRuns = "it can never run: "
)

// Record is one line of a report: a job, a task of an array, or all the tasks of an array that have not started.
type Record struct {
	*Job
	Index     int
	Unstarted *slurm.Array // the indexes, if it stands for several tasks

	State       State
	Reason      string // why it is pending, or why it was cancelled while it was; otherwise empty
	Start, End  time.Time
	Expected    time.Time // when a pending job starts at the latest, if that is known
	Restarts    int
	CancelledBy string // the user, if one did

	Containers []history.ContainerOutline // of this start
	cause      *history.ContainerOutline  // the one whose end decided the state
}

func (j *Job) appendRecords(records []Record, q *Query, named func(index int) bool) []Record {
	switch {
	case j.Slurm && j.IsArray():
		return j.appendTasks(records, q, named)
	case named != nil:
		return records
	case !j.Slurm:
		return append(records, j.whole())
	}
	var runs [][]history.ContainerOutline
	for rest := j.App.Containers; len(rest) > 0; {
		n := 1
		for j.Nodes > 1 && n < len(rest) && rest[n].Ask == rest[0].Ask { // each start of a gang is one ask
			n++
		}
		runs, rest = append(runs, rest[:n]), rest[n:]
	}
	records, again := j.appendRuns(records, NoIndex, runs, q.EveryRun)
	if again && len(j.App.Skips) > 0 {
		return append(records, j.skipped(NoIndex, len(runs), &j.App.Skips[0]))
	} else if again {
		return append(records, j.unstarted(NoIndex, len(runs)))
	}
	return records
}

// appendRuns adds the records of the starts of a job or a task, and reports whether it is to be started once more.
func (j *Job) appendRuns(records []Record, index int, runs [][]history.ContainerOutline, every bool) (_ []Record, again bool) {
	for restarts, containers := range runs {
		r := Record{Job: j, Index: index, Restarts: restarts, Containers: containers}
		again = r.settle()
		if last := restarts == len(runs)-1; every || last && !again {
			records = append(records, r)
		}
	}
	return records, again || len(runs) == 0
}

// settle works out the state from the containers, and reports whether another start follows.
func (r *Record) settle() (again bool) {
	r.Start = r.Containers[0].StartedAt
	for i := range r.Containers {
		c := &r.Containers[i]
		if c.FinishedAt.IsZero() {
			r.State, r.End, r.cause = Running, time.Time{}, nil
			return false
		}
		if c.FinishedAt.After(r.End) {
			r.End = c.FinishedAt
		}
		if r.cause == nil || blame(c) > blame(r.cause) || blame(c) == blame(r.cause) && c.FinishedAt.Before(r.cause.FinishedAt) {
			r.cause = c
		}
	}
	r.State = stateAfter(r.cause)
	if r.State == Cancelled {
		r.CancelledBy = cmp.Or(killer(r.cause.Diagnostics), killer(r.App.Diagnostics))
	}
	if r.Nodes == 1 {
		return r.cause.Replaced
	}
	return r.settleGang()
}

// blame ranks the ends of a gang's members. Those that are stopped for another's sake end as lost ones do, and others may
// fail for want of the member that was taken from them.
func blame(c *history.ContainerOutline) int {
	switch state := stateAfter(c); {
	case state == Completed:
		return 0
	case c.ExitStatus == status.ExitAborted && strings.Contains(c.Diagnostics, released):
		return 1
	case state == Failed:
		return 2
	case state == Cancelled:
		return 4
	}
	return 3
}

// released is in the diagnostics of a container that its master gave back.
const released = "released"

// settleGang waits for the application's end, since only the master knows whether a gang starts again.
func (r *Record) settleGang() (again bool) {
	switch {
	case r.App.FinalStatus == status.Undefined && r.State.interrupted() && r.Requeue:
		return true
	case r.App.FinalStatus == status.Undefined && r.Containers[0].Ask == r.App.Containers[len(r.App.Containers)-1].Ask:
		r.State, r.End, r.cause = Running, time.Time{}, nil
	}
	return r.App.FinalStatus == status.Killed && r.State.interrupted() && r.Requeue
}

// unstarted returns the record of a job or task that waits for a container, or that ended while it did.
func (j *Job) unstarted(index, restarts int) Record {
	r := Record{Job: j, Index: index, Restarts: restarts, State: Pending, End: j.App.FinishedAt}
	switch {
	case j.App.FinalStatus == status.Undefined:
	case strings.HasPrefix(j.App.Diagnostics, neverRuns):
		r.State, r.Reason = Cancelled, "Dependency"
	case j.App.FinalStatus == status.Killed:
		r.State, r.CancelledBy = Cancelled, killer(j.App.Diagnostics)
	default:
		r.State = Failed
	}
	return r
}

// skipped returns the record of a task that was cancelled while it waited, or whose task upstream failed.
func (j *Job) skipped(index, restarts int, skip *history.SkipOutline) Record {
	r := Record{Job: j, Index: index, Restarts: restarts, State: Cancelled, End: skip.SkippedAt, CancelledBy: killer(skip.Cause)}
	if r.CancelledBy == "" && j.waitsForEach() {
		r.Reason = "Dependency"
	}
	return r
}

// killer returns the user whom diagnostics name as having killed something, if they do.
func killer(diagnostics string) string {
	if name, ok := strings.CutPrefix(diagnostics, killedBy); ok {
		return name
	}
	return ""
}

func (j *Job) waitsForEach() bool {
	return slices.ContainsFunc(j.App.Dependencies, func(d history.Dependency) bool { return d.Kind == status.AfterEach })
}

// whole returns the one record of an application whose containers are not a job's.
func (j *Job) whole() Record {
	r := j.unstarted(NoIndex, 0)
	for _, c := range j.App.Containers {
		if c.FinishedAt.IsZero() || j.App.FinalStatus != status.Undefined && len(r.Containers) == 0 {
			r.Containers = append(r.Containers, c)
		}
	}
	if len(j.App.Containers) > 0 {
		r.Start = j.App.Containers[0].StartedAt
	}
	switch final := j.App.FinalStatus; {
	case final == status.Succeeded || final == status.Ended:
		r.State = Completed
	case final == status.Undefined && !r.Start.IsZero():
		r.State = Running
	}
	return r
}
