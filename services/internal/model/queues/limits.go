// Package queues owns what a queue configuration means: limits as amounts, who may do what, and which
// queue a name stands for. It is pure functions of the state, so the engine and reports agree.
package queues

import (
	"cmp"
	"math"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/resource"
)

// One leaf's masters leave half of it for tasks. Root's limit is higher, so that a leaf that is flooded
// with applications does not keep the masters of other queues out.
const (
	leafMastersPercent = 50
	rootMastersPercent = 75
)

// NoLimit bounds nothing.
var NoLimit = func() (v state.Vector) {
	for i := range v {
		v[i] = state.Unbounded
	}
	return v
}()

// Limits is a queue's upper limits in one partition, on the cluster as it is now.
type Limits struct {
	// Reach is the most that the queue could have: the partition, cut down by every maximum from root to here.
	Reach state.Vector
	// These are the queue's own, and are state.Unbounded in each resource that it sets no limit on.
	Max, UserMax, Masters state.Vector
}

// Weight returns a queue's weight.
func Weight(q *state.Queue) float64 { return cmp.Or(q.Spec.GetWeight(), 1) }

// setting returns one of a queue's limits, or the one that takes its place in the partition.
func setting(q *state.Queue, p *state.Partition, get func(*weftv1.Limits) *weftv1.Limit) *weftv1.Limit {
	return cmp.Or(get(q.Spec.GetPartitions()[p.Name]), get(q.Spec.GetLimits()))
}

func scaled(v state.Vector, fraction float64) state.Vector {
	for i := range v {
		// The margin keeps 29% of 100 from coming out as 28.
		v[i] = int64(math.Floor(float64(v[i]) * fraction * (1 + 1e-14)))
	}
	return v
}

// amounts returns the amounts that a limit names, and those of rest for the others.
func amounts(s *state.State, r *weftv1.Resources, rest state.Vector) state.Vector {
	rest, _ = s.Resources.Overlay(rest, resource.FromProto(r))
	return rest
}

func bound(s *state.State, limit *weftv1.Limit, whole state.Vector) state.Vector {
	switch kind := limit.GetKind().(type) {
	case *weftv1.Limit_Resources:
		return amounts(s, kind.Resources, NoLimit)
	case *weftv1.Limit_Percent:
		if kind.Percent < 100 {
			return scaled(whole, kind.Percent/100)
		}
	}
	return NoLimit
}

// LimitsOf returns a queue's upper limits.
func LimitsOf(s *state.State, q *state.Queue, p *state.Partition) Limits {
	above := p.Capacity
	if q.Parent != nil {
		above = LimitsOf(s, q.Parent, p).Reach
	}
	l := Limits{Max: bound(s, setting(q, p, (*weftv1.Limits).GetMax), above)}
	l.Reach = above.Min(l.Max)
	l.UserMax = bound(s, setting(q, p, (*weftv1.Limits).GetUserMax), l.Reach)
	switch masters := setting(q, p, (*weftv1.Limits).GetMasters); {
	case masters == nil && q.Parent == nil:
		l.Masters = scaled(l.Reach, rootMastersPercent/100.0)
	case masters == nil && q.Leaf():
		l.Masters = scaled(l.Reach, leafMastersPercent/100.0)
	default:
		l.Masters = bound(s, masters, l.Reach)
	}
	return l
}

// Exceeds returns the queue, from q up, whose maximum is an amount that size is above, and that maximum.
// Unlike a percentage, an amount does not change with the cluster, so such a size can be refused for good.
func Exceeds(s *state.State, q *state.Queue, p *state.Partition, size state.Vector) (*state.Queue, state.Vector) {
	for ; q != nil; q = q.Parent {
		if r := setting(q, p, (*weftv1.Limits).GetMax).GetResources(); r != nil {
			if most := amounts(s, r, NoLimit); !size.Within(&most) {
				return q, most
			}
		}
	}
	return nil, NoLimit
}

// LimitsUsers reports whether a leaf has a limit for each user, in any partition.
func LimitsUsers(q *state.Queue) bool {
	for _, limits := range q.Spec.GetPartitions() {
		if limits.GetUserMax() != nil {
			return true
		}
	}
	return q.Spec.GetLimits().GetUserMax() != nil
}

// Headroom returns what an application could be granted now, by its limits and the partition's free room.
func Headroom(s *state.State, app *state.App, p *state.Partition) state.Vector {
	room := p.Capacity.Beyond(s.Root.Usage(p).Used)
	for q := app.Queue; q != nil; q = q.Parent {
		l, u := LimitsOf(s, q, p), q.Usage(p)
		room = room.Min(l.Max.Beyond(u.Used)).Min(l.UserMax.Beyond(q.UsedBy(app.User, p)))
	}
	return room
}

// TaskSize fills in the memory and vcores that a size leaves out.
func TaskSize(q *state.Queue, size resource.Size) resource.Size {
	for ; q != nil; q = q.Parent {
		task := resource.FromProto(q.Spec.GetTask())
		size.Memory, size.VCores = cmp.Or(size.Memory, task.Memory), cmp.Or(size.VCores, task.VCores)
	}
	size.Memory, size.VCores = cmp.Or(size.Memory, resource.GiB), cmp.Or(size.VCores, resource.Core)
	return size
}

// Waits is how long an ask takes only its hosts, and how long after that only its racks.
type Waits struct{ Node, Rack time.Duration }

// Together the defaults are short enough that asks for one busy node idle a cluster for 5 s at most.
var defaultWaits = &weftv1.LocalityWait{NodeMs: new(int64(4000)), RackMs: new(int64(1000))}

// WaitsOf returns an ask's own waits, or else those of the nearest queue that has them.
func WaitsOf(ask *state.Ask) Waits {
	var node, rack *int64
	inherit := func(w *weftv1.LocalityWait) {
		if w != nil {
			node, rack = cmp.Or(node, w.NodeMs), cmp.Or(rack, w.RackMs)
		}
	}
	inherit(ask.Placement.GetLocalityWait())
	for q := ask.App.Queue; q != nil; q = q.Parent {
		inherit(q.Spec.GetLocalityWait())
	}
	inherit(defaultWaits)
	return Waits{state.Millis(*node), state.Millis(*rack)}
}
