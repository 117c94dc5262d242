package state

import (
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// keptAttempts bounds App.Attempts, since attempts that are not counted have no limit. History has them all.
const keptAttempts = 100

// Attempt is one life of an application's master.
type Attempt struct {
	ID        ids.Attempt
	State     weftv1.AttemptState_Value
	StartedAt time.Time
	Since     time.Duration // when it was started, launched or ended, whichever came last

	Master ids.Container // zero if the master is unmanaged or hosted, or was never placed
	Node   ids.Node

	Registered  bool
	RPCPort     int32
	TrackingURL string
	Diagnostics string
}

// Attempt returns the latest attempt. Every application has one by the end of its first batch.
func (a *App) Attempt() *Attempt { return a.Attempts[len(a.Attempts)-1] }

// Ended reports whether the attempt is over.
func (t *Attempt) Ended() bool {
	return t.State == weftv1.AttemptState_FINISHED || t.State == weftv1.AttemptState_FAILED || t.State == weftv1.AttemptState_KILLED
}

// Acting reports whether the attempt's master may make requests.
func (t *Attempt) Acting() bool {
	return t.State == weftv1.AttemptState_LAUNCHED || t.State == weftv1.AttemptState_RUNNING
}

// MasterAsk returns the id of the ask for the attempt's master. Being negative, it goes before all others.
func (t *Attempt) MasterAsk() ids.Ask { return ids.Ask(-t.ID.Number) }

// AppOf returns the application of an attempt that has existed, or a NotFound error about the given field.
func (s *State) AppOf(field string, id ids.Attempt) (*App, error) {
	app, err := s.App(field, id.App)
	if err == nil && (id.Number < 1 || id.Number > app.Attempt().ID.Number) {
		return nil, apierr.New(apierr.NotFound, field, "there is no attempt %s; the latest is %s", id, app.Attempt().ID)
	}
	return app, err
}

// ActingFor returns the application for which the master of this attempt may act, or else why it may not.
func (s *State) ActingFor(id ids.Attempt) (*App, error) {
	app, err := s.AppOf("", id)
	if err != nil {
		return nil, err
	}
	switch latest := app.Attempt(); {
	case latest.ID != id:
		return nil, apierr.New(apierr.Stale, "", "attempt %s is stale: it was superseded by %s", id, latest.ID)
	case latest.State == weftv1.AttemptState_SCHEDULED:
		return nil, apierr.New(apierr.Conflict, "", "the master of attempt %s has not been launched", id)
	case latest.Diagnostics != "" && !latest.Acting():
		return nil, apierr.New(apierr.Stale, "", "attempt %s is stale: it is %s: %s", id, latest.State, latest.Diagnostics)
	case !latest.Acting():
		return nil, apierr.New(apierr.Stale, "", "attempt %s is stale: it is %s", id, latest.State)
	}
	return app, nil
}

// RegisteredFor is like [State.ActingFor], and also wants the master to have registered.
func (s *State) RegisteredFor(id ids.Attempt) (*App, error) {
	app, err := s.ActingFor(id)
	if err == nil && !app.Attempt().Registered {
		return nil, apierr.New(apierr.Conflict, "", "attempt %s has not registered; call register first", id)
	}
	return app, err
}

func (s *State) startAttempt(app *App, e *journalpb.AttemptStarted) (Change, error) {
	attempt := &Attempt{ID: ids.Attempt{App: app.ID, Number: 1}, StartedAt: s.Now.Wall, Since: s.Now.Engine}
	if len(app.Attempts) > 0 {
		attempt.ID.Number += app.Attempt().ID.Number + e.GetSkipped()
	}
	app.Attempts = lastOf(append(app.Attempts, attempt), keptAttempts)
	app.Updates.Serial, app.Blacklist.Serial = 0, 0
	if app.Unmanaged {
		attempt.State = weftv1.AttemptState_LAUNCHED
		return Change{}, nil
	}
	attempt.State = weftv1.AttemptState_SCHEDULED
	if app.Hosted {
		return Change{}, nil
	}
	ask := &Ask{App: app, ID: attempt.MasterAsk(), Count: 1, Size: app.MasterSize, Launch: app.MasterLaunch, WaitingSince: s.Now.Engine, PendingSince: s.Now.Engine}
	ask.TimeLimit = Millis(ask.Launch.GetTimeoutMs())
	if app.MasterPartition != "" {
		ask.Placement = &journalpb.Placement{Partition: app.MasterPartition}
	}
	app.Asks[ask.ID] = ask
	return Change{Ask: ask}, nil
}

func (s *State) placeMaster(c *Container) {
	attempt := c.App().Attempt()
	attempt.State, attempt.Since, attempt.Diagnostics = weftv1.AttemptState_LAUNCHED, s.Now.Engine, ""
	attempt.Master, attempt.Node = c.ID(), c.Node.Name
}

func (*State) registerAttempt(app *App, e *journalpb.AttemptRegistered) (Change, error) {
	attempt := app.Attempt()
	attempt.State, attempt.Registered = weftv1.AttemptState_RUNNING, true
	attempt.RPCPort, attempt.TrackingURL = e.GetRpcPort(), e.GetTrackingUrl()
	return Change{}, nil
}

func (s *State) endAttempt(app *App, e *journalpb.AttemptEnded) (Change, error) {
	attempt := app.Attempt()
	attempt.State, attempt.Since, attempt.Diagnostics = e.GetState(), s.Now.Engine, e.GetDiagnostics()
	if e.GetCounted() {
		app.FailedAt = lastOf(append(app.FailedAt, s.Now.Engine), int(app.MaxAttempts))
	}
	if node := s.Node(attempt.Node); node != nil && e.GetAvoidNode() {
		app.Avoided = lastOf(append(app.Avoided, node), keptAttempts)
	}
	ask := app.Asks[attempt.MasterAsk()]
	if ask != nil {
		ask.cancel()
	}
	return Change{Ask: ask}, nil
}

// lastOf drops all but the last n items.
func lastOf[T any](items []T, n int) []T { return slices.Delete(items, 0, max(len(items)-n, 0)) }
