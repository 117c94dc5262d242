package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// WindowNumber names a maintenance window, from 1.
type WindowNumber int32

// WindowsVersion counts the changes to the maintenance windows.
type WindowsVersion uint32

// Window is a maintenance window: a span of wall time in which some nodes are drained, and that no new work may run into.
type Window struct {
	Number         WindowNumber
	Nodes          NodeSet // empty for all, with those that join later
	Start, End     time.Time
	Reason         string
	User           ids.User
	Timeout        *time.Duration // counted from Start
	AllowUnlimited bool
	Since          WindowsVersion // from which grants have heeded it
}

// Covers reports whether a node is among the window's.
func (w *Window) Covers(node *Node) bool { return len(w.Nodes) == 0 || w.Nodes.Has(node) }

// Title names the window in a sentence.
func (w *Window) Title() string {
	if w.Reason == "" {
		return fmt.Sprintf("maintenance window %d", w.Number)
	}
	return fmt.Sprintf("maintenance window %d (%s)", w.Number, w.Reason)
}

// LetIn reports whether a container on one of its nodes was granted because it would have ended by the window's start.
func (w *Window) LetIn(c *Container) bool {
	return c.WindowsVersion >= w.Since && (c.Ask.TimeLimit > 0 || !w.AllowUnlimited)
}

// Event returns the window as events and snapshots hold it.
func (w *Window) Event() *journalpb.WindowPlanned {
	e := &journalpb.WindowPlanned{
		Number: int32(w.Number), StartMs: w.Start.UnixMilli(), LengthMs: w.End.Sub(w.Start).Milliseconds(),
		Reason: w.Reason, User: string(w.User), AllowUnlimited: w.AllowUnlimited, Since: uint32(w.Since),
	}
	for number := range NodeNumber(8 * len(w.Nodes)) {
		if w.Nodes[number/8]&(1<<(number%8)) != 0 {
			e.Nodes = append(e.Nodes, int32(number))
		}
	}
	if w.Timeout != nil {
		e.TimeoutMs = new(w.Timeout.Milliseconds())
	}
	return e
}

// Date words a wall time for messages, whose readers may be in any zone.
func Date(at time.Time) string { return at.UTC().Format(time.DateTime) + " UTC" }

// Window returns the window with this number, or nil.
func (s *State) Window(number WindowNumber) *Window {
	if i := slices.IndexFunc(s.Windows, func(w *Window) bool { return w.Number == number }); i >= 0 {
		return s.Windows[i]
	}
	return nil
}

// WindowOn returns the window that a node is in, or else its next, or nil.
func (s *State) WindowOn(node *Node) *Window {
	if i := slices.IndexFunc(s.Windows, func(w *Window) bool { return w.Covers(node) }); i >= 0 {
		return s.Windows[i]
	}
	return nil
}

func (s *State) planWindow(e *journalpb.WindowPlanned) error {
	w := &Window{
		Number: WindowNumber(e.GetNumber()), Start: time.UnixMilli(e.GetStartMs()), End: time.UnixMilli(e.GetStartMs() + e.GetLengthMs()),
		Reason: e.GetReason(), User: ids.User(e.GetUser()), AllowUnlimited: e.GetAllowUnlimited(), Since: WindowsVersion(e.GetSince()),
	}
	if e.TimeoutMs != nil {
		w.Timeout = new(Millis(e.GetTimeoutMs()))
	}
	for _, number := range e.GetNodes() {
		node, err := s.nodeByNumber(number)
		if err != nil {
			return err
		}
		w.Nodes.add(node)
	}
	s.removeWindow(w.Number)
	s.Windows, s.LastWindow = append(s.Windows, w), max(s.LastWindow, w.Number)
	slices.SortFunc(s.Windows, func(a, b *Window) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Number, b.Number)) })
	return nil
}

func (s *State) removeWindow(number WindowNumber) {
	s.Windows = slices.DeleteFunc(s.Windows, func(w *Window) bool { return w.Number == number })
	s.WindowsVersion++
}
