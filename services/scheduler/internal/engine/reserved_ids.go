package engine

import (
	"slices"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	maxReservedIDs = 1000 // of one user
	reservedIDLife = time.Hour
)

func (e *Engine) reserveID(c *journalpb.ReserveId, outcome *journalpb.Outcome) error {
	if err := check.ReserveApp(c.GetRequest()); err != nil {
		return err
	}
	user, key := ids.User(c.GetUser()), uuid.MustParse(c.GetRequest().GetReservationId())
	held := e.state.ReservedIDs.Since(user, e.state.Now.Engine-reservedIDLife)
	if i := slices.IndexFunc(held, func(r *state.ReservedID) bool { return r.Key == key }); i >= 0 {
		outcome.ApplicationId = e.state.AppID(held[i].Number).String()
		return nil
	}
	if err := e.state.RoomForID(user, key); err != nil {
		return err
	}
	if len(held) >= maxReservedIDs {
		return apierr.New(apierr.Limit, "", "%s has %d reserved ids, which is the limit; submit under them, or wait an hour for them to expire", user, maxReservedIDs)
	}
	e.expireIDs()
	e.emit(&journalpb.Event{Kind: &journalpb.Event_IdReserved{IdReserved: &journalpb.IdReserved{
		App: int32(e.state.LastApp + 1), User: string(user), Reservation: key[:],
	}}})
	outcome.ApplicationId = e.state.AppID(e.state.LastApp).String()
	return nil
}

func idExpired(s *state.State, r *state.ReservedID) bool { return r.At < s.Now.Engine-reservedIDLife }

// expireIDs goes with a write that is made anyway. It has no timer, so that an idle cluster writes nothing.
func (e *Engine) expireIDs() {
	var through state.AppNumber
	for r := range e.state.ReservedIDs.All() {
		if !idExpired(e.state, r) {
			break
		}
		through = r.Number
	}
	if through > 0 {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_IdsExpired{IdsExpired: &journalpb.IdsExpired{Through: int32(through)}}})
	}
}

// appNumberFor returns the number for a user's submission: that of the reserved id that it names, or else the next.
func appNumberFor(s *state.State, user ids.User, reserved string) (state.AppNumber, error) {
	const field = "application_id"
	if reserved == "" {
		return s.LastApp + 1, nil
	}
	id, err := check.ID(field, reserved, ids.ParseApp)
	if err != nil {
		return 0, err
	}
	app, _ := s.App(field, id)
	switch r := s.ReservedIDs.Get(state.AppNumber(id.Number)); {
	case app != nil:
		return 0, apierr.New(apierr.Conflict, field, "%s has already been submitted, with another submission_id", id)
	case slices.ContainsFunc(s.PastEpochs, func(past state.PastEpoch) bool { return past.Cluster == id.Cluster }):
		return 0, apierr.New(apierr.NotFound, field, "%s is from before %s; reserve another id", id, restored)
	case s.Forgot(id):
		return 0, apierr.New(apierr.NotFound, field, "%s has expired, or was used long ago; reserve another id", id)
	case r == nil || id.Cluster != s.Cluster:
		return 0, apierr.New(apierr.NotFound, field, "%s was never reserved; reserve an id, or leave this out", id)
	case r.User != user:
		return 0, apierr.New(apierr.Forbidden, field, "%s is reserved for another user than %s", id, user)
	case idExpired(s, r):
		return 0, apierr.New(apierr.NotFound, field, "%s has expired, since it was reserved over an hour ago; reserve another id", id)
	default:
		return r.Number, nil
	}
}
