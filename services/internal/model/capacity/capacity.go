// Package capacity owns how queues look to tools that expect YARN's Capacity Scheduler. It decides nothing.
package capacity

import (
	"strings"

	"github.com/weftrm/weft/shared/resource"
)

// Queue is what a queue's capacity comes from.
type Queue struct {
	Name           string // in full
	Weight         float64
	Min, Max, Used resource.Size
}

// Shares are fractions. The absolute ones are of the cluster. Capacity and Max are of the parent's, and Used is of the
// queue's own capacity.
type Shares struct {
	Capacity, Max, Used                         float64
	AbsoluteCapacity, AbsoluteMax, AbsoluteUsed float64
}

// Of returns the shares of queues by name. It takes the root first, and each queue before its children.
//
// A queue's capacity is its minimum, and those with none share the rest by weight. Every queue of YARN's has
// a capacity, and tools divide by it.
func Of(queues []Queue) map[string]Shares {
	cluster := queues[0].Max
	share := func(s resource.Size) float64 {
		return max(ratio(float64(s.Memory), float64(cluster.Memory)), ratio(float64(s.VCores), float64(cluster.VCores)))
	}
	promised, weights := map[string]float64{}, map[string]float64{} // by parent
	for _, q := range queues[1:] {
		promised[Parent(q.Name)] += share(q.Min)
		if share(q.Min) == 0 {
			weights[Parent(q.Name)] += q.Weight
		}
	}
	all := map[string]Shares{}
	for i, q := range queues {
		above := Parent(q.Name)
		parent, own := all[above], share(q.Min)
		if i == 0 {
			parent, own = Shares{AbsoluteCapacity: 1, AbsoluteMax: 1}, 1
		} else if own == 0 {
			own = max(parent.AbsoluteCapacity-promised[above], 0) * ratio(q.Weight, weights[above])
		}
		all[q.Name] = Shares{
			Capacity: ratio(own, parent.AbsoluteCapacity), Max: ratio(share(q.Max), parent.AbsoluteMax), Used: ratio(share(q.Used), own),
			AbsoluteCapacity: own, AbsoluteMax: share(q.Max), AbsoluteUsed: share(q.Used),
		}
	}
	return all
}

// Parent returns the full name of a queue's parent, and "" for the root.
func Parent(queue string) string { return queue[:max(strings.LastIndex(queue, "."), 0)] }

// ShortName returns the last part of a queue's name.
func ShortName(queue string) string { return queue[strings.LastIndex(queue, ".")+1:] }

func ratio(part, all float64) float64 {
	if all == 0 {
		return 0
	}
	return part / all
}
