package scheduler

import (
	"context"
	"errors"
	"testing"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/stall"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
	"github.com/weftrm/weft/shared/apierr"
)

func TestAnAttendedSubmissionIsDroppedByAStallBetweenItsDecisionAndItsWrite(t *testing.T) {
	r := newRig(t)
	r.core.Stalls = new(stall.Watch)
	suspend := r.background(func(ctx context.Context) error {
		return errors.Join(r.core.Stalls.Run(ctx, r.core.Conn), ctx.Err())
	})
	s, accepted := r.scheduler(), make(chan struct{}, 1)
	s.handle = func(e *engine.Engine, now state.Clock, command *journalpb.Command) *journalpb.Outcome {
		outcome := e.Handle(now, command)
		if command.GetSubmit().GetRequest().GetAttended() {
			accepted <- struct{}{}
			for suspend(); !r.core.Stalls.Now(); {
				time.Sleep(10 * time.Millisecond)
			}
		}
		return outcome
	}
	r.background(s.Run)
	r.do(submission("first"))

	attended := submission("attended")
	attended.GetSubmit().GetRequest().Attended = true
	for len(accepted) == 0 { // a busy machine may stall it sooner
		if outcome, err := r.edge.Submit(t.Context(), attended); !errors.Is(err, apierr.Unavailable) {
			t.Fatalf("got %v, %v", outcome, err)
		}
	}
	r.do(submission("unattended"))
	_ = r.edge.Read(func(st *state.State) error {
		if st.Apps.Len() != 2 {
			t.Errorf("there are %d applications, want 2", st.Apps.Len())
		}
		return nil
	})
}
