package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
)

// Audit builds the indexes again from the state, as a new leader would, and returns the first way in
// which the live ones differ. It takes as long as a restart, and is for tests and the simulator.
func (e *Engine) Audit() error {
	e.refresh()
	fresh := New(e.state, nil, e.config)
	return errors.Join(e.auditNodes(fresh), e.auditQueues(fresh), e.auditDemand(fresh), e.auditTimers(fresh), e.auditHoldings(fresh))
}

func differs[T comparable](what string, of any, live, rebuilt T) error {
	if live != rebuilt {
		return fmt.Errorf("%s of %v is %+v, and rebuilt it is %+v", what, of, live, rebuilt)
	}
	return nil
}

func (e *Engine) auditHoldings(fresh *Engine) (err error) {
	for user, rebuilt := range fresh.holdings.users {
		err = cmp.Or(err, differs("the holding", user, e.holdings.of(user), *rebuilt))
	}
	return cmp.Or(err, differs("the number", "users", len(e.holdings.users), len(fresh.holdings.users)))
}

func (e *Engine) auditNodes(fresh *Engine) (err error) {
	for i, node := range e.state.Nodes {
		live, rebuilt := e.seats[i], fresh.seats[i]
		if live.pool.spare != nil {
			rebuilt.pool.keepSpare()
			for level := range live.pool.spare {
				err = cmp.Or(err, differs("the spare room", node.Name, live.pool.spare[level].Free(live.slot), rebuilt.pool.spare[level].Free(rebuilt.slot)))
			}
		}
		if r := live.inRack.rack; r.room != nil {
			err = cmp.Or(err, differs("the room in its rack", node.Name, r.room.Free(live.inRack.slot), rebuilt.pool.room.Free(rebuilt.slot)))
		}
		if e.near.Pencilled(node) == nil {
			err = cmp.Or(err, differs("the unmatched room", node.Name, e.unmatchedRoom(live.pool).Free(live.slot), rebuilt.pool.room.Free(rebuilt.slot)))
		}
		err = cmp.Or(err, differs("the room", node.Name, live.pool.room.Free(live.slot), rebuilt.pool.room.Free(rebuilt.slot)))
	}
	return cmp.Or(err, differs("the equality", "tag counts", e.filter.Equal(&fresh.filter), true))
}

func (e *Engine) auditQueues(fresh *Engine) (err error) {
	for i, p := range e.pools {
		f := fresh.pools[i]
		err = cmp.Or(err,
			differs("the most room", p.title(), p.room.Most(), f.room.Most()), differs("the equality", "node sizes", maps.Equal(p.sizes, f.sizes), true),
			differs("the count of reservations", p.title(), [2]int{p.waits, p.promised}, [2]int{f.waits, f.promised}), differs("the gang", p.title(), p.gang, f.gang))
		for q := range e.state.Root.All() {
			live, rebuilt := p.tree.Of(q), f.tree.Of(q)
			err = cmp.Or(err,
				differs("the limits", q.Path, live.Limits, rebuilt.Limits), differs("the minimum", q.Path, live.Min, rebuilt.Min),
				differs("the currency", q.Path, live.Current(), true))
		}
	}
	return err
}

func (e *Engine) auditDemand(fresh *Engine) (err error) {
	live, rebuilt := maps.Collect(e.demand.Asks()), maps.Collect(fresh.demand.Asks())
	for ask, want := range rebuilt {
		want.Shape.Leaf = e.shapeOf(ask, locality.Places{}).Leaf       // the two engines have a tree each
		if line := e.demand.Line(ask); line != nil && line.Resting() { // a new leader starts its waits again
			want.Held, want.Rank = true, demand.Rank{}
		}
		err = cmp.Or(err, differs("the equality", "an ask's places", e.near.Places(ask).Equal(fresh.near.Places(ask)), true))
		err = cmp.Or(err, differs("the standing", fmt.Sprintf("ask %d of %s", ask.ID, ask.App.ID), live[ask], want))
	}
	return cmp.Or(err,
		differs("the number", "waiting asks", len(live), len(rebuilt)), differs("the number", "waiting resizes", e.demand.Resizes(), fresh.demand.Resizes()),
		differs("the number", "holders", len(e.review.order), len(fresh.review.order)),
		differs("the number", "held asks", len(maps.Collect(e.held.Asks())), len(maps.Collect(fresh.held.Asks()))), differs("the number", "applicants", len(e.admission.byApp), len(fresh.admission.byApp)))
}

// auditTimers allows for timers that only say when to look: a holder's may be at any time, and that for
// launches may be early, or left over.
func (e *Engine) auditTimers(fresh *Engine) (err error) {
	live := maps.Collect(e.timers.All())
	for key, want := range fresh.timers.All() {
		if got, ok := live[key]; !ok || key.holder == nil && (key.launch == nil || got > want) {
			err = cmp.Or(err, differs("the deadline", key, got, want))
		}
		delete(live, key)
	}
	maps.DeleteFunc(live, func(key timerKey, _ time.Duration) bool { return key.launch != nil || key.resting != nil })
	return cmp.Or(err, differs("the number", "timers that only the live engine has", len(live), 0))
}
