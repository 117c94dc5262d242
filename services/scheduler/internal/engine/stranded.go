package engine

import (
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/preempt"
)

// A limit on the masters' share is not enough to keep them from filling a small cluster: tasks may need
// more than it leaves, and then every master waits for ever. So a node takes a further master only if
// that leaves room for an ordinary task. If tasks turn out to be larger, the newest masters are
// preempted for the oldest application, and from then on nodes leave room for those tasks.

// jammed reports whether a pool runs nothing but masters, while asks wait.
func (e *Engine) jammed(p *pool) bool {
	u := p.tree.Root.Usage()
	return e.state.Config.GetPreemption() != weftv1.QueueConfig_NONE && !u.Masters.IsZero() && u.Used == u.Masters && p.tree.Root.Waiting()
}

// unjam makes room for one ask of the oldest application that masters keep out, and reports whether there was one.
func (e *Engine) unjam(p *pool) bool {
	if u := p.tree.Root.Usage(); !e.jammed(p) || !u.Promised.IsZero() || !u.Leaving.IsZero() {
		return false
	}
	for app := range e.state.Apps.All() {
		if !preempt.Stranded(app) {
			continue
		}
		for ask := range e.demand.Heads(app) {
			if ask.Master() || ask.Placement.GetOpportunistic() || onHold(ask) || e.poolOf(ask) != p {
				continue
			}
			if plan, ok := e.plan(p, ask, new(demand.Memo), true); ok {
				e.tags.LeaveRoom(p.Partition, ask.Size)
				e.carryOut(ask, plan)
				return true
			}
		}
	}
	return false
}
