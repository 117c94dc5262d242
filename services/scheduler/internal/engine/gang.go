package engine

import (
	"iter"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/state"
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
		members := e.fillGang(p, ask, ruledOut)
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

// fillGang places as many members as it can.
func (e *Engine) fillGang(p *pool, ask *state.Ask, ruledOut func(*state.Node) bool) (members []*state.Node) {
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
	for node := range e.gangNodes(p, ask) {
		if _, seen := left[node]; !seen && !ruledOut(node) {
			nodes, left[node] = append(nodes, node), min(ask.Size.Copies(roomFor(ask, node)), rules.MaxNodeContainers-len(node.Containers))
			for add(node) && ask.App.Pack { //nolint:revive // the condition is the work
			}
		}
		if len(members) == ask.Step() {
			return members
		}
	}
	for len(nodes) > 0 { // round after round, dropping the nodes that take no more
		nodes = slices.DeleteFunc(nodes, func(node *state.Node) bool { return !add(node) })
	}
	return members
}

// gangNodes yields the nodes that a gang could use, those that it holds or prefers first. Some come twice.
func (e *Engine) gangNodes(p *pool, ask *state.Ask) iter.Seq[*state.Node] {
	return func(yield func(*state.Node) bool) {
		for _, r := range ask.Reservations {
			if !yield(r.Node) {
				return
			}
		}
		for host := range e.hostsWithRoom(p, &p.room, ask) {
			if !yield(host) {
				return
			}
		}
		for slot := range p.room.All(fit.Query{Size: &ask.Size, Pack: ask.App.Pack}) {
			if !yield(p.nodes[slot]) {
				return
			}
		}
	}
}
