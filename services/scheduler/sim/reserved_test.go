package sim

import (
	"cmp"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// Each restart compares the state with its replay, and half of them with its snapshot.
func TestReservedIDsAreUsedInAnyOrder(t *testing.T) {
	type reservation struct {
		user, id string
		at       time.Duration
		used     bool
	}
	for seed := range uint64(20) {
		c := newChaos(rand.New(rand.NewPCG(seed, 0)))
		c.restarts, c.repeats = 0.2, 0
		var now time.Duration
		var reserved []*reservation
		submitted := 0
		for step := range 100 {
			now += c.seconds(0, 300)
			user, key := oneOf(c.dice, "ann", "bob"), uuid.UUID{byte(step)}.String()
			if len(reserved) == 0 || c.chance(0.4) {
				outcome, _, err := c.handle(now, &journalpb.Command{Kind: &journalpb.Command_ReserveId{ReserveId: &journalpb.ReserveId{
					User: user, Request: &weftv1.ReserveAppRequest{ReservationId: key},
				}}})
				if refused := outcome.GetError() != nil; err != nil || refused != c.state.Full {
					t.Fatalf("seed %d: %v, %v", seed, outcome, err)
				} else if !refused {
					reserved = append(reserved, &reservation{user: user, id: outcome.GetApplicationId(), at: now})
				}
				continue
			}
			r := oneOf(c.dice, &reservation{user: user, at: now}, oneOf(c.dice, reserved...), oneOf(c.dice, reserved...))
			outcome, _, err := c.handle(now, &journalpb.Command{Kind: &journalpb.Command_Submit{Submit: &journalpb.Submit{
				Caller: &journalpb.Caller{User: user}, Request: &weftv1.SubmitRequest{SubmissionId: key, ApplicationId: r.id, Unmanaged: true},
			}}})
			good := r.user == user && !r.used && now-r.at <= time.Hour
			if err != nil || good != (outcome.GetError() == nil) || good && cmp.Or(r.id, outcome.GetApplicationId()) != outcome.GetApplicationId() {
				t.Fatalf("seed %d: at %s %s submits under %+v: %v, %v", seed, now, user, r, outcome, err)
			}
			if good {
				r.used = true
				submitted++
			}
		}
		if c.state.Apps.Len() != submitted || int(c.state.Arrivals) != submitted {
			t.Fatalf("seed %d: %d were submitted, and the state has %d and counts %d", seed, submitted, c.state.Apps.Len(), c.state.Arrivals)
		}
	}
}
