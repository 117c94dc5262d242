package state

import (
	"fmt"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// ReservedID is an application's number that is set aside for a user's submission.
type ReservedID struct {
	Number AppNumber
	User   ids.User
	Key    uuid.UUID // what makes two of the user's requests the same one
	At     time.Duration
}

// ReservedIDs holds those of this epoch that have not been used. Their numbers rise with their times.
type ReservedIDs struct {
	byNumber Ordered[AppNumber, ReservedID]
	byUser   map[ids.User][]*ReservedID
}

// Get returns the one with this number, or nil.
func (s *ReservedIDs) Get(number AppNumber) *ReservedID { return s.byNumber.Get(number) }

// All yields every one, oldest first.
func (s *ReservedIDs) All() iter.Seq[*ReservedID] { return s.byNumber.All() }

// Since returns a user's from a time on, oldest first.
func (s *ReservedIDs) Since(user ids.User, t time.Duration) []*ReservedID {
	held := s.byUser[user]
	return held[sort.Search(len(held), func(i int) bool { return held[i].At >= t }):]
}

func (s *State) reserveID(e *journalpb.IdReserved) error {
	key, err := uuid.FromBytes(e.GetReservation())
	if err != nil || AppNumber(e.GetApp()) <= s.LastApp {
		return fmt.Errorf("the reservation of %d is malformed, or not above application %d", e.GetApp(), s.LastApp)
	}
	s.LastApp = AppNumber(e.GetApp())
	s.ReservedIDs.add(&ReservedID{s.LastApp, ids.User(e.GetUser()), key, s.Now.Engine})
	return nil
}

func (s *ReservedIDs) add(r *ReservedID) {
	if s.byUser == nil {
		s.byUser = map[ids.User][]*ReservedID{}
	}
	s.byNumber.add(r.Number, r)
	s.byUser[r.User] = append(s.byUser[r.User], r)
}

func (s *ReservedIDs) delete(r *ReservedID) {
	s.byNumber.delete(r.Number)
	i := slices.Index(s.byUser[r.User], r)
	s.byUser[r.User] = slices.Delete(s.byUser[r.User], i, i+1)
	if len(s.byUser[r.User]) == 0 {
		delete(s.byUser, r.User)
	}
}

func (s *ReservedIDs) expire(through AppNumber) {
	for r := range s.All() {
		if r.Number > through {
			return
		}
		s.delete(r)
	}
}
