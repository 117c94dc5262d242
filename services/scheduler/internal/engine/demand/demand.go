// Package demand owns the order in which waiting asks are served.
//
// Asks are counts, so one for a million containers costs what one for a single container does. Asks of
// the same shape stand in one line, whatever their application. When a shape cannot be placed, its
// whole line is passed over in one step.
package demand

import (
	"iter"
	"maps"
	"slices"

	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
)

// Shape is all that decides whether an ask can be placed.
type Shape struct {
	Size   state.Vector
	Master bool
}

// ShapeOf returns the shape of an ask.
func ShapeOf(ask *state.Ask) Shape { return Shape{ask.Size, ask.Master()} }

// Rank orders applications: by priority, then by share, then by age.
type Rank struct {
	Priority int32
	Share    float64
	App      state.AppNumber
}

func (r Rank) before(o Rank) bool {
	switch {
	case r.Priority != o.Priority:
		return r.Priority > o.Priority
	case r.Share != o.Share:
		return r.Share < o.Share
	}
	return r.App < o.App
}

// Demand holds the asks that wait.
type Demand struct {
	order heap.Heap[*Line] // the lines that have an application that is not held
	lines map[Shape]*Line
	apps  map[*state.App]*client
	asks  map[*state.Ask]*entry
}

// Line is the asks of one shape.
type Line struct {
	heap.Place
	Search fit.Search

	shape  Shape
	groups heap.Heap[*group]
	users  int // its groups, counting the held ones, which are not in the heap
}

// client is an application with asks that wait.
type client struct {
	groups []*group
}

// group is one application's asks in one line.
type group struct {
	heap.Place
	line *Line
	rank Rank // a copy for each group, since a heap can follow only one changed key at a time
	asks heap.Heap[*entry]
}

type entry struct {
	heap.Place
	ask   *state.Ask
	group *group
}

func (a *entry) Before(b *entry) bool { return a.ask.Compare(b.ask) < 0 }

func (a *group) Before(b *group) bool {
	if a.rank != b.rank {
		return a.rank.before(b.rank)
	}
	return a.asks[0].Before(b.asks[0])
}

// Before orders lines by their first asks.
func (a *Line) Before(b *Line) bool { return a.groups[0].Before(b.groups[0]) }

// Head returns the ask whose turn it is in the line.
func (a *Line) Head() *state.Ask { return a.groups[0].asks[0].ask }

// New returns an empty demand.
func New() *Demand {
	return &Demand{lines: map[Shape]*Line{}, apps: map[*state.App]*client{}, asks: map[*state.Ask]*entry{}}
}

// First returns the first line that accept takes.
func (d *Demand) First(accept func(*Line) bool) (*Line, bool) { return d.order.First(accept) }

// Shapes yields the shapes that an application waits for.
func (d *Demand) Shapes(app *state.App) iter.Seq[Shape] {
	return func(yield func(Shape) bool) {
		if c := d.apps[app]; c != nil {
			for _, g := range c.groups {
				if !yield(g.line.shape) {
					return
				}
			}
		}
	}
}

// Asks yields every ask that waits, and whether it is held, in no particular order.
func (d *Demand) Asks() iter.Seq2[*state.Ask, bool] {
	return func(yield func(*state.Ask, bool) bool) {
		for e := range maps.Values(d.asks) {
			if !yield(e.ask, !e.group.Queued()) {
				return
			}
		}
	}
}

// Add makes an ask wait, if it does not yet. A [Demand.Rank] of its application must follow.
func (d *Demand) Add(ask *state.Ask) {
	if d.asks[ask] != nil {
		return
	}
	e := &entry{ask: ask, group: d.group(ask)}
	d.asks[ask] = e
	e.group.asks.Put(e)
	if e.group.Queued() {
		d.stand(e.group)
	}
}

func (d *Demand) group(ask *state.Ask) *group {
	shape := ShapeOf(ask)
	line := d.lines[shape]
	if line == nil {
		line = &Line{Search: fit.Search{Size: shape.Size}, shape: shape}
		d.lines[shape] = line
	}
	c := d.apps[ask.App]
	if c == nil {
		c = new(client)
		d.apps[ask.App] = c
	}
	if i := slices.IndexFunc(c.groups, func(g *group) bool { return g.line == line }); i >= 0 {
		return c.groups[i]
	}
	g := &group{line: line}
	c.groups = append(c.groups, g)
	line.users++
	return g
}

// Remove ends an ask's wait, if it waits.
func (d *Demand) Remove(ask *state.Ask) {
	e := d.asks[ask]
	if e == nil {
		return
	}
	delete(d.asks, ask)
	g := e.group
	if len(g.asks) > 1 {
		if g.asks.Remove(e); g.Queued() {
			d.stand(g)
		}
		return
	}
	d.leave(g)
	if g.line.users--; g.line.users == 0 {
		delete(d.lines, g.line.shape)
	}
	c := d.apps[ask.App]
	if c.groups = slices.DeleteFunc(c.groups, func(other *group) bool { return other == g }); len(c.groups) == 0 {
		delete(d.apps, ask.App)
	}
}

// RemoveAll ends the wait of all of an application's asks.
func (d *Demand) RemoveAll(app *state.App) {
	for c := d.apps[app]; c != nil; c = d.apps[app] {
		asks := c.groups[0].asks
		d.Remove(asks[len(asks)-1].ask)
	}
}

// Rank gives an application its place in every line. If it is held, only its master stays in line.
func (d *Demand) Rank(app *state.App, rank Rank, held bool) {
	c := d.apps[app]
	if c == nil {
		return
	}
	for _, g := range c.groups {
		if held && !g.line.shape.Master {
			d.leave(g)
		} else if !g.Queued() || g.rank != rank {
			g.rank = rank
			d.stand(g)
		}
	}
}

func (d *Demand) stand(g *group) {
	g.line.groups.Put(g)
	d.order.Put(g.line)
}

func (d *Demand) leave(g *group) {
	if g.line.groups.Remove(g); len(g.line.groups) == 0 {
		d.order.Remove(g.line)
	} else {
		d.order.Put(g.line)
	}
}
