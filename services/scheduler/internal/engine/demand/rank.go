package demand

import (
	"cmp"

	"github.com/weftrm/weft/services/internal/model/state"
)

// Rank orders applications, by its fields in this order. A policy leaves at zero those that it does not go by.
type Rank struct {
	Priority    int32 // as it counts against other users; the highest first
	User        UserRank
	Place       state.Arrival // in a line by age
	OwnPriority int32         // among one user's applications; the highest first
	Share       float64
	Arrival     state.Arrival
}

// UserRank orders users.
type UserRank struct {
	Load float64
	Turn state.Turn
}

// Compare is negative if r is served first.
func (r Rank) Compare(o Rank) int { return r.compare(&o) }

func (r *Rank) compare(o *Rank) int {
	switch {
	case r.Priority != o.Priority:
		return cmp.Compare(o.Priority, r.Priority)
	case r.User.Load < o.User.Load:
		return -1
	case r.User.Load > o.User.Load:
		return 1
	case r.User.Turn != o.User.Turn:
		return cmp.Compare(r.User.Turn, o.User.Turn)
	case r.Place != o.Place:
		return cmp.Compare(r.Place, o.Place)
	case r.OwnPriority != o.OwnPriority:
		return cmp.Compare(o.OwnPriority, r.OwnPriority)
	case r.Share < o.Share:
		return -1
	case r.Share > o.Share:
		return 1
	}
	return cmp.Compare(r.Arrival, o.Arrival)
}
