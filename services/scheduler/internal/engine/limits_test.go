package engine_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// These limits take too much disk or time to reach through a running cluster.

type rig struct {
	*testing.T
	engine    *engine.Engine
	state     *state.State
	now       state.Clock
	submitted uint64
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	s := state.New()
	r := &rig{T: t, state: s, engine: engine.New(s, nil, engine.Config{LaunchExpiry: time.Hour}), now: state.Clock{Wall: time.UnixMilli(1)}}
	r.accepted(r.engine.Lead(r.now, 1))
	return r
}

func (r *rig) do(command *journalpb.Command) (*journalpb.Outcome, error) {
	outcome := r.engine.Handle(r.now, command)
	r.engine.Take()
	return outcome, apierr.FromProto(outcome.GetError())
}

func (r *rig) accepted(err error) {
	if err != nil {
		r.Helper()
		r.Fatal(err)
	}
}

func (r *rig) refused(err error, cause string) {
	r.Helper()
	if !errors.Is(err, apierr.Limit) || !strings.Contains(err.Error(), cause) {
		r.Fatalf("got %v, want a refusal that says %q", err, cause)
	}
}

func (r *rig) submit(user string) (*journalpb.Target, error) {
	var id uuid.UUID
	r.submitted++
	binary.BigEndian.PutUint64(id[:], r.submitted)
	outcome, err := r.do(&journalpb.Command{Kind: &journalpb.Command_Submit{Submit: &journalpb.Submit{
		Caller: &journalpb.Caller{User: user}, Request: &weftv1.SubmitRequest{SubmissionId: id.String(), Unmanaged: true},
	}}})
	app, _ := ids.ParseApp(outcome.GetApplicationId())
	return &journalpb.Target{Cluster: app.Cluster, App: app.Number, Attempt: 1}, err
}

func (r *rig) kill(app *journalpb.Target) {
	_, err := r.do(&journalpb.Command{Kind: &journalpb.Command_Kill{Kill: &journalpb.Kill{Caller: &journalpb.Caller{Admin: true}, Target: app}}})
	r.accepted(err)
}

// master returns a new application, and how its master allocates.
func (r *rig) master(user string) (*journalpb.Target, func(*journalpb.Allocate) error) {
	app, err := r.submit(user)
	r.accepted(err)
	_, err = r.do(&journalpb.Command{Kind: &journalpb.Command_RegisterMaster{RegisterMaster: &journalpb.RegisterMaster{Target: app}}})
	r.accepted(err)
	return app, func(c *journalpb.Allocate) error {
		c.Target = app
		_, err := r.do(&journalpb.Command{Kind: &journalpb.Command_Allocate{Allocate: c}})
		return err
	}
}

func TestSubmissionsOfOneUserInAnHour(t *testing.T) {
	r := newRig(t)
	for range 100_000 {
		app, err := r.submit("ann")
		r.accepted(err)
		r.kill(app)
	}
	r.now.Engine = time.Hour
	_, err := r.submit("ann")
	r.refused(err, "100000 applications within an hour")
	_, err = r.submit("bob")
	r.accepted(err)
	r.now.Engine++
	_, err = r.submit("ann")
	r.accepted(err)
}

func TestBytesThatOneUserHolds(t *testing.T) {
	r := newRig(t)
	first, allocateFirst := r.master("ann")
	_, allocate := r.master("ann")
	_, allocateOther := r.master("bob")
	launch := &weftv1.Launch{Command: []string{strings.Repeat("x", 255<<10)}}
	ask := func(id int64) *journalpb.Allocate {
		return &journalpb.Allocate{Asks: []*weftv1.Ask{{Id: id, Count: 1, Launch: launch}}}
	}
	const fit = 1027
	for id := range int64(fit - 1) {
		r.accepted(allocateFirst(ask(id + 1)))
	}
	r.accepted(allocate(ask(1)))
	r.refused(allocate(ask(2)), "the limit for one user is 268435456")
	r.accepted(allocateOther(ask(1)))
	r.accepted(allocate(ask(1))) // a repeat adds nothing

	// Refused resizes are updates, which a master that never commits could pile up.
	resizes := &journalpb.Allocate{Resizes: slices.Repeat([]*journalpb.ResizeContainer{{Request: &weftv1.Resize{}}}, 1000)}
	err := allocate(resizes)
	for range 4 {
		err = errors.Join(err, allocate(resizes))
	}
	r.refused(err, "commit updates")

	r.accepted(allocate(&journalpb.Allocate{Cancels: []int64{1}}))
	r.accepted(allocate(ask(2)))
	r.refused(allocate(ask(3)), "the limit for one user")
	r.kill(first)
	r.accepted(allocate(ask(3)))
	r.accepted(r.engine.Audit())
}

func TestRunsOfSeenAskIDs(t *testing.T) {
	r := newRig(t)
	_, allocate := r.master("ann")
	cancels, id := make([]int64, 10_000), int64(3_000_000) // falling, which is the dearest order
	for range 100 {
		for i := range cancels {
			id -= 2
			cancels[i] = id
		}
		r.accepted(allocate(&journalpb.Allocate{Cancels: cancels}))
	}
	r.refused(allocate(&journalpb.Allocate{Cancels: []int64{id - 2}}), "1000000 separate runs")
}

// The journal follows the state, since snapshots are taken by its size.
func TestTheStateIsLevelAtAnApplicationASecond(t *testing.T) {
	r := newRig(t)
	bytesAfter := func(apps int) int {
		for range apps {
			r.now.Engine += time.Second
			app, err := r.submit("ann")
			r.accepted(err)
			r.kill(app)
			r.engine.Schedule(r.now, 100)
		}
		return proto.Size(r.state.Save())
	}
	if early, late := bytesAfter(5000), bytesAfter(45_000); late > early*11/10 || r.state.Apps.Len() != 1000 {
		t.Errorf("it grew from %d to %d bytes, and has %d applications", early, late, r.state.Apps.Len())
	}
}

func TestReservedIDsOfOneUser(t *testing.T) {
	r := newRig(t)
	reserve := func(user string, n uint64) error {
		var id uuid.UUID
		binary.BigEndian.PutUint64(id[:], n)
		_, err := r.do(&journalpb.Command{Kind: &journalpb.Command_ReserveId{ReserveId: &journalpb.ReserveId{
			User: user, Request: &weftv1.ReserveAppRequest{ReservationId: id.String()},
		}}})
		return err
	}
	for n := range uint64(1000) {
		r.accepted(reserve("ann", n))
	}
	r.now.Engine = time.Hour
	r.refused(reserve("ann", 1000), "1000 reserved ids")
	r.accepted(reserve("ann", 0))
	r.accepted(reserve("bob", 0))
	r.now.Engine++
	r.accepted(reserve("ann", 1000))
	r.engine.SetFull(r.now, true)
	r.accepted(reserve("ann", 1000))
	r.refused(reserve("ann", 1001), "nearly full")
}
