package engine

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
)

// maxWindows bounds what each look at a node costs.
const maxWindows = 100

func (e *Engine) changeWindow(c *journalpb.ChangeWindow, outcome *journalpb.Outcome) error {
	s := e.state
	switch {
	case !c.GetCaller().GetAdmin():
		return apierr.New(apierr.Forbidden, "", "%s is not an admin of the cluster, and may not change its maintenance windows", c.GetCaller().GetUser())
	case state.WindowsVersion(c.GetVersion()) != s.WindowsVersion:
		return apierr.New(apierr.Unavailable, "", "the maintenance windows were changed meanwhile; try again")
	case c.GetPlan() == nil:
		return e.cancelWindow(state.WindowNumber(c.GetCancel()))
	}
	if err := check.Window(c.GetPlan()); err != nil {
		return check.Under("window", err)
	}
	build := newWindow
	if c.GetPlan().GetNumber() != 0 {
		build = movedWindow
	}
	event, err := build(s, c.GetPlan())
	if err != nil {
		return err
	}
	event.User = c.GetCaller().GetUser()
	if same := sameWindow(s, event); same != nil && (c.GetPlan().GetNumber() == 0 || int32(same.Number) == event.GetNumber()) {
		outcome.Window = int32(same.Number)
		return nil
	}
	if err := checkWindow(s, event); err != nil {
		return err
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_WindowPlanned{WindowPlanned: event}})
	outcome.Window = event.GetNumber()
	return nil
}

func newWindow(s *state.State, w *weftv1.Window) (*journalpb.WindowPlanned, error) {
	event := &journalpb.WindowPlanned{
		Number: int32(s.LastWindow + 1), StartMs: w.GetStart().AsTime().UnixMilli(), LengthMs: w.GetLengthMs(),
		Reason: w.GetReason(), TimeoutMs: w.TimeoutMs, AllowUnlimited: w.GetAllowUnlimited(), Since: uint32(s.WindowsVersion + 1),
	}
	for _, name := range w.GetNodes() {
		node, err := s.KnownNode(name)
		if err != nil {
			return nil, check.Under("window", err) // with the field node, it would pass for an older service's refusal
		}
		event.Nodes = append(event.Nodes, int32(node.Number))
	}
	slices.Sort(event.GetNodes())
	event.Nodes = slices.Compact(event.GetNodes())
	return event, nil
}

func movedWindow(s *state.State, to *weftv1.Window) (*journalpb.WindowPlanned, error) {
	w := s.Window(state.WindowNumber(to.GetNumber()))
	if w == nil {
		return nil, noWindow(state.WindowNumber(to.GetNumber()))
	}
	event := w.Event()
	event.LengthMs = cmp.Or(to.GetLengthMs(), event.GetLengthMs())
	if to.GetStart() != nil {
		event.StartMs = to.GetStart().AsTime().UnixMilli()
	}
	if event.GetStartMs() < w.Start.UnixMilli() { // what was let in ahead of the later start was promised that much time
		event.Since = uint32(s.WindowsVersion + 1)
	}
	return event, nil
}

// sameWindow returns the window that a request has already made, if it is sent again.
func sameWindow(s *state.State, event *journalpb.WindowPlanned) *state.Window {
	for _, w := range s.Windows {
		other := w.Event()
		other.Number, other.Since = event.GetNumber(), event.GetSince()
		if proto.Equal(other, event) {
			return w
		}
	}
	return nil
}

// checkWindow holds a new or moved window against the time, and against the other windows.
func checkWindow(s *state.State, w *journalpb.WindowPlanned) error {
	windows, named := 1, len(w.GetNodes())
	for _, other := range s.Windows {
		if int32(other.Number) != w.GetNumber() {
			windows, named = windows+1, named+len(other.Event().GetNodes())
		}
	}
	start, length := time.UnixMilli(w.GetStartMs()), state.Millis(w.GetLengthMs())
	switch end := start.Add(length); {
	case !end.After(s.Now.Wall):
		return apierr.New(apierr.Invalid, "window.start", "the window would end at %s, and the cluster's time is %s", state.Date(end), state.Date(s.Now.Wall))
	case w.GetTimeoutMs() >= w.GetLengthMs():
		return apierr.New(apierr.Invalid, "window.timeout_ms", "the timeout of %s counts from the window's start, so it must be less than its length of %s", state.Millis(w.GetTimeoutMs()), length)
	case windows > maxWindows:
		return apierr.New(apierr.Limit, "window", "a cluster can have %d maintenance windows; cancel one, or wait for one to end", maxWindows)
	case named > check.MaxWindowNodes:
		return apierr.New(apierr.Limit, "window.nodes", "the windows together can name %d nodes, and with this one they would name %d", check.MaxWindowNodes, named)
	}
	return check.Ahead("window.start", start, s.Now.Wall)
}

func (e *Engine) cancelWindow(number state.WindowNumber) error {
	if number < 1 || number > e.state.LastWindow {
		return noWindow(number)
	}
	if w := e.state.Window(number); w != nil {
		e.removeWindow(w)
	}
	return nil
}

func noWindow(number state.WindowNumber) error {
	return apierr.New(apierr.NotFound, "window", "there is no maintenance window %d; `weft node window list` shows those that are not over", number)
}
