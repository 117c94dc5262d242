package index

import (
	"cmp"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// RankOf returns an application's place among those of its queue, in a partition.
func (x *Index) RankOf(app *state.App, p *state.Partition) demand.Rank {
	return x.rankWithout(app, p, new(state.Vector))
}

func (x *Index) rankWithout(app *state.App, p *state.Partition, freed *state.Vector) demand.Rank {
	if app.Queue.Spec.GetPolicy() == weftv1.QueueSpec_FIFO {
		return x.rankByAge(app)
	}
	rank := demand.Rank{Share: app.HeldShare(freed, &x.State.Capacity), Arrival: app.Arrival}
	if app.Priority != 0 {
		rank.Priority, rank.OwnPriority = app.EffectivePriority(), app.OwnPriority()
	}
	if hasRivalUsers(app.Queue) {
		rank.User = userRank(app.Member, p, freed)
	}
	return rank
}

func (x *Index) rankByAge(app *state.App) demand.Rank {
	return demand.Rank{Priority: app.EffectivePriority(), Place: cmp.Or(x.putBack[app], app.Arrival), OwnPriority: app.OwnPriority(), Arrival: app.Arrival}
}

// hasRivalUsers reports whether a leaf has users to order. A user who is alone has no rank, which saves keeping it.
func hasRivalUsers(q *state.Queue) bool { return q.Users > 1 && queues.ByUsers(q) }

func userRank(m *state.Member, p *state.Partition, freed *state.Vector) demand.UserRank {
	u := m.Usage(p)
	return demand.UserRank{Load: queues.Load(u.HeldShare(freed, &p.Capacity), u.PastUse(p)), Turn: m.Turn}
}

// AssumeEnd returns the rank that an ask's application would have once one of its containers had ended. Until undo
// is called, its user's asks are in the order that they would then have against those of other users.
func (x *Index) AssumeEnd(ask *state.Ask) (rank demand.Rank, undo func()) {
	app, p := ask.App, x.PartitionOf(ask).Partition
	rank = x.rankWithout(app, p, &ask.Size)
	if !hasRivalUsers(app.Queue) {
		return rank, func() {}
	}
	rank.User.Turn = x.State.LastTurn + 1
	x.Pending.RankUser(app.Member, func(*demand.Set) demand.UserRank { return rank.User })
	return rank, func() { x.syncUserRank(app.Queue, app.Member) }
}

// syncRank puts an application's asks in their order, or holds them.
func (x *Index) syncRank(app *state.App) {
	hold := rules.HoldOn(app)
	x.Reservations.Asks.Rank(app, hold, func(*demand.Set) demand.Rank { return x.rankByAge(app) })
	var last *demand.Set
	var rank demand.Rank
	x.Pending.Rank(app, hold, func(set *demand.Set) demand.Rank {
		if set.Opportunistic { // the priorities of different queues do not compare
			return demand.Rank{Share: app.Opportunistic.Share(x.State.Capacity), Arrival: app.Arrival}
		}
		if set != last {
			last, rank = set, x.RankOf(app, set.Partition)
		}
		return rank
	})
}

func (x *Index) syncUserRank(q *state.Queue, m *state.Member) {
	x.Pending.RankUser(m, func(set *demand.Set) demand.UserRank {
		if set.Opportunistic || !hasRivalUsers(q) {
			return demand.UserRank{}
		}
		return userRank(m, set.Partition, new(state.Vector))
	})
}

// syncRanks follows a change in what an application has, which is also one in what its user has.
func (x *Index) syncRanks(app *state.App) {
	x.syncRank(app)
	if m := app.Member; m != nil && len(m.Apps) > 1 && hasRivalUsers(app.Queue) {
		x.syncUserRank(app.Queue, m)
	}
}

// syncMembers follows an application's submission or end.
func (x *Index) syncMembers(app *state.App) {
	q := app.Queue
	m := q.Members[app.User]
	delete(x.putBack, app)
	if m != nil && (capped(app) || slices.ContainsFunc(m.Apps, capped)) {
		x.syncPutBack(m)
	}
	if joined := !app.Ended(); joined && q.Users == 2 && len(m.Apps) == 1 || !joined && q.Users == 1 && (m == nil || len(m.Apps) == 0) {
		for _, other := range q.Members { // a user is no longer alone, or is again; each one's place is their own, in any order
			x.syncUserRank(q, other)
		}
	}
}

// syncAllRanks follows a change that can move any application.
func (x *Index) syncAllRanks() {
	clear(x.putBack)
	done := map[*state.Member]bool{}
	for app := range x.State.Apps.All() {
		if m := app.Member; m != nil && capped(app) && !done[m] {
			done[m] = true
			x.syncPutBack(m)
		}
	}
	for app := range x.State.Apps.All() {
		x.syncRank(app)
	}
}

func capped(app *state.App) bool {
	return app.Priority > 0 && app.OwnPriority() > app.EffectivePriority()
}

// PutBack reports whether an application's user has another that is before it only by a priority above max_priority.
func (x *Index) PutBack(app *state.App) bool { return x.putBack[app] != 0 }

// syncPutBack keeps a user's priorities from moving anybody else in a line by age. An application cannot go forward past
// the user's older ones, so those go back to just behind it.
func (x *Index) syncPutBack(m *state.Member) {
	// The others are ordered by what counts against everybody.
	apps := slices.DeleteFunc(slices.Clone(m.Apps), func(app *state.App) bool { return app.EffectivePriority() != app.Queue.MaxPriority() })
	slices.SortFunc(apps, func(a, b *state.App) int { return cmp.Compare(b.Priority, a.Priority) })
	var newestAbove, newest state.Arrival // of those with a higher priority, and of all so far
	for i, app := range apps {
		if i > 0 && app.Priority < apps[i-1].Priority {
			newestAbove = newest
		}
		newest = max(newest, app.Arrival)
		var place state.Arrival
		if newestAbove != 0 {
			place = max(newestAbove, app.Arrival)
		}
		if place != x.putBack[app] {
			x.putBack[app] = place
			x.syncRank(app)
		}
	}
}
