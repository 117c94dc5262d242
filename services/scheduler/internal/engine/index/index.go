// Package index owns what the engine derives from the state in order to decide quickly: where there is room, which
// asks wait and in what order, and which hold reservations. None of it is stored.
//
// [New] builds the indexes from a state, and [Index.Observe] follows each event. Both use the same sync functions,
// which look at one thing in the state, so a new leader's indexes equal those of the old one. [Index.Audit] checks that.
package index

import (
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/timers"
)

// Index is the indexes of one state.
type Index struct {
	State *state.State

	Partitions []*Partition // by number
	Shared     []*Partition // those that lend room to asks that name no partition

	Pending      *demand.Demand // the asks that wait for more than they have reserved
	Locality     *locality.Index
	Reservations Reservations
	Filter       rules.Filter

	nodes    []nodeEntry             // by number
	noPlaces map[*state.Ask]struct{} // the pending asks that name places, and are not in Locality since none is usable
	delays   *timers.Timers[*locality.Group]
	putBack  map[*state.App]state.Arrival // see [Index.syncPutBack]; 0 for one that keeps its place

	stale          bool          // limits and shares wait for Refresh
	nodesChanged   bool          // and so do the places of asks
	pastUseStepped time.Duration // as the last refresh found it
	version        uint64        // how many refreshes there have been
}

// New builds the indexes.
func New(s *state.State) *Index {
	x := &Index{
		State: s, Pending: demand.New(), Filter: rules.Filter{State: s},
		Reservations: Reservations{Asks: demand.New(), byAsk: map[*state.Ask]*Holder{}},
		noPlaces:     map[*state.Ask]struct{}{}, delays: timers.New[*locality.Group](), putBack: map[*state.App]state.Arrival{},
	}
	x.Locality = locality.New(x.Accepts)
	x.syncPartitions()
	for _, node := range s.Nodes {
		x.syncNode(node)
		x.syncRoom(node)
	}
	for app := range s.Apps.All() {
		for c := range app.Containers.All() {
			x.countContainer(c, 1)
		}
		x.syncAsks(app)
	}
	for _, r := range s.Reservations() {
		x.countReservation(r, 1)
	}
	x.Refresh()
	return x
}

// Observe follows an event that has just been applied to the state.
func (x *Index) Observe(event *journalpb.Event, change state.Change) {
	x.Reservations.changed = true
	x.stale = x.stale || x.pastUseStepped != x.State.PastUseStepped
	app := change.App
	switch event.GetKind().(type) {
	case *journalpb.Event_ContainerGranted:
		x.countContainer(change.Container, 1)
		x.Locality.Granted(change.Ask, change.Node)
		if change.Ask.Master() { // its tasks are no longer on hold
			x.Reservations.challenge(app)
		}
	case *journalpb.Event_ContainerEnded:
		x.containerEnded(change.Container)
	case *journalpb.Event_Reserved:
		x.countReservation(change.Reservation, 1)
	case *journalpb.Event_Unreserved:
		x.countReservation(change.Reservation, -1)
	case *journalpb.Event_NodeRegistered, *journalpb.Event_NodeLeft, *journalpb.Event_NodeChanged:
		x.syncNode(change.Node)
	case *journalpb.Event_QueuesApplied:
		x.syncQueues()
		x.Reservations.challengeAll() // priorities may count for more
	case *journalpb.Event_AppSubmitted:
		x.syncMembers(app)
		return // it has no attempt yet
	case *journalpb.Event_BatchAdded, *journalpb.Event_AppDeferred, *journalpb.Event_DependenciesAdded:
		return
	case *journalpb.Event_AppEnded:
		x.syncMembers(app)
	case *journalpb.Event_WindowPlanned, *journalpb.Event_WindowRemoved:
		x.syncWindows()
	case *journalpb.Event_BlacklistSet, *journalpb.Event_AppBegan, *journalpb.Event_AppReleased:
		x.syncAsks(app)
	case *journalpb.Event_NodesShunned, *journalpb.Event_SuspectsIsolated:
		x.syncAsks(app)
		x.Reservations.challenge(app)
	case *journalpb.Event_AppChanged:
		x.syncAsks(app)
		x.Reservations.challenge(app)
		x.stale = true // the queue that it left has less
	case *journalpb.Event_AppEnding:
		x.dequeueAll(app)
		x.Reservations.challenge(app)
	case *journalpb.Event_AskAdded, *journalpb.Event_ResizeRequested, *journalpb.Event_AppAdmitted,
		*journalpb.Event_AttemptStarted, *journalpb.Event_AttemptRegistered, *journalpb.Event_AttemptEnded:
		x.Reservations.challenge(app)
	}

	if c := change.Container; c != nil {
		x.stale = x.stale || c.Node.Running() && !c.Node.Open() // its part of the capacity follows its use
		x.Partitions[c.Partition.Number].Queues.Of(app.Queue).Rekey()
	}
	if change.Node != nil {
		x.syncRoom(change.Node)
	}
	// An ask that waits for nothing after one of its containers has ended did not wait before either.
	if ask := change.Ask; ask != nil && (ask.Pending() > 0 || event.GetContainerEnded() == nil) {
		x.syncAsk(ask)
	}
	if change.Growth != nil {
		x.syncAsk(change.Growth)
	}
	if app != nil {
		x.syncRanks(app)
	}
}

func (x *Index) countContainer(c *state.Container, sign int32) {
	x.Filter.Count(c.Ask, c.Node, sign)
	if c.Ask.TimeLimit > 0 {
		x.Partitions[c.Partition.Number].TimeLimited += int(sign)
	}
}

func (x *Index) containerEnded(c *state.Container) {
	x.countContainer(c, -1)
	if len(c.Ask.Placement.GetTags()) > 0 || c.Suspect {
		x.retryNode(c.Node) // asks that it kept away must try the node, even if that has no more room
	}
	if app := c.App(); c.Ask.Gang() && app.IsolatedUntil != 0 { // its gangs share their losses, so another may now be a suspect, or none
		for _, ask := range app.OpenAsks() {
			x.syncAsk(ask)
		}
	}
}

// Refresh follows changes of capacity and of past use, which move every limit and share. Call it before reading those.
// It is not part of Observe, so that many nodes that come or go together cost one pass.
func (x *Index) Refresh() {
	if !x.stale {
		return
	}
	x.stale, x.Reservations.changed = false, true
	x.version++
	x.pastUseStepped = x.State.PastUseStepped
	for _, p := range x.Partitions {
		p.resolveQueues(x.State)
	}
	if x.nodesChanged {
		x.nodesChanged = false
		x.syncPlaces()
	}
	x.syncAllRanks()
}
