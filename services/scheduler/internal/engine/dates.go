package engine

import (
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// Begin times and maintenance windows are dates: they go by wall time, which runs on in an outage and may jump. So they are
// never turned into engine time. Each Schedule compares them with the wall time that it is given.

// NextDate returns the wall time at which Schedule may have work, even with no command.
func (e *Engine) NextDate() (next time.Time, ok bool) {
	next = e.windows.next
	if _, at, waits := e.begins.Next(); waits && (next.IsZero() || at < sinceUnixEpoch(next)) {
		next = time.UnixMilli(at.Milliseconds())
	}
	return next, !next.IsZero()
}

func sinceUnixEpoch(at time.Time) time.Duration { return state.Millis(at.UnixMilli()) }

// deferIfEarly follows the AppSubmitted of an application whose begin time may be nil.
func (e *Engine) deferIfEarly(app *state.App, begin *weftv1.Begin) {
	if at := begin.GetAt().AsTime(); at.After(e.state.Now.Wall) {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_AppDeferred{AppDeferred: &journalpb.AppDeferred{App: app.ID.Number, BeginMs: at.UnixMilli()}}})
	}
}

func (e *Engine) syncBegin(app *state.App) {
	if app.Deferred && app.Verdict == nil {
		e.begins.Set(app, sinceUnixEpoch(app.Begin))
	} else {
		e.begins.Clear(app)
	}
}

// begin ends the wait of one application whose begin time has come.
func (e *Engine) begin() bool {
	app, at, ok := e.begins.Next()
	if !ok || at > sinceUnixEpoch(e.state.Now.Wall) {
		return false
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_AppBegan{AppBegan: &journalpb.AppBegan{App: app.ID.Number}}})
	return true
}
