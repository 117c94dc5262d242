// Package heap is a binary heap whose items know their place, so that any can be moved or removed.
package heap

// Item is what a heap holds. An item is in at most one heap.
type Item[T any] interface {
	Before(other T) bool
	place() *Place
}

// Place is embedded in an item. The zero value is in no heap.
type Place struct{ n int } // the index, counted from 1

func (p *Place) place() *Place { return p } //nolint:unused // the linter does not see its use through Item

// Queued reports whether the item is in a heap.
func (p *Place) Queued() bool { return p.n > 0 }

// Heap has its first item at index 0. The zero value is empty.
type Heap[T Item[T]] []T

// Put adds an item, or moves it after its key has changed. Only one key may change at a time.
func (h *Heap[T]) Put(item T) {
	if item.place().n == 0 {
		*h = append(*h, item)
		item.place().n = len(*h)
	}
	h.settle(item, item.place().n-1)
}

// Remove takes an item out, if it is in.
func (h *Heap[T]) Remove(item T) {
	i, last := item.place().n-1, len(*h)-1
	if i < 0 {
		return
	}
	item.place().n = 0
	moved := (*h)[last]
	clear((*h)[last:])
	*h = (*h)[:last]
	if i < last {
		h.settle(moved, i)
	}
}

// settle puts item into the hole at i, after moving the hole to where item belongs.
func (h Heap[T]) settle(item T, i int) {
	start := i
	for parent := (i - 1) / 2; i > 0 && item.Before(h[parent]); parent = (i - 1) / 2 {
		h.set(i, h[parent])
		i = parent
	}
	for rose := i != start; !rose; {
		child := 2*i + 1
		if child+1 < len(h) && h[child+1].Before(h[child]) {
			child++
		}
		if child >= len(h) || !h[child].Before(item) {
			break
		}
		h.set(i, h[child])
		i = child
	}
	h.set(i, item)
}

func (h Heap[T]) set(i int, item T) {
	h[i] = item
	item.place().n = i + 1
}

// First returns the first item that accept takes, among the leading ones for which while holds. It is also
// the last one that accept returned true for. The cost grows with the items that are refused, and not with the heap.
func (h Heap[T]) First(while, accept func(T) bool) (first T, found bool) {
	if i := h.search(0, -1, while, accept); i >= 0 {
		return h[i], true
	}
	return first, false
}

func (h Heap[T]) search(i, best int, while, accept func(T) bool) int {
	switch {
	case i >= len(h) || best >= 0 && !h[i].Before(h[best]) || !while(h[i]):
		return best
	case accept(h[i]):
		return i
	}
	return h.search(2*i+2, h.search(2*i+1, best, while, accept), while, accept)
}
