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

	State      State
	Reason     string // why it is pending, or why it was cancelled while it was; otherwise empty
	Start, End time.Time
	Expected   time.Time // when a pending job starts at the latest, if that is known
	Restarts   int

	Containers []history.ContainerOutline // of this start
	cause      *history.ContainerOutline  // the one whose end decided the state
	throttled  bool                       // its array runs as many tasks as it may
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
	if again {
		records = append(records, j.unstarted(NoIndex, len(runs)))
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
	case strings.HasPrefix(j.App.Diagnostics, neverRuns), j.App.FinalStatus != status.Killed && j.IsArray() && j.waitsForEach():
		r.State, r.Reason = Cancelled, "Dependency"
	case j.App.FinalStatus == status.Killed:
		r.State = Cancelled
	default:
		r.State = Failed
	}
	return r
}

func (j *Job) waitsForEach() bool {
	return slices.ContainsFunc(j.App.Dependencies, func(d history.Dependency) bool { return d.Kind == status.AfterEach })
}

func (j *Job) appendTasks(records []Record, q *Query, named func(index int) bool) []Record {
	// A job's batch has no retries, so an ask's id is one more than the place of its first task.
	place := func(c history.ContainerOutline) int { return int(c.Ask) - 1 + c.Index }
	containers, running := j.App.Containers, 0
	slices.SortStableFunc(containers, func(a, b history.ContainerOutline) int { return cmp.Compare(place(a), place(b)) })
	for i := range containers {
		if containers[i].FinishedAt.IsZero() {
			running++
		}
	}
	unstarted := func(index, restarts int) Record {
		r := j.unstarted(index, restarts)
		r.throttled = j.Array.MaxRunning > 0 && running >= j.Array.MaxRunning
		return r
	}
	records = slices.Grow(records, len(containers)+1)
	var waiting []int
	var runs [][]history.ContainerOutline
	at := -1
	for index := range j.Array.All() {
		at++
		for runs = runs[:0]; len(containers) > 0 && place(containers[0]) <= at; containers = containers[1:] {
			runs = append(runs, containers[:1])
		}
		if named != nil && !named(index) {
			continue
		}
		var again bool
		records, again = j.appendRuns(records, index, runs, q.EveryRun)
		if again && (len(runs) > 0 || q.EachTask || named != nil) {
			records = append(records, unstarted(index, len(runs)))
		} else if again {
			waiting = append(waiting, index)
		}
	}
	if len(waiting) > 0 {
		r := unstarted(NoIndex, 0)
		r.Unstarted = rangesOf(waiting, j.Array.MaxRunning)
		records = append(records, r)
	}
	return records
}

// rangesOf gives a list a step only if that saves much, as Slurm does. Some clients cannot read one.
func rangesOf(indexes []int, maxRunning int) *slurm.Array {
	a := slurm.ArrayOf(indexes)
	if r := a.Ranges[0]; r.Step > 1 && (len(indexes) <= 5 || r.Last-r.First <= 10) {
		a.Ranges = nil
		for _, index := range indexes {
			a.Ranges = append(a.Ranges, slurm.Range{First: index, Last: index, Step: 1})
		}
	}
	a.MaxRunning = maxRunning
	return &a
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
