package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/service/stall"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/shared/apierr"
)

// backlogEvery is how soon after a stall the scheduler takes attended submissions again.
const backlogEvery = 100 * time.Millisecond

var errStalled = fmt.Errorf("%w: it stalled with a submission that was not stored, and whose caller may have given up", lease.ErrStandDown)

// backlog knows which commands have waited through a stall, or for this leader. An attended submission among
// them is turned away: a caller who is still there sends it again, and that of one who has gone never starts.
type backlog struct {
	journal *journal.Journal
	stalls  *stall.Watch
	end     atomic.Pointer[backlogEnd]
}

// backlogEnd is the last command that was stored before a time.
type backlogEnd struct {
	sequence uint64
	at       time.Time
}

func (b *backlog) measure(ctx context.Context) error {
	at := time.Now()
	sequence, err := b.journal.CommandsEnd(ctx)
	if err == nil {
		b.end.Store(&backlogEnd{sequence, at})
	}
	return err
}

// follow measures again after each stall, until ctx ends.
func (b *backlog) follow(ctx context.Context) (err error) {
	for err == nil {
		err = b.stalls.Await(ctx, b.end.Load().at)
		if err == nil {
			err = cmp.Or(retry.Pause(ctx, backlogEvery), b.measure(ctx))
		}
	}
	return err
}

// refusal returns the outcome of an attended submission in the backlog, and nil for any other command.
func (b *backlog) refusal(q journal.Queued) *journalpb.Outcome {
	if !journal.Attended(q.Command) {
		return nil
	}
	if end := b.end.Load(); q.Next.Sequence > end.sequence && !b.stalls.Since(end.at) {
		return nil
	}
	return &journalpb.Outcome{Ticket: q.Command.GetTicket(), Error: apierr.Proto(journal.HeldUp())}
}
