package engine

import (
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
)

// A timer is the key of a deadline, and says what happens then. Firing must move or clear it.
type timer interface{ fire(*Engine) }

type (
	launchTimer      struct{ app *state.App }             // for its oldest container that has not been launched
	attemptTimer     struct{ app *state.App }             // see [attemptDeadline]
	lifetimeTimer    struct{ app *state.App }             // see [lifetimeDeadline]
	shunTimer        struct{ app *state.App }             // when it may use the nodes again on which its launches failed
	isolationTimer   struct{ app *state.App }             // when its suspects need no longer keep apart
	nodeTimer        struct{ node *state.Node }           // see [nodeDeadline]
	reservationTimer struct{ ask *state.Ask }             // when to look whether one of its reservations has lapsed
	graceTimer       struct{ container *state.Container } // when a victim of preemption is stopped

	successorTimer struct{ queue *state.SuccessorQueue } // when its oldest has waited too long
	backfillTimer  struct{ container *state.Container }  // when its time limit runs out
)

func (t launchTimer) fire(e *Engine)      { e.launchOverdue(t.app) }
func (t attemptTimer) fire(e *Engine)     { e.attemptOverdue(t.app) }
func (t lifetimeTimer) fire(e *Engine)    { e.lifetimeOverdue(t.app) }
func (t shunTimer) fire(e *Engine)        { e.setShunned(t.app, state.Shunned{}) }
func (t isolationTimer) fire(e *Engine)   { e.isolateSuspects(t.app, 0) }
func (t nodeTimer) fire(e *Engine)        { e.nodeOverdue(t.node) }
func (t reservationTimer) fire(e *Engine) { e.lapseIfDue(t.ask) }
func (t graceTimer) fire(e *Engine)       { e.graceOver(t.container) }
func (t successorTimer) fire(e *Engine)   { e.recall(t.queue) }
func (t backfillTimer) fire(e *Engine)    { e.backfillOverdue(t.container) }

// NextDeadline returns the engine time at which Schedule may have work, even with no command.
func (e *Engine) NextDeadline() (next time.Duration, ok bool) {
	_, next, ok = e.timers.Next()
	if _, at, delayed := e.index.FirstDelay(); delayed && (!ok || at < next) {
		next, ok = at, true
	}
	if at, armed := e.preemptor.NextRound(); armed && !e.state.Full && (!ok || at < next) {
		next, ok = at, true
	}
	return next, ok
}

// fireTimer fires the earliest timer that is due, or else ends a delay for locality that is.
func (e *Engine) fireTimer() bool {
	now := e.state.Now.Engine
	if t, at, ok := e.timers.Next(); ok && at <= now {
		t.fire(e)
		return true
	}
	if g, until, ok := e.index.FirstDelay(); ok && until <= now {
		e.index.Resume(g)
		return true
	}
	return false
}

// setTimer sets a deadline or, unless on, clears it.
func (e *Engine) setTimer(t timer, at time.Duration, on bool) {
	if on {
		e.timers.Set(t, at)
	} else {
		e.timers.Clear(t)
	}
}
