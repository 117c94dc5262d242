package state

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// AppNumber is the last part of an application's id. Events name applications by it.
type AppNumber int32

// Arrival is an application's place in the order of submission, from 1. It tells which of two is older,
// as their numbers do not: one may have been reserved long before it was used.
type Arrival int32

// App is an application that is live, or has ended recently.
type App struct {
	ID         ids.App
	User       ids.User
	Group      string // the user's groups at the submission, for accounting
	Name, Type string
	Tags       []string
	Settings
	Arrival     Arrival
	SubmittedAt time.Time
	Submitted   time.Duration // the same, in engine time
	Begin       time.Time     // zero unless it was submitted with a begin time that was still to come
	Deferred    bool          // it waits for that
	Waited      time.Duration // for how long it waited for that or for other applications, in engine time
	Pipeline

	Queue         *Queue
	Priority      int32
	AdminPriority bool    // an admin of the queue set it, so max_priority does not bound it
	Version       uint64  // how often those have changed
	Admitted      bool    // max_apps has let it in
	Member        *Member // its user in its queue, until it has ended
	Moves         Moves

	Attempts []*Attempt      // the latest ones, oldest first
	FailedAt []time.Duration // the ends of the latest attempts that count against MaxAttempts
	Avoided  []*Node         // where its masters failed
	Verdict  *Verdict        // set once the end is decided
	EndedAt  time.Time       // zero until the last container is gone

	Asks         map[ids.Ask]*Ask // those that wait, or have live containers
	Seen         Ranges
	Kills        Kills
	Pending      int64 // containers that asks wait for, other than a master: see [Ask.Outstanding]
	Growths      []*Ask
	Blacklist    Blacklist
	Shunned      Shunned
	Reservations Ordered[ReservationNumber, Reservation]

	Containers      Ordered[ids.ContainerNumber, Container]
	LastContainer   ids.ContainerNumber
	Running         int32             // live containers, other than masters
	Hosts           NodeSet           // the nodes that have had any of its containers
	SucceededOn     NodeSet           // those on which one has succeeded
	FoldersOn       []*Node           // those on which it has a folder, by number
	SuccessorQueues []*SuccessorQueue // by node
	Sums
	Account Account

	Losses        Losses
	IsolatedUntil time.Duration // while it is not 0, its suspects take no node that has another

	Updates Updates
}

// Settings is what a submission chose.
type Settings struct {
	MaxAttempts     int32
	KeepContainers  bool
	Pack            bool
	Unmanaged       bool
	Hosted          bool // it is a batch, whose master runs in appmaster
	MasterSize      Vector
	MasterPartition string
	MasterLaunch    *weftv1.Launch        // nil if the master has no container, and once the application has ended
	Batch           *journalpb.BatchAdded // of a hosted master, until the application has ended

	FailureWindow, MaxLifetime, StartDeadline time.Duration // 0 is none
}

// Account is what an application has had, for reports.
type Account struct {
	StartedAt      time.Time // of its first container
	FirstAsk       time.Duration
	FirstGrant     *time.Duration // counted from FirstAsk
	Held           Meter
	Preempted      Vector
	PreemptedCount int64
	ReReservations int64
	Successors     int64                                                    // containers that were started as such
	Locality       [weftv1.Locality_RACK + 1][weftv1.Locality_ANY + 1]int64 // containers, by what was asked for and got
}

// Verdict is how an application ends.
type Verdict struct {
	State       weftv1.AppState_Value
	FinalStatus weftv1.FinalStatus_Value
	Diagnostics string
	At          time.Duration
}

// App returns the application with this id, or a NotFound error about the given field.
func (s *State) App(field string, id ids.App) (*App, error) {
	if app := s.Apps.Get(AppNumber(id.Number)); app != nil && app.ID == id {
		return app, nil
	}
	switch {
	case !s.Forgot(id):
		return nil, apierr.New(apierr.NotFound, field, "there is no application %s", id)
	case int(s.LastApp) > int(s.Arrivals)+s.ReservedIDs.byNumber.Len(): // some have expired, and which is not kept
		return nil, apierr.New(apierr.NotFound, field, "%s was reserved and never submitted, or ended long ago, and is now only in history", id)
	}
	return nil, apierr.New(apierr.NotFound, field, "%s ended long ago, and is now only in history", id)
}

