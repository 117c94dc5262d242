// Package locality owns the asks that wait for particular nodes: which nodes each wants, which of those
// have room, how they are best matched, and how long each has passed up room elsewhere.
//
// It works by groups. A group is one application's asks of one shape and priority, which differ only in
// their places, so any of them may take the group's turn.
package locality

import (
	"iter"
	"slices"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/askmap"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
)

// Places is what an ask names, cut down to what could ever hold it.
type Places struct {
	Hosts []*state.Node
	Racks []string
}

// Empty reports whether there is nothing to wait for.
func (p Places) Empty() bool { return len(p.Hosts)+len(p.Racks) == 0 }

// Index holds every group.
type Index struct {
	accepts     func(*state.Ask, *state.Node) bool
	groups      map[*demand.Class]*Group
	requests    askmap.Map[*request]
	hosts       []*host  // by node
	withRoom    int      // how many of them have any
	dirtyGroups []*Group // since they were last matched, a node that they want has gained room, or they have new asks

	matching
	changed []*host // since they were last taken, their unmatched room may have changed
}

// host is what is known of one node.
type host struct {
	node  *state.Node
	room  state.Vector // free, and not reserved
	wants []want       // one for each group that wants it

	matches     []*request // the asks that are matched to it, once for each container
	matchedRoom state.Vector
	visited     uint64
	changed     bool
}

// want is a group's list for a host. It has all that a gain of room looks at, since that goes through every one.
type want struct {
	group    *Group
	list     *list
	withRoom bool   // the list is in the group's withRoom
	freshIn  uint64 // the round in which it was last put in the group's fresh
}

// Group is the asks of one class.
type Group struct {
	App   *state.App
	Class *demand.Class
	Delay
	WantsIdleRoom bool // for the caller: it is on the list for idle room

	size     state.Vector
	asks     int
	pending  int64
	byHost   map[*host]*list
	byRack   map[string]*list
	racks    []*list    // the same, in a fixed order
	withRoom []*list    // the hosts that may have room; any that has is among them
	fresh    []*list    // those of them that have gained room or asks since the group was last matched
	round    uint64     // counts the times that fresh has been started, from 1
	matched  []*request // those with matches, in the order in which they got them
	dirty    bool
}

// list is the asks of a group that want one node or rack, oldest first.
type list struct {
	host     *host      // nil for a rack
	requests []*request // some may have left, but not the first
	live     int32
	index    int32 // in its host's wants, or its group's racks
	rack     string
}

// request is an ask in its group.
type request struct {
	ask     *state.Ask
	group   *Group // nil once it has left
	pending int32
	matches []*host

	hosts, racks []*list            // that it is in
	storage      [usualPlaces]*list // for those two, which spares a cache miss
}

// usualPlaces is three replicas in two racks.
const usualPlaces = 5

// New returns an empty index. Accepts reports whether an ask's rules allow a node now.
func New(accepts func(*state.Ask, *state.Node) bool) *Index {
	return &Index{accepts: accepts, groups: map[*demand.Class]*Group{}}
}

// Group returns the group of a class, or nil if its asks name no places.
func (x *Index) Group(class *demand.Class) *Group { return x.groups[class] }

// Places returns what an ask was added with. It is empty if the ask is not in the index.
func (x *Index) Places(ask *state.Ask) (places Places) {
	if r := x.requests.Get(ask); r != nil {
		for _, l := range r.hosts {
			places.Hosts = append(places.Hosts, l.host.node)
		}
		for _, l := range r.racks {
			places.Racks = append(places.Racks, l.rack)
		}
	}
	return places
}

// HasPlaces reports whether [Index.Places] would return these.
func (x *Index) HasPlaces(ask *state.Ask, places Places) bool {
	r := x.requests.Get(ask)
	if r == nil {
		return places.Empty()
	}
	return slices.EqualFunc(r.hosts, places.Hosts, func(l *list, node *state.Node) bool { return l.host.node == node }) &&
		slices.EqualFunc(r.racks, places.Racks, func(l *list, rack string) bool { return l.rack == rack })
}

