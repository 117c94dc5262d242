package historywriter

import (
	"sync"
	"time"

	"github.com/weftrm/weft/services/historywriter/internal/index"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// liveApps copies from the state what queries need to know of live applications. Queries cannot read the state
// itself: its lock is held while records wait to be written, and a leader that has stopped writing waits for its queries.
type liveApps struct {
	touched map[*state.App]bool // by the batch under way; only the follower uses it

	mu    sync.Mutex
	clock state.Clock
	apps  map[ids.App]liveApp
}

type liveApp struct {
	queue string
	moves state.Moves
	held  state.Meter
	used  state.Vector
}

func newLiveApps() *liveApps {
	return &liveApps{touched: map[*state.App]bool{}, apps: map[ids.App]liveApp{}}
}

// load starts again from a snapshot.
func (l *liveApps) load(s *state.State) {
	l.mu.Lock()
	clear(l.apps)
	l.mu.Unlock()
	clear(l.touched)
	for app := range s.Apps.All() {
		l.touch(app)
	}
	l.publish(s)
}

// touch notes that an event has changed an application, which may be nil.
func (l *liveApps) touch(app *state.App) {
	if app != nil {
		l.touched[app] = true
	}
}

// publish shows queries the applications as a batch has left them.
func (l *liveApps) publish(s *state.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clock = s.Now
	for app := range l.touched {
		if app.Ended() {
			delete(l.apps, app.ID)
		} else {
			l.apps[app.ID] = liveApp{app.Queue.Path, app.Moves, app.Account.Held, app.Used}
		}
	}
	clear(l.touched)
}

func (l *liveApps) at(now time.Time) index.Present {
	l.mu.Lock()
	defer l.mu.Unlock()
	engine := l.clock.Engine + max(now.Sub(l.clock.Wall), 0) // an idle cluster writes no batches
	present := index.Present{Now: now, Apps: make(map[ids.App]index.Live, len(l.apps))}
	for id, app := range l.apps {
		present.Apps[id] = index.Live{
			Queue: app.queue, Moves: app.moves, VCoreSeconds: app.held.At(engine, app.used).VCoreSeconds, VCores: resource.Cores(app.used[state.VCores]),
		}
	}
	return present
}
