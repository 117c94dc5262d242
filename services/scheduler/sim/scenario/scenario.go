// Package scenario owns what a simulation is to do, and the file that says so.
//
// It refuses what is wrong on any cluster. What only the engine can judge, such as an unknown queue,
// is let through, and shows in the report.
package scenario

import (
	"math"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// Horizon is the latest time and the longest duration. Two of them can be added without overflow.
	Horizon = 100 * 365 * 24 * time.Hour
	// Forever is the duration of a task that never ends by itself.
	Forever time.Duration = math.MaxInt64
	// Endless is the count of tasks that never run out.
	Endless = math.MaxInt64
	// MaxAsk is how many containers one ask may be for.
	MaxAsk = 1_000_000
	// LaunchExpiry is how long a simulated cluster lets a container go unlaunched.
	LaunchExpiry = 10 * time.Minute
)

// Scenario is a cluster, its work, and what befalls them. A simulation does not change it.
type Scenario struct {
	File   string
	Nodes  []Node
	Queues *weftv1.QueueConfig
	Apps   []App
	Events []Event
}

// Node is one machine.
type Node struct {
	Line            int
	Name            ids.Node
	Rack, Partition string
	Capacity        *weftv1.Resources
	Attributes      map[string]string
}

// App is one application.
type App struct {
	Name      string
	User      ids.User
	At        time.Duration
	Request   *weftv1.SubmitRequest // with no name or submission id, since copies share it
	Blacklist *weftv1.Blacklist
	Yield     bool // its master releases a container as soon as it has notice of preemption
	Tasks     []Tasks
	Linger    time.Duration // how long its master runs on after its last task

	Begin time.Duration // its begin time on the scenario's clock, or 0
	After []Dependency
}

// Dependency is an application that another waits for.
type Dependency struct {
	App  int // its place in Apps
	Kind weftv1.Dependency_Kind
}

// Size returns how many tasks it has.
func (a *App) Size() (tasks int64) {
	for _, t := range a.Tasks {
		tasks += min(t.Count, Endless-tasks)
	}
	return tasks
}

// Tasks is some tasks that are alike.
type Tasks struct {
	Line        int
	Name        string
	Ask         *weftv1.Ask // with no id, count or launch
	Count       int64
	Duration    time.Duration
	Durations   []time.Duration // if set, one for each task, and Duration is their mean
	At, Every   time.Duration   // At counts from the first registration of a master
	LaunchAfter time.Duration   // 0 if the ask carries the launch
	Resizes     []Resize

	// Last tasks come only when all that are not have finished, and At counts from then.
	Last bool
	// Each, if set, gives every task a length and hosts of its own. Duration is then the mean, and of Ask only the size counts.
	Each func(task int64) (length time.Duration, hosts []string)
}

// Resize is a change that the master asks for in each container, some time after that has started.
type Resize struct {
	After         time.Duration
	Resources     *weftv1.Resources
	Opportunistic *bool
}

// Event is something that is done to the cluster or to an application.
type Event struct {
	Line   int
	At     time.Duration
	App    int // the place in Apps of the one that it is about, or NoApp
	Action Action
}

// NoApp is the application of an event that is about the cluster.
const NoApp = -1

// Action is one of the types below.
type Action interface{ action() }

type (
	// LoseNode makes a node go silent, and expire.
	LoseNode struct{ Name ids.Node }
	// StartNodes registers nodes. One that is running keeps its containers.
	StartNodes struct{ Nodes []Node }
	// ApplyQueues replaces the queue configuration.
	ApplyQueues struct{ Config *weftv1.QueueConfig }
	// PlanWindow plans a maintenance window or, if that has a number, moves it. Its start is on the scenario's clock, and may be nil in a move.
	PlanWindow struct {
		Window *weftv1.Window
		Start  *time.Duration
	}
	// CancelWindow cancels a maintenance window.
	CancelWindow struct{ Number int32 }
	// FailMaster makes a master crash.
	FailMaster struct{}
	// Kill kills an application.
	Kill struct{}
	// Move puts an application in another queue.
	Move struct{ Queue string }
	// SetPriority changes an application's priority.
	SetPriority struct{ Priority int32 }
	// SetBlacklist makes a master replace its blacklist.
	SetBlacklist struct{ Blacklist *weftv1.Blacklist }
	// Cancel makes a master give up the tasks that have no container: those with this name, or with none all.
	Cancel struct{ Tasks string }
)

func (LoseNode) action()     {}
func (StartNodes) action()   {}
func (ApplyQueues) action()  {}
func (PlanWindow) action()   {}
func (CancelWindow) action() {}
func (FailMaster) action()   {}
func (Kill) action()         {}
func (Move) action()         {}
func (SetPriority) action()  {}
func (SetBlacklist) action() {}
func (Cancel) action()       {}

// Launch returns what simulated containers are said to run.
func Launch() *weftv1.Launch { return &weftv1.Launch{Command: []string{"simulated"}} }
