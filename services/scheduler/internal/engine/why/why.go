// Package why owns the answer to `weft app why`: what each ask waits for, and what its user can do. It asks the same
// rules as placement, and changes no state.
package why

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/admission"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
	"github.com/weftrm/weft/services/scheduler/internal/engine/placement"
	"github.com/weftrm/weft/services/scheduler/internal/engine/preempt"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// shownWaits bounds a reply to why, which may look at every node for each.
const shownWaits = 100

// Explainer explains the waits in one index.
type Explainer struct {
	*placement.Placer
	tallies map[tallyKey]nodeTally // taken since the last event

	admission *admission.Queue
	shares    map[*state.Member]float64 // the last that were worked out since then
	sharesOf  sharesKey
}

type sharesKey struct {
	leaf      *state.Queue
	partition *state.Partition
	at        time.Duration
}

// New returns an explainer.
func New(placer *placement.Placer, applicants *admission.Queue) *Explainer {
	return &Explainer{Placer: placer, admission: applicants}
}

// Invalidate must follow each event.
func (e *Explainer) Invalidate() { e.tallies, e.shares = nil, nil }

// Reason says why one ask waits.
func (e *Explainer) Reason(ask *state.Ask) string { return e.explain(ask).reason }

// explanation is why one thing waits.
type explanation struct {
	cause          weftv1.Wait_Cause
	reason, remedy string
}

// App says what an application waits for.
func (e *Explainer) App(app *state.App) *weftv1.WhyReply {
	e.Refresh()
	reply := new(weftv1.WhyReply)
	add := func(wait *weftv1.Wait, size state.Vector, explain func() explanation) {
		if len(reply.GetWaits()) == shownWaits {
			reply.Omitted++
			return
		}
		x := explain()
		wait.Resources, wait.Cause, wait.Reason, wait.Remedy = e.State.Resources.Proto(size), x.cause, x.reason, x.remedy
		reply.Waits = append(reply.Waits, wait)
	}
	if app.Verdict == nil && app.Attempt().Ended() {
		add(&weftv1.Wait{Pending: 1}, app.MasterSize, func() explanation { return e.explainHold(app) })
	}
	known := map[*demand.Class]explanation{}
	for _, ask := range app.WaitingAsks() {
		wait := &weftv1.Wait{AskId: ask.PublicID(), Pending: ask.Outstanding()}
		if g := e.GroupOf(ask); g != nil {
			wait.MissedOpportunities = g.MissedOpportunities
		}
		if len(reply.GetWaits()) == 0 || len(ask.Reservations) > 0 { // a later ask's turn is not next
			wait.LatestStart = e.latestStart(ask)
		}
		if c := ask.Grows; c != nil {
			wait.AskId, wait.ContainerId = c.Ask.PublicID(), c.ID().String()
		}
		add(wait, ask.Size, func() explanation {
			class := e.Pending.Class(ask)
			if len(ask.Reservations) > 0 || class == nil {
				return e.explain(ask)
			}
			if _, ok := known[class]; !ok {
				known[class] = e.explain(ask)
			}
			return known[class]
		})
	}
	if len(app.Upstreams) > 0 && app.Verdict == nil && app.Pending == 0 {
		if wait := e.unaskedWait(app); wait != nil && (app.Admitted || len(reply.GetWaits()) == 0) {
			reply.Waits = append(reply.Waits, wait)
		}
	}
	for c := range app.Containers.All() {
		if c.Phase == state.PhaseQueued {
			add(&weftv1.Wait{AskId: c.Ask.PublicID(), ContainerId: c.ID().String(), Pending: 1}, c.Size(), func() explanation { return explainQueued(c) })
		}
	}
	return reply
}

// latestStart returns nil if that is not known.
func (e *Explainer) latestStart(ask *state.Ask) *timestamppb.Timestamp {
	at, known := e.LatestStart(ask)
	if now := e.State.Now; known && !e.Filter.WindowComesBefore(ask, at-now.Engine) {
		return timestamppb.New(now.Wall.Add(max(at-now.Engine, 0)))
	}
	return nil
}

