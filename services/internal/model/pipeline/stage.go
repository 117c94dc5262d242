package pipeline

import (
	"iter"
	"slices"

	"github.com/weftrm/weft/shared/apierr"
)

// Stage is a batch, the batch that it reruns, and so on. Each index is the task of the first that has it.
type Stage []*Table

// find returns the batch that has a task, or -1.
func (s Stage) find(index int) (member, place int) {
	for member, t := range s {
		if place, found := t.Place(index); found {
			return member, place
		}
	}
	return -1, 0
}

// spot is where a task is.
type spot struct {
	*Table
	place int
}

// tasks yields each task once. A position counts through the lists of all members, replaced tasks included.
func (s Stage) tasks(from int) iter.Seq2[int, spot] {
	return func(yield func(int, spot) bool) {
		before := 0
		for member, t := range s {
			for place := max(from-before, 0); place < t.Count; place++ {
				if later, _ := s[:member].find(t.Index(place)); later < 0 && !yield(before+place, spot{t, place}) {
					return
				}
			}
			before += t.Count
		}
	}
}

// Positions returns the number that no position in [Stage.Results] reaches.
func (s Stage) Positions() (n int) {
	for _, t := range s {
		n += t.Count
	}
	return n
}

// Results yields the tasks that have succeeded, from a position on, each with its own.
func (s Stage) Results(from int) iter.Seq2[int, Result] {
	return func(yield func(int, Result) bool) {
		for position, at := range s.tasks(from) {
			if result, ok := at.result(at.place); ok && !yield(position, result) {
				return
			}
		}
	}
}

// Result returns the task with an index, if it is known to have succeeded.
func (s Stage) Result(index int) (Result, bool) {
	if member, place := s.find(index); member >= 0 {
		return s[member].result(place)
	}
	return Result{}, false
}

// Failure says why the first task that will never succeed did not. It is empty if there is none.
func (s Stage) Failure() string {
	for _, at := range s.tasks(0) {
		if cause := at.at(at.place).cause; cause != nil {
			return *cause
		}
	}
	return ""
}

// lacks returns the index of a task that another stage has and this one has not, and how many tasks the other has.
func (s Stage) lacks(other Stage) (index, count int) {
	index = -1
	for _, at := range other.tasks(0) {
		count++
		if member, _ := s.find(at.Index(at.place)); member < 0 && index < 0 {
			index = at.Index(at.place)
		}
	}
	return index, count
}

// CheckMatch refuses a new batch's stage unless each of its tasks has one in upstream to wait for, and the other way round.
func (s Stage) CheckMatch(upstream Stage) error {
	lacking, theirs := s.lacks(upstream)
	surplus, ours := upstream.lacks(s)
	switch app := upstream[0].App; {
	case ours != theirs:
		return apierr.New(apierr.Invalid, "", "%s has %d tasks, and this batch has %d; to wait task by task, the lists must be of one length", app, theirs, ours)
	case lacking >= 0:
		return apierr.New(apierr.Invalid, "", "%s has a task %d and no task %d, and this batch is the other way round; tasks are matched by their indexes", app, lacking, surplus)
	}
	return nil
}

// CheckFresh refuses a new rerun that would inherit a task which was made from what upstream has since replaced. followed
// reports whether the batch that it reruns waited, task by task, for another.
func (s Stage) CheckFresh(upstream Stage, followed func(*Table) bool) error {
	for _, newer := range upstream[:max(slices.IndexFunc(upstream, followed), 0)] {
		for place := range newer.Count {
			if _, found := s[0].Place(newer.Index(place)); !found {
				return apierr.New(apierr.Invalid, "", "%s runs task %d again, so this batch must too, or it would pass on the stale task %[2]d of %[3]s",
					newer.App, newer.Index(place), s[1].App)
			}
		}
	}
	return nil
}
