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
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
)

// Places is what an ask names, cut down to what could ever hold it.
type Places struct {
	Hosts []*state.Node
	Racks []string
}

// Empty reports whether there is nothing to wait for.
func (p Places) Empty() bool { return len(p.Hosts)+len(p.Racks) == 0 }

// Equal reports whether two asks would wait for the same.
func (p Places) Equal(other Places) bool {
	return slices.Equal(p.Hosts, other.Hosts) && slices.Equal(p.Racks, other.Racks)
}

// Cluster is what an index needs to know of the nodes.
type Cluster interface {
	// Room returns what is free on a node, and not reserved.
	Room(*state.Node) state.Vector
	// Accepts reports whether an ask's rules allow a node now.
	Accepts(*state.Ask, *state.Node) bool
}

// Index holds every group.
type Index struct {
	cluster     Cluster
	groups      map[*demand.Class]*Group
	requests    map[*state.Ask]*request
	nodes       []nodeEntry // by node
	dirtyGroups []*Group    // since they were last matched, a node that they want has gained room, or they have new asks

	matching
	changed []*state.Node // since they were last taken, their unmatched room may have changed
}

// nodeEntry is what is known of one node.
type nodeEntry struct {
	lists []*list // a list for each group that wants it

	matches     []*request // the asks that are matched to it, once for each container
	matchedRoom state.Vector
	visited     uint64
	changed     bool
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
	byHost   map[*state.Node]*list
	byRack   map[string]*list
	racks    []*list    // the same, in a fixed order
	withRoom []*list    // the hosts that may have room; any that has is among them
	fresh    []*list    // those of them that have gained room or asks since the group was last matched
	matched  []*request // those with matches, in the order in which they got them
	dirty    bool
}

// list is the asks of a group that want one node or rack, oldest first.
type list struct {
	group           *Group
	node            *state.Node
	rack            string
	requests        []*request // some may have left
	live            int
	index           int // in its node's lists, or its group's racks
	withRoom, fresh bool
}

// request is an ask in its group.
type request struct {
	ask     *state.Ask
	group   *Group // nil once it has left
	places  Places
	pending int32
	matches []*state.Node
}

// New returns an empty index.
func New(c Cluster) *Index {
	return &Index{cluster: c, groups: map[*demand.Class]*Group{}, requests: map[*state.Ask]*request{}}
}

// Group returns the group of a class, or nil if its asks name no places.
func (x *Index) Group(class *demand.Class) *Group { return x.groups[class] }

// Places returns what an ask was added with. It is empty if the ask is not in the index.
func (x *Index) Places(ask *state.Ask) Places {
	if r := x.requests[ask]; r != nil {
		return r.places
	}
	return Places{}
}

func (x *Index) entry(node *state.Node) *nodeEntry {
	for int(node.Number) >= len(x.nodes) {
		x.nodes = append(x.nodes, nodeEntry{})
	}
	return &x.nodes[node.Number]
}

// Add puts in an ask that waits.
func (x *Index) Add(ask *state.Ask, class *demand.Class, places Places, waits queues.Waits) {
	g := x.groups[class]
	if g == nil {
		g = &Group{App: ask.App, Class: class, size: ask.Size, byHost: map[*state.Node]*list{}, byRack: map[string]*list{}}
		g.Waits, x.groups[class] = waits, g
	}
	r := &request{ask: ask, group: g, places: places}
	x.requests[ask] = r
	g.asks++
	for _, node := range places.Hosts {
		l := g.byHost[node]
		if l == nil {
			s := x.entry(node)
			l = &list{group: g, node: node, index: len(s.lists)}
			g.byHost[node], s.lists = l, append(s.lists, l)
		}
		l.add(r)
	}
	for _, rack := range places.Racks {
		l := g.byRack[rack]
		if l == nil {
			l = &list{group: g, rack: rack, index: len(g.racks)}
			g.byRack[rack], g.racks = l, append(g.racks, l)
		}
		l.add(r)
	}
	x.Recount(ask)
}

