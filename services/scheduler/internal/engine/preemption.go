package engine

import (
	"fmt"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/preempt"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	// Preemption looks this long after a change, so that an ask that room is about to free for kills nothing.
	preemptEvery = time.Second
	defaultGrace = 15 * time.Second
	// roundNodes is how many nodes one shape looks at in one round. The next round goes on from there.
	roundNodes = 1024
	// maxPromised bounds the containers that a partition is making room for at once.
	maxPromised = 4096
)

// preemption is when the engine next looks for starved asks. A new leader simply starts again.
type preemption struct {
	armed           bool
	at              time.Duration
	round           uint64
	unchangedRounds int
	gaveWay         map[*state.App]bool // live applications that have lost a master to a jam
}

func (e *Engine) grace() time.Duration {
	if ms := e.state.Config.PreemptionGraceMs; ms != nil {
		return state.Millis(*ms)
	}
	return defaultGrace
}

// armPreemption sets the next round, unless every node has been looked at since anything changed.
func (e *Engine) armPreemption() {
	for _, p := range e.pools {
		if !p.tree.Root.Waiting() && p.tree.Root.Usage().Reserved.IsZero() {
			e.filter.LeaveRoom(p.Partition, state.Vector{})
		}
	}
	pr := &e.preemption
	if !pr.armed && slices.ContainsFunc(e.pools, func(p *pool) bool {
		return (p.owes && (p.tree.Root.Waiting() || p.waits > 0 || p.gang != nil) || e.mayJam(p)) && pr.unchangedRounds*roundNodes < len(p.nodes)
	}) {
		pr.armed, pr.at = true, e.state.Now.Engine+preemptEvery
		pr.round++
	}
}

// preemptStep makes room for one grant to the first starved ask, and reports whether there was one.
func (e *Engine) preemptStep() bool {
	pr := &e.preemption
	if !pr.armed || pr.at > e.state.Now.Engine {
		return false
	}
	for _, p := range e.pools {
		if p.owes && p.promised < maxPromised && e.preemptIn(p) || e.unjam(p) {
			return true
		}
	}
	pr.armed = false
	pr.unchangedRounds++
	return false
}

func (e *Engine) preemptIn(p *pool) bool {
	for _, h := range e.review.order {
		ordinary := slices.IndexFunc(h.ask.Reservations, func(r *state.Reservation) bool { return !r.Promised })
		if ordinary < 0 || e.poolOf(h.ask) != p || onHold(h.ask) {
			continue
		}
		if plan, ok := e.plan(p, h.ask, &h.memo, false); ok {
			e.carryOut(h.ask, plan)
			return true
		}
	}
	var plan preempt.Plan
	accept := func(line *demand.Line) bool {
		if ask := line.Head(); len(ask.Reservations) > 0 && (ask.Gang() || len(ask.Placement.GetConstraints()) > 0) {
			return false
		}
		found, ok := e.plan(p, line.Head(), &line.Memo, false)
		if ok {
			plan = found
		}
		return ok
	}
	line := p.tree.Root.First(true, func(leaf *share.Queue) *demand.Line { return leaf.Lines.First(demand.Any, accept) })
	if line != nil {
		e.carryOut(line.Head(), plan)
	}
	return line != nil
}

