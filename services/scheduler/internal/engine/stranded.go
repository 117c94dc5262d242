package engine

import (
	"cmp"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/preempt"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// A limit on the masters' share is not enough to keep them from filling a small cluster: tasks may need
// more than it leaves, and then every master waits for ever. So a node takes a further master only if
// that leaves room for an ordinary task. If tasks turn out to be larger, the newest masters are
// preempted for the oldest application, and from then on nodes and queues leave room for those tasks.

// mayJam reports whether a pool has masters, and asks that wait.
func (e *Engine) mayJam(p *pool) bool {
	return e.state.Config.GetPreemption() != weftv1.QueueConfig_NONE && !p.tree.Root.Usage().Masters.IsZero() && p.tree.Root.Waiting()
}

// keptOut reports whether masters would leave no room for an ask even if every task ended.
func (e *Engine) keptOut(p *pool, ask *state.Ask) bool {
	if !preempt.Stranded(ask.App) || ask.Master() || ask.Grows != nil || ask.Placement.GetOpportunistic() || onHold(ask) || e.poolOf(ask) != p || e.unplaceable(ask) != "" {
		return false
	}
	for q := p.tree.Of(ask.App.Queue); q != nil; q = q.Parent {
		if q.Capped && rules.Passes(q.Usage().Masters, ask.Size.Times(ask.Step()), q.Max) {
			return true
		}
	}
	places := 0
	for _, node := range p.nodes {
		if node != nil && node.Open() && e.filter.Refuses(ask, node) == rules.Accepted {
			if places += ask.Size.Copies(node.Capacity.Minus(node.Masters)); places >= ask.Step() {
				return false
			}
		}
	}
	return true
}

// unjam makes room for one ask of the oldest application that masters keep out, and reports whether there was one.
func (e *Engine) unjam(p *pool) bool {
	if !e.mayJam(p) || p.promised > 0 || p.tree.Root.First(true, func(leaf *share.Queue) *demand.Line {
		return leaf.Lines.First(demand.Any, func(line *demand.Line) bool { return e.keptOut(p, line.Head()) })
	}) == nil {
		return false
	}
	for _, app := range slices.SortedFunc(e.state.Apps.All(), func(a, b *state.App) int { return cmp.Compare(a.Arrival, b.Arrival) }) {
		for ask := range e.demand.Heads(app) {
			if !e.keptOut(p, ask) {
				continue
			}
			if plan, ok := e.plan(p, ask, new(demand.Memo), true); ok {
				e.filter.LeaveRoom(p.Partition, ask.Size)
				p.tree.Of(app.Queue).LeaveRoom(ask.Size.Times(ask.Step()))
				for _, c := range plan.Victims {
					e.preemption.gaveWay[c.App()] = true
				}
				e.carryOut(ask, plan)
				return true
			}
		}
	}
	return false
}
