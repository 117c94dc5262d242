package preempt

import (
	"cmp"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// A limit on the masters' share is not enough to keep them from filling a small cluster: tasks may need
// more than it leaves, and then every master waits for ever. So a node takes a further master only if
// that leaves room for an ordinary task. If tasks turn out to be larger, the newest masters are
// preempted for the oldest application, and from then on nodes and queues leave room for those tasks.

// mayDeadlock reports whether a partition has masters, and asks that wait.
func (pr *Preemptor) mayDeadlock(p *index.Partition) bool {
	root := p.Queues.Root
	return pr.State.Config.GetPreemption() != weftv1.QueueConfig_NONE && !root.Usage().Masters.IsZero() && root.Waiting()
}

// blockedByMasters reports whether masters would leave no room for an ask even if every task ended.
func (pr *Preemptor) blockedByMasters(p *index.Partition, ask *state.Ask) bool {
	if !hasOnlyMaster(ask.App) || ask.Master() || ask.Grows != nil || ask.Placement.GetOpportunistic() ||
		rules.OnHold(ask) || pr.PartitionOf(ask) != p || pr.Unplaceable(ask) != "" {
		return false
	}
	for q := p.Leaf(ask); q != nil; q = q.Parent {
		if q.Capped && rules.Exceeds(q.Usage().Masters, ask.Size.Times(ask.PerGrant()), q.Max) {
			return true
		}
	}
	places := 0
	for _, node := range p.Nodes {
		if node != nil && node.Open() && pr.Filter.Refuses(ask, node) == rules.Accepted {
			places += ask.Size.Copies(node.Capacity.Minus(node.Masters))
			if places >= ask.PerGrant() {
				return false
			}
		}
	}
	return true
}

func (pr *Preemptor) anyBlockedByMasters(p *index.Partition) bool {
	return p.Queues.Root.First(true, func(leaf *share.Queue) *demand.Class {
		return leaf.Classes.First(demand.Any, func(class *demand.Class) bool { return pr.blockedByMasters(p, class.Head()) })
	}) != nil
}

// breakDeadlock returns a plan for one ask of the oldest application that masters block, and has later masters leave room for it.
func (pr *Preemptor) breakDeadlock(p *index.Partition) (Plan, bool) {
	if !pr.mayDeadlock(p) || p.Promised > 0 || !pr.anyBlockedByMasters(p) {
		return Plan{}, false
	}
	for _, app := range slices.SortedFunc(pr.State.Apps.All(), func(a, b *state.App) int { return cmp.Compare(a.Arrival, b.Arrival) }) {
		for ask := range pr.Pending.Heads(app) {
			if !pr.blockedByMasters(p, ask) {
				continue
			}
			if plan, ok := pr.plan(p, ask, new(demand.Cache), true); ok {
				pr.Filter.LeaveRoom(p.Partition, ask.Size)
				p.Leaf(ask).LeaveRoom(ask.Size.Times(ask.PerGrant()))
				for _, c := range plan.Victims {
					pr.lostDeadlock[c.App()] = true
				}
				return plan, true
			}
		}
	}
	return Plan{}, false
}
