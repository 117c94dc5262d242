package engine

import (
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// pool is the engine's indexes for one partition.
type pool struct {
	*state.Partition
	shared bool
	tree   *share.Tree

	nodes []*state.Node        // by slot; nil where a node has gone to another partition
	sizes map[state.Vector]int // how many of them, running or not, have each capacity
	racks map[string]*rack
	room  fit.Index // what is free and not reserved
	// unmatched is the part of that room which no ask is matched to. Only unmatchedRoom brings it up to date.
	unmatched fit.Index
	// offered adds up the free room of a node each time that it changes. It wraps, and only differences are used.
	offered state.Vector

	// Opportunistic asks stand outside the queues. Their indexes are kept only once there has been one.
	opportunistic demand.Leaf
	spare         *[1 + nodeQueue]fit.Index // spare room, and then nodes by the length of their queue

	holding demand.Leaf
	waits   int        // reservations that are not promised, and not a gang's
	gang    *state.Ask // the one gang that may hold reservations, so that two cannot deadlock

	owes     bool // some queue could be owed room
	promised int
}

// seat is a node's place in the engine's indexes.
type seat struct {
	pool      *pool
	slot      fit.Slot
	capacity  state.Vector // what pool.sizes counts it under
	inRack    rackSeat
	unsettled bool
}

// poolOf returns the pool that an ask belongs to.
func (e *Engine) poolOf(ask *state.Ask) *pool {
	switch {
	case ask.Grows != nil:
		return e.pools[ask.Grows.Partition.Number]
	case ask.Placement.GetPartition() == "":
		return e.pools[0]
	}
	return e.pools[e.state.Partition(ask.Placement.GetPartition()).Number]
}

func (e *Engine) leafOf(ask *state.Ask) *share.Queue { return e.poolOf(ask).tree.Of(ask.App.Queue) }

// lenders returns the pools in which an ask may borrow room, once it has missed in its own.
func (e *Engine) lenders(ask *state.Ask) []*pool {
	if ask.Placement.GetPartition() != "" || ask.Master() || ask.Gang() || ask.Grows != nil || ask.Placement.GetOpportunistic() || ask.Placement.GetStrict() == weftv1.Locality_NODE {
		return nil
	}
	return e.shared
}

// plant gives a pool the queues of the present configuration.
func (e *Engine) plant(p *pool) {
	p.tree, p.holding, p.opportunistic = share.New(e.state, p.Partition), demand.Leaf{}, demand.Leaf{Opportunistic: true}
	if p.shared = slices.Contains(e.state.Config.GetSharedPartitions(), p.Name); p.shared {
		e.shared = append(e.shared, p)
	}
	e.stale = true
}

// refresh follows changes of capacity, which move every limit and share. It waits until those are needed,
// so that many nodes that come or go together cost one pass.
func (e *Engine) refresh() {
	if !e.stale {
		return
	}
	e.stale, e.review.changed = false, true
	e.version++
	mode := e.state.Config.GetPreemption()
	for _, p := range e.pools {
		p.tree.Resolve(e.state)
		p.owes = p.shared
		for q := range p.tree.All() {
			p.owes = p.owes || q.Parent != nil && len(q.Parent.Children) > 1 && (mode == weftv1.QueueConfig_FAIR || !q.Min.IsZero())
		}
		p.owes = p.owes && mode != weftv1.QueueConfig_NONE
	}
	if e.nodesChanged {
		e.nodesChanged = false
		e.followNodes()
	}
	for app := range e.state.Apps.All() {
		e.mirrorRank(app)
	}
}

// setRoom records a node's room, which for nil is none. It reports whether that is a gain.
func (p *pool) setRoom(slot fit.Slot, node *state.Node) (gained bool) {
	var free state.Vector
	open := node != nil && takesContainers(node)
	if open {
		free = node.Capacity.Minus(node.Used).Beyond(node.Reserved)
	}
	if node != nil {
		p.offered = p.offered.Plus(node.Free())
	}
	if gained = p.room.Set(slot, free); p.spare == nil {
		return gained
	}
	for i := range p.spare {
		switch {
		case open && i == 0:
			p.spare[i].Set(slot, node.Free().Beyond(node.Opportunistic))
		case open && int(node.Unstarted) == i-1:
			p.spare[i].Set(slot, node.Capacity.Beyond(node.Masters))
		default:
			p.spare[i].Set(slot, state.Vector{})
		}
	}
	return gained
}

func takesContainers(node *state.Node) bool {
	return node.Open() && len(node.Containers) < rules.MaxNodeContainers
}

func (p *pool) keepSpare() {
	if p.spare == nil {
		p.spare = new([1 + nodeQueue]fit.Index)
		for slot, node := range p.nodes {
			p.setRoom(fit.Slot(slot), node)
		}
	}
}
