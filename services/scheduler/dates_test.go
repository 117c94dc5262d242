package scheduler

import (
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

func TestASleepingSchedulerNoticesThatItsClockHasJumped(t *testing.T) {
	r := newRig(t)
	s := r.scheduler()
	var ahead, looks atomic.Int64
	s.wallClock = wallClock{check: 10 * time.Millisecond, now: func() time.Time {
		looks.Add(1)
		return time.Now().Add(time.Duration(ahead.Load()))
	}}
	r.background(s.Run)
	command := submission("later")
	request := command.GetSubmit().GetRequest()
	request.Begin, request.SubmissionId = &weftv1.Begin{At: timestamppb.New(time.Now().Add(time.Hour)), SubmissionId: request.GetSubmissionId()}, ""
	r.do(command)
	read := func() (admitted bool, lastBatch time.Duration) {
		if err := r.edge.ReadFresh(t.Context(), func(st *state.State) error {
			admitted, lastBatch = st.Apps.Get(1).Admitted, st.Now.Engine
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		return admitted, lastBatch
	}
	await := func(what string, done func() bool) {
		for tick, limit := time.Tick(time.Millisecond), time.After(time.Minute); !done(); {
			select {
			case <-tick:
			case <-limit:
				t.Fatalf("gave up waiting for %s", what)
			}
		}
	}

	_, submitted := read()
	for _, jump := range []time.Duration{-time.Hour, -48 * time.Hour, 30 * time.Minute} {
		ahead.Store(int64(jump))
		before := looks.Load()
		await("it to look at the clock", func() bool { return looks.Load() > before+10 })
		if admitted, last := read(); admitted || last != submitted {
			t.Fatalf("with the clock off by %s it is admitted (%t), or the idle scheduler has written a batch", jump, admitted)
		}
	}
	ahead.Store(int64(2 * time.Hour))
	await("it to begin", func() bool {
		admitted, _ := read()
		return admitted
	})
}
