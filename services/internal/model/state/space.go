package state

import (
	"slices"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// FullCause says why there is no new work while [State.Full] is set, and FullRemedy what ends that.
const (
	FullCause  = "the cluster's journal is nearly full, so it takes no new work until the history writer has caught up"
	FullRemedy = "check that historywriter runs, and read its log, or raise storage.journal"
)

// RoomForApp refuses a submission while the journal is nearly full. One that was accepted before may be repeated.
func (s *State) RoomForApp(submission Submission) error {
	_, repeated := s.Submissions.App(submission)
	return s.roomUnless(repeated)
}

// RoomForID is [State.RoomForApp] for the reservation of an id.
func (s *State) RoomForID(user ids.User, key uuid.UUID) error {
	return s.roomUnless(slices.ContainsFunc(s.ReservedIDs.byUser[user], func(r *ReservedID) bool { return r.Key == key }))
}

func (s *State) roomUnless(repeated bool) error {
	if repeated || !s.Full {
		return nil
	}
	return apierr.New(apierr.Limit, "", "%s; %s", FullCause, FullRemedy)
}

// RoomForAsks is [State.RoomForApp] for a master, which should wait rather than fail.
func (s *State) RoomForAsks(app *App, asks []*weftv1.Ask) error {
	if !s.Full || !slices.ContainsFunc(asks, func(ask *weftv1.Ask) bool { return !app.Seen.Has(ids.Ask(ask.GetId())) }) {
		return nil
	}
	return &apierr.Error{Code: apierr.Limit, Field: "asks", Message: FullCause, Retry: true}
}
