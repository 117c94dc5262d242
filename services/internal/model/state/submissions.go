package state

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/google/uuid"

	"github.com/weftrm/weft/shared/ids"
)

// Submission is what makes two submit requests the same one.
type Submission struct {
	User ids.User
	ID   uuid.UUID
}

// Submissions remembers recent submissions, for longer than the state may keep their applications.
type Submissions struct {
	apps  map[Submission]ids.App
	order []datedSubmission
	times map[ids.User][]time.Duration // the same, by user
}

type datedSubmission struct {
	Submission
	at time.Duration
}

// App returns the application that a submission made.
func (s *Submissions) App(submission Submission) (ids.App, bool) {
	app, ok := s.apps[submission]
	return app, ok
}

// Before counts the submissions from before a time.
func (s *Submissions) Before(t time.Duration) int {
	return sort.Search(len(s.order), func(i int) bool { return s.order[i].at >= t })
}

// Since counts a user's submissions from a time on.
func (s *Submissions) Since(user ids.User, t time.Duration) int {
	before, _ := slices.BinarySearch(s.times[user], t)
	return len(s.times[user]) - before
}

func (s *Submissions) add(submission Submission, app ids.App, at time.Duration) {
	if s.apps == nil {
		s.apps, s.times = map[Submission]ids.App{}, map[ids.User][]time.Duration{}
	}
	s.apps[submission] = app
	s.times[submission.User] = append(s.times[submission.User], at)
	s.order = append(s.order, datedSubmission{submission, at})
}

func (s *Submissions) forget(n int) error {
	if n < 0 || n > len(s.order) {
		return fmt.Errorf("%d of %d submissions are forgotten", n, len(s.order))
	}
	for _, old := range s.order[:n] {
		delete(s.apps, old.Submission)
		s.times[old.User] = s.times[old.User][1:]
		if len(s.times[old.User]) == 0 {
			delete(s.times, old.User)
		}
	}
	s.order = s.order[n:]
	return nil
}
