package engine

import (
	"cmp"
	"slices"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
	"github.com/weftrm/weft/shared/ids"
)

// resting is the lines that have passed up their turn, and are out of the walk until there may be
// something better for them.
type resting struct {
	inRacks []*locality.Group // they take their racks, so they look at each pass
	slow    []*locality.Group // they take room that a pass leaves idle
	idle    bool              // the pass has come to that room
	inPass  bool
}

// cluster is the engine's indexes, as package locality sees them.
type cluster struct{ *Engine }

func (c cluster) Room(node *state.Node) state.Vector {
	s := &c.seats[node.Number]
	return s.pool.room.Free(s.slot)
}

func (c cluster) Accepts(ask *state.Ask, node *state.Node) bool {
	return !rules.Picky(ask) || c.filter.Refuses(ask, node) == rules.Accepted
}

// placesOf returns the places that are worth an ask's wait: never a host that is absent or too small.
// Gangs and opportunistic asks do not wait. A strict ask refuses other nodes by its rules, and has places to be matched.
func (e *Engine) placesOf(ask *state.Ask) (places locality.Places) {
	if ask.Locality() == weftv1.Locality_NONE || ask.Gang() || ask.Placement.GetOpportunistic() {
		return places
	}
	p := e.poolOf(ask)
	addRack := func(name string) {
		if !slices.Contains(places.Racks, name) && p.racks[name].holds(&ask.Size) && !ask.App.Blacklist.BarsRack(name) {
			places.Racks = append(places.Racks, name)
		}
	}
	for _, name := range ask.Hosts {
		host := e.state.Node(ids.Node(name))
		if host != nil && host.Open() && host.Partition == p.Partition && ask.Size.Within(&host.Capacity) &&
			!ask.App.Blacklist.Bars(host) && !rules.Shuns(ask, host) && rules.HasAttributes(ask, host) && !slices.Contains(places.Hosts, host) {
			places.Hosts = append(places.Hosts, host)
			addRack(host.Rack)
		}
	}
	for _, name := range ask.Placement.GetRacks() {
		addRack(name)
	}
	return places
}

// nearOf returns the part of an ask's shape that its places make.
func nearOf(ask *state.Ask, places locality.Places) demand.Near {
	near := demand.Near{Names: weftv1.Locality_NODE, Priority: ask.Priority, Waits: queues.WaitsOf(ask)}
	if len(places.Hosts) == 0 {
		near.Names, near.Waits = weftv1.Locality_RACK, queues.Waits{Rack: near.Waits.Node + near.Waits.Rack}
	}
	return near
}

// followNodes puts in line afresh the asks whose places have come, gone or changed.
func (e *Engine) followNodes() {
	var changed []*state.Ask
	for ask := range e.placed {
		if rules.Strict(ask) || !e.placesOf(ask).Equal(e.near.Places(ask)) {
			changed = append(changed, ask)
		}
	}
	slices.SortFunc(changed, func(a, b *state.Ask) int { return cmp.Or(cmp.Compare(a.App.Arrival, b.App.Arrival), a.Compare(b)) })
	for _, ask := range changed {
		e.dequeue(ask)
	}
	for _, ask := range changed {
		e.mirrorAsk(ask)
	}
}

// beginPass and endPass bracket the calls of Schedule that lead up to its having nothing left to do.
func (e *Engine) beginPass() {
	if !e.resting.inPass {
		e.resting.inPass = true
		e.wakeAll(&e.resting.inRacks)
	}
}

func (e *Engine) endPass() {
	e.resting.inPass, e.resting.idle = false, false
	e.near.RubOut()
}

// match wakes the groups that may have a new local placement, and pencils their asks in.
func (e *Engine) match() {
	groups := e.near.TakeStirred()
	// Earlier groups are never left without what they have matched, so the most deserving go first.
	slices.SortStableFunc(groups, func(a, b *locality.Group) int { return e.rankOf(a.App).Compare(e.rankOf(b.App)) })
	for _, g := range groups {
		if e.wake(g); holdOn(g.App) == demand.HoldNone {
			e.near.Match(g)
		}
	}
}

func (e *Engine) wake(g *locality.Group) {
	if g.Line.Rouse() {
		e.timers.Clear(timerKey{resting: g})
		e.mirrorRank(g.App)
	}
}

// wakeAll reports whether there was any group to wake.
func (e *Engine) wakeAll(groups *[]*locality.Group) bool {
	woken := *groups
	*groups = nil
	for _, g := range woken {
		e.wake(g)
	}
	return len(woken) > 0
}

// offerIdleRoom gives slow groups a second turn, once in a pass, when nobody else wants the room.
func (e *Engine) offerIdleRoom() bool {
	if e.resting.idle {
		return false
	}
	e.resting.idle = true
	for _, g := range e.resting.slow {
		g.Slow = false
	}
	return e.wakeAll(&e.resting.slow)
}