func (e *Explainer) explain(ask *state.Ask) explanation {
	if ask.Pending() == 0 {
		return explanation{weftv1.Wait_QUEUED, "its containers are queued on nodes, and start as the application's running ones end", "wait"}
	}
	if e.State.Full {
		return explanation{weftv1.Wait_JOURNAL_FULL, state.FullCause, state.FullRemedy}
	}
	if rules.OnHold(ask) {
		return e.explainHold(ask.App)
	}
	p, leaf := e.PartitionOf(ask), e.LeafOf(ask)
	block := rules.Limit(leaf, ask)
	if ask.Placement.GetOpportunistic() || p.Open == 0 {
		block = rules.Block{}
	}
	if reason := e.Unplaceable(ask); reason != "" && ask.Grows == nil {
		return explanation{weftv1.Wait_TOO_LARGE, reason, "ask for less, add larger nodes, or raise the limit"}
	}
	if slices.ContainsFunc(ask.Reservations, func(r *state.Reservation) bool { return r.Promised }) {
		return explanation{weftv1.Wait_PREEMPTING, "containers are being preempted for it on " + reservedNodes(ask), "wait for the grace period of " + preempt.Grace(e.State).String()}
	}
	if block.Blocked() {
		if block.Cause == weftv1.Wait_USER_MAX {
			return e.explainBlock(ask, block)
		}
		return e.explainTurn(e.explainBlock(ask, block), ask)
	}
	x := e.explainRoom(p, ask)
	for _, lender := range e.Lenders(ask) {
		if x.cause == weftv1.Wait_NONE {
			break
		}
		borrowed := e.explainRoom(lender, ask)
		if block := rules.Limit(lender.Leaf(ask), ask); block.Blocked() {
			borrowed = e.explainBlock(ask, block)
		}
		x.reason += "; in the shared partition " + lender.Name + ", " + borrowed.reason
		if borrowed.cause == weftv1.Wait_NONE {
			x = borrowed
		}
	}
	if g := e.GroupOf(ask); g != nil && g.Class.Delayed() && x.cause == weftv1.Wait_NONE {
		return e.explainDelay(g, ask)
	}
	if len(ask.Reservations) > 0 && x.cause != weftv1.Wait_NONE {
		x.cause, x.reason, x.remedy = weftv1.Wait_RESERVED, x.reason+"; room is held for it on "+reservedNodes(ask), "wait for containers there to end"
	}
	if (x.cause == weftv1.Wait_NO_ROOM || x.cause == weftv1.Wait_RESERVED) && preempt.OnlyFairWouldPreempt(e.Index, ask) {
		x.reason += "; other queues are using its queue's fair share, and only `preemption: fair` takes that back"
		x.remedy = "wait for containers to end, or ask an admin to set `preemption: fair` in the queue file"
	}
	if x.cause != weftv1.Wait_NO_ROOM {
		return x
	}
	x = e.explainTurn(x, ask)
	if holder := e.backfillBound(p); holder != nil { // last, since it adds to the remedy, which the others replace
		return explainBackfill(x, ask, holder, e.State.Now.Engine)
	}
	return x
}

func reservedNodes(ask *state.Ask) string {
	if more := len(ask.Reservations) - 1; more > 0 {
		return fmt.Sprintf("%s and in %d more places", ask.Reservations[0].Node.Name, more)
	}
	return string(ask.Reservations[0].Node.Name)
}

