// Package preempt plans which containers to take back for starved asks. It emits nothing: the engine carries a [Plan] out.
//
// A plan is for whole containers on named nodes, so every victim's room can really be used, and nothing
// is killed for an ask that would still not fit.
package preempt

import (
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// A round comes this long after a change, so that an ask that room is about to free for kills nothing.
	roundDelay   = time.Second
	defaultGrace = 15 * time.Second
	// roundNodes is how many nodes one class looks at in one round. The next round goes on from there.
	roundNodes = 1024
	// maxPromised bounds the containers that a partition is making room for at once.
	maxPromised = 4096
)

// Preemptor looks for starved asks, in rounds. A new leader simply starts again.
type Preemptor struct {
	*index.Index

	armed           bool
	at              time.Duration // of the next round, if it is armed
	round           uint64
	unchangedRounds int
	retryAt         time.Duration       // if it is not 0, when past use that spared a victim will have moved on
	lostDeadlock    map[*state.App]bool // live applications whose master was preempted to break a deadlock
}

// New returns a preemptor with no round armed.
func New(x *index.Index) *Preemptor {
	return &Preemptor{Index: x, lostDeadlock: map[*state.App]bool{}}
}

// Grace returns how long a victim has between its notice and its end.
func Grace(s *state.State) time.Duration {
	if ms := s.Config.PreemptionGraceMs; ms != nil {
		return state.Millis(*ms)
	}
	return defaultGrace
}

// Observe follows an event that has just been applied to the state.
func (pr *Preemptor) Observe(event *journalpb.Event, change state.Change) {
	pr.unchangedRounds, pr.retryAt = 0, 0
	if event.GetAppEnded() != nil {
		delete(pr.lostDeadlock, change.App)
	}
}

// Retry makes the preemptor look at every node again, though there has been no event.
func (pr *Preemptor) Retry() { pr.unchangedRounds = 0 }

// NextRound returns the time of the next round, if one is armed.
func (pr *Preemptor) NextRound() (at time.Duration, armed bool) {
	if !pr.armed && pr.retryAt != 0 {
		return pr.retryAt, true
	}
	return pr.at, pr.armed
}

// Arm sets the next round, unless every node has been looked at since anything changed.
func (pr *Preemptor) Arm() {
	for _, p := range pr.Partitions {
		if root := p.Queues.Root; !root.Waiting() && root.Usage().Reserved.IsZero() {
			pr.Filter.LeaveRoom(p.Partition, state.Vector{})
		}
	}
	if pr.retryAt != 0 && pr.retryAt <= pr.State.Now.Engine {
		pr.unchangedRounds, pr.retryAt = 0, 0
	}
	if !pr.armed && slices.ContainsFunc(pr.Partitions, pr.needsRound) {
		pr.armed, pr.at = true, pr.State.Now.Engine+roundDelay
		pr.round++
	}
}

func (pr *Preemptor) needsRound(p *index.Partition) bool {
	anyWaits := p.Queues.Root.Waiting() || p.Reservations > 0 || p.Gang != nil
	return (p.MayPreempt && anyWaits || pr.mayDeadlock(p)) && pr.unchangedRounds*roundNodes < len(p.Nodes)
}

// Next returns a plan for one grant to the first starved ask, if a round is due. The round ends when there is none.
func (pr *Preemptor) Next() (Plan, bool) {
	if !pr.armed || pr.at > pr.State.Now.Engine {
		return Plan{}, false
	}
	for _, p := range pr.Partitions {
		if plan, ok := pr.forStarvedAsk(p); ok {
			return plan, true
		}
		if plan, ok := pr.breakDeadlock(p); ok {
			return plan, true
		}
	}
	pr.armed = false
	pr.unchangedRounds++
	return Plan{}, false
}

