package index

import (
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// Partition is the indexes of one partition.
type Partition struct {
	*state.Partition
	Lends  bool // it is among [Index.Shared]
	Queues *share.Tree

	Nodes []*state.Node // by slot; nil where a node has gone to another partition
	Room  fit.Index     // what is free and not reserved
	// Offered adds up the free room of a node each time that it changes. It wraps, and only differences are used.
	Offered state.Vector

	// Opportunistic asks wait outside the queues. Spare is nil until there has been one. Its first index
	// has spare room, and the others have nodes by the length of their queue.
	Opportunistic demand.Set
	Spare         *[1 + rules.NodeQueueLength]fit.Index

	Holders      demand.Set // the asks with reservations, other than gangs
	Reservations int        // how many are not promised, and not a gang's
	Promised     int        // how many preemption is making room for
	Gang         *state.Ask // the one gang that may hold reservations, so that two cannot deadlock

	TimeLimited int // how many of its containers have a time limit

	MayPreempt bool // some queue could be owed room

	sizes     map[state.Vector]int // how many nodes, running or not, have each capacity
	racks     map[string]*rack
	unmatched fit.Index // see [Index.UnmatchedRoom]
}

// PartitionOf returns the partition that an ask belongs to.
func (x *Index) PartitionOf(ask *state.Ask) *Partition {
	switch {
	case ask.Grows != nil:
		return x.Partitions[ask.Grows.Partition.Number]
	case ask.Placement.GetPartition() == "":
		return x.Partitions[0]
	}
	return x.Partitions[x.State.Partition(ask.Placement.GetPartition()).Number]
}

// Leaf returns an ask's queue in this partition.
func (p *Partition) Leaf(ask *state.Ask) *share.Queue { return p.Queues.Of(ask.App.Queue) }

// LeafOf returns an ask's queue in its own partition.
func (x *Index) LeafOf(ask *state.Ask) *share.Queue { return x.PartitionOf(ask).Leaf(ask) }

// Lenders returns the partitions in which an ask may borrow room, once it has missed in its own.
func (x *Index) Lenders(ask *state.Ask) []*Partition {
	if ask.Placement.GetPartition() != "" || ask.Master() || ask.Gang() || ask.Grows != nil ||
		ask.Placement.GetOpportunistic() || ask.Placement.GetStrict() == weftv1.Locality_NODE {
		return nil
	}
	return x.Shared
}

// syncPartitions adds those that are new in the state.
func (x *Index) syncPartitions() {
	for _, partition := range x.State.Partitions[len(x.Partitions):] {
		p := &Partition{Partition: partition, sizes: map[state.Vector]int{}, racks: map[string]*rack{}}
		x.Partitions = append(x.Partitions, p)
		x.rebuildQueueTree(p)
	}
}

// syncQueues enqueues every ask afresh, since any may now have another leaf or shape.
func (x *Index) syncQueues() {
	for app := range x.State.Apps.All() {
		x.dequeueAll(app)
	}
	x.Shared = nil
	for _, p := range x.Partitions {
		x.rebuildQueueTree(p)
	}
	for app := range x.State.Apps.All() {
		x.syncAsks(app)
	}
}

// rebuildQueueTree gives a partition the queues of the present configuration, with no asks in them.
func (x *Index) rebuildQueueTree(p *Partition) {
	p.Queues = share.New(x.State, p.Partition)
	p.Holders, p.Opportunistic = demand.Set{}, demand.Set{Opportunistic: true}
	p.Lends = slices.Contains(x.State.Config.GetSharedPartitions(), p.Name)
	if p.Lends {
		x.Shared = append(x.Shared, p)
	}
	x.stale = true
}

// resolveQueues turns the queues' limits into amounts of the present capacity.
func (p *Partition) resolveQueues(s *state.State) {
	p.Queues.Resolve(s)
	mode, mayBeOwed := s.Config.GetPreemption(), p.Lends
	for q := range p.Queues.All() {
		hasSiblings := q.Parent != nil && len(q.Parent.Children) > 1
		mayBeOwed = mayBeOwed || hasSiblings && (mode == weftv1.QueueConfig_FAIR || !q.Min.IsZero())
	}
	p.MayPreempt = mayBeOwed && mode != weftv1.QueueConfig_NONE
}

// setRoom records a node's room, which for nil is none.
func (p *Partition) setRoom(slot fit.Slot, node *state.Node) {
	var free state.Vector
	open := node != nil && rules.TakesContainers(node)
	if open {
		free = node.Capacity.Minus(node.Used).Beyond(node.Reserved)
	}
	if node != nil {
		p.Offered = p.Offered.Plus(node.Free())
	}
	p.Room.Set(slot, free)
	if p.Spare == nil {
		return
	}
	for i := range p.Spare {
		switch {
		case open && i == 0:
			p.Spare[i].Set(slot, node.Free().Beyond(node.Opportunistic))
		case open && int(node.Unstarted) == i-1:
			p.Spare[i].Set(slot, node.Capacity.Beyond(node.Masters))
		default:
			p.Spare[i].Set(slot, state.Vector{})
		}
	}
}

// indexSpareRoom starts to keep Spare, which a cluster without opportunistic asks need not pay for.
func (p *Partition) indexSpareRoom() {
	if p.Spare == nil {
		p.Spare = new([1 + rules.NodeQueueLength]fit.Index)
		for slot, node := range p.Nodes {
			p.setRoom(fit.Slot(slot), node)
		}
	}
}
