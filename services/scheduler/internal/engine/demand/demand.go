// Package demand owns the order in which waiting asks are served.
//
// Asks are counts, so one for a million containers costs what one for a single container does. Asks of the
// same [Shape] form one equivalence [Class], whatever their application. When its first ask cannot be
// placed, the whole class is passed over in one step. A class keeps its users in order, and each user's applications,
// so a change in what a user has moves none of those.
//
// A waiting ask is either eligible or held. Only eligible ones are in a [Set], where searches find them. An ask
// is held while its application may not be served (a [Hold]), or while its class is delayed for locality.
//
// An ask that a queue's maximum holds back is on no list for that limit. A leaf's classes are in a tree by size, and a
// search passes over all that are larger than the queue's headroom together, so nothing has to wake them.
package demand

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/askmap"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
	"github.com/weftrm/weft/shared/ids"
)

// Shape is all that decides whether an ask can be placed.
type Shape struct {
	Set      *Set
	Size     state.Vector
	Master   bool
	Isolated bool // its next container is for a suspect

	TimeLimit time.Duration

	// Each of these is set only where it matters, so that most asks share few classes.
	Queue    *state.Queue  // in a set that several queues share
	User     ids.User      // under a limit for each user
	App      *state.App    // if the nodes that the ask refuses depend on that
	Rules    string        // by which it refuses them
	EndsBy   time.Duration // the end of its application's lifetime, while there are maintenance windows
	Locality Locality      // for an ask that waits for places
	Unique   *state.Ask    // a gang, a resize or an isolated ask, which no other ask is like
}

// Locality is what asks must share, besides their application, for any of them to take another's turn.
type Locality struct {
	Names    weftv1.Locality_Value // hosts, or only racks
	Priority int32
	Waits    queues.Waits
}

// Cache is what earlier tries to place a class found, so that they are not repeated.
type Cache struct {
	Own          fit.Search // of its partition's free room
	Others       map[*fit.Index]*fit.Search
	RulesVersion uint64 // what [rules.Filter.Version] was during those searches

	PreemptionRound  uint64 // in which it last found no victims
	PreemptionCursor int    // the slot at which that search goes on

	// Of a gang that did not fit: its size, how many members had no room, and its partition's Offered then.
	GangSize, GangShort int
	GangOffered         state.Vector

	Unplaceable        string // why no known node could ever hold it
	UnplaceableVersion uint64 // of the indexes, when that was worked out
}

// In returns the search of an index other than the shape's own.
func (c *Cache) In(index *fit.Index) *fit.Search {
	if c.Others[index] == nil {
		if c.Others == nil {
			c.Others = map[*fit.Index]*fit.Search{}
		}
		c.Others[index] = new(fit.Search)
	}
	return c.Others[index]
}

// Demand holds the asks that wait.
type Demand struct {
	classes map[Shape]*Class
	apps    map[*state.App]*appGroups
	users   map[*state.Member]*userGroups
	asks    askmap.Map[*entry]

	resizes, gangs int
	weights        rand.PCG // balance the sets' trees, and have no effect on order
}

// Class is the asks of one shape.
type Class struct {
	branch
	rank    Rank       // of its first group
	head    *state.Ask // and that group's first ask
	missed  bool
	delayed bool
	shape   Shape
	Cache

	users     heap.Heap[*userGroup]
	userCount int // its user groups, counting the held ones, which are not in the heap
}

// appGroups is an application with asks that wait.
type appGroups struct {
	groups []*group
	user   *userGroups
}

// group is one application's asks in one class.
type group struct {
	heap.Place
	class *Class
	user  *userGroup
	rank  Rank // without its User; a copy for each group, since a heap can follow only one changed key at a time
	asks  queue
}

func (g *group) Before(other *group) bool { return g.rank.compare(&other.rank) < 0 }

func (c *Class) before(b *Class) bool {
	if c.rank != b.rank {
		return c.rank.compare(&b.rank) < 0
	}
	return c.head.Compare(b.head) < 0
}

// Compare is negative if the class is served before another of its set.
func (c *Class) Compare(b *Class) int {
	if c.before(b) {
		return -1
	} else if b.before(c) {
		return 1
	}
	return 0
}

// Waiting reports whether any of its asks is eligible.
func (c *Class) Waiting() bool { return c.inSet }

// Head returns the ask whose turn it is in the class.
func (c *Class) Head() *state.Ask { return c.head }

// Rank returns that of the ask's application.
func (c *Class) Rank() Rank { return c.rank }

// Set returns that part of the class's shape.
func (c *Class) Set() *Set { return c.shape.Set }

// Isolated returns that part of the class's shape.
func (c *Class) Isolated() bool { return c.shape.Isolated }

