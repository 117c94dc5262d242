package placement

import (
	"slices"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// maxRivals bounds the asks that are weighed against each node. With more, some are taken to want any node.
const maxRivals = 64

// Succession decides where an ask may have successors: only on nodes where, if one of its containers ended now,
// placement would give that room to the ask again. It is good until anything but a successor changes.
type Succession struct {
	pl      *Placer
	ask     *state.Ask
	nowhere bool
	rivals  []*state.Ask // whose turn would come first
}

// SuccessionOf takes an ask that has a successor group. It is for when placement has nothing left to do.
func (pl *Placer) SuccessionOf(ask *state.Ask) Succession {
	s := Succession{pl: pl, ask: ask}
	p, leaf := pl.PartitionOf(ask), pl.LeafOf(ask)
	if pl.State.Full || ask.Cancelled || len(ask.Reservations) > 0 || rules.OnHold(ask) || rules.OverLimit(leaf, ask) {
		s.nowhere = true
		return s
	}
	idle, _ := pl.findRoom(p, ask, new(demand.Cache)) // in which a successor could start at once
	s.findRivals()
	s.nowhere = idle != nil || len(s.rivals) > maxRivals
	return s
}

// findRivals goes through the holders, which have had their turn, and then the fair order as far as the ask's own place.
func (s *Succession) findRivals() {
	p, ours := s.pl.PartitionOf(s.ask), s.pl.LeafOf(s.ask)
	for _, h := range s.pl.Reservations.Holders {
		s.addRival(h.Ask)
	}
	rank, undo := s.pl.AssumeEnd(s.ask)
	defer undo()
	p.Queues.Root.First(true, func(leaf *share.Queue) *demand.Class {
		if ourSide, theirSide := ours.Fork(leaf); theirSide != nil && ourSide.BeforeWithout(s.ask.Size, theirSide) {
			return nil
		}
		return leaf.Classes.First(demand.Any, func(class *demand.Class) (enough bool) {
			head := class.Head()
			switch {
			case head.App == s.ask.App && head.Compare(s.ask) >= 0:
				return true
			case head.App == s.ask.App && head.SuccessorGroup() == s.ask.SuccessorGroup():
				return false
			case head.App != s.ask.App && leaf == ours && rank.Compare(class.Rank()) < 0:
				return false
			}
			s.addRival(head)
			return len(s.rivals) > maxRivals
		})
	})
}

// addRival leaves out an ask that could not use the room anyway.
func (s *Succession) addRival(rival *state.Ask) {
	app := s.ask.App
	if s.pl.PartitionOf(rival) != s.pl.PartitionOf(s.ask) || s.pl.Unplaceable(rival) != "" {
		return
	}
	sharesUserLimit := rival.App.User == app.User && rival.App.Queue == app.Queue
	if sharesUserLimit || len(rival.Reservations) > 0 || limitsWouldAllow(s.pl.LeafOf(rival), rival, app.Queue) {
		s.rivals = append(s.rivals, rival)
	}
}

// Allows reports whether the ask may have successors on a node.
func (s Succession) Allows(node *state.Node) bool {
	pl, ask := s.pl, s.ask
	switch {
	case s.nowhere || !node.Open() || len(node.Reservations) > 0 || ask.Size.Overlaps(node.Used.Beyond(node.Capacity)):
		return false
	case pl.PartitionWith(node) != pl.PartitionOf(ask) || !pl.Accepts(ask, node) || pl.State.LocalityOn(ask, node) != ask.Locality():
		return false
	case pl.Locality.WantedByOthers(node, ask.App): // while those wait for it, they are in no order
		return false
	}
	return !slices.ContainsFunc(s.rivals, func(rival *state.Ask) bool {
		if rules.Limit(pl.LeafOf(rival), rival).Blocked() { // room under that limit may come from any node
			return true
		}
		if rival.Grows != nil {
			return rival.Grows.Node == node
		}
		return rival.Size.Within(&node.Capacity) && pl.Accepts(rival, node)
	})
}
