package state

import (
	"cmp"
	"fmt"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Phase is how far a container has come.
type Phase uint8

// The phases.
const (
	PhaseGranted Phase = iota // it has nothing to run
	PhaseQueued               // it waits for opportunistic room, or for opportunistic containers to go
	PhaseStarted              // its node has been told to run it
	PhaseStopping
	PhaseEnded
)

// Container is room on a node, held for one index of one ask.
type Container struct {
	Ask           *Ask
	Node          *Node
	Partition     *Partition // that of its node when it was granted
	Number        ids.ContainerNumber
	GrantedAt     time.Duration
	Launch        *weftv1.Launch // nil before it is launched and after it has ended
	Attempt       int32
	Index         int32
	Locality      weftv1.Locality_Value
	Phase         Phase
	Launched      bool // it was given something to run
	Started       bool // its node has heard of it
	Opportunistic bool
	Successor     bool // it was one until it started
	Backfilled    bool // it must end before another's reserved start, so its time limit counts from its grant

	Version int32
	Growth  *Ask // set while it waits to grow
	resized *resized

	Execs *journalpb.SavedExecs // nil until a command is run in it; it is replaced, and never changed

	Suspect bool // several nodes have gone down under its task
	Doomed  bool // it has notice of preemption
	KillAt  time.Duration

	// While it is doomed or stopping, these are what was ordered. Once it has ended, they are what happened.
	Taken       bool // the cluster takes it away; once ended, its index is granted again
	Exit        status.Exit
	Diagnostics string

	slot int32 // in Node.Containers

	WindowsVersion WindowsVersion // at its grant
}

// Container returns the live container with this id, or nil.
func (s *State) Container(id ids.Container) *Container {
	if app := s.Apps.Get(AppNumber(id.App().Number)); app != nil {
		if c := app.Containers.Get(id.Number); c != nil && c.ID() == id {
			return c
		}
	}
	return nil
}

// App returns the container's application.
func (c *Container) App() *App { return c.Ask.App }

// Size returns the room that the container holds.
func (c *Container) Size() Vector {
	if c.resized != nil {
		return c.resized.size
	}
	return c.Ask.Size
}

// Leaving reports whether the container's room is about to be free.
func (c *Container) Leaving() bool { return c.Doomed || c.Phase == PhaseStopping }

// ID returns the container's id.
func (c *Container) ID() ids.Container {
	return ids.Container{Attempt: ids.Attempt{App: c.App().ID, Number: c.Attempt}, Number: c.Number}
}

// Proto returns the container as masters see it.
func (c *Container) Proto(r Resources) *weftv1.Container {
	return &weftv1.Container{
		Id: c.ID().String(), AskId: c.Ask.PublicID(), AskIndex: c.Index, Node: string(c.Node.Name),
		Resources: r.Proto(c.Size()), Priority: c.Ask.Priority, Locality: c.Locality, Launched: c.Launched,
		Version: c.Version, Opportunistic: c.Opportunistic, Successor: c.Successor,
	}
}

type containerEvent interface {
	appEvent
	GetContainer() int64
}

// onContainer takes a container out of every sum, applies an event to it, and puts it back.
func onContainer[E containerEvent](s *State, event E, apply func(*Container, E)) (Change, error) {
	return onApp(s, event, func(app *App, event E) (Change, error) {
		c := app.Containers.Get(ids.ContainerNumber(event.GetContainer()))
		if c == nil {
			return Change{}, fmt.Errorf("%T names container %d of %s, which is not live", event, event.GetContainer(), app.ID)
		}
		growth := c.Growth
		s.count(c, -1)
		apply(c, event)
		if c.Phase != PhaseEnded {
			s.count(c, 1)
		}
		return Change{Ask: c.Ask, Container: c, Node: c.Node, Growth: cmp.Or(growth, c.Growth)}, nil
	})
}

// takeGrant takes a number and an ask's next index.
func (s *State) takeGrant(app *App, id ids.Ask, number ids.ContainerNumber) (Successor, error) {
	ask := app.Asks[id]
	if ask == nil || ask.Pending() == 0 || number <= app.LastContainer {
		return Successor{}, fmt.Errorf("container %d of %s has no open ask, or is not above container %d", number, app.ID, app.LastContainer)
	}
	if app.LastContainer == 0 {
		app.Account.StartedAt = s.Now.Wall
	}
	app.LastContainer = number
	return Successor{Ask: ask, Number: number, Attempt: app.Attempt().ID.Number, Index: ask.takeIndex(), QueuedAt: s.Now.Engine}, nil
}

func (s *State) grantContainer(app *App, e *journalpb.ContainerGranted) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	var grant Successor
	var queue *SuccessorQueue
	if number := ids.ContainerNumber(e.GetContainer()); e.GetSuccessor() {
		grant, queue, err = takeSuccessor(app, node, number)
	} else {
		grant, err = s.takeGrant(app, ids.Ask(e.GetAsk()), number)
	}
	if err != nil {
		return Change{}, err
	}
	ask := grant.Ask
	c := &Container{
		Ask: ask, Node: node, Partition: node.Partition, Number: grant.Number, GrantedAt: s.Now.Engine, Opportunistic: ask.Placement.GetOpportunistic(),
		Attempt: grant.Attempt, Index: grant.Index, Locality: e.GetLocality(), Suspect: e.GetSuspect(), Successor: e.GetSuccessor(), Backfilled: e.GetBackfilled(), WindowsVersion: s.WindowsVersion,
	}
	if c.Successor {
		app.Account.Successors++
	}
	app.Containers.add(c.Number, c)
	app.Hosts.add(node)
	node.add(c)
	if ask.Launch != nil {
		c.launch(ask.Launch, e.GetQueued())
	}
	s.count(c, 1)
	if ask.Master() {
		s.placeMaster(c)
	} else {
		app.Running++
		app.Account.Locality[ask.Locality()][min(uint32(c.Locality), uint32(weftv1.Locality_ANY))]++
		s.addUpdate(app, Update{Granted: c})
		if app.Account.FirstGrant == nil {
			app.Account.FirstGrant = new(s.Now.Engine - app.Account.FirstAsk)
		}
	}
	return Change{Ask: ask, Container: c, Node: node, Successors: queue}, nil
}

