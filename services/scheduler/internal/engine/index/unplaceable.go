package index

import (
	"fmt"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/ids"
)

// Unplaceable says why the known nodes, running or not, could never hold an ask. It is empty if they could.
func (x *Index) Unplaceable(ask *state.Ask) string {
	cache := new(demand.Cache)
	if class := x.Pending.Class(ask); class != nil && !ask.Gang() {
		cache = &class.Cache
	}
	if cache.UnplaceableVersion != x.version {
		cache.UnplaceableVersion, cache.Unplaceable = x.version, x.unplaceableIn(x.PartitionOf(ask), ask)
		if len(x.State.Nodes) == 0 || slices.ContainsFunc(x.Lenders(ask), func(p *Partition) bool { return x.unplaceableIn(p, ask) == "" }) {
			cache.Unplaceable = "" // the cluster is starting, or it can borrow
		}
	}
	return cache.Unplaceable
}

func (x *Index) unplaceableIn(p *Partition, ask *state.Ask) string {
	names, sizes := x.State.Resources, p.sizes
	if len(sizes) == 0 {
		return "no node is in " + p.Title()
	}
	if want := ask.Placement.GetAttributes(); len(want) > 0 || rules.Strict(ask) {
		sizes = x.sizesWith(p, ask)
		switch {
		case len(sizes) > 0:
		case !rules.Strict(ask):
			return "no node has " + rules.DescribeAttributes(want)
		default:
			return "no usable node is among the hosts and racks that it requires"
		}
	}
	var most state.Vector
	copies := 0
	for capacity, nodes := range sizes {
		most, copies = most.Max(capacity), copies+nodes*ask.Size.Copies(capacity)
		if copies >= ask.PerGrant() {
			break
		}
	}
	switch place := ask.Size.Lacking(most); {
	case place >= 0:
		return fmt.Sprintf("no node has enough %s: asked %s, and the largest has %s", names.Name(place), names.Amount(ask.Size, place), names.Amount(most, place))
	case copies == 0:
		return fmt.Sprintf("no node has %s together", names.Size(ask.Size))
	case copies < ask.PerGrant():
		return fmt.Sprintf("the nodes together hold %d of the gang's %d containers", copies, ask.PerGrant())
	}
	return x.AboveLimits(p, ask)
}

// AboveLimits says which limit of its queues an ask would be above even with every running node open.
func (x *Index) AboveLimits(p *Partition, ask *state.Ask) string {
	whole, leaf, need := *p.Partition, ask.App.Queue, ask.Size.Times(ask.PerGrant())
	whole.Capacity = whole.Whole
	if whole.Whole.IsZero() {
		return ""
	}
	for q := leaf; q != nil; q = q.Parent {
		if most := queues.LimitsOf(x.State, q, &whole).Max; !need.Within(&most) {
			return rules.DescribeExcess(x.State.Resources, need, most, "the maximum of "+q.Path)
		}
	}
	if most := queues.LimitsOf(x.State, leaf, &whole).UserMax; !need.Within(&most) && !ask.Placement.GetOpportunistic() {
		return rules.DescribeExcess(x.State.Resources, need, most, "the limit for one user in "+leaf.Path)
	}
	return ""
}

// sizesWith counts the capacities of nodes with an ask's attributes and in its strict places, until they are enough for it.
func (x *Index) sizesWith(p *Partition, ask *state.Ask) map[state.Vector]int {
	sizes, copies := map[state.Vector]int{}, 0
	nodes := p.Nodes
	if ask.Placement.GetStrict() == weftv1.Locality_NODE {
		nodes = nil
		for _, name := range slices.Compact(slices.Sorted(slices.Values(ask.Hosts))) {
			nodes = append(nodes, x.State.Node(ids.Node(name)))
		}
	}
	for _, node := range nodes {
		if node != nil && node.Partition == p.Partition && rules.HasAttributes(ask, node) && rules.NearEnough(x.State, ask, node) {
			sizes[node.Capacity]++
			copies += ask.Size.Copies(node.Capacity)
			if copies >= ask.PerGrant() {
				break
			}
		}
	}
	return sizes
}
