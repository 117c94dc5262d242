package sim

import (
	"cmp"
	"container/heap"
	"time"
)

// phase orders what is due at one instant.
type phase uint8

const (
	work          phase = iota // tasks end, and masters do what they had planned
	clusterEvents              // before submissions, which may need a new queue
	submissions
	appEvents
)

type item struct {
	at     time.Duration
	phase  phase
	serial uint64
	do     func()
}

// agenda is what is to be done, in order of time, phase and planning. An item that has lost its
// point stays, and does nothing when its time comes.
type agenda struct {
	items  items
	serial uint64
}

func (a *agenda) add(at time.Duration, p phase, do func()) {
	a.serial++
	heap.Push(&a.items, &item{at, p, a.serial, do})
}

func (a *agenda) next() (time.Duration, bool) {
	if len(a.items) == 0 {
		return 0, false
	}
	return a.items[0].at, true
}

func (a *agenda) due(now time.Duration) bool { return len(a.items) > 0 && a.items[0].at <= now }

func (a *agenda) pop() *item { return heap.Pop(&a.items).(*item) }

type items []*item

func (h items) Len() int      { return len(h) }
func (h items) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *items) Push(x any)   { *h = append(*h, x.(*item)) }

func (h items) Less(i, j int) bool {
	a, b := h[i], h[j]
	if a.at != b.at {
		return a.at < b.at
	}
	return cmp.Or(cmp.Compare(a.phase, b.phase), cmp.Compare(a.serial, b.serial)) < 0
}

func (h *items) Pop() any {
	last := len(*h) - 1
	it := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return it
}