// Forgot reports whether the state has dropped an id: its application ended long ago, or its reservation expired.
func (s *State) Forgot(id ids.App) bool {
	number := AppNumber(id.Number)
	return id == s.AppID(number) && 0 < number && number <= s.LastApp && s.Apps.Get(number) == nil && s.ReservedIDs.Get(number) == nil
}

// Number returns the number by which events name the application.
func (a *App) Number() AppNumber { return AppNumber(a.ID.Number) }

// Ended reports whether the application is over, containers and all.
func (a *App) Ended() bool { return !a.EndedAt.IsZero() }

// State returns the state that users see.
func (a *App) State() weftv1.AppState_Value {
	switch attempt := a.Attempt(); {
	case a.Ended():
		return a.Verdict.State
	case attempt.Registered && (a.Verdict != nil || !attempt.Ended()):
		return weftv1.AppState_RUNNING
	default:
		return weftv1.AppState_ACCEPTED
	}
}

func (s *State) submitApp(e *journalpb.AppSubmitted) (Change, error) {
	submission, err := uuid.FromBytes(e.GetSubmission())
	queue := s.Queue(e.GetQueue())
	reserved := s.ReservedIDs.Get(AppNumber(e.GetApp()))
	if err != nil || queue == nil || reserved == nil && AppNumber(e.GetApp()) <= s.LastApp {
		return Change{}, fmt.Errorf("application %d is malformed, or neither reserved nor above application %d", e.GetApp(), s.LastApp)
	}
	if reserved != nil {
		s.ReservedIDs.delete(reserved)
	}
	s.Arrivals++
	app := newApp(s.Cluster, e, queue)
	app.Arrival, app.SubmittedAt, app.Submitted = s.Arrivals, s.Now.Wall, s.Now.Engine
	s.join(app)
	s.LastApp = max(s.LastApp, app.Number())
	s.Apps.add(app.Number(), app)
	s.Submissions.add(Submission{app.User, submission}, app.ID, s.Now.Engine)
	return Change{App: app}, nil
}

func newApp(cluster int64, e *journalpb.AppSubmitted, queue *Queue) *App {
	return &App{
		ID:   ids.App{Cluster: cluster, Number: e.GetApp()},
		User: ids.User(e.GetUser()), Group: e.GetGroup(), Name: e.GetName(), Type: e.GetType(), Tags: e.GetTags(),
		Queue: queue, Priority: e.GetPriority(), AdminPriority: e.GetAdminPriority(), Asks: map[ids.Ask]*Ask{},
		Settings: Settings{
			MaxAttempts: e.GetMaxAttempts(), KeepContainers: e.GetKeepContainers(), Pack: e.GetPack(),
			Unmanaged: e.GetMasterLaunch() == nil, MasterLaunch: e.GetMasterLaunch(),
			MasterSize: VectorOf(e.GetMasterSize()), MasterPartition: e.GetMasterPartition(),
			FailureWindow: Millis(e.GetFailureWindowMs()), MaxLifetime: Millis(e.GetMaxLifetimeMs()), StartDeadline: Millis(e.GetStartDeadlineMs()),
		},
	}
}

func (*State) addBatch(app *App, e *journalpb.BatchAdded) (Change, error) {
	if !app.Unmanaged || len(app.Attempts) > 0 {
		return Change{}, fmt.Errorf("%s becomes a batch, and has a master already", app.ID)
	}
	app.Unmanaged, app.Hosted, app.Batch = false, true, e
	return Change{}, nil
}

