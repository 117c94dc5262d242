package index

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
)

// Audit returns the ways in which the indexes differ from fresh ones of the same state.
func (x *Index) Audit(fresh *Index) error {
	return errors.Join(x.auditNodes(fresh), x.auditQueues(fresh), x.auditAsks(fresh))
}

func differs[T comparable](what string, of any, live, rebuilt T) error {
	if live != rebuilt {
		return fmt.Errorf("%s of %v is %+v, and rebuilt it is %+v", what, of, live, rebuilt)
	}
	return nil
}

func (x *Index) auditNodes(fresh *Index) (err error) {
	for i, node := range x.State.Nodes {
		live, rebuilt, room := x.nodes[i], fresh.nodes[i], fresh.Room(node)
		if spare := live.partition.Spare; spare != nil {
			rebuilt.partition.indexSpareRoom()
			for level := range spare {
				err = cmp.Or(err, differs("the spare room", node.Name, spare[level].Free(live.slot), rebuilt.partition.Spare[level].Free(rebuilt.slot)))
			}
		}
		if r := live.inRack.rack; r.room != nil {
			err = cmp.Or(err, differs("the room in its rack", node.Name, r.room.Free(live.inRack.slot), room))
		}
		if x.Locality.FirstMatch(node) == nil {
			err = cmp.Or(err, differs("the unmatched room", node.Name, x.UnmatchedRoom(live.partition).Free(live.slot), room))
		}
		err = cmp.Or(err, differs("the room", node.Name, x.Room(node), room))
	}
	return cmp.Or(err, differs("the equality", "tag counts", x.Filter.Equal(&fresh.Filter), true))
}

func (x *Index) auditQueues(fresh *Index) (err error) {
	for i, p := range x.Partitions {
		f := fresh.Partitions[i]
		err = cmp.Or(err,
			differs("the most room", p.Title(), p.Room.Most(), f.Room.Most()),
			differs("the equality", "node sizes", maps.Equal(p.sizes, f.sizes), true),
			differs("the count of reservations", p.Title(), [2]int{p.Reservations, p.Promised}, [2]int{f.Reservations, f.Promised}),
			differs("the count of time limits", p.Title(), p.TimeLimited, f.TimeLimited),
			differs("the gang", p.Title(), p.Gang, f.Gang))
		for q := range x.State.Root.All() {
			live, rebuilt := p.Queues.Of(q), f.Queues.Of(q)
			err = cmp.Or(err,
				differs("the limits", q.Path, live.Limits, rebuilt.Limits),
				differs("the minimum", q.Path, live.Min, rebuilt.Min),
				differs("the place among siblings being right", q.Path, live.Current(), true))
		}
	}
	return err
}

func (x *Index) auditAsks(fresh *Index) (err error) {
	live, rebuilt := maps.Collect(x.Pending.Asks()), maps.Collect(fresh.Pending.Asks())
	for ask, want := range rebuilt {
		want.Shape.Set = x.ShapeOf(ask, locality.Places{}).Set              // each index has its own
		if class := x.Pending.Class(ask); class != nil && class.Delayed() { // a new leader starts its delays again
			want.Held, want.Rank = true, demand.Rank{}
		}
		err = cmp.Or(err,
			differs("the equality", "an ask's places", x.Locality.HasPlaces(ask, fresh.Locality.Places(ask)), true),
			differs("the position", fmt.Sprintf("ask %d of %s", ask.ID, ask.App.ID), live[ask], want))
	}
	count := func(d *demand.Demand) int { return len(maps.Collect(d.Asks())) }
	return cmp.Or(err,
		differs("the number", "waiting asks", len(live), len(rebuilt)),
		differs("the number", "waiting resizes", x.Pending.Resizes(), fresh.Pending.Resizes()),
		differs("the number", "holders", len(x.Reservations.Holders), len(fresh.Reservations.Holders)),
		differs("the number", "holders that look for other nodes", count(x.Reservations.Asks), count(fresh.Reservations.Asks)))
}