// Recount follows a change in how many containers an ask waits for.
func (x *Index) Recount(ask *state.Ask) {
	r := x.requests[ask]
	if r == nil {
		return
	}
	if ask.Pending() > r.pending {
		for _, node := range r.places.Hosts {
			x.markIfRoom(r.group.byHost[node])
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
	r := x.requests[ask]
	if r == nil {
		return nil
	}
	for len(r.matches) > 0 {
		x.removeMatch(r, r.matches[len(r.matches)-1])
	}
	g := r.group
	delete(x.requests, ask)
	r.group, g.pending = nil, g.pending-int64(r.pending)
	for _, node := range r.places.Hosts {
		l := g.byHost[node]
		l.drop()
		if l.live == 0 {
			delete(g.byHost, node)
			x.entry(node).lists = l.outOf(x.entry(node).lists)
		}
	}
	for _, rack := range r.places.Racks {
		l := g.byRack[rack]
		l.drop()
		if l.live == 0 {
			delete(g.byRack, rack)
			g.racks = l.outOf(g.racks)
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

func (l *list) add(r *request) {
	l.requests = append(l.requests, r)
	l.live++
}

// drop follows the leaving of one ask.
func (l *list) drop() {
	l.live--
	for len(l.requests) > 0 && l.requests[0].group == nil {
		l.requests = l.requests[1:]
	}
	if len(l.requests) > 2*l.live {
		l.requests = slices.DeleteFunc(l.requests, func(r *request) bool { return r.group == nil })
	}
}

func (l *list) outOf(lists []*list) []*list {
	last := len(lists) - 1
	lists[l.index] = lists[last]
	lists[l.index].index, lists[last] = l.index, nil
	return lists[:last]
}

// WantedByOthers reports whether asks of any but this application wait for a node by name.
func (x *Index) WantedByOthers(node *state.Node, app *state.App) bool {
	return int(node.Number) < len(x.nodes) && slices.ContainsFunc(x.nodes[node.Number].lists, func(l *list) bool { return l.group.App != app })
}

// Gained tells the groups that want a node that it has more room.
func (x *Index) Gained(node *state.Node) {
	if int(node.Number) >= len(x.nodes) {
		return
	}
	for _, l := range x.nodes[node.Number].lists {
		x.markIfRoom(l)
	}
}

func (x *Index) markIfRoom(l *list) {
	if room := x.cluster.Room(l.node); l.group.size.Within(&room) {
		x.markDirty(l.group)
		if !l.withRoom {
			l.withRoom, l.group.withRoom = true, append(l.group.withRoom, l)
		}
		if !l.fresh {
			l.fresh, l.group.fresh = true, append(l.group.fresh, l)
		}
	}
}

func (x *Index) markDirty(g *Group) {
	if !g.dirty {
		g.dirty, x.dirtyGroups = true, append(x.dirtyGroups, g)
	}
}

// TakeDirtyGroups returns the groups that may have a new local placement.
func (x *Index) TakeDirtyGroups() []*Group {
	groups := slices.DeleteFunc(x.dirtyGroups, func(g *Group) bool {
		g.dirty = false
		return !g.Live()
	})
	x.dirtyGroups = nil
	return groups
}

// Local returns an ask of the group, and one of its hosts that has room now. It keeps to the matching if it can.
func (x *Index) Local(g *Group) (*state.Ask, *state.Node) {
	for ; len(g.matched) > 0; g.matched = g.matched[1:] {
		for r := g.matched[0]; len(r.matches) > 0; {
			node := r.matches[len(r.matches)-1]
			if x.usable(r, node) {
				return r.ask, node
			}
			x.removeMatch(r, node) // an ask that came before it in fair order has taken the room
		}
	}
	for i := range slices.Backward(g.withRoom) {
		switch l := g.withRoom[i]; {
		case l.live == 0 || !x.fits(g, l.node):
			l.withRoom, g.withRoom = false, slices.Delete(g.withRoom, i, i+1)
		case x.cluster.Accepts(l.requests[0].ask, l.node):
			return l.requests[0].ask, l.node
		}
	}
	return nil, nil
}

func (x *Index) fits(g *Group, node *state.Node) bool {
	room := x.cluster.Room(node)
	return g.size.Within(&room)
}

func (x *Index) usable(r *request, node *state.Node) bool {
	return x.fits(r.group, node) && x.cluster.Accepts(r.ask, node)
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
