// Package pipeline owns what the outcomes of single tasks mean for the batches that depend on them. It does no I/O.
//
// The state knows only whole applications. A [Table] is the fold of one batch's history, a [Stage] lays a rerun over the
// batches that it reruns, and [Decide] says which tasks of a dependent batch may run.
//
// The engine holds an application until its upstreams have ended. For single tasks, clientapi keeps the tables, as a
// cache that every copy computes alike, and they answer three questions. A dependent batch's master asks which tasks
// may run or are skipped, from a cursor in its checkpoint, so each is decided once and at a cost that does not grow
// with the list. A node asks which containers' results are a task's inputs. And clientapi itself asks whether the tasks
// that a rerun inherits have succeeded, and then sends a command that releases or fails the application.
package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weftrm/weft/internal/tries"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// List is the indexes of a batch's tasks.
type List struct {
	Count   int
	Indexes []int32 // they rise; nil if each is its place
}

// Index returns the index of the task at a place.
func (l List) Index(place int) int {
	if l.Indexes == nil {
		return place
	}
	return int(l.Indexes[place])
}

// Place reverses Index.
func (l List) Place(index int) (place int, found bool) {
	if l.Indexes == nil {
		return index, index < l.Count
	}
	return slices.BinarySearch(l.Indexes, int32(index))
}

// Table is how the tasks of one batch have ended, and in what order. The same records give the same order in every process.
// The exported fields do not change.
type Table struct {
	List
	App        ids.App
	Owner      ids.User
	HasOutputs bool

	retries tries.Retries
	gang    bool

	title   string // empty until its first record
	running map[string]start
	nodes   map[string]*ids.Node // so that tasks share their names
	tasks   []task               // by place
	settled []entry
	first   string // the cause of the first task that failed or was skipped
	finish  *weftv1.ApplicationFinishData
}

type start struct {
	try  tries.Try
	node *ids.Node
}

type task struct {
	container ids.ContainerNumber
	node      *ids.Node // set if it has succeeded
	cause     *string   // set if it has not, and never will
	attempt   int32
	order     int32 // in settled, from 1; 0 if it is not
}

type entry struct {
	place int32
	hash  uint32 // of the entries up to and with this one
}

// NewTable returns the table of a batch of which nothing has been read.
func NewTable(app ids.App, owner ids.User, batch *weftv1.Batch, list List) *Table {
	return &Table{
		List: list, App: app, Owner: owner, HasOutputs: HasOutputs(batch), retries: tries.Retries(batch.GetRetries()), gang: batch.GetGang(),
		running: map[string]start{}, nodes: map[string]*ids.Node{},
	}
}

// HasOutputs reports whether a batch's tasks leave results.
func HasOutputs(batch *weftv1.Batch) bool {
	return len(batch.GetLaunch().GetOutputs())+len(batch.GetTemplate().GetOutputs()) > 0
}

// NotKept is the refusal to go by a batch whose files or history are gone.
func NotKept(app ids.App) error {
	return apierr.New(apierr.NotFound, "", "the outcome of %s is no longer kept: its files have expired, or were removed", app)
}

// Settled returns how many tasks have ended for good. Once the batch has, that is all of them.
func (t *Table) Settled() int { return len(t.settled) }

// Complete reports whether every task is settled.
func (t *Table) Complete() bool { return len(t.settled) == t.Count }

// Finished reports whether the table has the last record.
func (t *Table) Finished() bool { return t.finish != nil }

// Failure says why a finished batch did not succeed.
func (t *Table) Failure() string {
	return state.Failure(t.title, t.finish.GetFinalStatus(), t.finish.GetDiagnostics(), t.first)
}

