package appmaster

import (
	"sync"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

// userWorkers is how many of one user's masters may be taking a step at once.
const userWorkers = 8

// hosted is the live batches, and the order in which their masters take steps. Each user has a line and workers of their
// own, so a batch never waits behind another user's. A master with nothing to do has no goroutine.
type hosted struct {
	mu      sync.Mutex
	batches map[ids.App]*hostedBatch
	users   map[ids.User]*hostedUser
	spawn   func(*hostedUser) // starts a worker; nil on a standby
}

type hostedUser struct {
	name    ids.User
	live    int
	line    []*hostedBatch
	workers int
}

type hostedBatch struct {
	id   ids.App
	user *hostedUser

	due      bool // something has happened since its last step began
	stepping bool // or else it is in its user's line whenever it is due

	behindSince time.Time // zero unless it has a step to take, or to finish
}

func (h *hosted) load(st *state.State) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id := range h.batches {
		if app, err := st.App("", id); err != nil || app.Verdict != nil {
			h.remove(id)
		}
	}
	for app := range st.Apps.All() {
		if app.Hosted && app.Verdict == nil {
			h.markDue(h.add(app))
		}
	}
}

func (h *hosted) observe(event *journalpb.Event, app *state.App) {
	switch event.GetKind().(type) {
	case *journalpb.Event_BatchAdded:
		h.mu.Lock()
		defer h.mu.Unlock()
		h.add(app)
	case *journalpb.Event_AppEnding:
		h.mu.Lock()
		defer h.mu.Unlock()
		h.remove(app.ID)
	}
}

func (h *hosted) add(app *state.App) *hostedBatch {
	if h.batches == nil {
		h.batches, h.users = map[ids.App]*hostedBatch{}, map[ids.User]*hostedUser{}
	}
	if h.users[app.User] == nil {
		h.users[app.User] = &hostedUser{name: app.User}
	}
	if h.batches[app.ID] == nil {
		h.batches[app.ID] = &hostedBatch{id: app.ID, user: h.users[app.User]}
		h.users[app.User].live++
	}
	return h.batches[app.ID]
}

func (h *hosted) remove(id ids.App) {
	if b := h.batches[id]; b != nil {
		delete(h.batches, id)
		b.user.live--
		h.dropIfUnused(b.user)
	}
}

func (h *hosted) dropIfUnused(user *hostedUser) {
	if user.live+user.workers == 0 {
		delete(h.users, user.name)
	}
}

// wake has an application's master take a step, if it is hosted here.
func (h *hosted) wake(id ids.App) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if b := h.batches[id]; b != nil {
		h.markDue(b)
	}
}

func (h *hosted) markDue(b *hostedBatch) {
	if h.spawn == nil || b.due {
		return
	}
	b.due = true
	if b.behindSince.IsZero() {
		b.behindSince = time.Now()
	}
	if b.stepping {
		return
	}
	b.user.line = append(b.user.line, b)
	if b.user.workers < userWorkers {
		b.user.workers++
		h.spawn(b.user)
	}
}

// lead has every master take a step, and from then on each that is woken. After lead(nil) the workers run out.
func (h *hosted) lead(spawn func(*hostedUser)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.spawn = spawn
	for _, user := range h.users {
		user.line = nil
	}
	for _, b := range h.batches {
		b.due, b.behindSince = false, time.Time{}
		h.markDue(b)
	}
}

// next hears that a worker is done with its last batch, if it had one. It returns the next, and how many its user
// has. With none, the worker must end.
func (h *hosted) next(user *hostedUser, last *hostedBatch) (next *hostedBatch, live int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last != nil {
		last.stepping = false
		if last.due {
			user.line = append(user.line, last)
		}
	}
	if len(user.line) == 0 {
		user.workers--
		h.dropIfUnused(user)
		return nil, 0
	}
	next, user.line[0] = user.line[0], nil
	user.line = user.line[1:]
	next.due, next.stepping = false, true
	return next, user.live
}

// stepped hears that a master's step has succeeded.
func (h *hosted) stepped(b *hostedBatch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	b.behindSince = time.Time{}
	if b.due {
		b.behindSince = time.Now()
	}
}

// longestDelay returns the longest that any master has had work to do, and has finished no step.
func (h *hosted) longestDelay() (longest time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, b := range h.batches {
		if !b.behindSince.IsZero() {
			longest = max(longest, time.Since(b.behindSince))
		}
	}
	return longest
}