func (e *Engine) plan(p *pool, ask *state.Ask, memo *demand.Memo, jammed bool) (preempt.Plan, bool) {
	if memo.Round == e.preemption.round || ask.Master() && e.seatless(p, ask) {
		return preempt.Plan{}, false
	}
	looked, span := 0, min(max(roundNodes, 16*ask.Step()), len(p.nodes))
	plan, ok := preempt.For(preempt.Request{
		Ask: ask, Leaf: p.tree.Of(ask.App.Queue), Tree: p.tree, Filter: &e.filter,
		Fair: e.state.Config.GetPreemption() == weftv1.QueueConfig_FAIR, Shared: p.shared, Jammed: jammed,
		GaveWay: ask.Master() && e.preemption.gaveWay[ask.App],
		Nodes: func(yield func(*state.Node) bool) {
			if ask.Grows != nil {
				yield(ask.Grows.Node)
				return
			}
			for _, name := range ask.Hosts {
				if host := e.state.Node(ids.Node(name)); host != nil && host.Partition == p.Partition && !yield(host) {
					return
				}
			}
			for i := range span {
				if node := p.nodes[(memo.Cursor+i)%len(p.nodes)]; node != nil && !yield(node) {
					return
				}
				looked = i + 1
			}
		},
	})
	if len(p.nodes) > roundNodes {
		memo.Cursor = (memo.Cursor + looked) % len(p.nodes)
	}
	if !ok {
		memo.Round = e.preemption.round
	}
	return plan, ok
}

// onlyFairWouldPreempt reports whether an ask would be given room under `preemption: fair`, and is not as things are.
func (e *Engine) onlyFairWouldPreempt(p *pool, ask *state.Ask) bool {
	mode := e.state.Config.GetPreemption()
	if mode == weftv1.QueueConfig_FAIR || ask.Grows != nil || ask.Placement.GetOpportunistic() {
		return false
	}
	nodes := slices.DeleteFunc(slices.Clone(p.nodes[:min(roundNodes, len(p.nodes))]), func(n *state.Node) bool { return n == nil })
	would := func(fair bool) bool {
		_, ok := preempt.For(preempt.Request{
			Ask: ask, Leaf: p.tree.Of(ask.App.Queue), Tree: p.tree, Filter: &e.filter, Fair: fair, Shared: p.shared, Nodes: slices.Values(nodes),
		})
		return ok
	}
	return would(true) && !would(false)
}

// seatless reports whether a limit on masters would keep one out of the room that was made for it. Places under
// a limit may be promised already. And only a first master takes another's, since a later one may have given way to it.
func (e *Engine) seatless(p *pool, master *state.Ask) bool {
	for q := p.tree.Of(master.App.Queue); q != nil; q = q.Parent {
		var promised state.Vector
		for _, h := range e.review.order {
			if other := h.ask; other.Master() && other.Reservations[0].Promised && e.poolOf(other) == p && other.App.Queue.Within(q.Queue) {
				promised = promised.Plus(other.Size)
			}
		}
		if (!promised.IsZero() || master.App.Attempt().ID.Number > 1) && rules.PassesMasters(q, q.Usage().Masters.Plus(promised), master.Size) {
			return true
		}
	}
	return false
}

// carryOut gives notice to the victims, and holds their room for the ask, in place of room that it was waiting out.
func (e *Engine) carryOut(ask *state.Ask, plan preempt.Plan) {
	e.unreserveWaits(ask, gone)
	for _, r := range plan.Displaced {
		e.unreserve(r, displaced)
	}
	reason := fmt.Sprintf("preempted for %s in %s", ask.App.ID, ask.App.Queue.Path)
	for _, c := range plan.Victims {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerDoomed{ContainerDoomed: &journalpb.ContainerDoomed{
			App: c.App().ID.Number, Container: int64(c.Number), GraceMs: e.grace().Milliseconds(), Reason: reason,
		}}})
	}
	for _, node := range plan.Places {
		e.reserve(ask, node, true)
	}
}

// graceOver kills a doomed container, unless the ask that it was doomed for has found room or gone.
func (e *Engine) graceOver(c *state.Container) {
	if e.state.Config.GetPreemption() != weftv1.QueueConfig_NONE && preempt.Needed(c, e.pools[c.Partition.Number].tree) {
		e.stop(c, preempted(c))
		return
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerSpared{ContainerSpared: &journalpb.ContainerSpared{
		App: c.App().ID.Number, Container: int64(c.Number),
	}}})
}

func preempted(c *state.Container) ending {
	return ending{exit: status.ExitPreempted, why: c.Diagnostics, taken: true}
}
