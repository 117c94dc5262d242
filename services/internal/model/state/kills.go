package state

import (
	"fmt"
	"slices"

	"github.com/weftrm/weft/internal/tries"
	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// Kills is what it takes to kill single tasks of a batch that is no gang. Its sets hold places in the batch's list.
// The engine's kills.go tells how they are used.
type Kills struct {
	begun   Ranges // asked for, or skipped
	killed  Ranges
	Dropped int32 // how many killed tasks were taken out of an ask
}

// Begun reports whether the task at a place has been asked for, or skipped.
func (k *Kills) Begun(place int) bool { return k.begun.Has(ids.Ask(place)) }

// Has reports whether the task at a place was killed.
func (k *Kills) Has(place int) bool { return k.killed.Has(ids.Ask(place)) }

// Runs returns how many separate runs the killed tasks make.
func (k *Kills) Runs() int { return k.killed.Len() }

// Try returns what an index stands for, in an ask of a batch that is no gang.
func (a *Ask) Try(index int32) tries.Try {
	return tries.Retries(a.App.Batch.GetBatch().GetRetries()).Of(a.ID, int(index))
}

// Killed reports whether an index is that of a killed task.
func (a *Ask) Killed(index int32) bool {
	return a.App.Kills.Runs() > 0 && a.App.Kills.Has(a.Try(index).Task)
}

// PendingIndexes returns the indexes that are still to be granted, in the order in which they would be.
func (a *Ask) PendingIndexes() []int32 {
	if a.Cancelled {
		return nil
	}
	indexes := slices.Clone(a.Lost)
	for index := a.Next; index < a.Count; index++ {
		indexes = append(indexes, index)
	}
	return indexes
}

func (a *Ask) beginTasks() {
	if batch := a.App.Batch.GetBatch(); batch != nil && !batch.GetGang() && !a.Master() {
		first := a.Try(0).Task
		for place := first; place < first+int(a.Count); place++ {
			a.App.Kills.begun.add(ids.Ask(place))
		}
	}
}

func (*State) killTasks(app *App, e *journalpb.TasksKilled) (Change, error) {
	for _, place := range e.GetPlaces() {
		app.Kills.killed.add(ids.Ask(place))
	}
	return Change{}, nil
}

// dropIndexes keeps what is left below the highest of them as lost, since only that list can have gaps.
func (*State) dropIndexes(app *App, e *journalpb.IndexesDropped) (Change, error) {
	ask, dropped := app.Asks[ids.Ask(e.GetAsk())], e.GetIndexes()
	if ask == nil || len(dropped) == 0 {
		return Change{}, fmt.Errorf("ask %d of %s has no indexes to drop", e.GetAsk(), app.ID)
	}
	for last := slices.Max(dropped); ask.Next <= last; ask.Next++ {
		ask.Lost = append(ask.Lost, ask.Next)
	}
	ask.Lost = slices.DeleteFunc(ask.Lost, func(index int32) bool { return slices.Contains(dropped, index) })
	for _, index := range dropped {
		app.Losses.forget(ask.Task(index))
		ask.Restarts.forget(index)
	}
	app.Kills.Dropped += int32(len(dropped))
	ask.countPending(-int32(len(dropped)))
	ask.dropIfDone()
	return Change{Ask: ask}, nil
}
