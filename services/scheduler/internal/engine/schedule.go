package engine

import (
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
)

// timerKey says what a deadline is for. One field is set.
type timerKey struct {
	doomed    *state.Container
	launch    *state.App
	attempt   *state.App
	life      *state.App
	resting   *locality.Group
	holder    *state.Ask
	node      *state.Node
	shunning  *state.App
	isolating *state.App
}

// Schedule does what is due, until about maxEvents events wait to be taken. It reports whether it
// stopped short. Each step goes ahead only when those before it have nothing to do.
func (e *Engine) Schedule(now state.Clock, maxEvents int) (more bool) {
	e.state.Now = now
	e.refresh()
	e.beginPass()
	for len(e.pending) < maxEvents {
		if !e.step() {
			e.endPass()
			e.armPreemption()
			return false
		}
	}
	return true
}

func (e *Engine) step() bool {
	if e.state.Full {
		return e.fireTimer() || e.sweepStep() || e.settleStep()
	}
	if e.fireTimer() || e.sweepStep() {
		return true
	}
	e.refresh() // an earlier step may have opened a node, or ended a container on one that is not open
	return e.admit() || e.reviewStep() || e.placeHolder() || e.place() || e.offerIdleRoom() ||
		e.settleStep() || e.placeOpportunistic() || e.preemptStep()
}

// NextDeadline returns the engine time at which Schedule may have work, even with no command.
func (e *Engine) NextDeadline() (time.Duration, bool) {
	_, at, ok := e.timers.Next()
	if p := e.preemption; p.armed && !e.state.Full && (!ok || p.at < at) {
		return p.at, true
	}
	return at, ok
}

func (e *Engine) fireTimer() bool {
	key, at, ok := e.timers.Next()
	// Each of these moves or clears the timer.
	switch {
	case !ok || at > e.state.Now.Engine:
		return false
	case key.attempt != nil:
		e.attemptOverdue(key.attempt)
	case key.life != nil:
		e.lifeOverdue(key.life)
	case key.holder != nil:
		e.lapse(key.holder)
	case key.resting != nil:
		e.wake(key.resting)
	case key.node != nil:
		e.nodeOverdue(key.node)
	case key.shunning != nil:
		e.shun(key.shunning, state.Shunned{})
	case key.isolating != nil:
		e.isolateSuspects(key.isolating, 0)
	case key.launch != nil:
		e.launchOverdue(key.launch)
	default:
		e.graceOver(key.doomed)
	}
	return true
}
