// Package state owns what the journal says: applications, asks, containers, nodes and their sums.
//
// Only [State.Apply] writes it, and Apply decides nothing, so policy can change without changing what
// stored events mean. [Load] builds the same state from a snapshot. Fields are exported to be read. There are no locks here: see journal.Follower.
package state

import (
	"fmt"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// Clock is the time of a batch.
type Clock struct {
	Engine time.Duration // since the cluster began, not counting outages; every timeout uses it
	Wall   time.Time     // for history, maintenance windows and begin times
}

// Term orders the leaders of one service.
type Term uint64

// State is the fold of the journal.
type State struct {
	Now     Clock
	Epoch   uint32
	Cluster int64 // 0 until the first epoch has started
	Terms   map[journalpb.Role]Term
	Full    bool // the journal has room only for what lets work end

	PastEpochs []PastEpoch // oldest first

	Resources  Resources
	Nodes      []*Node      // by number
	Partitions []*Partition // by number; the first is that of nodes with none
	Capacity   Vector       // of all the partitions

	Config        *weftv1.QueueConfig
	ConfigVersion uint64
	Root          *Queue

	LastReservation ReservationNumber
	LastTurn        Turn

	PastUseStepped time.Duration // when past use was last brought up to date
	PastUsePeriod  time.Duration // the least time between two such steps; 0 if no queue has a half-life

	Windows        []*Window // those that are not over, by their start
	LastWindow     WindowNumber
	WindowsVersion WindowsVersion

	Apps      Ordered[AppNumber, App]
	LastApp   AppNumber // the highest that was reserved or given to an application
	Arrivals  Arrival   // how many were ever submitted
	EndedApps []*App    // those of Apps that have ended, in the order of their ends

	FailedApps, KilledApps int64 // of all that have ever ended

	Submissions Submissions
	ReservedIDs ReservedIDs

	nodesByName  map[string]*Node
	queuesByPath map[string]*Queue
}

// New returns the state before the first event.
func New() *State {
	s := &State{
		Terms: map[journalpb.Role]Term{}, Partitions: []*Partition{{}},
		nodesByName: map[string]*Node{}, queuesByPath: map[string]*Queue{},
	}
	s.configure(&weftv1.QueueConfig{Root: &weftv1.QueueSpec{Queues: []*weftv1.QueueSpec{{Name: "default"}}}})
	return s
}

// Change points to what an event was about, even if the event removed it from the state.
type Change struct {
	App         *App
	Ask         *Ask
	Container   *Container
	Node        *Node
	Growth      *Ask // the container's wait to grow, as it was before the event or is after it
	Reservation *Reservation
	Successors  *SuccessorQueue
	FoldersOn   []*Node // where an application that has ended had folders
}

// Apply folds in one event, at the time in s.Now. After an error the state must not be used.
func (s *State) Apply(event *journalpb.Event) (Change, error) { //nolint:funlen // one line for each kind of event
	if s.PastUseDue() {
		s.stepPastUse()
	}
	switch kind := event.GetKind().(type) {
	case *journalpb.Event_ContainerGranted:
		return onApp(s, kind.ContainerGranted, s.grantContainer)
	case *journalpb.Event_ContainerLaunched:
		return onContainer(s, kind.ContainerLaunched, s.launchContainer)
	case *journalpb.Event_ContainerStarted:
		return onContainer(s, kind.ContainerStarted, s.startContainer)
	case *journalpb.Event_ContainerStopping:
		return onContainer(s, kind.ContainerStopping, s.stopContainer)
	case *journalpb.Event_ContainerEnded:
		return onContainer(s, kind.ContainerEnded, s.endContainer)
	case *journalpb.Event_SuccessorQueued:
		return onApp(s, kind.SuccessorQueued, s.queueSuccessor)
	case *journalpb.Event_SuccessorsRecalled:
		return onApp(s, kind.SuccessorsRecalled, s.recallSuccessors)
	case *journalpb.Event_SuccessorReturned:
		return onApp(s, kind.SuccessorReturned, s.returnSuccessor)
	case *journalpb.Event_ContainerDoomed:
		return onContainer(s, kind.ContainerDoomed, s.doomContainer)
	case *journalpb.Event_ContainerSpared:
		return onContainer(s, kind.ContainerSpared, s.spareContainer)
	case *journalpb.Event_ExecRecorded:
		return Change{}, s.recordExec(kind.ExecRecorded)
	case *journalpb.Event_ResizeRequested:
		return onContainer(s, kind.ResizeRequested, s.requestResize)
	case *journalpb.Event_ContainerResized:
		return onContainer(s, kind.ContainerResized, s.resizeContainer)
	case *journalpb.Event_ResizeRefused:
		return onApp(s, kind.ResizeRefused, s.refuseResize)
	case *journalpb.Event_Reserved:
		return onApp(s, kind.Reserved, s.reserve)
	case *journalpb.Event_StartReserved:
		return onApp(s, kind.StartReserved, s.reserveStart)
	case *journalpb.Event_Unreserved:
		return onApp(s, kind.Unreserved, s.unreserve)
	case *journalpb.Event_AskAdded:
		return onApp(s, kind.AskAdded, s.addAsk)
	case *journalpb.Event_AskCancelled:
		return onApp(s, kind.AskCancelled, s.cancelAsk)
	case *journalpb.Event_RendezvousSet:
		return onApp(s, kind.RendezvousSet, s.setRendezvous)
	case *journalpb.Event_AskUnplaceable:
		return onApp(s, kind.AskUnplaceable, s.noteUnplaceable)
	case *journalpb.Event_BlacklistSet:
		return onApp(s, kind.BlacklistSet, s.setBlacklist)
	case *journalpb.Event_UpdatesCommitted:
		return onApp(s, kind.UpdatesCommitted, s.commitUpdates)
	case *journalpb.Event_AppAdmitted:
		return onApp(s, kind.AppAdmitted, s.admitApp)
	case *journalpb.Event_AppChanged:
		return onApp(s, kind.AppChanged, s.changeApp)
	case *journalpb.Event_AttemptStarted:
		return onApp(s, kind.AttemptStarted, s.startAttempt)
	case *journalpb.Event_AttemptRegistered:
		return onApp(s, kind.AttemptRegistered, s.registerAttempt)
	case *journalpb.Event_AttemptEnded:
		return onApp(s, kind.AttemptEnded, s.endAttempt)
	case *journalpb.Event_IdReserved:
		return Change{}, s.reserveID(kind.IdReserved)
	case *journalpb.Event_IdsExpired:
		s.ReservedIDs.expire(AppNumber(kind.IdsExpired.GetThrough()))
	case *journalpb.Event_AppSubmitted:
		return s.submitApp(kind.AppSubmitted)
	case *journalpb.Event_BatchAdded:
		return onApp(s, kind.BatchAdded, s.addBatch)
	case *journalpb.Event_AppEnding:
		return onApp(s, kind.AppEnding, s.decideApp)
	case *journalpb.Event_AppEnded:
		return onApp(s, kind.AppEnded, s.endApp)
	case *journalpb.Event_AppForgotten:
		return onApp(s, kind.AppForgotten, s.forgetApp)
	case *journalpb.Event_SubmissionsForgotten:
		return Change{}, s.Submissions.forget(int(kind.SubmissionsForgotten.GetCount()))
	case *journalpb.Event_NodeRegistered:
		return s.registerNode(kind.NodeRegistered), nil
	case *journalpb.Event_NodeLeft:
		return s.removeNode(kind.NodeLeft)
	case *journalpb.Event_NodeChanged:
		return s.changeNode(kind.NodeChanged)
	case *journalpb.Event_NodeNoticed:
		return onApp(s, kind.NodeNoticed, s.noticeNode)
	case *journalpb.Event_FolderAbandoned:
		return onApp(s, kind.FolderAbandoned, s.abandonFolder)
	case *journalpb.Event_SuspectsIsolated:
		return onApp(s, kind.SuspectsIsolated, s.isolateSuspects)
	case *journalpb.Event_NodesShunned:
		return onApp(s, kind.NodesShunned, s.shunNodes)
	case *journalpb.Event_AppDeferred:
		return onApp(s, kind.AppDeferred, s.deferApp)
	case *journalpb.Event_AppBegan:
		return onApp(s, kind.AppBegan, s.beginApp)
	case *journalpb.Event_DependenciesAdded:
		return onApp(s, kind.DependenciesAdded, s.addDependencies)
	case *journalpb.Event_AppReleased:
		return onApp(s, kind.AppReleased, s.releaseApp)
	case *journalpb.Event_TasksKilled:
		return onApp(s, kind.TasksKilled, s.killTasks)
	case *journalpb.Event_IndexesDropped:
		return onApp(s, kind.IndexesDropped, s.dropIndexes)
	case *journalpb.Event_TasksSkipped:
		return onApp(s, kind.TasksSkipped, s.skipTasks)
	case *journalpb.Event_WindowPlanned:
		return Change{}, s.planWindow(kind.WindowPlanned)
	case *journalpb.Event_WindowRemoved:
		s.removeWindow(WindowNumber(kind.WindowRemoved.GetNumber()))
	case *journalpb.Event_QueuesApplied:
		s.applyQueues(kind.QueuesApplied)
	case *journalpb.Event_ResourceDeclared:
		s.Resources = append(s.Resources, kind.ResourceDeclared.GetName())
	case *journalpb.Event_SpaceChanged:
		s.Full = kind.SpaceChanged.GetFull()
	case *journalpb.Event_TermStarted:
		s.Terms[kind.TermStarted.GetRole()] = Term(kind.TermStarted.GetTerm())
	case *journalpb.Event_EpochStarted:
		s.startEpoch(kind.EpochStarted)
	default:
		return Change{}, fmt.Errorf("an event of an unknown kind (%v): a newer version of Weft wrote it", event)
	}
	return Change{}, nil
}

type appEvent interface{ GetApp() int32 }

func onApp[E appEvent](s *State, event E, apply func(*App, E) (Change, error)) (Change, error) {
	app := s.Apps.Get(AppNumber(event.GetApp()))
	if app == nil {
		return Change{}, fmt.Errorf("%T names application %d, which is unknown", event, event.GetApp())
	}
	change, err := apply(app, event)
	change.App = app
	return change, err
}
