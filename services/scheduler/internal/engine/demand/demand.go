// Package demand owns the order in which waiting asks are served.
//
// Asks are counts, so one for a million containers costs what one for a single container does. Asks of
// the same shape stand in one line, whatever their application. When a shape cannot be placed, its
// whole line is passed over in one step.
package demand

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
	"github.com/weftrm/weft/shared/ids"
)

// Shape is all that decides whether an ask can be placed.
type Shape struct {
	Leaf     *Leaf
	Size     state.Vector
	Master   bool
	Isolated bool // its next container is for a suspect

	// Each of these is set only where it matters, so that most asks share few lines.
	Queue *state.Queue // in a leaf that queues share
	User  ids.User     // under a limit for each user
	App   *state.App   // if the ask refuses some nodes
	Rules string       // and by what rules
	Near  Near         // for an ask that waits for places
	Alone *state.Ask   // a gang, a resize or an isolated ask, which no other ask is like
}

// Near is what asks must share, besides their application, for any of them to take another's turn.
type Near struct {
	Names    weftv1.Locality_Value // hosts, or only racks
	Priority int32
	Waits    queues.Waits
}

// Memo is what the engine remembers of its tries for a shape, so as not to repeat them.
type Memo struct {
	Home fit.Search
	Away map[*fit.Index]*fit.Search
	Tags uint64 // the version of the tags that the searches were made under

	Round  uint64 // of preemption, in which it last found no victims
	Cursor int    // the slot at which that search goes on

	Members, Short int          // of a gang that missed: its size, and how many it had no room for
	Offered        state.Vector // and what its pool had offered by then

	Checked     uint64 // the version of the cluster that Unplaceable is about
	Unplaceable string
}

// In returns the search of an index other than the shape's own.
func (m *Memo) In(index *fit.Index) *fit.Search {
	if m.Away[index] == nil {
		if m.Away == nil {
			m.Away = map[*fit.Index]*fit.Search{}
		}
		m.Away[index] = new(fit.Search)
	}
	return m.Away[index]
}

// Rank orders applications: by priority, then by share, then by age.
type Rank struct {
	Priority int32
	Share    float64
	Arrival  state.Arrival
}

// Compare is negative if r is served first.
func (r Rank) Compare(o Rank) int {
	switch {
	case r.Priority != o.Priority:
		return cmp.Compare(o.Priority, r.Priority)
	case r.Share < o.Share:
		return -1
	case r.Share > o.Share:
		return 1
	}
	return cmp.Compare(r.Arrival, o.Arrival)
}

// Demand holds the asks that wait.
type Demand struct {
	lines map[Shape]*Line
	apps  map[*state.App]*client
	asks  map[*state.Ask]*entry

	resizes, gangs int
	weights        rand.PCG // balance the leaves, and have no effect on order
}

// Line is the asks of one shape.
type Line struct {
	branch
	rank    Rank       // of its first group
	head    *state.Ask // and that group's first ask
	asleep  bool
	resting bool
	shape   Shape
	Memo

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
	asks queue
}

func (g *group) Before(other *group) bool { return g.rank.Compare(other.rank) < 0 }

func (a *Line) before(b *Line) bool {
	if a.rank != b.rank {
		return a.rank.Compare(b.rank) < 0
	}
	return a.head.Compare(b.head) < 0
}

// Head returns the ask whose turn it is in the line.
func (a *Line) Head() *state.Ask { return a.head }

// Isolated returns that part of the line's shape.
func (a *Line) Isolated() bool { return a.shape.Isolated }

// Rest takes a line of one application out of its leaf.
func (a *Line) Rest() {
	a.resting = true
	a.groups[0].leave()
}

// Rouse undoes [Line.Rest], and reports whether the line was resting. A [Demand.Rank] of its application must follow.
func (a *Line) Rouse() (was bool) {
	was, a.resting = a.resting, false
	return was
}

// Resting reports whether the line is out of its leaf by [Line.Rest].
func (a *Line) Resting() bool { return a.resting }

// New returns an empty demand.
func New() *Demand {
	return &Demand{lines: map[Shape]*Line{}, apps: map[*state.App]*client{}, asks: map[*state.Ask]*entry{}}
}

