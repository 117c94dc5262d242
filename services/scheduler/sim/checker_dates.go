package sim

import (
	"fmt"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
)

// These check the half of the guarantee On time that is about maintenance windows, and begin times.

// aheadOfWindows checks that a new container cannot run into a window, and notes the windows that it was let in ahead of.
func (ec *eventChecker) aheadOfWindows(c *state.Container) error {
	now, app := ec.state.Now, c.App()
	for _, w := range ec.state.Windows {
		start := w.Start.Sub(clock(0).Wall)
		switch {
		case !w.Covers(c.Node):
			continue
		case !now.Wall.Before(w.Start):
			return fmt.Errorf("%s is granted in %s", c.ID(), w.Title())
		case c.Ask.TimeLimit == 0 && w.AllowUnlimited:
			continue
		case c.Ask.TimeLimit > 0 && now.Engine+c.Ask.TimeLimit <= start+time.Millisecond:
		case app.MaxLifetime > 0 && app.Submitted+app.Waited+app.MaxLifetime <= start+time.Millisecond:
		default:
			return fmt.Errorf("%s would run into %s", c.ID(), w.Title())
		}
		ec.letIn[w.Number].containers[c] = true
	}
	return nil
}

// letIn is the containers that must be gone by the start of a window.
type letIn struct {
	start      time.Time
	containers map[*state.Container]bool
}

// windowPlanned starts a window with none of those, and so one that has moved forward.
func (ec *eventChecker) windowPlanned(w *state.Window) {
	l := ec.letIn[w.Number]
	if l.containers == nil || w.Start.Before(l.start) {
		l.containers = map[*state.Container]bool{}
	}
	ec.letIn[w.Number] = letIn{w.Start, l.containers}
}

// checkWindows wants, of an engine that is quiet, nodes to be drained exactly in their windows, and those to be clear.
func (ec *eventChecker) checkWindows(now time.Time) error {
	for _, node := range ec.state.Nodes {
		inWindow := false
		for _, w := range ec.state.Windows {
			if !now.Before(w.End) {
				return fmt.Errorf("%s is over, and still there", w.Title())
			}
			if now.Before(w.Start) || !w.Covers(node) {
				continue
			}
			inWindow = true
			timedOut := w.Timeout != nil && !now.Before(w.Start.Add(*w.Timeout))
			for _, c := range node.Containers {
				if c.Phase != state.PhaseStopping && (timedOut || ec.letIn[w.Number].containers[c]) {
					return fmt.Errorf("%s is still running in %s", c.ID(), w.Title())
				}
			}
		}
		if inWindow != (node.Maintenance != "") {
			return fmt.Errorf("node %s is in a window: %t, and its reason is %q", node.Name, inWindow, node.Reason())
		}
	}
	return nil
}

// checkBegin wants an application to wait exactly until its begin time.
func checkBegin(app *state.App, now time.Time) error {
	if early := now.Before(app.Begin); app.Verdict == nil && (app.Deferred != early || early && app.Admitted) {
		return fmt.Errorf("%s has the begin time %s, and at %s it is deferred: %t, and admitted: %t", app.ID, app.Begin, now, app.Deferred, app.Admitted)
	}
	return nil
}
