package placement

import (
	"cmp"
	"slices"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/plan"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// This is EASY backfilling. Room that is held for an ask with a reserved start goes to later asks that end before that
// start, or that leave the holder enough. Those that end in time go first, from the largest down: small ones find a gap later
// anyway. The others follow from the smallest up, since they keep their room. Equals go in fair order. In the comparison
// with textbook EASY that gives lower waits than the order of arrival does, or than the shortest first.

// backfillRound is one look at every holder. It lasts until anything happens but its own grants.
type backfillRound struct {
	begun    bool
	granting int          // how many containers its last decision has yet to make
	holders  []*state.Ask // those that are left, oldest first
	current  *backfiller  // for the first of them

	partition  *index.Partition
	room       fit.Index       // of that partition, with what the current holder holds
	candidates []*demand.Class // in that partition, in the order in which they are tried
}

// backfiller fills the room of one holder.
type backfiller struct {
	holder *state.Ask
	until  time.Duration
	next   int                  // among the candidates
	most   map[state.Vector]int // how many containers of a size there was last found to be room for
	used   []*state.Node        // by the last decision
}

// Backfill decides for the next ask that may use held room. It is for when [Placer.Next] has found nothing.
func (pl *Placer) Backfill() Decision {
	round := &pl.backfill
	if !round.begun {
		round.begun = true
		for _, h := range pl.Reservations.Holders {
			if h.Ask.StartBy > pl.State.Now.Engine {
				round.holders = append(round.holders, h.Ask)
			}
		}
	}
	for ; len(round.holders) > 0; round.holders = round.holders[1:] {
		if round.current == nil {
			round.current = pl.openRoomOf(round.holders[0])
		}
		if round.current == nil {
			continue
		}
		if d := pl.nextBackfill(round.current); d.Action == Grant {
			return d
		}
		for _, r := range round.current.holder.Reservations {
			round.room.Set(pl.Slot(r.Node), pl.Room(r.Node))
		}
		round.current = nil
	}
	return Decision{}
}

// preferBackfill swaps a grant that is left to backfilling for the one that comes first there, unless that is of another
// queue or a lower priority.
func (pl *Placer) preferBackfill(d Decision) Decision {
	gang, app := pl.PartitionWith(d.Node).Gang, d.Ask.App
	if gang == nil || gang.StartBy <= pl.State.Now.Engine || !pl.leftToBackfill(d.Ask, gang) {
		return d
	}
	if other := pl.Backfill(); other.Action == Grant && other.Ask.App.Queue == app.Queue && !other.Ask.Outranked(d.Ask) {
		return other
	}
	pl.pass.inOrder, pl.backfill = true, backfillRound{} // or each further grant would sort the candidates again
	return d
}

// leftToBackfill reports whether an ask would go ahead of a gang of its own fifo queue. The order of arrival is then
// broken anyway, and nobody has a share to be owed, so backfilling says who has the room that the gang can spare.
func (pl *Placer) leftToBackfill(ask, gang *state.Ask) bool {
	app := ask.App
	return gang.Gang() && app.Queue == gang.App.Queue && app.Queue.Spec.GetPolicy() == weftv1.QueueSpec_FIFO && app.Number() > gang.App.Number() &&
		!gang.Outranked(ask) && !pl.pass.inOrder && ask.Grows == nil && pl.GroupOf(ask) == nil
}

// openRoomOf adds what a holder holds to the round's room. It returns nil if there is none.
func (pl *Placer) openRoomOf(holder *state.Ask) *backfiller {
	round, p := &pl.backfill, pl.PartitionOf(holder)
	idle := func(r *state.Reservation) bool {
		room := roomWithHeld(holder, r.Node)
		return min(room[state.Memory], room[state.VCores]) > 0
	}
	if !slices.ContainsFunc(holder.Reservations, idle) && p.Room.Full() {
		return nil
	}
	if round.partition != p {
		round.partition, round.room, round.candidates = p, p.Room.Clone(), pl.backfillOrder(p)
	}
	for _, r := range holder.Reservations {
		round.room.Set(pl.Slot(r.Node), roomWithHeld(holder, r.Node))
	}
	b := &backfiller{holder: holder, until: holder.StartBy, most: map[state.Vector]int{}}
	if p.Gang != nil && p.Gang.StartBy != 0 { // which counts on room that it does not hold yet
		b.until = min(b.until, p.Gang.StartBy)
	}
	return b
}

func roomWithHeld(holder *state.Ask, node *state.Node) state.Vector {
	if !rules.TakesContainers(node) {
		return state.Vector{}
	}
	return node.Free().Beyond(node.Reserved.Minus(holder.Size.Times(plan.Held(holder, node))))
}

// backfillOrder returns the classes of a partition that some holder could let in, by the size of their next grant as above.
func (pl *Placer) backfillOrder(p *index.Partition) []*demand.Class {
	type candidate struct {
		size  float64 // negative for one that ends in time
		leaf  float64
		class *demand.Class
	}
	var all []candidate
	var latest time.Duration
	var spare state.Vector
	for _, holder := range pl.backfill.holders {
		latest = max(latest, holder.StartBy)
	}
	if planned := pl.gangPlan(p); planned != nil {
		spare = planned.Spare()
	}
	p.Queues.Root.First(false, func(leaf *share.Queue) *demand.Class {
		key := leaf.Key()
		return leaf.Classes.First(demand.Any, func(class *demand.Class) bool {
			ask := class.Head()
			if total := ask.Size.Times(ask.PerGrant()); pl.endsBy(ask, latest) {
				all = append(all, candidate{-total.Share(p.Capacity), key, class})
			} else if total.Within(&spare) {
				all = append(all, candidate{total.Share(p.Capacity), key, class})
			}
			return false
		})
	})
	slices.SortFunc(all, func(a, b candidate) int {
		if a.size != b.size {
			return cmp.Compare(a.size, b.size)
		}
		return cmp.Or(cmp.Compare(a.leaf, b.leaf), a.class.Compare(b.class))
	})
	classes := make([]*demand.Class, len(all))
	for i, c := range all {
		classes[i] = c.class
	}
	return classes
}

// gangPlan returns the plan of the gang that holds room in a partition, or nil.
func (pl *Placer) gangPlan(p *index.Partition) *plan.Plan {
	if p.Gang == nil {
		return nil
	}
	return pl.planFor(p.Gang)
}

func (pl *Placer) nextBackfill(b *backfiller) Decision {
	round := &pl.backfill
	for _, node := range b.used {
		round.room.Set(pl.Slot(node), roomWithHeld(b.holder, node))
	}
	for ; b.next < len(round.candidates) && !round.room.Full(); b.next++ {
		class := round.candidates[b.next]
		if !class.Waiting() {
			continue
		}
		b.used = pl.backfillNodes(b, class.Head())
		if b.used == nil {
			continue
		}
		d := Decision{Action: Grant, Ask: class.Head(), Node: b.used[0], Backfilled: pl.endsBy(class.Head(), b.until)}
		round.granting = len(b.used)
		if d.Ask.Gang() {
			d.Members = b.used
		}
		return d
	}
	return Decision{}
}

// endsBy reports whether a container that an ask got now would have ended by a time.
func (pl *Placer) endsBy(ask *state.Ask, at time.Duration) bool {
	return ask.TimeLimit > 0 && pl.State.Now.Engine+ask.TimeLimit <= at
}

// backfillNodes returns a node for each container of an ask's next grant, or nil if that does not fit or would delay the holder.
func (pl *Placer) backfillNodes(b *backfiller, ask *state.Ask) []*state.Node {
	room, p, count := &pl.backfill.room, pl.backfill.partition, ask.PerGrant()
	largest, total, inTime := room.Most(), ask.Size.Times(count), pl.endsBy(ask, b.until)
	if most, tried := b.most[ask.Size]; tried && most < count || !ask.Size.Within(&largest) || ask.Grows != nil || len(ask.Reservations) > 0 {
		return nil
	}
	var spare *plan.Plan
	if !inTime {
		if b.holder == p.Gang {
			spare = pl.gangPlan(p)
		}
		if spare == nil || !total.Within(new(spare.Spare())) || rules.Limit(p.Leaf(ask), ask).Blocked() {
			return nil
		}
	} else if rules.LimitBeside(p.Leaf(ask), ask, b.holder).Blocked() {
		return nil
	}
	nodes := pl.fillGang(p, room, ask, func(node *state.Node) bool { return pl.waitsForNearer(ask, node) })
	if len(nodes) < count {
		if !pl.Filter.MayRefuse(ask) && pl.GroupOf(ask) == nil {
			b.most[ask.Size] = len(nodes)
		}
		return nil
	}
	if spare != nil && len(spare.InTheWay(ask, nodes)) > 0 {
		return nil
	}
	return nodes
}
