package why

import (
	"fmt"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// explainTurn adds who gets freed room before an ask, if priorities, users' shares or past use decide that.
func (e *Explainer) explainTurn(x explanation, ask *state.Ask) explanation {
	if ask.Placement.GetOpportunistic() || len(ask.Reservations) > 0 {
		return x
	}
	app, leaf := ask.App, e.LeafOf(ask)
	for q := leaf; q.Parent != nil; q = q.Parent {
		x.reason += e.pastUseOfQueue(q)
	}
	rank := e.RankOf(app, leaf.Partition)
	ahead := leaf.Classes.First(demand.Any, func(class *demand.Class) bool {
		return class.Rank().Compare(rank) >= 0 || e.Unplaceable(class.Head()) == ""
	})
	if ahead == nil || ahead.Rank().Compare(rank) >= 0 {
		x.reason += cappedPriority(app)
		return x
	}
	switch first := ahead.Head().App; {
	case first.Outranks(app):
		x.reason += higherPriority(first, app)
		x.remedy = priorityRemedy(first, app)
	case first.User != app.User && queues.ByUsers(app.Queue):
		x.reason += fmt.Sprintf("; %s is divided among its users, and %s goes first: %s, and %s",
			leaf.Path, first.User, e.describeUser(leaf, app.Member), e.describeUser(leaf, first.Member)) + cappedPriority(app)
		x.remedy = "wait for its user's turn, which comes as that user's containers end; see `weft queue list --users`"
	default:
		x.reason += cappedPriority(app)
	}
	return x
}

// explainAdmission adds which application takes the next place under max_apps, if priorities or users' shares decide that.
func (e *Explainer) explainAdmission(x explanation, app *state.App) explanation {
	switch first := e.admission.FirstIn(app.Queue); {
	case first == nil || first == app:
	case first.Outranks(app):
		x.reason += higherPriority(first, app)
	case first.User != app.User && queues.ByUsers(app.Queue):
		x.reason += fmt.Sprintf("; max_apps is divided among users, and %s goes first: %s runs %d, and %s %d",
			first.User, app.User, app.Member.Admitted, first.User, first.Member.Admitted)
		if leaf := e.Partitions[0].Queues.Of(app.Queue); leaf.HalfLife() > 0 {
			x.reason += fmt.Sprintf(", with past use of %s and %s", e.pastUseOfUser(leaf, app.Member), e.pastUseOfUser(leaf, first.Member))
		}
		x.reason += cappedPriority(app)
	}
	return x
}

func higherPriority(first, app *state.App) string {
	if first.EffectivePriority() == app.EffectivePriority() {
		return fmt.Sprintf("; %s, of the same user, goes first by its priority of %d against %d", first.ID, first.Priority, app.Priority)
	}
	return fmt.Sprintf("; %s of %s goes first by its priority of %d against %d", first.ID, first.User, first.EffectivePriority(), app.EffectivePriority()) +
		cappedPriority(app)
}

func priorityRemedy(first, app *state.App) string {
	if first.EffectivePriority() > app.Queue.MaxPriority() {
		return "wait for that one, or ask an admin of the queue to raise this one's priority"
	}
	return "wait for that one, or raise this one's priority with `weft app priority`"
}

func cappedPriority(app *state.App) string {
	if app.EffectivePriority() == app.Priority || app.Queue.Users == 1 && app.Queue.Spec.GetPolicy() != weftv1.QueueSpec_FAIR_APPS {
		return ""
	}
	return fmt.Sprintf("; its priority of %d counts as %d against other users, which is the max_priority of %s", app.Priority, app.EffectivePriority(), app.Queue.Path)
}

func (e *Explainer) describeUser(leaf *share.Queue, m *state.Member) string {
	p := leaf.Partition
	key := sharesKey{leaf.Queue, p, e.State.Now.Engine}
	if e.shares == nil || e.sharesOf != key {
		e.shares, e.sharesOf = queues.UserShares(e.State, key.at, leaf.Queue, p), key
	}
	text := fmt.Sprintf("%s has a share of %s of the queue and uses %s of %s", m.User, queues.Percent(e.shares[m]), queues.Percent(m.Usage(p).Used.Share(p.Capacity)), whole(e.State, p))
	if leaf.HalfLife() > 0 {
		text += " (past use " + e.pastUseOfUser(leaf, m) + ")"
	}
	return text
}

func (e *Explainer) pastUseOfUser(leaf *share.Queue, m *state.Member) string {
	return queues.Percent(queues.UserPastUse(e.State, e.State.Now.Engine, leaf.Queue, m, leaf.Partition))
}

// pastUseOfQueue names the first sibling that waits, and is before a queue only because of past use.
func (e *Explainer) pastUseOfQueue(q *share.Queue) string {
	if q.PastUse == 0 {
		return ""
	}
	weighted := func(q *share.Queue) float64 { return q.Weighted(q.Usage().Used.Plus(q.Usage().Reserved)) }
	past := func(q *share.Queue) string {
		return queues.Percent(queues.PastUse(e.State, e.State.Now.Engine, q.Queue, q.Partition))
	}
	for _, sibling := range q.Parent.Children {
		if key := sibling.Key(); sibling.Waiting() && 0 <= key && key < q.Key() && sibling.PastUse < q.PastUse && weighted(sibling) >= weighted(q) {
			return fmt.Sprintf("; %s goes before %s by their past use, of %s and %s of %s", sibling.Path, q.Path, past(sibling), past(q), whole(e.State, q.Partition))
		}
	}
	return ""
}

func whole(s *state.State, p *state.Partition) string {
	if len(s.Partitions) == 1 {
		return "the cluster"
	}
	return p.Title()
}
