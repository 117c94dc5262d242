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
	cluster Cluster
	groups  map[*demand.Line]*Group
	wants   map[*state.Ask]*want
	sites   []site   // by node
	stirred []*Group // since they were last matched, a node that they want has gained room, or they have new asks

	matching
	touched []*state.Node // since they were last taken, their unpencilled room may have changed
}

// site is what is known of one node.
type site struct {
	lists []*list // a list for each group that wants it

	pencils []*want // the asks that are matched to it, once for each container
	held    state.Vector
	visited uint64
	touched bool
}

// Group is the asks of one line.
type Group struct {
	App  *state.App
	Line *demand.Line
	Delay
	Slow bool // for the caller: it is on the list for idle room

	size    state.Vector
	asks    int
	pending int64
	byHost  map[*state.Node]*list
	byRack  map[string]*list
	racks   []*list // the same, in a fixed order
	hot     []*list // the hosts that may have room; any that has is among them
	fresh   []*list // those of them that have gained room or asks since the group was last matched
	matched []*want // those with pencils, in the order in which they got them
	stirred bool
}

// list is the asks of a group that want one node or rack, oldest first.
type list struct {
	group      *Group
	node       *state.Node
	rack       string
	wants      []*want // some may have left
	live       int
	index      int // in its site's lists, or its group's racks
	hot, fresh bool
}

type want struct {
	ask     *state.Ask
	group   *Group // nil once it has left
	places  Places
	pending int32
	pencils []*state.Node
}

// New returns an empty index.
func New(c Cluster) *Index {
	return &Index{cluster: c, groups: map[*demand.Line]*Group{}, wants: map[*state.Ask]*want{}}
}

// Group returns the group of a line, or nil if its asks name no places.
func (x *Index) Group(line *demand.Line) *Group { return x.groups[line] }

// Places returns what an ask was added with. It is empty if the ask is not in the index.
func (x *Index) Places(ask *state.Ask) Places {
	if w := x.wants[ask]; w != nil {
		return w.places
	}
	return Places{}
}

func (x *Index) site(node *state.Node) *site {
	for int(node.Number) >= len(x.sites) {
		x.sites = append(x.sites, site{})
	}
	return &x.sites[node.Number]
}

// Add puts in an ask that stands in line.
func (x *Index) Add(ask *state.Ask, line *demand.Line, places Places, waits queues.Waits) {
	g := x.groups[line]
	if g == nil {
		g = &Group{App: ask.App, Line: line, size: ask.Size, byHost: map[*state.Node]*list{}, byRack: map[string]*list{}}
		g.Waits, x.groups[line] = waits, g
	}
	w := &want{ask: ask, group: g, places: places}
	x.wants[ask] = w
	g.asks++
	for _, node := range places.Hosts {
		l := g.byHost[node]
		if l == nil {
			s := x.site(node)
			l = &list{group: g, node: node, index: len(s.lists)}
			g.byHost[node], s.lists = l, append(s.lists, l)
		}
		l.add(w)
	}
	for _, rack := range places.Racks {
		l := g.byRack[rack]
		if l == nil {
			l = &list{group: g, rack: rack, index: len(g.racks)}
			g.byRack[rack], g.racks = l, append(g.racks, l)
		}
		l.add(w)
	}
	x.Recount(ask)
}

// Recount follows a change in how many containers an ask waits for.
func (x *Index) Recount(ask *state.Ask) {
	w := x.wants[ask]
	if w == nil {
		return
	}
	if ask.Pending() > w.pending {
		for _, node := range w.places.Hosts {
			x.heat(w.group.byHost[node])
		}
		x.stir(w.group)
	}
	w.group.pending += int64(ask.Pending() - w.pending)
	for w.pending = ask.Pending(); len(w.pencils) > int(w.pending); {
		x.erase(w, w.pencils[len(w.pencils)-1])
	}
}