// Asks yields the asks in the index, in no particular order.
func (x *Index) Asks() iter.Seq[*state.Ask] {
	return func(yield func(*state.Ask) bool) {
		for ask := range x.requests.All() {
			if !yield(ask) {
				return
			}
		}
	}
}

// Add puts in an ask that waits. Each of its hosts must have had an [Index.SetRoom].
func (x *Index) Add(ask *state.Ask, class *demand.Class, places Places, waits queues.Waits) {
	g := x.groups[class]
	if g == nil {
		g = &Group{App: ask.App, Class: class, size: ask.Size, round: 1, byHost: map[*host]*list{}, byRack: map[string]*list{}}
		g.Waits, x.groups[class] = waits, g
	}
	r := &request{ask: ask, group: g}
	x.requests.Add(ask, r)
	g.asks++
	lists := r.storage[:0]
	for _, node := range places.Hosts {
		h := x.hosts[node.Number]
		l := g.byHost[h]
		if l == nil {
			l = &list{host: h, index: int32(len(h.wants))}
			g.byHost[h], h.wants = l, append(h.wants, want{group: g, list: l})
		}
		lists = append(lists, l)
	}
	for _, rack := range places.Racks {
		l := g.byRack[rack]
		if l == nil {
			l = &list{rack: rack, index: int32(len(g.racks))}
			g.byRack[rack], g.racks = l, append(g.racks, l)
		}
		lists = append(lists, l)
	}
	for _, l := range lists {
		l.requests = append(l.requests, r)
		l.live++
	}
	r.hosts, r.racks = lists[:len(places.Hosts)], lists[len(places.Hosts):]
	x.recount(r)
}

// Recount follows a change in how many containers an ask waits for.
func (x *Index) Recount(ask *state.Ask) {
	if r := x.requests.Get(ask); r != nil {
		x.recount(r)
	}
}

func (x *Index) recount(r *request) {
	ask := r.ask
	if ask.Pending() > r.pending {
		for _, l := range r.hosts {
			x.markIfRoom(l.host, l.want())
		}
		x.markDirty(r.group)
	}
	r.group.pending += int64(ask.Pending() - r.pending)
	r.pending = ask.Pending()
	for len(r.matches) > int(r.pending) {
		x.removeMatch(r, r.matches[len(r.matches)-1])
	}
}

// Remove takes an ask out, if it is in. It returns the group, if that was its last ask.
func (x *Index) Remove(ask *state.Ask) (emptied *Group) {
	r := x.requests.Take(ask)
	if r == nil {
		return nil
	}
	for len(r.matches) > 0 {
		x.removeMatch(r, r.matches[len(r.matches)-1])
	}
	g := r.group
	r.group, g.pending = nil, g.pending-int64(r.pending)
	for _, l := range r.hosts {
		l.drop(r)
		if l.live == 0 {
			delete(g.byHost, l.host)
			l.host.wants = without(l.host.wants, l.index, func(w want) *list { return w.list })
		}
	}
	for _, l := range r.racks {
		l.drop(r)
		if l.live == 0 {
			delete(g.byRack, l.rack)
			g.racks = without(g.racks, l.index, func(l *list) *list { return l })
		}
	}
	g.asks--
	if g.asks > 0 {
		return nil
	}
	delete(x.groups, g.Class)
	return g
}

// Live reports whether the group still has asks.
func (g *Group) Live() bool { return g.asks > 0 }

// OnlyRacks reports whether the group's asks wait for no host.
func (g *Group) OnlyRacks() bool { return len(g.byHost) == 0 }

// drop follows the leaving of one ask.
func (l *list) drop(r *request) {
	l.live--
	if l.requests[0] == r {
		for len(l.requests) > 0 && l.requests[0].group == nil {
			l.requests[0], l.requests = nil, l.requests[1:]
		}
	}
	if len(l.requests) > 2*int(l.live) {
		l.requests = slices.DeleteFunc(l.requests, func(r *request) bool { return r.group == nil })
	}
}

// want is for a host's list that has asks.
func (l *list) want() *want { return &l.host.wants[l.index] }

