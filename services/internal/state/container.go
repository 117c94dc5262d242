package state

import (
	"fmt"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Phase is how far a container has come.
type Phase uint8

// The phases. A node is told of a container once it is launched.
const (
	PhaseGranted Phase = iota
	PhaseLaunched
	PhaseStopping
	PhaseEnded
)

// Container is room on a node, held for one index of one ask.
type Container struct {
	Ask       *Ask
	Node      *Node
	Number    ids.ContainerNumber
	GrantedAt time.Duration
	Launch    *weftv1.Launch // nil before it is launched and after it has ended
	Attempt   int32
	Index     int32
	Locality  weftv1.Locality_Value
	Phase     Phase
	Launched  bool

	// While it is stopping, these are what was ordered. Once it has ended, they are what happened.
	Taken       bool // the cluster takes it away; once ended, its index is granted again
	Exit        status.Exit
	Diagnostics string

	slot int32 // in Node.Containers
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
func (c *Container) Size() Vector { return c.Ask.Size }

// ID returns the container's id.
func (c *Container) ID() ids.Container {
	return ids.Container{Attempt: ids.Attempt{App: c.App().ID, Number: c.Attempt}, Number: c.Number}
}

// Proto returns the container as masters see it.
func (c *Container) Proto(r Resources) *weftv1.Container {
	return &weftv1.Container{
		Id: c.ID().String(), AskId: c.Ask.PublicID(), AskIndex: c.Index, Node: string(c.Node.Name),
		Resources: r.Proto(c.Size()), Priority: c.Ask.Priority, Locality: c.Locality, Launched: c.Launched,
	}
}

type containerEvent interface {
	appEvent
	GetContainer() int64
}

func onContainer[E containerEvent](s *State, event E, apply func(*Container, E)) (Change, error) {
	return onApp(s, event, func(app *App, event E) (Change, error) {
		c := app.Containers.Get(ids.ContainerNumber(event.GetContainer()))
		if c == nil {
			return Change{}, fmt.Errorf("%T names container %d of %s, which is not live", event, event.GetContainer(), app.ID)
		}
		apply(c, event)
		return Change{Ask: c.Ask, Container: c, Node: c.Node}, nil
	})
}

func (s *State) grantContainer(app *App, e *journalpb.ContainerGranted) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	ask, number := app.Asks[ids.Ask(e.GetAsk())], ids.ContainerNumber(e.GetContainer())
	if ask == nil || ask.Pending() == 0 || number <= app.LastContainer {
		return Change{}, fmt.Errorf("container %d of %s has no open ask, or is not above container %d", number, app.ID, app.LastContainer)
	}
	c := &Container{
		Ask: ask, Node: node, Number: number, GrantedAt: s.Now.Engine,
		Attempt: app.Attempt().ID.Number, Index: ask.takeIndex(), Locality: e.GetLocality(),
	}
	app.Containers.add(number, c)
	app.LastContainer, app.Used = number, app.Used.Plus(c.Size())
	node.add(c)
	if ask.Launch != nil {
		c.launch(ask.Launch)
	}
	if ask.Master() {
		s.placeMaster(c)
	} else {
		app.Running++
		s.addUpdate(app, Update{Kind: Granted, Container: c})
	}
	return Change{Ask: ask, Container: c, Node: node}, nil
}

func (c *Container) launch(launch *weftv1.Launch) {
	c.Phase, c.Launched, c.Launch = PhaseLaunched, true, launch
	c.Node.Orders++
}

func (*State) launchContainer(c *Container, e *journalpb.ContainerLaunched) { c.launch(e.GetLaunch()) }

func (*State) stopContainer(c *Container, e *journalpb.ContainerStopping) {
	c.Phase, c.Exit, c.Diagnostics, c.Taken = PhaseStopping, status.Exit(e.GetExitStatus()), e.GetDiagnostics(), e.GetTaken()
	c.Node.Orders++
}

func (s *State) endContainer(c *Container, e *journalpb.ContainerEnded) {
	c.Phase, c.Exit, c.Diagnostics, c.Taken = PhaseEnded, status.Exit(e.GetExitStatus()), e.GetDiagnostics(), e.GetReplaced()
	c.Launch = nil
	app := c.App()
	app.Containers.delete(c.Number)
	app.Used = app.Used.Minus(c.Size())
	c.Node.remove(c)
	c.Ask.returnIndex(c.Index, e.GetReplaced())
	if !c.Ask.Master() {
		app.Running--
		s.addUpdate(app, Update{Kind: Completed, Container: c})
	}
}
