package engine

import (
	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
)

// admission holds the applications that max_apps has not yet let in.
type admission struct {
	due     bool // something has changed that could let one in
	waiting map[*state.Queue]*heap.Heap[*applicant]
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

func (a *admission) mirror(app *state.App) {
	a.due = true
	if old := a.byApp[app]; old != nil {
		delete(a.byApp, app)
		if a.waiting[old.queue].Remove(old); len(*a.waiting[old.queue]) == 0 {
			delete(a.waiting, old.queue)
		}
	}
	if app.Admitted || app.Verdict != nil {
		return
	}
	if a.byApp == nil {
		a.byApp, a.waiting = map[*state.App]*applicant{}, map[*state.Queue]*heap.Heap[*applicant]{}
	}
	if a.waiting[app.Queue] == nil {
		a.waiting[app.Queue] = new(heap.Heap[*applicant])
	}
	a.byApp[app] = &applicant{app: app, queue: app.Queue, priority: app.Priority}
	a.waiting[app.Queue].Put(a.byApp[app])
}

// atMaxApps returns the first queue, from q up to but not including top, that can admit no more.
func atMaxApps(q, top *state.Queue) *state.Queue {
	for ; q != top; q = q.Parent {
		if most := q.Spec.GetMaxApps(); most > 0 && q.Admitted >= most {
			return q
		}
	}
	return nil
}

// admit lets one application in, and reports whether there was one.
func (e *Engine) admit() bool {
	if !e.admission.due {
		return false
	}
	var first *applicant
	for leaf, waiting := range e.admission.waiting { // the oldest is the same in any order
		if head := (*waiting)[0]; (first == nil || head.Before(first)) && atMaxApps(leaf, nil) == nil {
			first = head
		}
	}
	if e.admission.due = first != nil; first != nil {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_AppAdmitted{AppAdmitted: &journalpb.AppAdmitted{App: first.app.ID.Number}}})
	}
	return first != nil
}
