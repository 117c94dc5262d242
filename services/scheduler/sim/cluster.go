package sim

import (
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/ids"
)

// cluster is the engine, bare or with something around it. An error is a fault in the engine.
type cluster interface {
	// handle must copy a command that it keeps, since the sender may fill it again.
	handle(now time.Duration, command *journalpb.Command) (*journalpb.Outcome, []*journalpb.Event, error)
	schedule(now time.Duration, maxEvents int) (events []*journalpb.Event, more bool, err error)
	deadline() (time.Duration, bool)
	why(id ids.App) (*weftv1.WhyReply, error)
	// view is good until the next command or schedule.
	view() *state.State
}

// clusterID is the cluster's part of every id, and the wall time at which a simulation starts.
const clusterID = 1

func clock(now time.Duration) state.Clock {
	return state.Clock{Engine: now, Wall: time.UnixMilli(clusterID + now.Milliseconds())}
}

type bare struct {
	engine *engine.Engine
	state  *state.State
}

func newBare() *bare {
	b := new(bare)
	b.lead(state.New(), nil, 0)
	return b
}

// lead starts a new engine on s. The events of its new term come out with those of its first step.
func (b *bare) lead(s *state.State, ceilings map[ids.App]ids.ContainerNumber, now time.Duration) {
	b.state, b.engine = s, engine.New(s, ceilings, engine.Config{LaunchExpiry: scenario.LaunchExpiry})
	_ = b.engine.Lead(clock(now), s.Terms[journalpb.Role_ROLE_SCHEDULER]+1) // it refuses only a term that is not higher
}

func (b *bare) handle(now time.Duration, command *journalpb.Command) (*journalpb.Outcome, []*journalpb.Event, error) {
	outcome := b.engine.Handle(clock(now), command)
	return outcome, b.engine.Take(), nil
}

func (b *bare) schedule(now time.Duration, maxEvents int) ([]*journalpb.Event, bool, error) {
	more := b.engine.Schedule(clock(now), maxEvents)
	return b.engine.Take(), more, nil
}

func (b *bare) deadline() (time.Duration, bool) {
	at, timed := b.engine.NextDeadline()
	date, dated := b.engine.NextDate()
	if due := date.Sub(clock(0).Wall); dated && (!timed || due < at) {
		return due, true
	}
	return at, timed
}

func (b *bare) why(id ids.App) (*weftv1.WhyReply, error) { return b.engine.Why(b.state.Now, id) }

func (b *bare) view() *state.State { return b.state }
