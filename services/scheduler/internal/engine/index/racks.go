package index

import (
	"iter"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
)

// rack is a partition's nodes in one rack.
type rack struct {
	partition *Partition
	nodes     []*state.Node        // by slot; nil where a node has gone elsewhere
	slots     []fit.Slot           // where the partition has each of them
	sizes     map[state.Vector]int // how many that are open have each capacity
	room      *fit.Index           // kept only once an ask has looked for room in the rack
}

// rackEntry is where a rack has a node.
type rackEntry struct {
	rack    *rack
	slot    fit.Slot
	counted state.Vector // what sizes counts it under, if it does
}

// NodesWithRoomIn yields the nodes of a rack that have room for an ask, best first. The rack must be among the ask's places.
func (p *Partition) NodesWithRoomIn(rackName string, ask *state.Ask) iter.Seq[*state.Node] {
	return func(yield func(*state.Node) bool) {
		r := p.racks[rackName]
		for slot := range r.index().All(fit.Query{Size: &ask.Size, Pack: ask.App.Pack}) {
			if !yield(r.nodes[slot]) {
				return
			}
		}
	}
}

// putInRack puts a node, which has its slot in the partition, in the rack that it now names.
func (p *Partition) putInRack(entry *rackEntry, node *state.Node, slot fit.Slot) {
	r := p.racks[node.Rack]
	if r == nil {
		r = &rack{partition: p, sizes: map[state.Vector]int{}}
		p.racks[node.Rack] = r
	}
	if old := entry.rack; old != nil {
		if !entry.counted.IsZero() {
			countSize(old.sizes, entry.counted, -1)
		}
		if old != r {
			old.nodes[entry.slot] = nil
			old.setRoom(entry.slot)
		}
	}
	if entry.rack != r {
		entry.rack, entry.slot = r, fit.Slot(len(r.nodes))
		r.nodes, r.slots = append(r.nodes, node), append(r.slots, slot)
	}
	r.slots[entry.slot], entry.counted = slot, state.Vector{}
	if node.Open() {
		entry.counted = node.Capacity
		countSize(r.sizes, entry.counted, 1)
	}
}

// couldHold reports whether an open node of the rack is large enough. The rack may be nil.
func (r *rack) couldHold(size *state.Vector) bool {
	if r != nil {
		for capacity := range r.sizes {
			if size.Within(&capacity) {
				return true
			}
		}
	}
	return false
}

// setRoom copies a node's room from the partition.
func (r *rack) setRoom(slot fit.Slot) {
	switch {
	case r.room == nil:
	case r.nodes[slot] == nil:
		r.room.Set(slot, state.Vector{})
	default:
		r.room.Set(slot, r.partition.Room.Free(r.slots[slot]))
	}
}

func (r *rack) index() *fit.Index {
	if r.room == nil {
		r.room = new(fit.Index)
		for slot := range r.nodes {
			r.setRoom(fit.Slot(slot))
		}
	}
	return r.room
}
