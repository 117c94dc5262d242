package index

import (
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// nodeEntry is where the indexes have a node.
type nodeEntry struct {
	partition *Partition
	slot      fit.Slot
	capacity  state.Vector // what the partition's sizes count it under
	inRack    rackEntry
}

// PartitionWith returns the partition that a node is in.
func (x *Index) PartitionWith(node *state.Node) *Partition { return x.nodes[node.Number].partition }

// Slot returns a node's place in the indexes of its partition.
func (x *Index) Slot(node *state.Node) fit.Slot { return x.nodes[node.Number].slot }

// Room returns what is free on a node, and not reserved.
func (x *Index) Room(node *state.Node) state.Vector {
	entry := &x.nodes[node.Number]
	return entry.partition.Room.Free(entry.slot)
}

// Accepts reports whether an ask's rules allow a node now.
func (x *Index) Accepts(ask *state.Ask, node *state.Node) bool {
	return !x.Filter.MayRefuse(ask) || x.Filter.Refuses(ask, node) == rules.Accepted
}

// UnmatchedRoom returns the part of a partition's room that no ask is matched to. It is brought up to date only here.
func (x *Index) UnmatchedRoom(p *Partition) *fit.Index {
	for node := range x.Locality.TakeChangedNodes() {
		entry := &x.nodes[node.Number]
		entry.partition.unmatched.Set(entry.slot, x.Locality.UnmatchedRoom(node))
	}
	return &p.unmatched
}

// syncNode follows a change in a node's partition, rack, capacity, attributes or condition. syncRoom must follow.
func (x *Index) syncNode(node *state.Node) {
	x.syncPartitions()
	if int(node.Number) == len(x.nodes) {
		x.nodes = append(x.nodes, nodeEntry{})
	}
	entry, p := &x.nodes[node.Number], x.Partitions[node.Partition.Number]
	if old := entry.partition; old != nil {
		countSize(old.sizes, entry.capacity, -1)
		if old != p {
			old.Nodes[entry.slot] = nil
			old.setRoom(entry.slot, nil)
			old.unmatched.Set(entry.slot, state.Vector{})
		}
	}
	if entry.partition != p {
		entry.partition, entry.slot = p, fit.Slot(len(p.Nodes))
		p.Nodes = append(p.Nodes, node)
	}
	entry.capacity = node.Capacity
	countSize(p.sizes, node.Capacity, 1)
	p.putInRack(&entry.inRack, node, entry.slot)
	x.stale, x.nodesChanged = true, true
	x.retryNode(node) // its attributes may have changed
}

// retryNode makes the next syncRoom count all of a node's room as gained, so that searches that have missed try it again.
func (x *Index) retryNode(node *state.Node) {
	entry := &x.nodes[node.Number]
	entry.partition.setRoom(entry.slot, nil)
	x.Locality.SetRoom(node, state.Vector{})
}

func (x *Index) syncRoom(node *state.Node) {
	entry := &x.nodes[node.Number]
	entry.partition.setRoom(entry.slot, node)
	x.Locality.SetRoom(node, x.Room(node))
	entry.inRack.rack.setRoom(entry.inRack.slot)
	x.Reservations.nodeChanged(node)
}

func countSize(sizes map[state.Vector]int, capacity state.Vector, sign int) {
	sizes[capacity] += sign
	if sizes[capacity] == 0 {
		delete(sizes, capacity)
	}
}

// RetryNodes makes every search that has missed try every node again. It is for when maintenance windows may refuse fewer asks.
func (x *Index) RetryNodes() {
	for _, node := range x.State.Nodes {
		x.retryNode(node)
		x.syncRoom(node)
	}
	x.Reservations.changed = true
}

// syncWindows follows a change to the maintenance windows, on which the shapes of asks with a lifetime depend.
func (x *Index) syncWindows() {
	for app := range x.State.Apps.All() {
		if app.MaxLifetime > 0 && !app.Ended() {
			x.syncAsks(app)
			x.syncRank(app)
		}
	}
	x.RetryNodes()
}
