package sim

import (
	"fmt"
	"strings"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// dependencies checks that an application waits for others exactly as it was told to. It keeps its own account of them.
type dependencies struct {
	of        map[*state.App][]*weftv1.Dependency
	succeeded map[string]bool // of all that have ended, by id
}

func newDependencies() dependencies {
	return dependencies{map[*state.App][]*weftv1.Dependency{}, map[string]bool{}}
}

func (d dependencies) standing(app *state.App) (waits, doomed bool) {
	for _, on := range d.of[app] {
		succeeded, ended := d.succeeded[on.GetApplicationId()]
		waits, doomed = waits || !ended, doomed || ended && !succeeded && on.GetKind() == weftv1.Dependency_SUCCEEDED
	}
	return waits, doomed
}

func (d dependencies) event(event *journalpb.Event, app *state.App) error {
	switch kind := event.GetKind().(type) {
	case *journalpb.Event_AppSubmitted:
		d.of[app] = kind.AppSubmitted.GetDependencies()
	case *journalpb.Event_AppEnded:
		d.succeeded[app.ID.String()] = app.Verdict.FinalStatus == weftv1.FinalStatus_SUCCEEDED
		delete(d.of, app)
	case *journalpb.Event_AppAdmitted:
		if waits, doomed := d.standing(app); waits || doomed {
			return fmt.Errorf("%s is admitted, and its dependencies are not met", app.ID)
		}
	case *journalpb.Event_AppEnding:
		if _, doomed := d.standing(app); !doomed && strings.HasPrefix(kind.AppEnding.GetDiagnostics(), state.NeverRuns) {
			return fmt.Errorf("%s is given up, and none of its dependencies has failed", app.ID)
		}
	}
	return nil
}

// quiet wants, of an engine that has nothing to do, no application to wait in vain or for nothing.
func (d dependencies) quiet(app *state.App) error {
	if waits, doomed := d.standing(app); app.Verdict == nil && (doomed || app.Held != waits) {
		return fmt.Errorf("%s is held: %t, though it has to wait: %t, and can never run: %t", app.ID, app.Held, waits, doomed)
	}
	return nil
}
