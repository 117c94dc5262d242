package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Task is a piece of an application's work that may take several containers, one after another.
type Task struct {
	Ask   ids.Ask
	Index int32
}

// Each of a master's attempts has an ask of its own, and so has each start of a gang without Replace.
const anyMaster, anyGang ids.Ask = -1, 0

// Task returns the task of one of the ask's indexes.
func (a *Ask) Task(index int32) Task {
	switch {
	case a.Master():
		return Task{Ask: anyMaster}
	case a.Gang() && !a.Replace:
		return Task{anyGang, index}
	}
	return Task{a.ID, index}
}

// Task returns the task that the container runs.
func (c *Container) Task() Task { return c.Ask.Task(c.Index) }

// NextIndex returns the index that the ask's next container will have.
func (a *Ask) NextIndex() int32 {
	if len(a.Lost) > 0 {
		return a.Lost[0]
	}
	return a.Next
}

// Losses has, for each task that may yet run again, the nodes that went down under it. It is nil if there are none.
type Losses map[Task][]*journalpb.NodeLoss

func (l *Losses) set(task Task, losses []*journalpb.NodeLoss) {
	if *l == nil {
		*l = Losses{}
	}
	(*l)[task] = losses
}

func (l *Losses) forget(task Task) {
	delete(*l, task)
	if len(*l) == 0 {
		*l = nil
	}
}

// follow is for a container's end.
func (l *Losses) follow(c *Container, e *journalpb.ContainerEnded) {
	switch task := c.Task(); {
	case c.Exit == status.ExitSuccess, task.Ask == c.Ask.ID && !c.Ask.Master() && !e.GetReplaced():
		l.forget(task)
	case len(e.GetLosses()) > 0:
		l.set(task, e.GetLosses())
	}
}

func (l Losses) save() []*journalpb.SavedLosses {
	tasks := slices.SortedFunc(maps.Keys(l), func(a, b Task) int { return cmp.Or(cmp.Compare(a.Ask, b.Ask), cmp.Compare(a.Index, b.Index)) })
	return convert(tasks, func(t Task) *journalpb.SavedLosses {
		return &journalpb.SavedLosses{Ask: int64(t.Ask), Index: t.Index, Losses: l[t]}
	})
}

func loadLosses(saved []*journalpb.SavedLosses) (l Losses) {
	for _, entry := range saved {
		l.set(Task{ids.Ask(entry.GetAsk()), entry.GetIndex()}, entry.GetLosses())
	}
	return l
}

func (*State) isolateSuspects(app *App, e *journalpb.SuspectsIsolated) (Change, error) {
	app.IsolatedUntil = time.Duration(e.GetUntilNs())
	return Change{}, nil
}