// without moves the last item to index i, and tells its list.
func without[T any](items []T, i int32, listOf func(T) *list) []T {
	last := len(items) - 1
	items[i] = items[last]
	listOf(items[i]).index = i
	return slices.Delete(items, last, last+1)
}

// WantedByOthers reports whether asks of any but this application wait for a node by name.
func (x *Index) WantedByOthers(node *state.Node, app *state.App) bool {
	return slices.ContainsFunc(x.hosts[node.Number].wants, func(w want) bool { return w.group.App != app })
}

// SetRoom records what is free on a node, and not reserved. If that is more, it tells the groups that want the node.
// Nodes must first come in the order of their numbers.
func (x *Index) SetRoom(node *state.Node, room state.Vector) {
	if int(node.Number) == len(x.hosts) {
		x.hosts = append(x.hosts, &host{node: node})
	}
	h := x.hosts[node.Number]
	gained := !room.Within(&h.room)
	if holdsAny(&h.room) {
		x.withRoom--
	}
	if holdsAny(&room) {
		x.withRoom++
	}
	h.room = room
	x.hostChanged(h)
	if gained {
		for i := range h.wants {
			x.markIfRoom(h, &h.wants[i])
		}
	}
}

// holdsAny reports whether some container could fit. Each needs memory and vcores.
func holdsAny(room *state.Vector) bool { return room[state.Memory] > 0 && room[state.VCores] > 0 }

func (x *Index) markIfRoom(h *host, w *want) {
	if g := w.group; g.fits(h) {
		x.markDirty(g)
		if !w.withRoom {
			w.withRoom, g.withRoom = true, append(g.withRoom, w.list)
		}
		if w.freshIn != g.round {
			w.freshIn, g.fresh = g.round, append(g.fresh, w.list)
		}
	}
}

func (x *Index) markDirty(g *Group) {
	if !g.dirty {
		g.dirty, x.dirtyGroups = true, append(x.dirtyGroups, g)
	}
}

// TakeDirtyGroups returns the groups that may have a new local placement. The slice is good until the next change.
func (x *Index) TakeDirtyGroups() []*Group {
	groups := slices.DeleteFunc(x.dirtyGroups, func(g *Group) bool {
		g.dirty = false
		return !g.Live()
	})
	x.dirtyGroups = groups[:0]
	return groups
}

// Local returns an ask of the group, and one of its hosts that has room now. It keeps to the matching if it can.
func (x *Index) Local(g *Group) (*state.Ask, *state.Node) {
	for ; len(g.matched) > 0; g.matched = g.matched[1:] {
		for r := g.matched[0]; len(r.matches) > 0; {
			h := r.matches[len(r.matches)-1]
			if x.usable(r, h) {
				return r.ask, h.node
			}
			x.removeMatch(r, h) // an ask that came before it in fair order has taken the room
		}
	}
	for i := range slices.Backward(g.withRoom) {
		switch l := g.withRoom[i]; {
		case l.live == 0:
			g.withRoom = slices.Delete(g.withRoom, i, i+1)
		case !g.fits(l.host):
			l.want().withRoom, g.withRoom = false, slices.Delete(g.withRoom, i, i+1)
		case x.accepts(l.requests[0].ask, l.host.node):
			return l.requests[0].ask, l.host.node
		}
	}
	return nil, nil
}

func (g *Group) fits(h *host) bool { return g.size.Within(&h.room) }

func (x *Index) usable(r *request, h *host) bool {
	return r.group.fits(h) && x.accepts(r.ask, h.node)
}

// Racks yields each rack that the group wants, with the oldest ask that does.
func (g *Group) Racks() iter.Seq2[string, *state.Ask] {
	return func(yield func(string, *state.Ask) bool) {
		for _, l := range g.racks {
			if !yield(l.rack, l.requests[0].ask) {
				return
			}
		}
	}
}

// InRack returns the oldest ask of the group that wants a rack, or nil.
func (g *Group) InRack(rack string) *state.Ask {
	if l := g.byRack[rack]; l != nil {
		return l.requests[0].ask
	}
	return nil
}