// Millis reads a duration as messages hold it.
func Millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func (a *App) countInQueue(sign int32) {
	if a.Admitted {
		a.Member.Admitted += sign
	}
	for q := a.Queue; q != nil; q = q.Parent {
		q.Apps += sign
		if a.Admitted {
			q.Admitted += sign
		}
	}
}

func (*State) deferApp(app *App, e *journalpb.AppDeferred) (Change, error) {
	app.Begin, app.Deferred = time.UnixMilli(e.GetBeginMs()), true
	return Change{}, nil
}

func (s *State) beginApp(app *App, _ *journalpb.AppBegan) (Change, error) {
	app.Deferred, app.Waited = false, s.Now.Engine-app.Submitted
	return Change{}, nil
}

// EndsBy returns when the application's lifetime runs out, or 0 if that is not known.
func (a *App) EndsBy() time.Duration {
	if a.MaxLifetime == 0 || a.Waits() {
		return 0
	}
	return a.Submitted + a.Waited + a.MaxLifetime
}

func (*State) admitApp(app *App, _ *journalpb.AppAdmitted) (Change, error) {
	app.countInQueue(-1)
	app.Admitted = true
	app.countInQueue(1)
	return Change{}, nil
}

func (s *State) changeApp(app *App, e *journalpb.AppChanged) (Change, error) {
	from, to := app.Queue, s.Queue(e.GetQueue())
	if to == nil || app.Ended() {
		return Change{}, fmt.Errorf("%s has ended, or moves to the unknown queue %q", app.ID, e.GetQueue())
	}
	app.Priority, app.AdminPriority = e.GetPriority(), e.GetAdminPriority()
	app.Version++
	count := func(sign int64) {
		for c := range app.Containers.All() {
			s.count(c, sign)
		}
		for r := range app.Reservations.All() {
			r.count(sign)
		}
	}
	if to != from {
		count(-1)
		s.leave(app)
		app.Queue = to
		app.noteMove(s.Now.Wall)
		s.join(app)
		count(1)
		s.prune(from)
	}
	return Change{}, nil
}

func (s *State) decideApp(app *App, e *journalpb.AppEnding) (Change, error) {
	app.Verdict = &Verdict{e.GetState(), e.GetFinalStatus(), e.GetDiagnostics(), s.Now.Engine}
	if e.GetState() == weftv1.AppState_FINISHED {
		app.Attempt().State = weftv1.AttemptState_FINISHING
	}
	for _, ask := range app.Asks {
		ask.cancel()
	}
	for len(app.Growths) > 0 {
		app.Growths[0].Grows.stopGrowing()
	}
	return Change{}, nil
}

func (s *State) endApp(app *App, _ *journalpb.AppEnded) (Change, error) {
	if app.Verdict == nil || app.Containers.Len()+app.Reservations.Len()+len(app.SuccessorQueues) > 0 {
		return Change{}, fmt.Errorf("%s ends with no verdict, or with live containers", app.ID)
	}
	app.EndedAt = s.Now.Wall
	s.leavePipeline(app)
	app.MasterLaunch, app.Batch, app.Asks, app.Seen, app.Updates, app.Kills = nil, nil, nil, Ranges{}, Updates{}, Kills{}
	app.FailedAt, app.Avoided, app.Blacklist, app.Losses = nil, nil, Blacklist{}, nil
	s.leave(app)
	s.prune(app.Queue)
	s.EndedApps = append(s.EndedApps, app)
	switch app.Verdict.State {
	case weftv1.AppState_FAILED:
		s.FailedApps++
	case weftv1.AppState_KILLED:
		s.KilledApps++
	default:
	}
	return Change{FoldersOn: app.dropFolders()}, nil
}

func (s *State) forgetApp(app *App, _ *journalpb.AppForgotten) (Change, error) {
	if len(s.EndedApps) == 0 || s.EndedApps[0] != app {
		return Change{}, fmt.Errorf("%s is forgotten out of turn", app.ID)
	}
	s.EndedApps[0] = nil
	s.EndedApps = s.EndedApps[1:]
	s.Apps.delete(app.Number())
	return Change{}, nil
}
