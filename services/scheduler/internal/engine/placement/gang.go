package placement

import (
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// gangTries bounds how many first nodes are tried for a gang whose constraints tie its members together.
const gangTries = 64

// FindGang returns a node for every member of a gang, or nil. It may use the room that the gang has reserved.
//
// A miss costs as much as the gang is large, so the next try waits until the nodes that have changed could make up for it.
func (pl *Placer) FindGang(p *index.Partition, ask *state.Ask, cache *demand.Cache) []*state.Node {
	size := ask.PerGrant()
	if cache.GangShort > ask.Size.Copies(p.Offered.Minus(cache.GangOffered)) && cache.GangSize == size {
		return nil
	}
	// With affinity the first member decides where the rest must go, so a failure rules out only that place.
	affinity := slices.IndexFunc(ask.Placement.GetConstraints(), func(c *weftv1.Constraint) bool { return c.GetMin() > 0 })
	var failed []*state.Node
	ruledOut := func(node *state.Node) bool {
		return slices.ContainsFunc(failed, func(first *state.Node) bool {
			return first == node || first.Rack == node.Rack && ask.Placement.GetConstraints()[affinity].GetScope() == weftv1.Constraint_RACK
		})
	}
	for range gangTries {
		members := pl.fillGang(p, &p.Room, ask, ruledOut)
		if len(members) == size {
			return members
		}
		if rules.NodeByNode(ask) && ask.App.Blacklist.Empty() {
			cache.GangSize, cache.GangShort, cache.GangOffered = size, size-len(members), p.Offered
		}
		if affinity < 0 || len(members) == 0 {
			break
		}
		failed = append(failed, members[0])
	}
	return nil
}

// preferredMembers moves a gang off room that other asks are matched to, if it is as near to its own hosts without.
func (pl *Placer) preferredMembers(ask *state.Ask, members []*state.Node) []*state.Node {
	if !slices.ContainsFunc(members, func(node *state.Node) bool { return pl.Locality.FirstMatch(node) != nil }) {
		return members
	}
	local := func(nodes []*state.Node) (n int) {
		for _, node := range nodes {
			if pl.State.LocalityOn(ask, node) == weftv1.Locality_NODE {
				n++
			}
		}
		return n
	}
	p := pl.PartitionOf(ask)
	others := pl.fillGang(p, pl.UnmatchedRoom(p), ask, func(*state.Node) bool { return false })
	if len(others) < ask.PerGrant() || local(others) < local(members) {
		return members
	}
	return others
}

// fillGang places as many members as it can: on the nodes that the gang holds, then on its hosts, and then on any with room.
func (pl *Placer) fillGang(p *index.Partition, room *fit.Index, ask *state.Ask, ruledOut func(*state.Node) bool) []*state.Node {
	g := &gangFill{Placer: pl, ask: ask, room: room, ruledOut: ruledOut, left: map[*state.Node]int{}}
	defer g.undo()
	for _, r := range ask.Reservations {
		g.offer(r.Node)
	}
	for host := range pl.hostsWithRoom(p, room, ask) {
		g.offer(host)
	}
	if len(ask.Hosts) > 0 { // it fills its hosts before it spreads
		g.roundRobin()
	}
	for slot := range room.All(fit.Query{Size: &ask.Size, Pack: ask.App.Pack}) {
		g.offer(p.Nodes[slot])
		if g.done() {
			return g.members
		}
	}
	g.roundRobin()
	return g.members
}

// gangFill is one try to place a gang. The filter counts the members as running, for their constraints, until undo.
type gangFill struct {
	*Placer
	ask      *state.Ask
	room     *fit.Index
	ruledOut func(*state.Node) bool

	members []*state.Node
	offered []*state.Node
	left    map[*state.Node]int // how many more members each of those has room for
}

func (g *gangFill) done() bool { return len(g.members) == g.ask.PerGrant() }

func (g *gangFill) takes(node *state.Node) bool {
	return g.left[node] > 0 && !g.done() && g.Filter.Refuses(g.ask, node) == rules.Accepted
}

func (g *gangFill) add(node *state.Node) {
	g.left[node]--
	g.members = append(g.members, node)
	g.Filter.Assume(g.ask, node, 1)
}

// offer puts one member on a node that is new to it or, for an application that packs, all that fit.
func (g *gangFill) offer(node *state.Node) {
	if _, seen := g.left[node]; seen || g.ruledOut(node) {
		return
	}
	free := g.room.Free(g.Slot(node))
	if len(g.ask.Reservations) > 0 {
		free = rules.RoomFor(g.ask, node)
	}
	g.offered = append(g.offered, node)
	g.left[node] = min(g.ask.Size.Copies(free), rules.MaxNodeContainers-len(node.Containers))
	for g.takes(node) {
		g.add(node)
		if !g.ask.App.Pack {
			return
		}
	}
}

// roundRobin adds members to the offered nodes in turn, until none takes more.
func (g *gangFill) roundRobin() {
	for open := slices.Clone(g.offered); len(open) > 0; {
		still := open[:0]
		for _, node := range open {
			if g.takes(node) {
				g.add(node)
				still = append(still, node)
			}
		}
		open = still
	}
}

func (g *gangFill) undo() {
	for _, node := range g.members {
		g.Filter.Assume(g.ask, node, -1)
	}
}
