package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// Ask is a request for containers of one size.
type Ask struct {
	App       *App
	ID        ids.Ask
	Count     int32
	Size      Vector
	Priority  int32
	Hosts     []string
	Launch    *weftv1.Launch
	Instances []*weftv1.Instance
	Replace   bool
	Placement *journalpb.Placement // nil for most
	TimeLimit time.Duration        // of each container; 0 is none

	// Grows is set if this stands for a container's wait to grow. Size is then what it adds, and ID is 0.
	Grows *Container

	Next       int32   // the first index that has never been granted
	Lost       []int32 // indexes to be granted again, before Next
	Live       int32   // its containers and its successors
	Successors int32
	Cancelled  bool

	Restarts Restarts

	PendingSince time.Duration // when it last went from wanting nothing to wanting a container

	Rendezvous *weftv1.Rendezvous // once the node of its first member has chosen

	Reservations []*Reservation
	StartBy      time.Duration // its reserved start, or 0
	WaitingSince time.Duration // when it was added, or last lost a reservation
	Lapsed       []*Node       // where its latest reservations lapsed
}

// Master reports whether the ask is for a master's container.
func (a *Ask) Master() bool { return a.ID < 0 }

// Gang reports whether the ask is granted all at once.
func (a *Ask) Gang() bool { return a.Placement.GetGang() }

// Locality returns the nearest kind of place that the ask names.
func (a *Ask) Locality() weftv1.Locality_Value {
	switch {
	case len(a.Hosts) > 0:
		return weftv1.Locality_NODE
	case len(a.Placement.GetRacks()) > 0:
		return weftv1.Locality_RACK
	}
	return weftv1.Locality_NONE
}

// LocalityOn returns how near a node is to the places that an ask names.
func (s *State) LocalityOn(ask *Ask, node *Node) weftv1.Locality_Value {
	switch {
	case ask.Locality() == weftv1.Locality_NONE:
		return weftv1.Locality_NONE
	case slices.Contains(ask.Hosts, string(node.Name)):
		return weftv1.Locality_NODE
	case slices.Contains(ask.Placement.GetRacks(), node.Rack), slices.ContainsFunc(ask.Hosts, func(name string) bool {
		host := s.nodesByName[name]
		return host != nil && host.Rack == node.Rack
	}):
		return weftv1.Locality_RACK
	}
	return weftv1.Locality_ANY
}

// PerGrant returns how many containers one grant to the ask makes.
func (a *Ask) PerGrant() int {
	if a.Gang() {
		return int(a.Pending())
	}
	return 1
}

// PublicID returns the id that containers and history show, which is 0 for a master.
func (a *Ask) PublicID() int64 { return int64(max(a.ID, 0)) }

// Pending returns how many containers are still to be granted.
func (a *Ask) Pending() int32 {
	if a.Cancelled {
		return 0
	}
	return a.Count - a.Next + int32(len(a.Lost))
}

// Outstanding returns how many containers its master still waits for. It hears of a successor only once that has started.
func (a *Ask) Outstanding() int32 {
	if a.Cancelled {
		return 0
	}
	return a.Pending() + a.Successors
}

// Compare orders the asks of one application as they are served.
func (a *Ask) Compare(b *Ask) int {
	if a.Priority != b.Priority {
		return cmp.Compare(a.Priority, b.Priority)
	}
	if a.Grows != nil && b.Grows != nil {
		return cmp.Compare(a.Grows.Number, b.Grows.Number)
	}
	return cmp.Compare(a.ID, b.ID)
}

// Outranked reports whether another ask of the application has a higher priority, or is of one that outranks it.
func (a *Ask) Outranked(by *Ask) bool {
	if a.App == by.App {
		return by.Priority < a.Priority
	}
	return by.App.Outranks(a.App)
}

// OpenAsks returns the asks that wait for containers, other than a master's, as they are served.
func (a *App) OpenAsks() []*Ask {
	var open []*Ask
	for _, ask := range a.Asks {
		if ask.Outstanding() > 0 && !ask.Master() {
			open = append(open, ask)
		}
	}
	slices.SortFunc(open, (*Ask).Compare)
	return open
}

// WaitingAsks returns all that an application waits for, as it is served: its master, its resizes and its open asks.
func (a *App) WaitingAsks() (asks []*Ask) {
	if master := a.Asks[a.Attempt().MasterAsk()]; master != nil && master.Pending() > 0 {
		asks = append(asks, master)
	}
	return slices.Concat(asks, slices.SortedFunc(slices.Values(a.Growths), (*Ask).Compare), a.OpenAsks())
}

