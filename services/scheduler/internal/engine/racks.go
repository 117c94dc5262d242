package engine

import (
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
)

// rack is a pool's nodes in one rack.
type rack struct {
	pool  *pool
	nodes []*state.Node        // by slot; nil where a node has gone elsewhere
	slots []fit.Slot           // where the pool has each of them
	sizes map[state.Vector]int // how many that are open have each capacity
	room  *fit.Index           // kept only once an ask has looked for room in the rack
}

// rackSeat is a node's place in its rack.
type rackSeat struct {
	rack    *rack
	slot    fit.Slot
	counted state.Vector // what sizes counts it under, if it does
}

// seatInRack puts a node, which has its slot in the pool, in the rack that it now names.
func (p *pool) seatInRack(s *rackSeat, node *state.Node, slot fit.Slot) {
	r := p.racks[node.Rack]
	if r == nil {
		r = &rack{pool: p, sizes: map[state.Vector]int{}}
		p.racks[node.Rack] = r
	}
	if old := s.rack; old != nil {
		if !s.counted.IsZero() {
			countSize(old.sizes, s.counted, -1)
		}
		if old != r {
			old.nodes[s.slot] = nil
			old.setRoom(s.slot)
		}
	}
	if s.rack != r {
		s.rack, s.slot = r, fit.Slot(len(r.nodes))
		r.nodes, r.slots = append(r.nodes, node), append(r.slots, slot)
	}
	if s.counted, r.slots[s.slot] = (state.Vector{}), slot; node.Open() {
		s.counted = node.Capacity
		countSize(r.sizes, s.counted, 1)
	}
}

func countSize(sizes map[state.Vector]int, capacity state.Vector, sign int) {
	if sizes[capacity] += sign; sizes[capacity] == 0 {
		delete(sizes, capacity)
	}
}

// holds reports whether an open node of the rack is large enough. The rack may be nil.
func (r *rack) holds(size *state.Vector) bool {
	if r != nil {
		for capacity := range r.sizes {
			if size.Within(&capacity) {
				return true
			}
		}
	}
	return false
}

// setRoom copies a node's room from the pool.
func (r *rack) setRoom(slot fit.Slot) {
	switch {
	case r.room == nil:
	case r.nodes[slot] == nil:
		r.room.Set(slot, state.Vector{})
	default:
		r.room.Set(slot, r.pool.room.Free(r.slots[slot]))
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
