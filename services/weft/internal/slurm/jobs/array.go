package jobs

import (
	"cmp"
	"slices"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/shared/history"
)

// placeOf returns which task a container is for. A job's batch has no retries, so an ask's id is one more than the place of its first.
func placeOf(c *history.ContainerOutline) int { return int(c.Ask) - 1 + c.Index }

// appendTasks adds the records of an array.
func (j *Job) appendTasks(records []Record, q *Query, named func(index int) bool) []Record {
	containers, skips := j.App.Containers, map[int]*history.SkipOutline{}
	slices.SortStableFunc(containers, func(a, b history.ContainerOutline) int { return cmp.Compare(placeOf(&a), placeOf(&b)) })
	for i := range j.App.Skips {
		skips[j.App.Skips[i].Place] = &j.App.Skips[i]
	}
	j.throttled = j.atLimit()
	records = slices.Grow(records, len(containers)+1)
	var waiting []int
	var runs [][]history.ContainerOutline
	place := -1
	for index := range j.Array.All() {
		place++
		for runs = runs[:0]; len(containers) > 0 && placeOf(&containers[0]) <= place; containers = containers[1:] {
			runs = append(runs, containers[:1])
		}
		if named != nil && !named(index) {
			continue
		}
		var again bool
		records, again = j.appendRuns(records, index, runs, q.EveryRun)
		switch {
		case !again:
		case skips[place] != nil:
			records = append(records, j.skipped(index, len(runs), skips[place]))
		case len(runs) > 0 || q.EachTask || named != nil:
			records = append(records, j.unstarted(index, len(runs)))
		default:
			waiting = append(waiting, index)
		}
	}
	if len(waiting) > 0 {
		r := j.unstarted(NoIndex, 0)
		r.Unstarted = rangesOf(waiting, j.Array.MaxRunning)
		records = append(records, r)
	}
	return records
}

// atLimit reports whether an array runs as many tasks as it may.
func (j *Job) atLimit() bool {
	running := 0
	for i := range j.App.Containers {
		if j.App.Containers[i].FinishedAt.IsZero() {
			running++
		}
	}
	return j.Array.MaxRunning > 0 && running >= j.Array.MaxRunning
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
