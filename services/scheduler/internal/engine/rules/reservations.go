package rules

import (
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
)

// FirstReservationTimeout is [ReservationTimeout] for an ask that has had no lapse.
const FirstReservationTimeout = time.Minute

// ReservationTimeout returns how long a reserved node may free nothing before the reservation lapses. It doubles with each lapse.
func ReservationTimeout(ask *state.Ask) time.Duration {
	return FirstReservationTimeout << len(ask.Lapsed)
}

// RoomFor returns the room that an ask may use on a node: what is free, less what was reserved by others before it.
func RoomFor(ask *state.Ask, node *state.Node) state.Vector {
	if !node.Open() {
		return state.Vector{}
	}
	room := node.Free()
	own := slices.IndexFunc(node.Reservations, func(r *state.Reservation) bool { return r.Ask == ask })
	for i, r := range node.Reservations {
		// Preemption counts on ordinary reservations being served first. A gang's may take for ever.
		if r.Ask != ask && (own < 0 || i < own && !r.Ask.Gang()) {
			room = room.Beyond(r.Ask.Size)
		}
	}
	return room
}