// localize turns a line's turn, at which there is room on some node, into an ask and a node as near to its
// data as it will take by now. If there is none, the line rests and it returns nil.
func (e *Engine) localize(g *locality.Group, anywhere *state.Node) (*state.Ask, *state.Node) {
	now, head := e.state.Now.Engine, g.Line.Head()
	if e.seats[anywhere.Number].pool == e.poolOf(head) { // else it would borrow, and its own nodes have no room
		if ask, node := e.near.Local(g); ask != nil {
			g.Hit(now)
			return ask, node
		}
	}
	hostless := len(e.near.Places(head).Hosts) == 0
	if !hostless {
		g.Miss(now)
	}
	idle := e.resting.idle && g.Lagging(now)
	takesRack := func(ask *state.Ask) bool {
		at, _ := g.Relaxes(ask, idle)
		return hostless || at <= now
	}
	if anywhere = e.unwanted(head, anywhere); takesRack(head) {
		if ask, node := e.inRack(g, anywhere, takesRack); ask != nil {
			if hostless {
				g.Hit(now)
			}
			return ask, node
		}
	}
	if hostless {
		g.Miss(now)
	}
	if _, at := g.Relaxes(head, idle); at <= now {
		return head, anywhere
	}
	e.rest(g, takesRack(head))
	return nil, nil
}

func (e *Engine) inRack(g *locality.Group, anywhere *state.Node, takes func(*state.Ask) bool) (*state.Ask, *state.Node) {
	head := g.Line.Head()
	p := e.poolOf(head)
	if anywhere.Partition == p.Partition {
		if ask := g.InRack(anywhere.Rack); ask != nil && takes(ask) {
			return ask, anywhere
		}
	}
	for name, ask := range g.Racks() {
		if !takes(ask) {
			continue
		}
		r := p.racks[name]
		for slot := range r.index().All(fit.Query{Size: &ask.Size, Pack: ask.App.Pack}) {
			if node := r.nodes[slot]; (cluster{e}).Accepts(ask, node) {
				return ask, node
			}
		}
	}
	return nil, nil
}

// rest takes a line out of the walk until one of its hosts gains room, or it may relax further.
func (e *Engine) rest(g *locality.Group, inRacks bool) {
	now, head := e.state.Now.Engine, g.Line.Head()
	rack, anywhere := g.Relaxes(head, false)
	idleRack, idleAnywhere := g.Relaxes(head, true)
	next := anywhere
	for _, at := range []time.Duration{rack, idleRack, idleAnywhere} {
		if at > now {
			next = min(next, at)
		}
	}
	g.Line.Rest()
	e.timers.Set(timerKey{resting: g}, next)
	if inRacks {
		e.resting.inRacks = append(e.resting.inRacks, g)
	}
	if idleRack <= now && g.Lagging(now) && !g.Slow {
		g.Slow, e.resting.slow = true, append(e.resting.slow, g)
	}
}

// unmatchedRoom returns a pool's room that no ask is matched to.
func (e *Engine) unmatchedRoom(p *pool) *fit.Index {
	for _, node := range e.near.TakeTouched() {
		s := &e.seats[node.Number]
		s.pool.unmatched.Set(s.slot, e.near.Unpencilled(node))
	}
	return &p.unmatched
}

// unwanted returns node or, if an ask that wants node is matched to its room, another with room.
func (e *Engine) unwanted(ask *state.Ask, node *state.Node) *state.Node {
	if e.isUnwanted(ask, node) {
		return node
	}
	p := e.seats[node.Number].pool
	for slot := range e.unmatchedRoom(p).All(e.query(p, ask)) {
		return p.nodes[slot]
	}
	return node
}

func (e *Engine) isUnwanted(ask *state.Ask, node *state.Node) bool {
	if e.near.Pencilled(node) == nil {
		return true
	}
	room := e.near.Unpencilled(node)
	return ask.Size.Within(&room)
}

// mostYounger bounds how much younger a rival may be, or a stream of them would starve an ask that names no place.
const mostYounger = time.Minute

// localRival returns an ask that is matched to the node, and that only a tie-break puts behind ask. Freed
// room goes first to an ask that wants it, but never against priorities or shares.
func (e *Engine) localRival(ask *state.Ask, at spot) *state.Ask {
	node := at.node
	rival := e.near.Pencilled(node)
	if rival == nil || slices.Contains(ask.Hosts, string(node.Name)) || e.isUnwanted(ask, node) || onHold(rival) {
		return nil
	}
	if room := (cluster{e}).Room(node); !rival.Size.Within(&room) || !e.givesWay(ask, rival, room) ||
		!(cluster{e}).Accepts(rival, node) || rules.Limit(e.leafOf(rival), rival).Blocked() {
		return nil
	}
	return rival
}

// givesWay reports whether rival may have some room in place of ask, whose turn it is.
func (e *Engine) givesWay(ask, rival *state.Ask, room state.Vector) bool {
	ours, theirs := ask.App, rival.App
	switch {
	case ask.Master() || ask.Grows != nil || ask.Gang() || rival.Outranked(ask) || rival.WaitingSince-ask.WaitingSince > mostYounger:
		return false
	case ours.Queue == theirs.Queue:
		return ours == theirs || ours.Queue.Spec.GetPolicy() == weftv1.QueueSpec_FAIR &&
			theirs.Used.Share(e.state.Capacity) <= ours.Used.Share(e.state.Capacity)
	case e.poolOf(ask) != e.poolOf(rival):
		return false
	}
	// The two queues must tie where their paths part, and whoever is first on the rival's side must give way too.
	ourSide, theirSide := e.leafOf(ask).Fork(e.leafOf(rival))
	if theirSide.Key() > ourSide.Key() {
		return false
	}
	first := theirSide.First(false, func(leaf *share.Queue) *demand.Line {
		return leaf.Lines.First(&demand.Bounds{All: room, Asleep: room}, func(*demand.Line) bool { return true })
	})
	return first != nil && (first == e.demand.Line(rival) || e.givesWay(first.Head(), rival, room))
}
