package placement

import (
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// This is delay scheduling. An ask that names hosts passes up other room for a time, then takes their racks,
// and then any node. While it waits its group is delayed, and costs nothing until one of these resumes it:
//
//   - one of its hosts gains room ([Placer.matchAsksToHosts]);
//   - the time comes at which it may relax further;
//   - a pass begins, if it would take its racks ([Placer.BeginPass]);
//   - a pass leaves room idle, if its local grants come too slowly ([Placer.OfferIdleRoom]).

// pass is the decisions that lead up to the scheduler's having nothing left to do.
type pass struct {
	begun bool
	idle  bool // it has come to room that nobody else wants

	inOrder bool // nothing more is left to backfilling, whose choice would not do

	// Groups that are delayed.
	wantRacks    []*locality.Group
	wantIdleRoom []*locality.Group

	turns []turn // storage for [Placer.matchAsksToHosts]
}

// turn is a group's place in the order of matching.
type turn struct {
	group *locality.Group
	rank  demand.Rank
}

// BeginPass begins a pass, unless one is under way.
func (pl *Placer) BeginPass() {
	if !pl.pass.begun {
		pl.pass.begun = true
		pl.resumeAll(&pl.pass.wantRacks)
	}
}

// EndPass is for when nothing is left to do.
func (pl *Placer) EndPass() {
	pl.pass.begun, pl.pass.idle, pl.pass.inOrder = false, false, false
	pl.Locality.ClearMatches()
}

// OfferIdleRoom gives lagging groups a second turn, once in a pass, and reports whether there were any.
// It is for when [Placer.Next] has found nothing.
func (pl *Placer) OfferIdleRoom() bool {
	if pl.pass.idle {
		return false
	}
	pl.pass.idle = true
	for _, g := range pl.pass.wantIdleRoom {
		g.WantsIdleRoom = false
	}
	return pl.resumeAll(&pl.pass.wantIdleRoom)
}

// resumeAll empties a list, and reports whether there was any group on it.
func (pl *Placer) resumeAll(list *[]*locality.Group) bool {
	groups := *list
	*list = nil
	for _, g := range groups {
		pl.Resume(g)
	}
	return len(groups) > 0
}

// matchAsksToHosts resumes the groups that may have a new local placement, and matches their asks to hosts.
func (pl *Placer) matchAsksToHosts() {
	turns := pl.pass.turns[:0]
	for _, g := range pl.Locality.TakeDirtyGroups() {
		turns = append(turns, turn{g, pl.RankOf(g.App, g.Class.Set().Partition)})
	}
	// Earlier groups are never left without what they have matched, so the most deserving go first.
	slices.SortStableFunc(turns, func(a, b turn) int { return a.rank.Compare(b.rank) })
	for _, t := range turns {
		pl.Resume(t.group)
		if rules.HoldOn(t.group.App) == demand.HoldNone {
			pl.Locality.Match(t.group)
		}
	}
	clear(turns)
	pl.pass.turns = turns
}

// nearestOrDelay turns a group's turn, at which there is room on some node, into a grant as near to the data
// of one of its asks as that will take by now. If there is none, it delays the group.
func (pl *Placer) nearestOrDelay(g *locality.Group, d Decision) Decision {
	now, head, anywhere := pl.State.Now.Engine, d.Ask, d.Node

	// One of its hosts.
	if pl.PartitionWith(anywhere) == pl.PartitionOf(head) { // else it would borrow, and its own nodes have no room
		d.Ask, d.Node = pl.Locality.Local(g)
		if d.Ask != nil {
			g.RecordLocalGrant(now)
			return d
		}
	}
	onlyRacks := g.OnlyRacks()
	if !onlyRacks {
		g.RecordMissedOpportunity(now)
	}

	// One of its racks.
	idle := pl.pass.idle && g.Lagging(now)
	takesRack := func(ask *state.Ask) bool {
		rackAt, _ := g.RelaxTimes(ask, idle)
		return onlyRacks || rackAt <= now
	}
	anywhere = pl.offMatchedRoom(head, anywhere)
	if takesRack(head) {
		d.Ask, d.Node = pl.inRack(g, anywhere, takesRack)
		if d.Ask != nil {
			if onlyRacks {
				g.RecordLocalGrant(now)
			}
			return d
		}
	}
	if onlyRacks {
		g.RecordMissedOpportunity(now)
	}

	// Any node.
	if _, anywhereAt := g.RelaxTimes(head, idle); anywhereAt <= now {
		d.Ask, d.Node = head, anywhere
		return d
	}
	pl.delay(g, takesRack(head))
	return Decision{Action: Delay, Ask: head}
}

// inRack returns an ask of the group that takes its racks, and a node with room in one of them. It tries proposed first.
func (pl *Placer) inRack(g *locality.Group, proposed *state.Node, takesRack func(*state.Ask) bool) (*state.Ask, *state.Node) {
	p := pl.PartitionOf(g.Class.Head())
	if proposed.Partition == p.Partition {
		if ask := g.InRack(proposed.Rack); ask != nil && takesRack(ask) {
			return ask, proposed
		}
	}
	for rack, ask := range g.Racks() {
		if !takesRack(ask) {
			continue
		}
		for node := range p.NodesWithRoomIn(rack, ask) {
			if pl.Accepts(ask, node) {
				return ask, node
			}
		}
	}
	return nil, nil
}

func (pl *Placer) delay(g *locality.Group, takesRack bool) {
	now, head := pl.State.Now.Engine, g.Class.Head()
	rackAt, anywhereAt := g.RelaxTimes(head, false)
	idleRackAt, idleAnywhereAt := g.RelaxTimes(head, true)
	until := anywhereAt
	for _, at := range []time.Duration{rackAt, idleRackAt, idleAnywhereAt} {
		if at > now {
			until = min(until, at)
		}
	}
	pl.Delay(g, until)
	if takesRack {
		pl.pass.wantRacks = append(pl.pass.wantRacks, g)
	}
	if idleRackAt <= now && g.Lagging(now) && !g.WantsIdleRoom {
		g.WantsIdleRoom, pl.pass.wantIdleRoom = true, append(pl.pass.wantIdleRoom, g)
	}
}
