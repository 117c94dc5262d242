package engine

import (
	"iter"
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
	"github.com/weftrm/weft/shared/ids"
)

// spot is where one grant to an ask would go: a node, or for a gang a node for each member.
type spot struct {
	node *state.Node
	gang []*state.Node
}

// place serves the first ask in fair order for which there is room, and reports whether there was one.
// Named partitions go first, so that their own asks come before those that borrow.
func (e *Engine) place() bool {
	e.match()
	for _, p := range slices.Backward(e.pools) {
		if e.placeIn(p) {
			return true
		}
	}
	return false
}

func (e *Engine) placeIn(p *pool) bool {
	if !p.tree.Root.Waiting() || e.reach(p).IsZero() {
		return false
	}
	var at spot
	full := e.demand.Resizes() > 0 || p.Open == 0 // a queue at its maximum can still have those, or borrow
	line := p.tree.Root.First(full, func(leaf *share.Queue) *demand.Line { return e.search(p, &leaf.Lines, leaf.Headroom(), &at) })
	if line == nil {
		return false
	}
	ask := line.Head()
	if g := e.near.Group(line); g == nil {
		at = e.refine(ask, at)
	} else if ask, at.node = e.localize(g, at.node); ask == nil {
		return true
	}
	if e.reserveAhead(at, line) {
		return true
	}
	if rival := e.localRival(ask, at); rival != nil {
		e.near.Group(e.demand.Line(rival)).Hit(e.state.Now.Engine)
		ask = rival
	}
	e.grant(ask, at)
	return true
}

// reach returns a size that nothing placeable in a pool is above.
func (e *Engine) reach(p *pool) state.Vector {
	if e.demand.Resizes()+e.held.Resizes() > 0 { // a resize can use what no new container can
		return queues.NoLimit
	}
	most := p.room.Most()
	for _, lender := range e.shared {
		if p.Number == 0 {
			most = most.Max(lender.room.Most())
		}
	}
	return most
}

// search returns the first line of a leaf that can be placed, and sets at to where.
//
// A plain line that has missed is put to sleep. It is looked at again only if it is no larger than some
// node that has gained room since, so a release costs the same however many sizes are waiting.
func (e *Engine) search(p *pool, leaf *demand.Leaf, headroom state.Vector, at *spot) *demand.Line {
	lends := p.Number == 0 && len(e.shared) > 0
	bounds := demand.Bounds{All: e.reach(p), Asleep: p.room.Gained(&leaf.Drained)}
	if lends {
		bounds.Asleep = bounds.All
	} else {
		bounds.All = bounds.All.Min(headroom)
	}
	line := leaf.First(&bounds, func(line *demand.Line) bool {
		ask := line.Head()
		if line.Asleep() {
			line.Home.Skip(&leaf.Drained)
		}
		found, ok := e.find(p, ask, &line.Memo)
		if ok {
			*at = found
		} else {
			plain := !lends && !ask.Gang() && !ask.Master() && len(ask.Placement.GetConstraints()) == 0
			line.SetAsleep(plain && p.room.Unchanged(&line.Home))
		}
		return ok
	})
	if line == nil && bounds.Asleep.Within(&bounds.All) { // or some were passed over for their queue's maximum
		p.room.Park(&leaf.Drained)
	}
	return line
}

// find looks for room that is not reserved, within the ask's limits. It changes only the memo.
func (e *Engine) find(p *pool, ask *state.Ask, memo *demand.Memo) (spot, bool) {
	e.freshen(ask, memo)
	lenders := e.lenders(ask)
	if p.room.Unchanged(&memo.Home) && len(lenders) == 0 || p.Open > 0 && rules.Limit(p.tree.Of(ask.App.Queue), ask).Blocked() {
		return spot{}, false
	}
	switch {
	case ask.Grows != nil:
		room := roomFor(ask, ask.Grows.Node)
		return spot{node: ask.Grows.Node}, ask.Size.Within(&room)
	case ask.Placement.GetStrict() == weftv1.Locality_NODE && !ask.Gang():
		for host := range e.hostsWithRoom(p, &p.room, ask) {
			return spot{node: host}, true
		}
		return spot{}, false
	case ask.Gang():
		if len(ask.Reservations) > 0 {
			return spot{}, false // review has tried it, with the room that it holds
		}
		at, ok := e.findGang(p, ask, memo)
		if !ok {
			p.room.Park(&memo.Home)
		}
		return at, ok
	}
	if slot, ok := p.room.Find(&memo.Home, e.query(p, ask)); ok {
		return spot{node: p.nodes[slot]}, true
	}
	for _, lender := range lenders {
		if !rules.Limit(lender.tree.Of(ask.App.Queue), ask).Blocked() {
			if slot, ok := lender.room.Find(memo.In(&lender.room), e.query(lender, ask)); ok {
				return spot{node: lender.nodes[slot]}, true
			}
		}
	}
	return spot{}, false
}