// Remove takes an ask out, if it is in. It returns the group, if that was its last ask.
func (x *Index) Remove(ask *state.Ask) (emptied *Group) {
	w := x.wants[ask]
	if w == nil {
		return nil
	}
	for len(w.pencils) > 0 {
		x.erase(w, w.pencils[len(w.pencils)-1])
	}
	g := w.group
	delete(x.wants, ask)
	w.group, g.pending = nil, g.pending-int64(w.pending)
	for _, node := range w.places.Hosts {
		if l := g.byHost[node]; l.drop() {
			delete(g.byHost, node)
			x.site(node).lists = l.outOf(x.site(node).lists)
		}
	}
	for _, rack := range w.places.Racks {
		if l := g.byRack[rack]; l.drop() {
			delete(g.byRack, rack)
			g.racks = l.outOf(g.racks)
		}
	}
	if g.asks--; g.asks > 0 {
		return nil
	}
	delete(x.groups, g.Line)
	return g
}

// Live reports whether the group still has asks.
func (g *Group) Live() bool { return g.asks > 0 }

func (l *list) add(w *want) {
	l.wants = append(l.wants, w)
	l.live++
}

// drop follows the leaving of one ask, and reports whether none is left.
func (l *list) drop() bool {
	for l.live--; len(l.wants) > 0 && l.wants[0].group == nil; {
		l.wants = l.wants[1:]
	}
	if len(l.wants) > 2*l.live {
		l.wants = slices.DeleteFunc(l.wants, func(w *want) bool { return w.group == nil })
	}
	return l.live == 0
}

func (l *list) outOf(lists []*list) []*list {
	last := len(lists) - 1
	lists[l.index] = lists[last]
	lists[l.index].index, lists[last] = l.index, nil
	return lists[:last]
}

// Gained tells the groups that want a node that it has more room.
func (x *Index) Gained(node *state.Node) {
	if int(node.Number) >= len(x.sites) {
		return
	}
	for _, l := range x.sites[node.Number].lists {
		x.heat(l)
	}
}

func (x *Index) heat(l *list) {
	if room := x.cluster.Room(l.node); l.group.size.Within(&room) {
		if x.stir(l.group); !l.hot {
			l.hot, l.group.hot = true, append(l.group.hot, l)
		}
		if !l.fresh {
			l.fresh, l.group.fresh = true, append(l.group.fresh, l)
		}
	}
}

func (x *Index) stir(g *Group) {
	if !g.stirred {
		g.stirred, x.stirred = true, append(x.stirred, g)
	}
}

// TakeStirred returns the groups that may have a new local placement.
func (x *Index) TakeStirred() []*Group {
	groups := slices.DeleteFunc(x.stirred, func(g *Group) bool {
		g.stirred = false
		return !g.Live()
	})
	x.stirred = nil
	return groups
}

// Local returns an ask of the group, and one of its hosts that has room now. It keeps to the matching if it can.
func (x *Index) Local(g *Group) (*state.Ask, *state.Node) {
	for ; len(g.matched) > 0; g.matched = g.matched[1:] {
		for w := g.matched[0]; len(w.pencils) > 0; {
			node := w.pencils[len(w.pencils)-1]
			if x.usable(w, node) {
				return w.ask, node
			}
			x.erase(w, node) // an ask that came before it in fair order has taken the room
		}
	}
	for i := range slices.Backward(g.hot) {
		switch l := g.hot[i]; {
		case l.live == 0 || !x.fits(g, l.node):
			l.hot, g.hot = false, slices.Delete(g.hot, i, i+1)
		case x.cluster.Accepts(l.wants[0].ask, l.node):
			return l.wants[0].ask, l.node
		}
	}
	return nil, nil
}

func (x *Index) fits(g *Group, node *state.Node) bool {
	room := x.cluster.Room(node)
	return g.size.Within(&room)
}

func (x *Index) usable(w *want, node *state.Node) bool {
	return x.fits(w.group, node) && x.cluster.Accepts(w.ask, node)
}

// Racks yields each rack that the group wants, with the oldest ask that does.
func (g *Group) Racks() iter.Seq2[string, *state.Ask] {
	return func(yield func(string, *state.Ask) bool) {
		for _, l := range g.racks {
			if !yield(l.rack, l.wants[0].ask) {
				return
			}
		}
	}
}

// InRack returns the oldest ask of the group that wants a rack, or nil.
func (g *Group) InRack(rack string) *state.Ask {
	if l := g.byRack[rack]; l != nil {
		return l.wants[0].ask
	}
	return nil
}