// Line returns the line that an ask stands in, or nil.
func (d *Demand) Line(ask *state.Ask) *Line {
	if e := d.asks[ask]; e != nil {
		return e.group.line
	}
	return nil
}

// Resizes returns how many of the asks that wait are resizes.
func (d *Demand) Resizes() int { return d.resizes }

// Gangs returns how many of the asks that wait are gangs.
func (d *Demand) Gangs() int { return d.gangs }

func (d *Demand) count(ask *state.Ask, sign int) {
	if ask.Grows != nil {
		d.resizes += sign
	} else if ask.Gang() {
		d.gangs += sign
	}
}

// Heads yields an application's first ask of each shape.
func (d *Demand) Heads(app *state.App) iter.Seq[*state.Ask] {
	return func(yield func(*state.Ask) bool) {
		if c := d.apps[app]; c != nil {
			for _, g := range c.groups {
				if !yield(g.asks.first()) {
					return
				}
			}
		}
	}
}

// Standing is how an ask waits.
type Standing struct {
	Shape Shape
	Rank  Rank
	Held  bool
}

// Asks yields every ask that waits, in no particular order.
func (d *Demand) Asks() iter.Seq2[*state.Ask, Standing] {
	return func(yield func(*state.Ask, Standing) bool) {
		for ask, e := range d.asks {
			standing := Standing{Shape: e.group.line.shape, Held: !e.group.Queued()}
			if !standing.Held {
				standing.Rank = e.group.rank
			}
			if !yield(ask, standing) {
				return
			}
		}
	}
}

// Add makes an ask wait that does not yet. A [Demand.Rank] of its application must follow.
func (d *Demand) Add(ask *state.Ask, shape Shape) {
	e := &entry{ask: ask, group: d.group(ask.App, shape)}
	d.asks[ask] = e
	d.count(ask, 1)
	e.group.asks.add(e)
	if e.group.Queued() && e.group.asks.first() == ask {
		e.group.stand()
	}
}

func (d *Demand) group(app *state.App, shape Shape) *group {
	c := d.apps[app]
	if c == nil {
		c = new(client)
		d.apps[app] = c
	}
	if n := len(c.groups); n > 0 && c.groups[n-1].line.shape == shape { // as it mostly is
		return c.groups[n-1]
	}
	line := d.lines[shape]
	if line == nil {
		line = &Line{shape: shape, branch: branch{weight: d.weights.Uint64()}}
		d.lines[shape] = line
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
	d.count(ask, -1)
	g := e.group
	if g.asks.size > 1 {
		// Groups in a line are of different applications, so only the line's own place can change.
		if g.asks.remove(e); g.line.head == ask && g.Queued() {
			g.line.moved()
		}
		return
	}
	g.leave()
	if g.line.users--; g.line.users == 0 {
		delete(d.lines, g.line.shape)
	}
	c := d.apps[ask.App]
	if c.groups = slices.DeleteFunc(c.groups, func(other *group) bool { return other == g }); len(c.groups) == 0 {
		delete(d.apps, ask.App)
	}
}

// Any returns one of the asks that an application waits for, or nil.
func (d *Demand) Any(app *state.App) *state.Ask {
	if c := d.apps[app]; c != nil {
		return c.groups[len(c.groups)-1].asks.first()
	}
	return nil
}

// Waits reports whether an application has any ask that waits.
func (d *Demand) Waits(app *state.App) bool { return d.apps[app] != nil }

// Hold says which of an application's asks are kept out of line.
type Hold int

// The holds.
const (
	HoldNone Hold = iota
	HoldTasks
	HoldAll
)

// Rank gives an application its place in every line.
func (d *Demand) Rank(app *state.App, hold Hold, rankIn func(*Leaf) Rank) {
	c := d.apps[app]
	if c == nil {
		return
	}
	for _, g := range c.groups {
		if shape := &g.line.shape; hold == HoldAll || hold == HoldTasks && !shape.Master || g.line.resting {
			g.leave()
		} else if rank := rankIn(shape.Leaf); !g.Queued() || g.rank != rank {
			g.rank = rank
			g.stand()
		}
	}
}

func (g *group) stand() {
	g.line.groups.Put(g)
	g.line.moved()
}

func (g *group) leave() {
	if g.Queued() {
		g.line.groups.Remove(g)
		g.line.moved()
	}
}
