package engine

import (
	"cmp"
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/status"
)

// A killed task is marked for the life of its batch, and its master goes on as if it were not:
//
//	it runs                    it is stopped, and its master hears of that end
//	it is in an ask            it is dropped from that, and recorded as skipped
//	it is yet to be asked for  it is recorded as skipped at once, and dropped when its ask comes
//	it is a successor          its queue is recalled, and it is then dropped, or stopped if it had started
//
// One that returns to its ask, or is asked for again as a retry, is dropped too. The master counts dropped tasks as settled.

const (
	// maxKilledRuns bounds what a batch's marks take in memory.
	maxKilledRuns = 10_000

	// killedEarlier is the cause for a task that was between two of those places when it was killed.
	killedEarlier = "it was killed"
)

func (e *Engine) killTasks(c *journalpb.KillTasks) error {
	app, err := controlledApp(e.state, c.GetCaller(), c.GetTarget())
	if err != nil || app.Verdict != nil {
		return err
	}
	tasks, err := tasksToKill(app, c)
	if err != nil || len(tasks) == 0 {
		return err
	}
	why, killed := "killed by "+c.GetCaller().GetUser(), &journalpb.TasksKilled{App: app.ID.Number}
	var unasked []*journalpb.TaskSkip
	for _, task := range tasks {
		killed.Places = append(killed.Places, task.GetPlace())
		if !app.Kills.Begun(int(task.GetPlace())) {
			unasked = append(unasked, &journalpb.TaskSkip{Place: task.GetPlace(), Index: task.GetIndex(), Cause: why})
		}
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_TasksKilled{TasksKilled: killed}})
	e.skipTasks(app, unasked)
	for _, ask := range app.OpenAsks() {
		e.dropKilled(ask, why, false)
	}
	for _, q := range app.SuccessorQueues {
		if slices.ContainsFunc(q.Successors, func(s *state.Successor) bool { return s.Ask.Killed(s.Index) }) {
			e.recall(q)
		}
	}
	for _, container := range slices.Collect(app.Containers.All()) {
		if container.Ask.Killed(container.Index) {
			e.stopContainer(container, ending{exit: status.ExitKilled, why: why})
		}
	}
	if app.TasksSettled == app.Batch.GetBatch().GetCount() && app.TasksSucceeded == 0 && app.Running == 0 && app.Verdict == nil {
		// It may be waiting for a time or for another application, and has nothing left to wait for.
		e.abortApp(app, weftv1.AppState_KILLED, why)
	}
	return nil
}

// tasksToKill checks a command, and returns its tasks that are not yet marked, in order and each once.
func tasksToKill(app *state.App, c *journalpb.KillTasks) ([]*journalpb.TaskSkip, error) {
	batch := app.Batch.GetBatch()
	if batch == nil || batch.GetGang() {
		return nil, apierr.New(apierr.Conflict, "application_id", "%s is not a batch, or is a gang, so its tasks cannot be killed one by one; kill the whole application", app.ID)
	}
	if err := check.KilledTasks("tasks", len(c.GetTasks())); err != nil {
		return nil, err
	}
	tasks := slices.DeleteFunc(slices.Clone(c.GetTasks()), func(t *journalpb.TaskSkip) bool {
		return t.GetPlace() < 0 || t.GetPlace() >= batch.GetCount() || app.Kills.Has(int(t.GetPlace()))
	})
	slices.SortFunc(tasks, func(a, b *journalpb.TaskSkip) int { return cmp.Compare(a.GetPlace(), b.GetPlace()) })
	tasks = slices.CompactFunc(tasks, func(a, b *journalpb.TaskSkip) bool { return a.GetPlace() == b.GetPlace() })
	runs := app.Kills.Runs()
	for i, task := range tasks {
		place := int(task.GetPlace())
		if !app.Kills.Has(place-1) && (i == 0 || tasks[i-1].GetPlace() != task.GetPlace()-1) {
			runs++
		}
		if app.Kills.Has(place + 1) {
			runs--
		}
	}
	if runs > maxKilledRuns {
		return nil, apierr.New(apierr.Limit, "indexes", "would make %d separate runs of killed tasks, and the limit is %d", runs, maxKilledRuns)
	}
	return tasks, nil
}

// dropKilled takes the killed tasks out of an ask that waits for them. Unless history has them as skipped, it adds that.
func (e *Engine) dropKilled(ask *state.Ask, why string, recorded bool) {
	app := ask.App
	if app.Kills.Runs() == 0 || app.Verdict != nil {
		return
	}
	indexes := slices.DeleteFunc(ask.PendingIndexes(), func(index int32) bool { return !ask.Killed(index) })
	if len(indexes) == 0 {
		return
	}
	if !recorded {
		skips := make([]*journalpb.TaskSkip, len(indexes))
		for i, index := range indexes {
			skips[i] = &journalpb.TaskSkip{Place: int32(ask.Try(index).Task), Index: int32(ask.TaskIndex(index)), Cause: why}
		}
		e.skipTasks(app, skips)
	}
	e.unreserveAsk(ask)
	e.emit(&journalpb.Event{Kind: &journalpb.Event_IndexesDropped{IndexesDropped: &journalpb.IndexesDropped{
		App: app.ID.Number, Ask: int64(ask.ID), Indexes: indexes,
	}}})
}

// withoutKilled leaves out of a master's skips those that were recorded when they were killed.
func withoutKilled(app *state.App, skips []*journalpb.TaskSkip) []*journalpb.TaskSkip {
	return slices.DeleteFunc(slices.Clone(skips), func(t *journalpb.TaskSkip) bool { return app.Kills.Has(int(t.GetPlace())) })
}
