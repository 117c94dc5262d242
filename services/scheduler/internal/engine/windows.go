package engine

import (
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// A maintenance window is a reservation with no ask. Until its start, its nodes refuse whatever would run into it
// (rules/windows.go). From then until its end they are drained, and what was let in ahead of it and is still there is stopped.
//
// Whether a window has started is not stored. A pass over the nodes makes each agree with the windows and the wall time,
// so a new leader, an outage and a jump of the clock all need only another pass.

// clockJump is how far wall time must move against engine time to count as a jump.
const clockJump = time.Second

// windowPass is how far the nodes have been brought in step with the windows.
type windowPass struct {
	begun  bool
	cursor int           // the number of the next node
	next   time.Time     // when another pass is due, or zero
	offset time.Duration // of wall time from engine time, when this one began
}

// followWindows takes one step of the pass, and starts that again whenever it is due.
func (e *Engine) followWindows() bool {
	p, now := &e.windows, e.state.Now
	if !p.next.IsZero() {
		moved := wallOffset(now) - p.offset
		if moved <= -clockJump { // there is more time left than searches have reckoned with
			e.index.RetryNodes()
			e.preemptor.Retry()
		}
		p.begun = p.begun && now.Wall.Before(p.next) && moved.Abs() < clockJump
	}
	if !p.begun {
		e.beginWindowPass()
		return true
	}
	for ; p.cursor < len(e.state.Nodes); p.cursor++ {
		changed := e.syncMaintenance(e.state.Nodes[p.cursor])
		if changed {
			return true
		}
	}
	return false
}

func wallOffset(now state.Clock) time.Duration { return sinceUnixEpoch(now.Wall) - now.Engine }

func (e *Engine) beginWindowPass() {
	now := e.state.Now
	pass := windowPass{begun: true, offset: wallOffset(now)}
	for _, w := range slices.Clone(e.state.Windows) {
		if !w.End.After(now.Wall) {
			e.removeWindow(w)
			continue
		}
		for _, at := range []time.Time{w.Start, timeoutOf(w), w.End} {
			if at.After(now.Wall) && (pass.next.IsZero() || at.Before(pass.next)) {
				pass.next = at
			}
		}
	}
	e.windows = pass
	if len(e.state.Windows) > 0 {
		for _, h := range e.index.Reservations.Holders {
			e.timers.Set(reservationTimer{h.Ask}, now.Engine)
		}
	}
}

// timeoutOf returns when a window ends all containers. With no timeout that is its end, at which it is gone.
func timeoutOf(w *state.Window) time.Time {
	if w.Timeout == nil {
		return w.End
	}
	return w.Start.Add(*w.Timeout)
}

func (e *Engine) removeWindow(w *state.Window) {
	e.emit(&journalpb.Event{Kind: &journalpb.Event_WindowRemoved{WindowRemoved: &journalpb.WindowRemoved{Number: int32(w.Number)}}})
}

// syncMaintenance does the next thing that the windows call for on a node, and reports whether there was any.
func (e *Engine) syncMaintenance(node *state.Node) (changed bool) {
	now, to := e.state.Now, node.Condition
	to.Maintenance, to.MaintenanceDeadline = "", 0
	var open []*state.Window
	for _, w := range e.state.Windows {
		if w.Start.After(now.Wall) || !w.Covers(node) {
			continue
		}
		open, to.Maintenance = append(open, w), "in "+w.Title()+" until "+state.Date(w.End)
		if w.Timeout != nil {
			to.MaintenanceDeadline = state.Sooner(to.MaintenanceDeadline, max(sinceUnixEpoch(timeoutOf(w))-e.windows.offset, 1))
		}
	}
	if to.Maintenance != node.Maintenance || (to.MaintenanceDeadline-node.MaintenanceDeadline).Abs() >= clockJump {
		e.setCondition(node, to)
		return true
	}
	return slices.ContainsFunc(open, func(w *state.Window) bool { return e.clearForWindow(node, w) })
}

// clearForWindow stops some of what may not stay on a node in a window, and reports whether there was any.
func (e *Engine) clearForWindow(node *state.Node, w *state.Window) bool {
	if timeoutOf(w).After(e.state.Now.Wall) {
		return e.stopDrained(node, w.LetIn, "it had not ended by the start of "+w.Title())
	}
	stopped := e.stopDrained(node, everyContainer, "node "+string(node.Name)+" is in "+w.Title()+", and its time ran out")
	if !stopped {
		e.abandonFolders(node)
	}
	return stopped
}

// yieldToWindows ends an ask's reservations on nodes where it would now run into a window. For those that are left, it
// returns the engine time at which to look again, or 0.
func (e *Engine) yieldToWindows(ask *state.Ask) (again time.Duration) {
	if len(e.state.Windows) == 0 {
		return 0
	}
	for _, r := range slices.Clone(ask.Reservations) {
		if ask.App.Reservations.Get(r.Number) != nil && e.index.Filter.WindowInTheWay(ask, r.Node, 0) != nil {
			e.revoke(r, displaced)
		}
	}
	now := e.state.Now
	for _, w := range e.state.Windows {
		delay := max(w.Start.Sub(now.Wall)-ask.TimeLimit, 0) + time.Second
		if !rules.RunsInto(now, ask, w, 0) && rules.RunsInto(now, ask, w, delay) {
			again = state.Sooner(again, now.Engine+delay)
		}
	}
	return again
}
