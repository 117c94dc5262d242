package queues

import (
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// Minimums returns what each queue is guaranteed in a partition. An amount of 0 is one that the
// guarantee says nothing about.
//
// A queue with no minimum of its own has the sum of its children's. Minimums that add up to more than
// there is, as when nodes are down, are scaled down in proportion. A draining queue has none.
func Minimums(s *state.State, p *state.Partition) map[*state.Queue]state.Vector {
	m := minimums{s, p, map[*state.Queue]state.Vector{}}
	m.wish(s.Root, p.Capacity)
	m.fit(s.Root, p.Capacity)
	m.of[s.Root] = p.Capacity
	return m.of
}

type minimums struct {
	state     *state.State
	partition *state.Partition
	of        map[*state.Queue]state.Vector
}

// wish sets what the children of q would like, and returns the sum. Their percentages are of base.
func (m minimums) wish(q *state.Queue, base state.Vector) (sum state.Vector) {
	var weights float64
	for _, child := range q.Children {
		if !child.Draining {
			weights += Weight(child)
		}
	}
	for _, child := range q.Children {
		if child.Draining {
			continue
		}
		var own state.Vector
		switch kind := setting(child, m.partition, (*weftv1.Limits).GetMin).GetKind().(type) {
		case *weftv1.Limit_Percent:
			own = scaled(base, kind.Percent/100)
			m.wish(child, own)
		case *weftv1.Limit_Resources:
			own = amounts(m.state, kind.Resources, state.Vector{})
			m.wish(child, own)
		default:
			own = m.wish(child, scaled(base, Weight(child)/weights))
		}
		m.of[child] = own.Min(LimitsOf(m.state, child, m.partition).Max)
		sum = sum.Plus(m.of[child])
	}
	return sum
}

// fit scales the wishes of the children of q down to the room that there is.
func (m minimums) fit(q *state.Queue, room state.Vector) {
	var sum state.Vector
	for _, child := range q.Children {
		sum = sum.Plus(m.of[child])
	}
	for _, child := range q.Children {
		own, beneath := m.of[child], room
		for i := range own {
			if sum[i] > room[i] {
				own[i] = scaled(own, float64(room[i])/float64(sum[i]))[i]
			}
			if own[i] > 0 {
				beneath[i] = own[i]
			}
		}
		m.of[child] = own
		m.fit(child, beneath)
	}
}
