package placement

import (
	"iter"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
	"github.com/weftrm/weft/shared/ids"
)

// firstThatFits proposes a grant to the first ask in fair order that has room somewhere, on any node that will do.
// Named partitions go first, so that their own asks come before those that borrow.
func (pl *Placer) firstThatFits() (d Decision) {
	for _, p := range slices.Backward(pl.Partitions) {
		if !p.Queues.Root.Waiting() || pl.largestRoom(p).IsZero() {
			continue
		}
		atMax := pl.Pending.Resizes() > 0 || p.Open == 0 // a queue at its maximum can still have those, or borrow
		first := p.Queues.Root.First(atMax, func(leaf *share.Queue) *demand.Class {
			return pl.firstInSet(p, &leaf.Classes, leaf.Headroom(), &d)
		})
		if first != nil {
			break
		}
	}
	return d
}

// largestRoom returns a size that nothing placeable in a partition is above.
func (pl *Placer) largestRoom(p *index.Partition) state.Vector {
	if pl.Pending.Resizes()+pl.Reservations.Asks.Resizes() > 0 { // a resize can use what no new container can
		return queues.NoLimit
	}
	most := p.Room.Most()
	if p.Number == 0 {
		for _, lender := range pl.Shared {
			most = most.Max(lender.Room.Most())
		}
	}
	return most
}

// firstInSet returns the first class of a set that can be placed, and sets d to a grant for it.
//
// A class that depends on nothing but room remembers that it has missed. It is tried again only if it is no larger
// than some node that has gained room since, so a release costs the same however many sizes are waiting.
func (pl *Placer) firstInSet(p *index.Partition, set *demand.Set, headroom state.Vector, d *Decision) *demand.Class {
	mayBorrow := p.Number == 0 && len(pl.Shared) > 0
	bounds := demand.Bounds{All: pl.largestRoom(p), Missed: p.Room.Gained(&set.LastMiss)}
	if mayBorrow {
		bounds.Missed = bounds.All
	} else {
		bounds.All = bounds.All.Min(headroom)
	}
	first := set.First(&bounds, func(class *demand.Class) bool {
		ask := class.Head()
		if class.Missed() {
			class.Own.Skip(&set.LastMiss)
		}
		node, members := pl.findRoom(p, ask, &class.Cache)
		if node == nil {
			onlyRoom := !mayBorrow && !ask.Gang() && !ask.Master() && len(ask.Placement.GetConstraints()) == 0
			class.SetMissed(onlyRoom && p.Room.Unchanged(&class.Own))
			return false
		}
		*d = Decision{Action: Grant, Ask: ask, Node: node, Members: members, class: class}
		return true
	})
	if first == nil && bounds.Missed.Within(&bounds.All) { // or some were passed over for their queue's maximum
		p.Room.RecordMiss(&set.LastMiss)
	}
	return first
}

// findRoom looks for room that is not reserved, within the ask's limits. It returns a nil node if there is none.
func (pl *Placer) findRoom(p *index.Partition, ask *state.Ask, cache *demand.Cache) (node *state.Node, members []*state.Node) {
	pl.invalidate(ask, cache)
	lenders := pl.Lenders(ask)
	if p.Room.Unchanged(&cache.Own) && len(lenders) == 0 || p.Open > 0 && rules.Limit(p.Leaf(ask), ask).Blocked() {
		return nil, nil
	}
	switch {
	case ask.Grows != nil:
		if room := rules.RoomFor(ask, ask.Grows.Node); !ask.Size.Within(&room) {
			return nil, nil
		}
		return ask.Grows.Node, nil
	case ask.Gang():
		if len(ask.Reservations) > 0 {
			return nil, nil // OnReservedNodes has tried it, with the room that it holds
		}
		members = pl.FindGang(p, ask, cache)
		if members == nil {
			p.Room.RecordMiss(&cache.Own)
			return nil, nil
		}
		return members[0], members
	case ask.Placement.GetStrict() == weftv1.Locality_NODE:
		return pl.firstHostWithRoom(p, &p.Room, ask), nil
	}
	if slot, ok := p.Room.Find(&cache.Own, pl.query(p, ask)); ok {
		return p.Nodes[slot], nil
	}
	for _, lender := range lenders {
		if rules.Limit(lender.Leaf(ask), ask).Blocked() {
			continue
		}
		if slot, ok := lender.Room.Find(cache.In(&lender.Room), pl.query(lender, ask)); ok {
			return lender.Nodes[slot], nil
		}
	}
	return nil, nil
}

// invalidate forgets an ask's misses if its rules may now accept a node that they refused.
func (pl *Placer) invalidate(ask *state.Ask, cache *demand.Cache) {
	if version := pl.Filter.Version(ask); version != cache.RulesVersion {
		cache.Own, cache.Others, cache.RulesVersion = fit.Search{}, nil, version
	}
}

func (pl *Placer) query(p *index.Partition, ask *state.Ask) fit.Query {
	q := fit.Query{Size: &ask.Size, Pack: ask.App.Pack}
	if pl.Filter.MayRefuse(ask) {
		q.Accept = func(slot fit.Slot) bool { return pl.Filter.Refuses(ask, p.Nodes[slot]) == rules.Accepted }
	}
	return q
}

// hostsWithRoom yields those of an ask's hosts that could take a container now.
func (pl *Placer) hostsWithRoom(p *index.Partition, room *fit.Index, ask *state.Ask) iter.Seq[*state.Node] {
	return func(yield func(*state.Node) bool) {
		for _, name := range ask.Hosts {
			host := pl.State.Node(ids.Node(name))
			if host == nil || host.Partition != p.Partition {
				continue
			}
			if free := room.Free(pl.Slot(host)); ask.Size.Within(&free) && pl.Filter.Refuses(ask, host) == rules.Accepted && !yield(host) {
				return
			}
		}
	}
}

func (pl *Placer) firstHostWithRoom(p *index.Partition, room *fit.Index, ask *state.Ask) *state.Node {
	for host := range pl.hostsWithRoom(p, room, ask) {
		return host
	}
	return nil
}
