package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// keptLapses bounds Ask.Lapsed.
const keptLapses = 10

// ReservationNumber rises through the life of a cluster.
type ReservationNumber uint64

// Reservation is room on a node that is held for one container of an ask. The engine's reservations.go tells its life.
type Reservation struct {
	Number    ReservationNumber
	Ask       *Ask
	Node      *Node
	Partition *Partition
	Promised  bool // preemption is making the room
	At        time.Duration
}

// Reservations returns all that there are, oldest first.
func (s *State) Reservations() (all []*Reservation) {
	for app := range s.Apps.All() {
		all = slices.AppendSeq(all, app.Reservations.All())
	}
	slices.SortFunc(all, func(a, b *Reservation) int { return cmp.Compare(a.Number, b.Number) })
	return all
}

func (s *State) reserve(app *App, e *journalpb.Reserved) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	ask := app.Asks[ids.Ask(e.GetAsk())]
	if c := app.Containers.Get(ids.ContainerNumber(e.GetContainer())); c != nil {
		ask = c.Growth
	}
	if ask == nil {
		return Change{}, fmt.Errorf("%s reserves for an ask that it does not have", app.ID)
	}
	s.LastReservation++
	r := &Reservation{s.LastReservation, ask, node, node.Partition, e.GetPromised(), s.Now.Engine}
	r.add()
	return Change{Ask: ask, Node: node, Reservation: r}, nil
}

func (r *Reservation) add() {
	r.Ask.App.Reservations.add(r.Number, r)
	r.Ask.Reservations, r.Node.Reservations = append(r.Ask.Reservations, r), append(r.Node.Reservations, r)
	r.count(1)
}

func (s *State) unreserve(app *App, e *journalpb.Unreserved) (Change, error) {
	r := app.Reservations.Get(ReservationNumber(e.GetReservation()))
	if r == nil {
		return Change{}, fmt.Errorf("%s has no reservation %d", app.ID, e.GetReservation())
	}
	ask := r.Ask
	r.count(-1)
	app.Reservations.delete(r.Number)
	ask.Reservations, r.Node.Reservations = r.outOf(ask.Reservations), r.outOf(r.Node.Reservations)
	if len(ask.Reservations) == 0 {
		ask.StartBy = 0
	}
	if e.GetAgain() {
		ask.WaitingSince = s.Now.Engine
		app.Account.ReReservations++
	}
	if e.GetLapsed() {
		ask.Lapsed, r.Node.LapsedAt = lastOf(append(ask.Lapsed, r.Node), keptLapses), s.Now.Engine
		for i := 0; ask.Gang() && i < len(ask.Reservations); i++ { // a gang's lapse together
			ask.Reservations[i].Node.LapsedAt = s.Now.Engine
		}
	}
	return Change{Ask: ask, Node: r.Node, Reservation: r}, nil
}

// outOf looks from the end, which is where a gang's reservations are dropped from.
func (r *Reservation) outOf(list []*Reservation) []*Reservation {
	i := len(list) - 1
	for list[i] != r {
		i--
	}
	return slices.Delete(list, i, i+1)
}

func (r *Reservation) count(sign int64) {
	count := func(s *Sums) {
		s.Reserved.add(&r.Ask.Size, sign)
		if r.Promised {
			s.Promised.add(&r.Ask.Size, sign)
		}
	}
	count(&r.Ask.App.Sums)
	count(&r.Ask.App.Member.usageIn(r.Partition).Sums)
	count(&r.Node.Sums)
	for q := r.Ask.App.Queue; q != nil; q = q.Parent {
		count(&q.usageIn(r.Partition).Sums)
	}
}
