// Package timers owns the engine's deadlines: one heap, with at most one deadline for each key.
package timers

import (
	"iter"
	"time"

	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
)

// Timers is a set of deadlines. Those at the same time fire in the order in which they were set.
type Timers[K comparable] struct {
	heap  heap.Heap[*timer[K]]
	byKey map[K]*timer[K]
	sets  uint64
}

type timer[K comparable] struct {
	heap.Place
	key   K
	at    time.Duration
	order uint64
}

func (a *timer[K]) Before(b *timer[K]) bool { return a.at < b.at || a.at == b.at && a.order < b.order }

// New returns an empty set.
func New[K comparable]() *Timers[K] { return &Timers[K]{byKey: map[K]*timer[K]{}} }

// Set gives key a deadline, in place of any that it had.
func (t *Timers[K]) Set(key K, at time.Duration) {
	entry := t.byKey[key]
	if entry == nil {
		entry = &timer[K]{key: key}
		t.byKey[key] = entry
	}
	t.sets++
	entry.at, entry.order = at, t.sets
	t.heap.Put(entry)
}

// Clear removes the deadline of key, if it has one.
func (t *Timers[K]) Clear(key K) {
	if entry := t.byKey[key]; entry != nil {
		t.heap.Remove(entry)
		delete(t.byKey, key)
	}
}

// Next returns the earliest deadline.
func (t *Timers[K]) Next() (key K, at time.Duration, ok bool) {
	if len(t.heap) == 0 {
		return key, 0, false
	}
	return t.heap[0].key, t.heap[0].at, true
}

// All yields every deadline, in no particular order.
func (t *Timers[K]) All() iter.Seq2[K, time.Duration] {
	return func(yield func(K, time.Duration) bool) {
		for _, entry := range t.heap {
			if !yield(entry.key, entry.at) {
				return
			}
		}
	}
}
