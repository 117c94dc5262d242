package taskboard

import (
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// Counts counts the tasks by state.
func (b *Board) Counts() *weftv1.TaskCounts {
	var in [weftv1.TaskState_SKIPPED + 1]int32
	var retried, lost int32
	for place := range b.tasks {
		t := &b.tasks[place]
		in[b.stateOf(t)]++
		if t.retried {
			retried++
		}
		if t.lost {
			lost++
		}
	}
	return &weftv1.TaskCounts{
		Total: int32(len(b.tasks)), Waiting: in[weftv1.TaskState_WAITING], Running: in[weftv1.TaskState_RUNNING],
		Succeeded: in[weftv1.TaskState_SUCCEEDED], Failed: in[weftv1.TaskState_FAILED], Stopped: in[weftv1.TaskState_STOPPED],
		Unfinished: in[weftv1.TaskState_UNFINISHED], Skipped: in[weftv1.TaskState_SKIPPED], Retried: retried, Lost: lost,
	}
}

// Filter chooses tasks. The zero value chooses all.
type Filter struct {
	State         weftv1.TaskState_Value
	Retried, Lost bool
	Found         []bool // by place, unless it is nil
}

// The groups of a list, in its order. What a reader most needs to see is on the first page.
const (
	groupFailed = iota
	groupRunning
	groupCutShort
	groupLost
	groupRetried
	groupWaiting
	groupSucceeded
	groups
)

func groupOf(t *task, s weftv1.TaskState_Value) int {
	switch {
	case s == weftv1.TaskState_FAILED:
		return groupFailed
	case s == weftv1.TaskState_RUNNING:
		return groupRunning
	case s != weftv1.TaskState_WAITING && s != weftv1.TaskState_SUCCEEDED:
		return groupCutShort
	case t.lost:
		return groupLost
	case t.retried:
		return groupRetried
	case s == weftv1.TaskState_WAITING:
		return groupWaiting
	}
	return groupSucceeded
}

// Select returns the places of one page of the tasks that pass a filter, and how many pass in all.
func (b *Board) Select(f Filter, offset, limit int) (places []int, matches int) {
	var first [groups][]int // no group can give the page more than its first offset+limit
	for place := range b.tasks {
		t := &b.tasks[place]
		s := b.stateOf(t)
		if f.State != weftv1.TaskState_UNSPECIFIED && s != f.State || f.Retried && !t.retried || f.Lost && !t.lost || f.Found != nil && !f.Found[place] {
			continue
		}
		matches++
		if group := groupOf(t, s); len(first[group]) < offset+limit {
			first[group] = append(first[group], place)
		}
	}
	places = slices.Concat(first[:]...)
	return places[min(offset, len(places)):min(offset+limit, len(places))], matches
}