// forStarvedAsk tries the holders of reservations, oldest first, and then the pending asks in fair order.
func (pr *Preemptor) forStarvedAsk(p *index.Partition) (plan Plan, found bool) {
	if !p.MayPreempt || p.Promised >= maxPromised {
		return Plan{}, false
	}
	for _, h := range pr.Reservations.Holders {
		notPromised := slices.ContainsFunc(h.Ask.Reservations, func(r *state.Reservation) bool { return !r.Promised })
		if !notPromised || pr.PartitionOf(h.Ask) != p || rules.OnHold(h.Ask) {
			continue
		}
		if plan, ok := pr.plan(p, h.Ask, &h.Cache, false); ok {
			return plan, true
		}
	}
	hasPlan := func(class *demand.Class) bool {
		ask := class.Head()
		if len(ask.Reservations) > 0 && (ask.Gang() || len(ask.Placement.GetConstraints()) > 0) {
			return false
		}
		latest, ok := pr.plan(p, ask, &class.Cache, false)
		if ok {
			plan = latest
		}
		return ok
	}
	first := p.Queues.Root.First(true, func(leaf *share.Queue) *demand.Class { return leaf.Classes.First(demand.Any, hasPlan) })
	return plan, first != nil
}

// plan looks for victims on an ask's hosts, and then on the nodes that are next for it. It tries once in a round.
func (pr *Preemptor) plan(p *index.Partition, ask *state.Ask, cache *demand.Cache, deadlock bool) (Plan, bool) {
	if cache.PreemptionRound == pr.round || ask.Master() && pr.blockedByMasterLimit(p, ask) {
		return Plan{}, false
	}
	looked, span := 0, min(max(roundNodes, 16*ask.PerGrant()), len(p.Nodes))
	plan, ok := makePlan(request{
		Ask: ask, Leaf: p.Leaf(ask), Tree: p.Queues, Filter: &pr.Filter,
		Fair: pr.State.Config.GetPreemption() == weftv1.QueueConfig_FAIR, Shared: p.Lends, Deadlock: deadlock,
		LostDeadlock: ask.Master() && pr.lostDeadlock[ask.App], PutBack: pr.PutBack,
		SparedForNow: func() { pr.retryAt = pr.State.Now.Engine + pr.State.PastUsePeriod },
		Nodes: func(yield func(*state.Node) bool) {
			if ask.Grows != nil {
				yield(ask.Grows.Node)
				return
			}
			for _, name := range ask.Hosts {
				if host := pr.State.Node(ids.Node(name)); host != nil && host.Partition == p.Partition && !yield(host) {
					return
				}
			}
			for i := range span {
				if node := p.Nodes[(cache.PreemptionCursor+i)%len(p.Nodes)]; node != nil && !yield(node) {
					return
				}
				looked = i + 1
			}
		},
	})
	if len(p.Nodes) > roundNodes {
		cache.PreemptionCursor = (cache.PreemptionCursor + looked) % len(p.Nodes)
	}
	if !ok {
		cache.PreemptionRound = pr.round
	}
	plan.Ask = ask
	return plan, ok
}

// blockedByMasterLimit reports whether a limit on masters would keep one out of the room that was made for it. Places under
// a limit may be promised already. And only a first master takes another's, since a later one may have given way to it.
func (pr *Preemptor) blockedByMasterLimit(p *index.Partition, master *state.Ask) bool {
	for q := p.Leaf(master); q != nil; q = q.Parent {
		var promised state.Vector
		for _, h := range pr.Reservations.Holders {
			if other := h.Ask; other.Master() && other.Reservations[0].Promised && pr.PartitionOf(other) == p && other.App.Queue.Within(q.Queue) {
				promised = promised.Plus(other.Size)
			}
		}
		if (!promised.IsZero() || master.App.Attempt().ID.Number > 1) && rules.ExceedsMasterLimit(q, q.Usage().Masters.Plus(promised), master.Size) {
			return true
		}
	}
	return false
}

// OnlyFairWouldPreempt reports whether an ask would be given room under `preemption: fair`, and is not as things are.
func OnlyFairWouldPreempt(x *index.Index, ask *state.Ask) bool {
	if x.State.Config.GetPreemption() == weftv1.QueueConfig_FAIR || ask.Grows != nil || ask.Placement.GetOpportunistic() {
		return false
	}
	p := x.PartitionOf(ask)
	nodes := slices.DeleteFunc(slices.Clone(p.Nodes[:min(roundNodes, len(p.Nodes))]), func(n *state.Node) bool { return n == nil })
	would := func(fair bool) bool {
		_, ok := makePlan(request{
			Ask: ask, Leaf: p.Leaf(ask), Tree: p.Queues, Filter: &x.Filter, Fair: fair, Shared: p.Lends, Nodes: slices.Values(nodes),
			PutBack: x.PutBack, SparedForNow: func() {},
		})
		return ok
	}
	return would(true) && !would(false)
}
