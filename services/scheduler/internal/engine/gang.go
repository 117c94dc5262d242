package engine

import (
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// gangTries bounds how many first nodes are tried for a gang whose constraints tie its members together.
const gangTries = 64

// findGang finds a node for every member of a gang, or for none. It may use the room that the gang has reserved.
//
// A miss costs as much as the gang is large, so the next try waits until the nodes that have changed could make up for it.
func (e *Engine) findGang(p *pool, ask *state.Ask, memo *demand.Memo) (spot, bool) {
	if memo.Short > ask.Size.Copies(p.offered.Minus(memo.Offered)) && memo.Members == ask.Step() {
		return spot{}, false
	}
	// With affinity the first member decides where the rest must go, so a failure rules out only that place.
	tied := slices.IndexFunc(ask.Placement.GetConstraints(), func(c *weftv1.Constraint) bool { return c.GetMin() > 0 })
	var failed []*state.Node
	ruledOut := func(node *state.Node) bool {
		return slices.ContainsFunc(failed, func(first *state.Node) bool {
			return first == node || first.Rack == node.Rack && ask.Placement.GetConstraints()[tied].GetScope() == weftv1.Constraint_RACK
		})
	}
	for range gangTries {
		members := e.fillGang(p, &p.room, ask, ruledOut)
		if len(members) == ask.Step() {
			return spot{node: members[0], gang: members}, true
		}
		if rules.NodeByNode(ask) && ask.App.Blacklist.Empty() {
			memo.Members, memo.Short, memo.Offered = ask.Step(), ask.Step()-len(members), p.offered
		}
		if tied < 0 || len(members) == 0 {
			break
		}
		failed = append(failed, members[0])
	}
	return spot{}, false
}

// refineGang moves a gang off room that other asks are matched to, if it is as near to its own hosts without.
func (e *Engine) refineGang(ask *state.Ask, at spot) spot {
	if !slices.ContainsFunc(at.gang, func(node *state.Node) bool { return e.near.Pencilled(node) != nil }) {
		return at
	}
	local := func(members []*state.Node) (n int) {
		for _, node := range members {
			if e.state.LocalityOn(ask, node) == weftv1.Locality_NODE {
				n++
			}
		}
		return n
	}
	p := e.poolOf(ask)
	members := e.fillGang(p, e.unmatchedRoom(p), ask, func(*state.Node) bool { return false })
	if len(members) < ask.Step() || local(members) < local(at.gang) {
		return at
	}
	return spot{node: members[0], gang: members}
}

// fillGang places as many members as it can, in the room of an index and that which the gang holds.
func (e *Engine) fillGang(p *pool, index *fit.Index, ask *state.Ask, ruledOut func(*state.Node) bool) (members []*state.Node) {
	defer func() {
		for _, node := range members {
			e.filter.Assume(ask, node, -1)
		}
	}()
	var nodes []*state.Node
	left := map[*state.Node]int{} // how many more members each of nodes has room for
	add := func(node *state.Node) bool {
		if left[node] == 0 || len(members) == ask.Step() || e.filter.Refuses(ask, node) != rules.Accepted {
			return false
		}
		left[node]--
		members = append(members, node)
		e.filter.Assume(ask, node, 1)
		return true
	}
	rounds := func() { // one after another, dropping the nodes that take no more
		for open := slices.Clone(nodes); len(open) > 0; {
			open = slices.DeleteFunc(open, func(node *state.Node) bool { return !add(node) })
		}
	}
	offer := func(node *state.Node) (done bool) {
		if _, seen := left[node]; !seen && !ruledOut(node) {
			room := index.Free(e.seats[node.Number].slot)
			if len(ask.Reservations) > 0 {
				room = roomFor(ask, node)
			}
			nodes, left[node] = append(nodes, node), min(ask.Size.Copies(room), rules.MaxNodeContainers-len(node.Containers))
			for add(node) && ask.App.Pack { //nolint:revive // the condition is the work
			}
		}
		return len(members) == ask.Step()
	}
	for _, r := range ask.Reservations {
		offer(r.Node)
	}
	for host := range e.hostsWithRoom(p, index, ask) {
		offer(host)
	}
	if len(ask.Hosts) > 0 { // it fills its hosts before it spreads
		rounds()
	}
	for slot := range index.All(fit.Query{Size: &ask.Size, Pack: ask.App.Pack}) {
		if offer(p.nodes[slot]) {
			return members
		}
	}
	rounds()
	return members
}
