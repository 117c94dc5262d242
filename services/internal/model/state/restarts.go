package state

import (
	"maps"
	"slices"

	"github.com/weftrm/weft/internal/tries"
	journalpb "github.com/weftrm/weft/schemas/journal"
)

// Restarts is how often each index of an ask has been replaced. It is kept only for a launch with requeue, and is nil if empty.
type Restarts map[int32]int32

// RestartsOf returns how often the task at an index has been replaced. Each start of a batch's gang is an ask of its own.
func (a *Ask) RestartsOf(index int32) int32 {
	if batch := a.App.Batch.GetBatch(); batch.GetGang() {
		round := tries.Retries(batch.GetRetries()).Of(a.ID, 0)
		return int32(round.Task - round.Number)
	}
	return a.Restarts[index]
}

func (a *Ask) countRestart(ended *Container, replaced bool) {
	switch {
	case !replaced:
		a.Restarts.forget(ended.Index)
	case ended.Started && a.Launch.GetRequeue():
		a.Restarts.set(ended.Index, a.Restarts[ended.Index]+1)
	}
}

func (r *Restarts) set(index, count int32) {
	if *r == nil {
		*r = Restarts{}
	}
	(*r)[index] = count
}

func (r *Restarts) forget(index int32) {
	delete(*r, index)
	if len(*r) == 0 {
		*r = nil
	}
}

func (r Restarts) save() []*journalpb.SavedRestarts {
	return convert(slices.Sorted(maps.Keys(r)), func(index int32) *journalpb.SavedRestarts {
		return &journalpb.SavedRestarts{Index: index, Count: r[index]}
	})
}

func loadRestarts(saved []*journalpb.SavedRestarts) (r Restarts) {
	for _, entry := range saved {
		r.set(entry.GetIndex(), entry.GetCount())
	}
	return r
}