func (c *Container) launch(launch *weftv1.Launch, queued bool) {
	c.Phase, c.Launched, c.Launch = PhaseQueued, true, launch
	if !queued {
		c.start()
	}
}

func (c *Container) start() {
	c.Phase, c.Started = PhaseStarted, true
	if !c.Successor { // whose order came when it was queued
		c.Node.Orders++
	}
	if c.Launch.GetAppFolder() {
		addFolder(c.App(), c.Node)
	}
}

func (*State) launchContainer(c *Container, e *journalpb.ContainerLaunched) {
	c.launch(e.GetLaunch(), e.GetQueued())
}

func (*State) startContainer(c *Container, _ *journalpb.ContainerStarted) { c.start() }

func (s *State) doomContainer(c *Container, e *journalpb.ContainerDoomed) {
	c.Doomed, c.KillAt, c.Diagnostics = true, s.Now.Engine+Millis(e.GetGraceMs()), e.GetReason()
	s.addRare(c.App(), &weftv1.Update{Kind: &weftv1.Update_Preempting{Preempting: &weftv1.Preemption{
		Container: c.Proto(s.Resources), GraceMs: e.GetGraceMs(), Reason: e.GetReason(),
	}}})
}

func (s *State) spareContainer(c *Container, _ *journalpb.ContainerSpared) {
	c.Doomed, c.Diagnostics = false, ""
	s.addRare(c.App(), &weftv1.Update{Kind: &weftv1.Update_Spared{Spared: c.Proto(s.Resources)}})
}

func (*State) stopContainer(c *Container, e *journalpb.ContainerStopping) {
	c.Phase, c.Exit, c.Diagnostics, c.Taken = PhaseStopping, status.Exit(e.GetExitStatus()), e.GetDiagnostics(), e.GetTaken()
	c.stopGrowing()
	c.Node.Orders++
}

func (s *State) endContainer(c *Container, e *journalpb.ContainerEnded) {
	c.Phase, c.Exit, c.Diagnostics, c.Taken = PhaseEnded, status.Exit(e.GetExitStatus()), e.GetDiagnostics(), e.GetReplaced()
	c.Launch = nil
	c.stopGrowing()
	app := c.App()
	app.Containers.delete(c.Number)
	c.Node.remove(c)
	c.Node.countEnd(c, s.Now.Engine)
	if !c.Opportunistic {
		c.Node.freed(c, s.Now.Engine)
		s.takeTurn(app.Member)
	}
	app.Losses.follow(c, e)
	c.Ask.countRestart(c, e.GetReplaced())
	app.countTask(c)
	c.Ask.returnIndex(c.Index, e.GetReplaced(), s.Now.Engine)
	if e.GetPreempted() {
		app.Account.Preempted = app.Account.Preempted.Plus(c.Size())
		app.Account.PreemptedCount++
	}
	if !c.Ask.Master() {
		app.Running--
		s.addUpdate(app, Update{Completed: c})
	}
}
