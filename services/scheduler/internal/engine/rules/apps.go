package rules

import (
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
)

// MaxUncommitted is where an application's grants pause, until its master commits.
const MaxUncommitted = 100_000

// The wait between a failed attempt and the next doubles from the first of these to the last.
const (
	FirstBackoff = 500 * time.Millisecond
	lastBackoff  = 30 * time.Second
)

// HoldOn returns which of an application's asks must wait, whatever room there is.
func HoldOn(app *state.App) demand.Hold {
	switch {
	case !app.Admitted:
		return demand.HoldAll
	// Without the first, an application's own tasks would take the room that its next master needs.
	case !app.Attempt().Acting(), len(app.Updates.Uncommitted) >= MaxUncommitted:
		return demand.HoldTasks
	}
	return demand.HoldNone
}

// OnHold is [HoldOn] for one ask.
func OnHold(ask *state.Ask) bool {
	hold := HoldOn(ask.App)
	return hold == demand.HoldAll || hold == demand.HoldTasks && !ask.Master()
}

// Failures returns how many failed attempts counted against max_attempts when the latest attempt ended.
func Failures(app *state.App) int {
	if app.FailureWindow == 0 {
		return len(app.FailedAt)
	}
	forgotten, _ := slices.BinarySearch(app.FailedAt, app.Attempt().Since-app.FailureWindow)
	return len(app.FailedAt) - forgotten
}

// NextAttemptAt returns when an application whose attempt has failed gets its next one.
func NextAttemptAt(app *state.App) time.Duration {
	doublings := min(max(Failures(app)-1, 0), 10)
	return app.Attempt().Since + min(FirstBackoff<<doublings, lastBackoff)
}