// Add folds in the next record.
func (t *Table) Add(r *weftv1.HistoryRecord) error {
	if t.title == "" && r.GetApplicationStart() == nil {
		return NotKept(t.App)
	}
	switch data := r.GetData().(type) {
	case *weftv1.HistoryRecord_ApplicationStart:
		t.title, t.tasks = state.Title(t.App, data.ApplicationStart.GetName()), make([]task, t.Count)
	case *weftv1.HistoryRecord_ContainerStart:
		t.addStart(data.ContainerStart)
	case *weftv1.HistoryRecord_ContainerFinish:
		return t.addEnd(data.ContainerFinish)
	case *weftv1.HistoryRecord_TaskSkip:
		t.fail(int(data.TaskSkip.GetPlace()), data.TaskSkip.GetCause())
	case *weftv1.HistoryRecord_ApplicationFinish:
		t.addFinish(data.ApplicationFinish)
	}
	return nil
}

func (t *Table) addStart(c *weftv1.ContainerStartData) {
	try := t.retries.Of(ids.Ask(c.GetAskId()), int(c.GetAskIndex()))
	if t.gang {
		try.Task = int(c.GetAskIndex())
	}
	if t.nodes[c.GetNode()] == nil {
		t.nodes[c.GetNode()] = new(ids.Node(c.GetNode()))
	}
	if 0 <= try.Task && try.Task < t.Count {
		t.running[c.GetId()] = start{try, t.nodes[c.GetNode()]}
	}
}

func (t *Table) addEnd(c *weftv1.ContainerFinishData) error {
	began, known := t.running[c.GetId()]
	delete(t.running, c.GetId())
	place, exit := began.try.Task, status.Exit(c.GetExitStatus())
	switch {
	case !known || t.tasks[place].order > 0:
	case exit == status.ExitSuccess:
		id, err := ids.ParseContainer(c.GetId())
		if err != nil {
			return err
		}
		t.tasks[place] = task{container: id.Number, attempt: id.Attempt.Number, node: began.node}
		if !t.gang { // whose members may all start again
			t.settle(place)
		}
	case !t.gang && state.Settles(t.retries, began.try, exit, c.GetReplaced()):
		t.fail(place, state.TaskFailure(t.title, t.Index(place), exit))
	}
	return nil
}

func (t *Table) addFinish(finish *weftv1.ApplicationFinishData) {
	t.finish = finish
	cutShort := state.Failure(t.title, finish.GetFinalStatus(), finish.GetDiagnostics(), "")
	cause := cmp.Or(cutShort, fmt.Sprintf("history dropped records of %s before they could be kept", t.title))
	for place, task := range t.tasks {
		if task.order > 0 {
			continue
		}
		if task.node == nil || cutShort != "" {
			t.tasks[place].node, t.tasks[place].cause = nil, &cause
		}
		t.settle(place)
	}
}

func (t *Table) fail(place int, cause string) {
	if 0 <= place && place < t.Count && t.tasks[place].order == 0 {
		t.tasks[place].cause, t.first = &cause, cmp.Or(t.first, cause)
		t.settle(place)
	}
}

func (t *Table) settle(place int) {
	const prime = 16777619 // as in FNV
	word := uint32(place+1) << 1
	if t.tasks[place].cause != nil {
		word++
	}
	t.settled = append(t.settled, entry{int32(place), (t.cursor(len(t.settled)).Hash ^ word) * prime})
	t.tasks[place].order = int32(len(t.settled))
}

// cursor returns that which follows so many settled tasks.
func (t *Table) cursor(read int) Cursor {
	c := Cursor{Read: read, Done: read == t.Count}
	if read > 0 {
		c.Hash = t.settled[read-1].hash
	}
	return c
}

// Result is a task that has succeeded.
type Result struct {
	Index      int
	Container  ids.Container
	Node       ids.Node
	Owner      ids.User
	HasOutputs bool
}

func (t *Table) at(place int) task {
	if t.tasks == nil {
		return task{}
	}
	return t.tasks[place]
}

func (t *Table) result(place int) (_ Result, succeeded bool) {
	task := t.at(place)
	if task.order == 0 || task.node == nil {
		return Result{}, false
	}
	id := ids.Container{Attempt: ids.Attempt{App: t.App, Number: task.attempt}, Number: task.container}
	return Result{t.Index(place), id, *task.node, t.Owner, t.HasOutputs}, true
}
