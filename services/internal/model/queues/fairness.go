package queues

import (
	"strconv"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// ByUsers reports whether a leaf divides its room among users first.
func ByUsers(q *state.Queue) bool { return q.Spec.GetPolicy() == weftv1.QueueSpec_FAIR }

// Penalty returns what past use divides a weight by: 1, plus that use in percent.
//
// Were past use added to present use, it would shut a heavy user out for half-lives on end. As a factor it
// leaves everybody some room, and whoever has nothing still goes before whoever has anything.
func Penalty(pastUse float64) float64 { return 1 + float64(100*pastUse) }

// Load returns what orders users, or queues, with a dominant share and a past use: the lowest goes first.
func Load(share, pastUse float64) float64 {
	if share == 0 {
		return pastUse * 0x1p-100 // below any share, so it orders only those who have nothing
	}
	return share * Penalty(pastUse)
}

// UserPastUse returns a user's past use of a leaf at a time, as a dominant share of the partition.
func UserPastUse(s *state.State, now time.Duration, q *state.Queue, m *state.Member, p *state.Partition) float64 {
	return s.PastUseAt(now, m.Usage(p), p, q.HalfLife())
}

// PastUse returns a queue's past use at a time, as a dominant share of the partition.
func PastUse(s *state.State, now time.Duration, q *state.Queue, p *state.Partition) float64 {
	return s.PastUseAt(now, q.Usage(p), p, q.Parent.HalfLife())
}

// UserShares returns the part of a leaf's room that each user with live applications gets, if all want more.
func UserShares(s *state.State, now time.Duration, q *state.Queue, p *state.Partition) map[*state.Member]float64 {
	const unit = 1 << 40 // weights are whole numbers, so that their sum does not depend on the order of the map
	shares, sum := make(map[*state.Member]float64, q.Users), int64(0)
	for _, m := range q.Members {
		if len(m.Apps) > 0 {
			weight := int64(unit / Penalty(UserPastUse(s, now, q, m, p)))
			shares[m], sum = float64(weight), sum+weight
		}
	}
	for m := range shares {
		shares[m] /= float64(sum)
	}
	return shares
}

// Percent prints a share with three digits, so that a small part of a large cluster does not read as none.
func Percent(share float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*share, 'g', 3, 64), 64) // it has just been printed
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}
