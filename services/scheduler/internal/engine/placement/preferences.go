package placement

import (
	"slices"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// preferredNode moves a grant to a node that the ask prefers, if that has room too. Preferences are not
// part of a shape, so they cost nothing until an ask's turn has come.
func (pl *Placer) preferredNode(d Decision) Decision {
	ask, p := d.Ask, pl.PartitionWith(d.Node)
	switch {
	case ask.Grows != nil:
		return d
	case d.Members != nil:
		d.Members = pl.preferredMembers(ask, d.Members)
		d.Node = d.Members[0]
		return d
	}
	if host := pl.firstHostWithRoom(p, &p.Room, ask); host != nil {
		d.Node = host
	} else if ask.Master() && slices.Contains(ask.App.Avoided, d.Node) {
		d.Node = pl.offFailedNodes(p, ask, d.Node)
	} else {
		d.Node = pl.offMatchedRoom(ask, d.Node)
	}
	return d
}

// offFailedNodes returns a node with room on which none of an application's masters has failed, or else node.
func (pl *Placer) offFailedNodes(p *index.Partition, master *state.Ask, node *state.Node) *state.Node {
	for slot := range p.Room.All(pl.query(p, master)) {
		if !slices.Contains(master.App.Avoided, p.Nodes[slot]) {
			return p.Nodes[slot]
		}
	}
	return node
}

// offMatchedRoom returns node or, if an ask that wants node is matched to its room, another with room.
func (pl *Placer) offMatchedRoom(ask *state.Ask, node *state.Node) *state.Node {
	if pl.fitsUnmatched(ask, node) {
		return node
	}
	p := pl.PartitionWith(node)
	for slot := range pl.UnmatchedRoom(p).All(pl.query(p, ask)) {
		return p.Nodes[slot]
	}
	return node
}

// fitsUnmatched reports whether an ask that has room on a node would leave enough for those that are matched to it.
func (pl *Placer) fitsUnmatched(ask *state.Ask, node *state.Node) bool {
	if pl.Locality.FirstMatch(node) == nil {
		return true
	}
	room := pl.Locality.UnmatchedRoom(node)
	return ask.Size.Within(&room)
}

// preferMatchedAsk gives the node to an ask that is matched to it, if only a tie-break puts that one behind.
// Freed room goes first to an ask that wants it, but never against priorities or shares.
func (pl *Placer) preferMatchedAsk(d Decision) Decision {
	ask, node := d.Ask, d.Node
	rival := pl.Locality.FirstMatch(node)
	if rival == nil || slices.Contains(ask.Hosts, string(node.Name)) || pl.fitsUnmatched(ask, node) || rules.OnHold(rival) {
		return d
	}
	room := pl.Room(node)
	if !rival.Size.Within(&room) || !pl.givesWay(ask, rival, room) || !pl.Accepts(rival, node) || rules.Limit(pl.LeafOf(rival), rival).Blocked() {
		return d
	}
	pl.GroupOf(rival).RecordLocalGrant(pl.State.Now.Engine)
	return grant(rival, node)
}

// mostYounger bounds how much younger a rival may be, or a stream of them would starve an ask that names no place.
const mostYounger = time.Minute

// givesWay reports whether rival may have some room in place of ask, whose turn it is.
func (pl *Placer) givesWay(ask, rival *state.Ask, room state.Vector) bool {
	ours, theirs := ask.App, rival.App
	switch {
	case ask.Master() || ask.Grows != nil || ask.Gang() || rival.Outranked(ask) || rival.WaitingSince-ask.WaitingSince > mostYounger:
		return false
	case ours.Queue == theirs.Queue:
		return ours == theirs || pl.givesWayInLeaf(ask, rival, room)
	case pl.PartitionOf(ask) != pl.PartitionOf(rival):
		return false
	}
	// The two queues must tie where their paths part, and whoever is first on the rival's side must give way too.
	ourSide, theirSide := pl.LeafOf(ask).Fork(pl.LeafOf(rival))
	if theirSide.Key() > ourSide.Key() {
		return false
	}
	first := theirSide.First(false, func(leaf *share.Queue) *demand.Class {
		return leaf.Classes.First(&demand.Bounds{All: room, Missed: room}, func(*demand.Class) bool { return true })
	})
	return first != nil && (first == pl.Pending.Class(rival) || pl.givesWay(first.Head(), rival, room))
}

// givesWayInLeaf is [Placer.givesWay] for two applications of one leaf.
func (pl *Placer) givesWayInLeaf(ask, rival *state.Ask, room state.Vector) bool {
	ours, theirs := ask.App, rival.App
	if ours.User == theirs.User || !queues.ByUsers(ours.Queue) {
		return ours.Queue.Spec.GetPolicy() != weftv1.QueueSpec_FIFO && theirs.Used.Share(pl.State.Capacity) <= ours.Used.Share(pl.State.Capacity)
	}
	// A user who has nothing ties again at each release, and must not give way for as long as the other has asks.
	p := pl.PartitionOf(ask)
	shutOut := ours.Member.Usage(p.Partition).Used.IsZero() && pl.State.Now.Engine-ask.WaitingSince > mostYounger
	if shutOut || pl.RankOf(theirs, p.Partition).User.Load > pl.RankOf(ours, p.Partition).User.Load {
		return false
	}
	for other := range pl.Pending.UserHeads(theirs.Member, &p.Leaf(rival).Classes) {
		if rival.Outranked(other) && other.Size.Within(&room) {
			return false
		}
	}
	return true
}