func (e *Explainer) explainHold(app *state.App) explanation {
	attempt := app.Attempt()
	if app.Deferred {
		return e.explainBegin(app)
	}
	if app.Held {
		return e.explainUpstreams(app)
	}
	if !app.Admitted {
		if q := rules.AtMaxApps(app.Queue, nil); q != nil {
			reason := fmt.Sprintf("%s runs %d applications, and its max_apps is %d", q.Path, q.Admitted, q.Spec.GetMaxApps())
			return e.explainAdmission(explanation{weftv1.Wait_MAX_APPS, reason, "wait for one to end, or raise max_apps"}, app)
		}
		return explanation{weftv1.Wait_NONE, "it is about to be admitted", ""}
	}
	switch {
	case attempt.Ended():
		left := max(rules.NextAttemptAt(app)-e.State.Now.Engine, 0).Round(100 * time.Millisecond)
		return explanation{weftv1.Wait_NO_MASTER, fmt.Sprintf("attempt %d failed, and the next starts in %s", attempt.ID.Number, left), "wait"}
	case !attempt.Acting():
		return explanation{weftv1.Wait_NO_MASTER, fmt.Sprintf("the master of attempt %d must start first, and has no container yet", attempt.ID.Number), "see what the master waits for"}
	}
	return explanation{weftv1.Wait_UNCOMMITTED, fmt.Sprintf("the master has %d uncommitted updates, and grants pause at %d", len(app.Updates.Uncommitted), rules.MaxUncommitted), "make the master commit its cursor"}
}

func (e *Explainer) explainBlock(ask *state.Ask, b rules.Block) explanation {
	q, u, need, names := b.Queue, b.Queue.Usage(), ask.Size.Times(ask.PerGrant()), e.State.Resources
	numbers := func(have, limit state.Vector) string {
		place := 0
		for need[place] == 0 || have[place]+need[place] <= limit[place] {
			place++
		}
		return fmt.Sprintf("%s (has %s, asked %s)", names.Quantity(limit, place), names.Amount(have, place), names.Amount(need, place))
	}
	switch b.Cause {
	case weftv1.Wait_USER_MAX:
		return explanation{b.Cause, fmt.Sprintf("user %s is at the limit for one user in %s, of %s", ask.App.User, q.Path, numbers(q.UsedBy(ask.App.User, q.Partition), q.UserMax)), "wait for the user's containers to end, or raise user_max"}
	case weftv1.Wait_MASTERS_MAX:
		return explanation{b.Cause, fmt.Sprintf("the masters in %s are at their limit of %s", q.Path, numbers(u.Masters, q.MasterLimit())), "wait for an application to end, or raise `masters` in the queue file"}
	default:
		reason := fmt.Sprintf("%s is at its maximum of %s", q.Path, numbers(rules.Counted(q, ask), q.Max))
		if !ask.Master() && !u.Masters.IsZero() && rules.Exceeds(u.Masters, need, q.Max) {
			return explanation{b.Cause, fmt.Sprintf("%s; masters hold room that it needs (%s)", reason, names.Size(u.Masters)), "ask for less, raise its max, or end some applications"}
		}
		return explanation{b.Cause, reason, "wait for its containers to end, or raise its max"}
	}
}

func (e *Explainer) explainDelay(g *locality.Group, ask *state.Ask) explanation {
	rack, anywhere := g.RelaxTimes(ask, false)
	left := func(at time.Duration) time.Duration { return (at - e.State.Now.Engine).Round(100 * time.Millisecond) }
	reason := fmt.Sprintf("its preferred racks have no room; it will accept any node in %s", max(left(anywhere), 0))
	if left(rack) > 0 && g.Node > 0 {
		reason = fmt.Sprintf("its preferred hosts have no room; it will accept their racks in %s, and any node in %s", left(rack), left(anywhere))
	}
	return explanation{weftv1.Wait_LOCALITY, fmt.Sprintf("%s (missed opportunities: %d)", reason, g.MissedOpportunities), "wait, or shorten locality_wait"}
}

func explainQueued(c *state.Container) explanation {
	if c.Opportunistic {
		return explanation{weftv1.Wait_QUEUED, fmt.Sprintf("it is queued on %s, until that has spare room", c.Node.Name), "wait, or promote it"}
	}
	return explanation{weftv1.Wait_QUEUED, fmt.Sprintf("opportunistic containers on %s are being ended for it", c.Node.Name), "wait"}
}
