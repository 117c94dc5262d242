package heap_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
)

type item struct {
	heap.Place
	key int
}

func (a *item) Before(b *item) bool { return a.key < b.key }

func TestFirstAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h heap.Heap[*item]
		var items [20]item
		for range 100 {
			it := &items[rapid.IntRange(0, len(items)-1).Draw(t, "item")]
			it.key = rapid.IntRange(-10, 50).Draw(t, "key")
			if it.key < 0 {
				h.Remove(it)
			} else {
				h.Put(it)
			}
			step, want := rapid.IntRange(1, 5).Draw(t, "step"), -1
			for i := range items {
				if items[i].Queued() && items[i].key < 40 && items[i].key%step == 0 && (want < 0 || items[i].key < want) {
					want = items[i].key
				}
			}
			got, found := h.First(func(it *item) bool { return it.key < 40 }, func(it *item) bool { return it.key%step == 0 })
			if found != (want >= 0) || found && got.key != want {
				t.Fatalf("got %v, want key %d", got, want)
			}
		}
	})
}
