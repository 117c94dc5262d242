package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
	"github.com/weftrm/weft/shared/ids"
)

// warnIfUnplaceable tells a master at once that the cluster could not hold an ask even when empty.
func (e *Engine) warnIfUnplaceable(ask *state.Ask) {
	e.refresh()
	if reason := e.unplaceable(ask); reason != "" {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_AskUnplaceable{AskUnplaceable: &journalpb.AskUnplaceable{
			App: ask.App.ID.Number, Ask: int64(ask.ID), Reason: reason,
		}}})
	}
}

// unplaceable says why the known nodes, running or not, could never hold an ask. It is empty if they could.
func (e *Engine) unplaceable(ask *state.Ask) string {
	memo := new(demand.Memo)
	if line := e.demand.Line(ask); line != nil && !ask.Gang() {
		memo = &line.Memo
	}
	if memo.Checked != e.version {
		memo.Checked, memo.Unplaceable = e.version, e.unplaceableIn(e.poolOf(ask), ask)
		if len(e.state.Nodes) == 0 || slices.ContainsFunc(e.lenders(ask), func(p *pool) bool { return e.unplaceableIn(p, ask) == "" }) {
			memo.Unplaceable = "" // the cluster is starting, or it can borrow
		}
	}
	return memo.Unplaceable
}

func (e *Engine) unplaceableIn(p *pool, ask *state.Ask) string {
	names, sizes := e.state.Resources, p.sizes
	if len(sizes) == 0 {
		return "no node is in " + p.title()
	}
	if want := ask.Placement.GetAttributes(); len(want) > 0 || rules.Strict(ask) {
		switch sizes = e.sizesWith(p, ask); {
		case len(sizes) > 0:
		case !rules.Strict(ask):
			return "no node has " + pairs(want)
		default:
			return "it is strict, and no node that it could use is in the places that it names"
		}
	}
	var most state.Vector
	copies := 0
	for capacity, nodes := range sizes {
		if most, copies = most.Max(capacity), copies+nodes*ask.Size.Copies(capacity); copies >= ask.Step() {
			break
		}
	}
	switch place := ask.Size.Lacking(most); {
	case place >= 0:
		return fmt.Sprintf("no node has enough %s: asked %s, and the largest has %s", names.Name(place), names.Amount(ask.Size, place), names.Amount(most, place))
	case copies == 0:
		return fmt.Sprintf("no node has %s together", names.Size(ask.Size))
	case copies < ask.Step():
		return fmt.Sprintf("the nodes together hold %d of the gang's %d containers", copies, ask.Step())
	}
	return e.aboveLimits(p, ask)
}

// aboveLimits says which limit of its queues an ask would be above even with every running node open.
func (e *Engine) aboveLimits(p *pool, ask *state.Ask) string {
	whole, leaf, need := *p.Partition, ask.App.Queue, ask.Size.Times(ask.Step())
	if whole.Capacity = whole.Whole; whole.Whole.IsZero() {
		return ""
	}
	for q := leaf; q != nil; q = q.Parent {
		if most := queues.LimitsOf(e.state, q, &whole).Max; !need.Within(&most) {
			return aboveLimit(e.state.Resources, need, most, "the maximum of "+q.Path)
		}
	}
	if most := queues.LimitsOf(e.state, leaf, &whole).UserMax; !need.Within(&most) && !ask.Placement.GetOpportunistic() {
		return aboveLimit(e.state.Resources, need, most, "the limit for one user in "+leaf.Path)
	}
	return ""
}

// sizesWith counts the capacities of nodes with an ask's attributes and in its strict places, until they are enough for it.
func (e *Engine) sizesWith(p *pool, ask *state.Ask) map[state.Vector]int {
	sizes, copies := map[state.Vector]int{}, 0
	nodes := p.nodes
	if ask.Placement.GetStrict() == weftv1.Locality_NODE {
		nodes = nil
		for _, name := range slices.Compact(slices.Sorted(slices.Values(ask.Hosts))) {
			nodes = append(nodes, e.state.Node(ids.Node(name)))
		}
	}
	for _, node := range nodes {
		if node != nil && node.Partition == p.Partition && rules.HasAttributes(ask, node) && rules.NearEnough(e.state, ask, node) {
			sizes[node.Capacity]++
			if copies += ask.Size.Copies(node.Capacity); copies >= ask.Step() {
				break
			}
		}
	}
	return sizes
}

// tooSmall returns the queue, from leaf up, whose maximum is below size.
func tooSmall(leaf *share.Queue, size state.Vector) *share.Queue {
	for leaf != nil && size.Within(&leaf.Max) {
		leaf = leaf.Parent
	}
	return leaf
}

func (p *pool) title() string {
	if p.Name == "" {
		return "the default partition"
	}
	return "the partition " + p.Name
}

func pairs(attributes map[string]string) string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		all = append(all, key+"="+attributes[key])
	}
	return strings.Join(all, " and ")
}

// aboveLimit words the first resource in which size is above a limit.
func aboveLimit(names state.Resources, size, limit state.Vector, what string) string {
	place := size.Lacking(limit)
	return fmt.Sprintf("%s is above %s, which is %s", names.Quantity(size, place), what, names.Quantity(limit, place))
}
