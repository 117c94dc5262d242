// Package admission owns the order in which applications that wait under max_apps are let in.
package admission

import (
	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// Queue is the applications that have not been admitted yet.
type Queue struct {
	changed bool // in a way that could let one in
	byLeaf  map[*state.Queue]*heap.Heap[*applicant]
	byApp   map[*state.App]*applicant
}

type applicant struct {
	heap.Place
	app      *state.App
	queue    *state.Queue
	priority int32
}

func (a *applicant) Before(b *applicant) bool {
	// Priorities order one leaf. Between leaves the oldest goes first, or any user could jump every queue.
	if a.queue == b.queue && a.priority != b.priority {
		return a.priority > b.priority
	}
	return a.app.Arrival < b.app.Arrival
}

// New returns those of a state.
func New(s *state.State) *Queue {
	q := &Queue{byLeaf: map[*state.Queue]*heap.Heap[*applicant]{}, byApp: map[*state.App]*applicant{}}
	for app := range s.Apps.All() {
		q.sync(app)
	}
	return q
}

// Observe follows an event that has just been applied to the state.
func (q *Queue) Observe(event *journalpb.Event, change state.Change) {
	switch event.GetKind().(type) {
	case *journalpb.Event_AttemptStarted, *journalpb.Event_AppAdmitted, *journalpb.Event_AppChanged, *journalpb.Event_AppEnding:
		q.sync(change.App)
	case *journalpb.Event_AppEnded, *journalpb.Event_QueuesApplied:
		q.changed = true
	}
}

func (q *Queue) sync(app *state.App) {
	q.changed = true
	if old := q.byApp[app]; old != nil {
		delete(q.byApp, app)
		waiting := q.byLeaf[old.queue]
		waiting.Remove(old)
		if len(*waiting) == 0 {
			delete(q.byLeaf, old.queue)
		}
	}
	if app.Admitted || app.Verdict != nil {
		return
	}
	if q.byLeaf[app.Queue] == nil {
		q.byLeaf[app.Queue] = new(heap.Heap[*applicant])
	}
	q.byApp[app] = &applicant{app: app, queue: app.Queue, priority: app.Priority}
	q.byLeaf[app.Queue].Put(q.byApp[app])
}

// Len returns how many wait.
func (q *Queue) Len() int { return len(q.byApp) }

// Next returns the first application that its queues can admit, or nil.
func (q *Queue) Next() *state.App {
	if !q.changed {
		return nil
	}
	var first *applicant
	for leaf, waiting := range q.byLeaf { // the oldest is the same in any order
		if head := (*waiting)[0]; (first == nil || head.Before(first)) && rules.AtMaxApps(leaf, nil) == nil {
			first = head
		}
	}
	if first == nil {
		q.changed = false
		return nil
	}
	return first.app
}
