// Package admission owns the order in which applications that wait under max_apps are let in.
package admission

import (
	"cmp"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// Queue is the applications that have not been admitted yet, and wait for no begin time and no other application.
type Queue struct {
	state   *state.State
	changed bool // in a way that could let one in
	byLeaf  map[*state.Queue]lines
	byApp   map[*state.App]*applicant
}

// lines has a line for each user of a leaf.
type lines map[*state.Member]*heap.Heap[*applicant]

// applicant has copies of what may change while it is in a line.
type applicant struct {
	heap.Place
	app           *state.App
	queue         *state.Queue
	member        *state.Member
	priority, own int32 // as it counts against other users, and among its own user's applications
}

// Before orders one user's applications.
func (a *applicant) Before(b *applicant) bool {
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(b.own, a.own), cmp.Compare(a.app.Arrival, b.app.Arrival)) < 0
}

// New returns those of a state.
func New(s *state.State) *Queue {
	q := &Queue{state: s, byLeaf: map[*state.Queue]lines{}, byApp: map[*state.App]*applicant{}}
	q.syncAll()
	return q
}

// Observe follows an event that has just been applied to the state.
func (q *Queue) Observe(event *journalpb.Event, change state.Change) {
	switch event.GetKind().(type) {
	case *journalpb.Event_AttemptStarted, *journalpb.Event_AppAdmitted, *journalpb.Event_AppBegan, *journalpb.Event_AppReleased,
		*journalpb.Event_AppChanged, *journalpb.Event_AppEnding:
		q.sync(change.App)
	case *journalpb.Event_AppEnded:
		q.changed = true
	case *journalpb.Event_QueuesApplied:
		q.syncAll()
	}
}

func (q *Queue) syncAll() {
	for app := range q.state.Apps.All() {
		q.sync(app)
	}
}

func (q *Queue) sync(app *state.App) {
	q.changed = true
	if old := q.byApp[app]; old != nil {
		q.remove(old)
	}
	if app.Admitted || app.Waits() || app.Verdict != nil {
		return
	}
	if q.byLeaf[app.Queue] == nil {
		q.byLeaf[app.Queue] = lines{}
	}
	users := q.byLeaf[app.Queue]
	if users[app.Member] == nil {
		users[app.Member] = new(heap.Heap[*applicant])
	}
	q.byApp[app] = &applicant{app: app, queue: app.Queue, member: app.Member, priority: app.EffectivePriority(), own: app.OwnPriority()}
	users[app.Member].Put(q.byApp[app])
}

func (q *Queue) remove(a *applicant) {
	users := q.byLeaf[a.queue]
	delete(q.byApp, a.app)
	users[a.member].Remove(a)
	if len(*users[a.member]) == 0 {
		delete(users, a.member)
	}
	if len(users) == 0 {
		delete(q.byLeaf, a.queue)
	}
}

// Len returns how many wait.
func (q *Queue) Len() int { return len(q.byApp) }

// Next returns the first application that its queues can admit, or nil.
func (q *Queue) Next() (first *state.App) {
	if !q.changed {
		return nil
	}
	// Priorities order one leaf. Between leaves the oldest goes first, or any user could jump every queue.
	for leaf := range q.byLeaf { // the oldest is the same in any order
		if rules.AtMaxApps(leaf, nil) != nil {
			continue
		}
		if head := q.FirstIn(leaf); first == nil || head.Arrival < first.Arrival {
			first = head
		}
	}
	q.changed = first != nil
	return first
}

// FirstIn returns the application of a leaf that is next to be admitted, or nil.
func (q *Queue) FirstIn(leaf *state.Queue) *state.App {
	var first *applicant
	for _, line := range q.byLeaf[leaf] { // no two tie, so the first is the same in any order
		if head := (*line)[0]; first == nil || q.compareUsers(head, first) < 0 {
			first = head
		}
	}
	if first == nil {
		return nil
	}
	return first.app
}

// compareUsers orders the first applications of two users. Places are shared out as room is.
func (q *Queue) compareUsers(a, b *applicant) int {
	switch {
	case a.priority != b.priority:
		return cmp.Compare(b.priority, a.priority)
	case queues.ByUsers(a.queue):
		return cmp.Or(cmp.Compare(q.load(a.member), q.load(b.member)), cmp.Compare(a.member.Turn, b.member.Turn))
	}
	return cmp.Compare(a.app.Arrival, b.app.Arrival)
}

func (q *Queue) load(m *state.Member) float64 {
	var past float64
	for _, p := range q.state.Partitions {
		past = max(past, m.Usage(p).PastUse(p))
	}
	return queues.Load(float64(m.Admitted), past)
}