// freshen forgets an ask's misses if the tags that it depends on have changed.
func (e *Engine) freshen(ask *state.Ask, memo *demand.Memo) {
	if version := e.filter.Version(ask); version != memo.Tags {
		memo.Home, memo.Away, memo.Tags = fit.Search{}, nil, version
	}
}

func (e *Engine) query(p *pool, ask *state.Ask) fit.Query {
	q := fit.Query{Size: &ask.Size, Pack: ask.App.Pack}
	if rules.Picky(ask) {
		q.Accept = func(slot fit.Slot) bool { return e.filter.Refuses(ask, p.nodes[slot]) == rules.Accepted }
	}
	return q
}

// refine swaps a node that will do for one that the ask prefers, if that has room too. Preferences are not
// part of a shape, so they cost nothing until an ask's turn has come.
func (e *Engine) refine(ask *state.Ask, at spot) spot {
	if ask.Grows != nil {
		return at
	}
	if at.gang != nil {
		return e.refineGang(ask, at)
	}
	p := e.seats[at.node.Number].pool
	for host := range e.hostsWithRoom(p, &p.room, ask) {
		return spot{node: host}
	}
	if avoided := ask.App.Avoided; ask.Master() && slices.Contains(avoided, at.node) {
		for slot := range p.room.All(e.query(p, ask)) {
			if !slices.Contains(avoided, p.nodes[slot]) {
				return spot{node: p.nodes[slot]}
			}
		}
		return at
	}
	return spot{node: e.unwanted(ask, at.node)}
}

// hostsWithRoom yields those of an ask's hosts that could take a container now.
func (e *Engine) hostsWithRoom(p *pool, index *fit.Index, ask *state.Ask) iter.Seq[*state.Node] {
	return func(yield func(*state.Node) bool) {
		for _, name := range ask.Hosts {
			host := e.state.Node(ids.Node(name))
			if host == nil || host.Partition != p.Partition {
				continue
			}
			if free := index.Free(e.seats[host.Number].slot); ask.Size.Within(&free) && e.filter.Refuses(ask, host) == rules.Accepted && !yield(host) {
				return
			}
		}
	}
}

// grant gives an ask its spot, and ends the reservations that it then has no use for.
func (e *Engine) grant(ask *state.Ask, at spot) {
	if ask.Step() == int(ask.Pending()) {
		e.unreserveAll(ask)
	} else if i := slices.IndexFunc(ask.Reservations, func(r *state.Reservation) bool { return r.Node == at.node }); i >= 0 {
		e.unreserve(ask.Reservations[i], gone)
	}
	switch {
	case ask.Grows != nil:
		e.resized(ask.Grows, ask.Grows.Guaranteed().Plus(ask.Size), false)
	case at.gang != nil:
		for _, node := range at.gang {
			e.grantOn(ask, node)
		}
	default:
		e.grantOn(ask, at.node)
	}
}

func (e *Engine) grantOn(ask *state.Ask, node *state.Node) {
	app := ask.App
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerGranted{ContainerGranted: &journalpb.ContainerGranted{
		App: app.ID.Number, Container: int64(max(app.LastContainer, e.ceilings[app.ID], ids.EpochStart(e.state.Epoch)) + 1),
		Ask: int64(ask.ID), Node: int32(node.Number), Locality: e.state.LocalityOn(ask, node),
		Suspect: rules.Suspect(app, ask.Task(ask.NextIndex())),
		Queued:  ask.Launch != nil && mustQueue(node, ask.Placement.GetOpportunistic()),
	}}})
}
