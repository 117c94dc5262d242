package sim

import "time"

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

func (a *item) before(b *item) bool {
	switch {
	case a.at != b.at:
		return a.at < b.at
	case a.phase != b.phase:
		return a.phase < b.phase
	}
	return a.serial < b.serial
}

// agenda is what is to be done, in order of time, phase and planning. An item that has lost its
// point stays, and does nothing when its time comes.
type agenda struct {
	heap   []item // of values, so that sifting follows no pointer
	serial uint64
}

func (a *agenda) add(at time.Duration, p phase, do func()) {
	a.serial++
	a.heap = append(a.heap, item{})
	a.siftUp(len(a.heap)-1, item{at, p, a.serial, do})
}

// siftUp puts an item in the hole at i, or above it.
func (a *agenda) siftUp(i int, it item) {
	for ; i > 0 && it.before(&a.heap[(i-1)/2]); i = (i - 1) / 2 {
		a.heap[i] = a.heap[(i-1)/2]
	}
	a.heap[i] = it
}

func (a *agenda) next() (time.Duration, bool) {
	if len(a.heap) == 0 {
		return 0, false
	}
	return a.heap[0].at, true
}

func (a *agenda) due(now time.Duration) bool { return len(a.heap) > 0 && a.heap[0].at <= now }

// pop moves the hole that the first item leaves down to a leaf, and fills it with the last item.
func (a *agenda) pop() item {
	h, last, hole := a.heap, len(a.heap)-1, 0
	first := h[0]
	for child := 1; child < last; child = 2*hole + 1 {
		if child+1 < last && h[child+1].before(&h[child]) {
			child++
		}
		h[hole], hole = h[child], child
	}
	a.siftUp(hole, h[last])
	h[last], a.heap = item{}, h[:last]
	return first
}
