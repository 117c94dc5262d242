// Package plan owns the question of when a waiting ask will have room at the latest.
//
// It goes by time limits: a container that has one frees its room by its end, and one that has none never does.
// A plan names no nodes. It counts how many of the ask's containers would fit at that time, so any room beyond
// what the ask needs may go to others for as long as they like.
package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// Plan is the earliest time at which some containers of an ask are sure to fit, and the room that there will be then.
type Plan struct {
	At time.Duration

	ask       *state.Ask
	need      int
	copies    int // how many fit on all the nodes
	index     *index.Index
	partition *state.Partition
	nodes     []*state.Node
	rooms     []room // for each of those
	limits    []limit
}

// room is what will be free on a node, and how many of the ask's containers fit in it.
type room struct {
	free   state.Vector
	copies int
	usable bool
}

// limit is what is left under a maximum that the ask must stay within, once it has its containers.
type limit struct {
	queue   *share.Queue
	perUser bool
	left    state.Vector // may be negative
}

// ending is a container that has a time limit.
type ending struct {
	at        time.Duration
	container *state.Container
}

// New plans for need containers of an ask on some nodes, of which some may be nil. It returns nil if that would have to
// wait for a container with no limit, or if the ask's rules may accept other nodes by then.
func New(x *index.Index, ask *state.Ask, nodes []*state.Node, need int) *Plan {
	partition := x.PartitionOf(ask)
	if partition.TimeLimited == 0 || ask.Grows != nil || ask.Gang() && len(ask.Placement.GetConstraints()) > 0 {
		return nil
	}
	p := &Plan{ask: ask, need: need, index: x, partition: partition.Partition, nodes: nodes, rooms: make([]room, len(nodes))}
	p.takeLimits(x.LeafOf(ask))
	endings, limited := make([]ending, 0, len(nodes)), !p.withinLimits()
	for i, node := range nodes {
		if node == nil || p.roomOn(node) != &p.rooms[i] || !node.Open() || !ask.Size.Within(&node.Capacity) || !x.Accepts(ask, node) {
			continue
		}
		r := &p.rooms[i]
		r.usable, r.free = true, node.Capacity.Minus(node.Used)
		if held := Held(ask, node); held < len(node.Reservations) {
			r.free = r.free.Minus(node.Reserved).Plus(ask.Size.Times(held))
		}
		r.copies = ask.Size.Copies(r.free)
		p.copies += r.copies
		endings = appendEndings(endings, node)
	}
	if limited { // room under a limit comes free on any node
		endings = endings[:0]
		for _, node := range partition.Nodes {
			endings = appendEndings(endings, node)
		}
	}
	slices.SortFunc(endings, func(a, b ending) int { return cmp.Compare(a.at, b.at) })
	for i, end := range endings {
		if p.Holds() && (i == 0 || end.at > p.At) {
			break
		}
		p.At = end.at
		p.count(end.container.App(), end.container.Node, end.container.Size())
	}
	if !p.Holds() || p.At == 0 {
		return nil
	}
	return p
}

// appendEndings adds the ends of the guaranteed containers on a node, which may be nil.
func appendEndings(endings []ending, node *state.Node) []ending {
	for i := 0; node != nil && i < len(node.Containers); i++ {
		c := node.Containers[i]
		if at, ok := c.EndsBy(); ok && !c.Opportunistic {
			endings = append(endings, ending{at, c})
		}
	}
	return endings
}

// roomOn returns nil for a node that is not among the plan's. Those are a whole partition, by slot, or a few.
func (p *Plan) roomOn(node *state.Node) *room {
	i := int(p.index.Slot(node))
	if i >= len(p.nodes) || p.nodes[i] != node {
		i = slices.Index(p.nodes, node)
	}
	if i < 0 {
		return nil
	}
	return &p.rooms[i]
}

// Held returns how many reservations an ask has on a node.
func Held(ask *state.Ask, node *state.Node) (n int) {
	for _, r := range node.Reservations {
		if r.Ask == ask {
			n++
		}
	}
	return n
}

func (p *Plan) takeLimits(leaf *share.Queue) {
	need := p.ask.Size.Times(p.need)
	if leaf.UserMax != queues.NoLimit {
		p.limits = append(p.limits, limit{leaf, true, leaf.UserMax.Minus(leaf.UsedBy(p.ask.App.User, leaf.Partition)).Minus(need)})
	}
	for q := leaf; q != nil; q = q.Parent {
		if q.Capped {
			p.limits = append(p.limits, limit{q, false, q.Max.Minus(q.Usage().Used).Minus(need)})
		}
	}
}

func (p *Plan) withinLimits() bool {
	return !slices.ContainsFunc(p.limits, func(l limit) bool { return p.ask.Size.Overlaps(state.Vector{}.Beyond(l.left)) })
}

// Holds reports whether the ask fits at the plan's time.
func (p *Plan) Holds() bool { return p.copies >= p.need && p.withinLimits() }

// Spare returns the room at the plan's time that the ask does not need, counted in its own containers.
func (p *Plan) Spare() state.Vector { return p.ask.Size.Times(p.copies - p.need) }

// CopiesOn returns how many of the ask's containers will fit on a node.
func (p *Plan) CopiesOn(node *state.Node) int {
	if r := p.roomOn(node); r != nil {
		return r.copies
	}
	return 0
}

// count adds room that an application has on a node to what is free at the plan's time. Negative room takes it away.
func (p *Plan) count(app *state.App, node *state.Node, amount state.Vector) {
	if node.Partition != p.partition {
		return
	}
	if r := p.roomOn(node); r != nil && r.usable {
		r.free = r.free.Plus(amount)
		copies := p.ask.Size.Copies(r.free)
		p.copies, r.copies = p.copies+copies-r.copies, copies
	}
	for i := range p.limits {
		l := &p.limits[i]
		if app.Queue.Within(l.queue.Queue) && (!l.perUser || app.User == p.ask.App.User) {
			l.left = l.left.Plus(amount)
		}
	}
}

// Granted follows a new container.
func (p *Plan) Granted(c *state.Container) {
	if at, ok := c.EndsBy(); !c.Opportunistic && (!ok || at > p.At) {
		p.count(c.App(), c.Node, state.Vector{}.Minus(c.Size()))
	}
}

// InTheWay returns those of some nodes on which containers of another ask would delay this one if they never ended.
// It takes them in turn, so the first get what room is spare.
func (p *Plan) InTheWay(other *state.Ask, nodes []*state.Node) (needed []*state.Node) {
	var taken []*state.Node
	for _, node := range nodes {
		p.count(other.App, node, state.Vector{}.Minus(other.Size))
		if p.Holds() {
			taken = append(taken, node)
		} else {
			p.count(other.App, node, other.Size)
			needed = append(needed, node)
		}
	}
	for _, node := range taken {
		p.count(other.App, node, other.Size)
	}
	return needed
}