// Delay holds a class of one application, which waits for room nearer to its data.
func (c *Class) Delay() {
	c.delayed = true
	c.users[0].groups[0].leave()
}

// Resume undoes [Class.Delay]. A [Demand.Rank] of its application must follow.
func (c *Class) Resume() { c.delayed = false }

// Delayed reports whether the class is held by [Class.Delay].
func (c *Class) Delayed() bool { return c.delayed }

// New returns an empty demand.
func New() *Demand {
	return &Demand{classes: map[Shape]*Class{}, apps: map[*state.App]*appGroups{}, users: map[*state.Member]*userGroups{}}
}

// Class returns the class that an ask is in, or nil.
func (d *Demand) Class(ask *state.Ask) *Class {
	if e := d.asks.Get(ask); e != nil {
		return e.group.class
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

// Shapes returns how many shapes an application's asks have.
func (d *Demand) Shapes(app *state.App) int {
	if c := d.apps[app]; c != nil {
		return len(c.groups)
	}
	return 0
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

// Position is where an ask waits.
type Position struct {
	Shape Shape
	Rank  Rank
	Held  bool
}

// Asks yields every ask that waits, in no particular order.
func (d *Demand) Asks() iter.Seq2[*state.Ask, Position] {
	return func(yield func(*state.Ask, Position) bool) {
		for ask, e := range d.asks.All() {
			position := Position{Shape: e.group.class.shape, Held: !e.group.Queued()}
			if !position.Held {
				position.Rank = e.group.rank
				position.Rank.User = e.group.user.rank.User
			}
			if !yield(ask, position) {
				return
			}
		}
	}
}

// Add makes an ask wait that does not yet. A [Demand.Rank] of its application must follow.
func (d *Demand) Add(ask *state.Ask, shape Shape) {
	e := &entry{ask: ask, group: d.group(ask.App, shape)}
	d.asks.Add(ask, e)
	d.count(ask, 1)
	e.group.asks.add(e)
	if e.group.Queued() && e.group.asks.first() == ask {
		e.group.enter()
	}
}

func (d *Demand) group(app *state.App, shape Shape) *group {
	c := d.apps[app]
	if c == nil {
		c = &appGroups{user: d.userGroupsOf(app.Member)}
		d.apps[app] = c
	}
	if n := len(c.groups); n > 0 && c.groups[n-1].class.shape == shape { // as it mostly is
		return c.groups[n-1]
	}
	class := d.classes[shape]
	if class == nil {
		class = &Class{shape: shape, branch: branch{weight: d.weights.Uint64()}}
		d.classes[shape] = class
	}
	if i := slices.IndexFunc(c.groups, func(g *group) bool { return g.class == class }); i >= 0 {
		return c.groups[i]
	}
	g := &group{class: class, user: c.user.join(class)}
	c.groups = append(c.groups, g)
	return g
}

// Remove ends an ask's wait, if it waits.
func (d *Demand) Remove(ask *state.Ask) {
	e := d.asks.Take(ask)
	if e == nil {
		return
	}
	d.count(ask, -1)
	g := e.group
	if g.asks.size > 1 {
		// Groups in a class are of different applications, so only the class's own place can change.
		g.asks.remove(e)
		if g.class.head == ask && g.Queued() {
			g.class.moved()
		}
		return
	}
	g.leave()
	c := d.apps[ask.App]
	d.dropGroup(c.user, g.user)
	c.groups = slices.DeleteFunc(c.groups, func(other *group) bool { return other == g })
	if len(c.groups) == 0 {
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

// Hold says which of an application's asks are not eligible.
type Hold int

// The holds.
const (
	HoldNone Hold = iota
	HoldTasks
	HoldAll
)

// Rank gives an application its place in every class. If that changes its user's, [Demand.RankUser] must follow.
func (d *Demand) Rank(app *state.App, hold Hold, rankIn func(*Set) Rank) {
	c := d.apps[app]
	if c == nil {
		return
	}
	for _, g := range c.groups {
		shape := &g.class.shape
		if hold == HoldAll || hold == HoldTasks && !shape.Master || g.class.delayed {
			g.leave()
			continue
		}
		rank := rankIn(shape.Set)
		user := rank.User
		rank.User = UserRank{}
		if !g.Queued() || g.rank != rank || g.user.rank.User != user {
			g.rank, g.user.rank.User = rank, user
			g.enter()
		}
	}
}

func (g *group) enter() {
	g.user.groups.Put(g)
	g.user.moved()
}

func (g *group) leave() {
	if g.Queued() {
		g.user.groups.Remove(g)
		g.user.moved()
	}
}
