package rules

import (
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
)

// RunsInto reports whether a container that an ask got after a delay could still be there at the start of a window.
// A resize never does: its container is there anyway.
func RunsInto(now state.Clock, ask *state.Ask, w *state.Window, delay time.Duration) bool {
	left := w.Start.Sub(now.Wall)
	switch end := ask.App.EndsBy(); {
	case ask.Grows != nil:
		return false
	case left <= delay:
		return true
	case end != 0 && end-now.Engine <= left:
		return false
	case ask.TimeLimit == 0:
		return !w.AllowUnlimited
	}
	return ask.TimeLimit > left-delay
}

// WindowInTheWay returns the first of a node's windows that an ask would run into after a delay, or nil.
func (f *Filter) WindowInTheWay(ask *state.Ask, node *state.Node, delay time.Duration) *state.Window {
	for _, w := range f.State.Windows {
		if w.Covers(node) && RunsInto(f.State.Now, ask, w, delay) {
			return w
		}
	}
	return nil
}

// WindowComesBefore reports whether some nodes that an ask may use now will refuse it after a delay.
func (f *Filter) WindowComesBefore(ask *state.Ask, delay time.Duration) bool {
	return slices.ContainsFunc(f.State.Windows, func(w *state.Window) bool {
		return !RunsInto(f.State.Now, ask, w, 0) && RunsInto(f.State.Now, ask, w, delay)
	})
}

// MayRefuse reports whether [Filter.Refuses] can refuse any node for an ask.
func (f *Filter) MayRefuse(ask *state.Ask) bool { return len(f.State.Windows) > 0 || HasNodeRules(ask) }
