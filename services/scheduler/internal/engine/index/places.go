package index

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/ids"
)

// PlacesOf returns the places that are worth an ask's wait: never a host that is absent or too small.
// Gangs and opportunistic asks do not wait. A strict ask refuses other nodes by its rules, and has places to be matched.
func (x *Index) PlacesOf(ask *state.Ask) (places locality.Places) {
	if ask.Locality() == weftv1.Locality_NONE || ask.Gang() || ask.Placement.GetOpportunistic() {
		return places
	}
	p := x.PartitionOf(ask)
	places.Hosts, places.Racks = make([]*state.Node, 0, len(ask.Hosts)), make([]string, 0, 2)
	addRack := func(name string) {
		if !slices.Contains(places.Racks, name) && !ask.App.Blacklist.BarsRack(name) {
			places.Racks = append(places.Racks, name)
		}
	}
	for _, name := range ask.Hosts {
		host := x.State.Node(ids.Node(name))
		if host != nil && host.Open() && host.Partition == p.Partition && ask.Size.Within(&host.Capacity) &&
			!ask.App.Blacklist.Bars(host) && !rules.Shuns(ask, host) && rules.HasAttributes(ask, host) && !slices.Contains(places.Hosts, host) {
			places.Hosts = append(places.Hosts, host)
			addRack(host.Rack)
		}
	}
	for _, name := range ask.Placement.GetRacks() {
		if p.racks[name].couldHold(&ask.Size) {
			addRack(name)
		}
	}
	return places
}

// localityShape returns the part of an ask's shape that its places make.
func localityShape(ask *state.Ask, places locality.Places) demand.Locality {
	shape := demand.Locality{Names: weftv1.Locality_NODE, Priority: ask.Priority, Waits: queues.WaitsOf(ask)}
	if len(places.Hosts) == 0 {
		shape.Names, shape.Waits = weftv1.Locality_RACK, queues.Waits{Rack: shape.Waits.Node + shape.Waits.Rack}
	}
	return shape
}

// syncPlaces enqueues afresh the asks whose places have come, gone or changed.
func (x *Index) syncPlaces() {
	var changed []*state.Ask
	for _, asks := range [...]iter.Seq[*state.Ask]{x.Locality.Asks(), maps.Keys(x.noPlaces)} {
		for ask := range asks {
			if rules.Strict(ask) || !x.Locality.HasPlaces(ask, x.PlacesOf(ask)) {
				changed = append(changed, ask)
			}
		}
	}
	slices.SortFunc(changed, func(a, b *state.Ask) int { return cmp.Or(cmp.Compare(a.App.Arrival, b.App.Arrival), a.Compare(b)) })
	for _, ask := range changed {
		x.dequeue(ask)
	}
	for _, ask := range changed {
		x.syncAsk(ask)
	}
}

// GroupOf returns the locality group of a pending ask, or nil if it waits for no place.
func (x *Index) GroupOf(ask *state.Ask) *locality.Group {
	return x.Locality.Group(x.Pending.Class(ask))
}

// Delay holds a group's asks until a time, or until [Index.Resume].
func (x *Index) Delay(g *locality.Group, until time.Duration) {
	g.Class.Delay()
	x.delays.Set(g, until)
}

// Resume ends a group's delay, if it has one.
func (x *Index) Resume(g *locality.Group) {
	if g.Class.Delayed() {
		g.Class.Resume()
		x.delays.Clear(g)
		x.syncRank(g.App)
	}
}

// FirstDelay returns the group whose delay ends first, and when.
func (x *Index) FirstDelay() (g *locality.Group, until time.Duration, ok bool) {
	return x.delays.Next()
}