// Proto returns an open ask as the APIs send it.
func (a *Ask) Proto(r Resources) *weftv1.OpenAsk {
	return &weftv1.OpenAsk{Id: int64(a.ID), Count: a.Count, Pending: a.Outstanding(), Resources: r.Proto(a.Size), Priority: a.Priority}
}

// Event returns the event that added the ask, so that a repeat can be compared with it.
func (a *Ask) Event() *journalpb.AskAdded {
	return &journalpb.AskAdded{
		App: a.App.ID.Number, Ask: int64(a.ID), Count: a.Count, Size: a.Size.Trimmed(), Priority: a.Priority,
		Hosts: a.Hosts, Launch: a.Launch, Instances: a.Instances, Replace: a.Replace, Placement: a.Placement, TimeoutMs: a.TimeLimit.Milliseconds(),
	}
}

func newAsk(app *App, e *journalpb.AskAdded, now time.Duration) *Ask {
	return &Ask{
		App: app, ID: ids.Ask(e.GetAsk()), Count: e.GetCount(), Size: VectorOf(e.GetSize()), Priority: e.GetPriority(),
		Hosts: e.GetHosts(), Launch: e.GetLaunch(), Instances: e.GetInstances(), Replace: e.GetReplace(),
		Placement: e.GetPlacement(), WaitingSince: now, PendingSince: now,
		TimeLimit: Millis(cmp.Or(e.GetTimeoutMs(), e.GetLaunch().GetTimeoutMs())),
	}
}

func (s *State) addAsk(app *App, e *journalpb.AskAdded) (Change, error) {
	ask := newAsk(app, e, s.Now.Engine)
	if app.Account.FirstGrant == nil && app.Pending == 0 {
		app.Account.FirstAsk = s.Now.Engine
	}
	isNew := app.Seen.add(ask.ID)
	if app.Verdict != nil || !isNew {
		return Change{}, fmt.Errorf("ask %d of %s is added twice, or too late", ask.ID, app.ID)
	}
	app.Asks[ask.ID] = ask
	ask.countPending(ask.Count)
	ask.beginTasks()
	return Change{Ask: ask}, nil
}

func (*State) cancelAsk(app *App, e *journalpb.AskCancelled) (Change, error) {
	app.Seen.add(ids.Ask(e.GetAsk()))
	ask := app.Asks[ids.Ask(e.GetAsk())]
	if ask != nil {
		ask.cancel()
	}
	return Change{Ask: ask}, nil
}

func (s *State) noteUnplaceable(app *App, e *journalpb.AskUnplaceable) (Change, error) {
	if id := ids.Ask(e.GetAsk()); id < 0 {
		app.Attempt().Diagnostics = "the master cannot be placed: " + e.GetReason()
	} else {
		s.addRare(app, &weftv1.Update{Kind: &weftv1.Update_Unplaceable{Unplaceable: &weftv1.Unplaceable{AskId: int64(id), Reason: e.GetReason()}}})
	}
	return Change{}, nil
}

func (a *Ask) countPending(delta int32) {
	if !a.Master() {
		a.App.Pending += int64(delta)
	}
}

// takeIndex moves one container from pending to live.
func (a *Ask) takeIndex() (index int32) {
	if len(a.Lost) > 0 {
		index, a.Lost = a.Lost[0], a.Lost[1:]
	} else {
		index = a.Next
		a.Next++
	}
	a.Live++
	a.countPending(-1)
	return index
}

func (a *Ask) returnIndex(index int32, again bool, now time.Duration) {
	if again {
		if a.Pending() == 0 {
			a.PendingSince = now
		}
		a.Lost = append(a.Lost, index)
		a.countPending(1)
	}
	a.Live--
	a.dropIfDone()
}

func (a *Ask) cancel() {
	a.countPending(-a.Outstanding())
	a.Cancelled = true
	for _, index := range a.Lost {
		a.App.Losses.forget(a.Task(index))
	}
	a.dropIfDone()
}

func (a *Ask) dropIfDone() {
	if a.Live == 0 && a.Pending() == 0 {
		delete(a.App.Asks, a.ID)
		// Uncommitted updates still point here, and need none of what may be long.
		a.Hosts, a.Launch, a.Instances = nil, nil, nil
		if p := a.Placement; len(p.GetRacks())+len(p.GetAttributes()) > 0 {
			a.Placement = proto.CloneOf(p) // the event has the same one
			a.Placement.Racks, a.Placement.Attributes = nil, nil
		}
	}
}
