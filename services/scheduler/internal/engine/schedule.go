package engine

import (
	"time"

	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/shared/status"
)

// timerKey is the launch deadline of a container or, with none, the deadline of the application's attempt.
type timerKey struct {
	app       *state.App
	container *state.Container
}

// Schedule fires due timers, carries on large work and then places asks, until about maxEvents events
// wait to be taken. It reports whether it stopped short.
func (e *Engine) Schedule(now state.Clock, maxEvents int) (more bool) {
	e.state.Now = now
	for len(e.pending) < maxEvents {
		if !e.fireTimer() && !e.sweepStep() && !e.place() {
			return false
		}
	}
	return true
}

// NextDeadline returns the engine time at which Schedule will have work, even with no command.
func (e *Engine) NextDeadline() (time.Duration, bool) {
	_, at, ok := e.timers.Next()
	return at, ok
}

func (e *Engine) fireTimer() bool {
	key, at, ok := e.timers.Next()
	if !ok || at > e.state.Now.Engine {
		return false
	}
	// Each of these emits an event that moves or clears the timer.
	if key.container != nil {
		e.stop(key.container, ending{exit: status.ExitAborted, why: "not launched within " + e.config.LaunchExpiry.String()})
	} else {
		e.attemptOverdue(key.app)
	}
	return true
}
