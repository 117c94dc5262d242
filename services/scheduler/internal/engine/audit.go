package engine

import (
	"errors"
	"fmt"
	"maps"

	"github.com/weftrm/weft/services/scheduler/internal/engine/timers"
)

// Audit builds all that is derived from the state again, as a new leader would, and returns how the live engine
// differs. It takes as long as a restart, and is for tests and the simulator.
func (e *Engine) Audit() error {
	e.index.Refresh()
	fresh := New(e.state, nil, e.config)
	err := errors.Join(e.index.Audit(fresh.index), e.quota.Audit(fresh.quota), auditTimers(e.timers, fresh.timers))
	if !maps.Equal(maps.Collect(e.begins.All()), maps.Collect(fresh.begins.All())) {
		return errors.Join(err, errors.New("other applications wait for their begin times than rebuilt"))
	}
	if !maps.Equal(maps.Collect(e.releases.All()), maps.Collect(fresh.releases.All())) {
		return errors.Join(err, errors.New("other applications are due for release than rebuilt"))
	}
	if live, rebuilt := e.admission.Len(), fresh.admission.Len(); live != rebuilt {
		return errors.Join(err, fmt.Errorf("%d applications wait to be admitted, and rebuilt %d do", live, rebuilt))
	}
	return err
}

// auditTimers allows for timers that only say when to look: a reservation's may be at any time, and that for
// launches may be early, or left over.
func auditTimers(live, rebuilt *timers.Timers[timer]) error {
	left := maps.Collect(live.All())
	for t, want := range rebuilt.All() {
		got, ok := left[t]
		switch t.(type) {
		case reservationTimer:
		case launchTimer:
			ok = ok && got <= want
		default:
			ok = ok && got == want
		}
		if !ok {
			return fmt.Errorf("a %T is at %v, or is not set, and rebuilt it is at %v", t, got, want)
		}
		delete(left, t)
	}
	for t := range left {
		if _, leftOver := t.(launchTimer); !leftOver {
			return fmt.Errorf("only the live engine has a %T", t)
		}
	}
	return nil
}
