package demand

import (
	"slices"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
)

// entry is one ask in its group.
type entry struct {
	heap.Place
	ask   *state.Ask // nil once it has left the run
	group *group
}

func (a *entry) Before(b *entry) bool { return a.ask.Compare(b.ask) < 0 }

// queue is the asks of a group, in the order of service. Most arrive in that order and leave from the
// front, which the run does in constant time. The rest go in the heap.
type queue struct {
	run  []*entry // its first and last have not left
	rest heap.Heap[*entry]
	size int
}

func (q *queue) first() *state.Ask {
	if len(q.rest) == 0 || len(q.run) > 0 && q.run[0].Before(q.rest[0]) {
		return q.run[0].ask
	}
	return q.rest[0].ask
}

func (q *queue) add(e *entry) {
	q.size++
	if len(q.run) == 0 || q.run[len(q.run)-1].Before(e) {
		q.run = append(q.run, e)
	} else {
		q.rest.Put(e)
	}
}

func (q *queue) remove(e *entry) {
	q.size--
	q.rest.Remove(e)
	e.ask = nil
	for len(q.run) > 0 && q.run[0].ask == nil {
		q.run = q.run[1:]
	}
	for len(q.run) > 0 && q.run[len(q.run)-1].ask == nil {
		q.run = q.run[:len(q.run)-1]
	}
	if len(q.run) > 2*q.size {
		q.run = slices.DeleteFunc(q.run, func(e *entry) bool { return e.ask == nil })
	}
}
