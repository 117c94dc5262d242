// Package askmap is a map whose keys are asks.
//
// With many asks, each lookup in a Go map misses the cache two or three times. Masters mostly number their asks in
// a row, so this keeps those of an application in a slice, by id. The others go in a Go map.
package askmap

import (
	"iter"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

// sparse is how many slots a run may have for each ask in it. Beyond that, its oldest asks leave it.
const sparse = 8

// Map gives some asks a value each. The zero value is empty.
type Map[V any] struct {
	runs map[*state.App]*run[V]
	rest map[*state.Ask]V
}

// run is asks of one application with consecutive ids. It has at least one.
type run[V any] struct {
	first ids.Ask
	slots []slot[V]
	live  int
}

type slot[V any] struct {
	ask   *state.Ask // nil once it has left
	value V
}

// find returns an ask's slot, or nil. The run may be nil.
func (r *run[V]) find(ask *state.Ask) *slot[V] {
	if r != nil {
		if i := uint64(ask.ID - r.first); i < uint64(len(r.slots)) && r.slots[i].ask == ask {
			return &r.slots[i]
		}
	}
	return nil
}

// Get returns an ask's value, or the zero value.
func (m *Map[V]) Get(ask *state.Ask) V {
	if s := m.runs[ask.App].find(ask); s != nil {
		return s.value
	}
	return m.rest[ask]
}

// Add gives a value to an ask that has none.
func (m *Map[V]) Add(ask *state.Ask, value V) {
	if m.runs == nil {
		m.runs, m.rest = map[*state.App]*run[V]{}, map[*state.Ask]V{}
	}
	r := m.runs[ask.App]
	if r == nil {
		r = &run[V]{first: ask.ID}
		m.runs[ask.App] = r
	}
	if ask.ID-r.first == ids.Ask(len(r.slots)) {
		r.slots, r.live = append(r.slots, slot[V]{ask, value}), r.live+1
	} else {
		m.rest[ask] = value
	}
}

// Take removes an ask, and returns its value, or the zero value.
func (m *Map[V]) Take(ask *state.Ask) V {
	r := m.runs[ask.App]
	s := r.find(ask)
	if s == nil {
		value := m.rest[ask]
		delete(m.rest, ask)
		return value
	}
	value := s.value
	*s, r.live = slot[V]{}, r.live-1
	for r.live > 0 && (r.slots[0].ask == nil || len(r.slots) > sparse*r.live) {
		if oldest := r.slots[0]; oldest.ask != nil {
			m.rest[oldest.ask], r.slots[0], r.live = oldest.value, slot[V]{}, r.live-1
		}
		r.first, r.slots = r.first+1, r.slots[1:]
	}
	if r.live == 0 {
		delete(m.runs, ask.App)
	}
	return value
}

// All yields every ask with its value, in no particular order.
func (m *Map[V]) All() iter.Seq2[*state.Ask, V] {
	return func(yield func(*state.Ask, V) bool) {
		for _, r := range m.runs {
			for _, s := range r.slots {
				if s.ask != nil && !yield(s.ask, s.value) {
					return
				}
			}
		}
		for ask, value := range m.rest {
			if !yield(ask, value) {
				return
			}
		}
	}
}
