package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/service/stall"
	"github.com/weftrm/weft/services/internal/store/ceilings"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/scheduler/internal/metrics"
	"github.com/weftrm/weft/shared/ids"
)

// sealedBatch is a batch that is ready, with what it means for the container-id counter.
type sealedBatch struct {
	batch   *journalpb.Batch
	covered journal.CommandPosition
	highest map[ids.App]ids.ContainerNumber
	ended   []ids.App
	tally   metrics.Tally

	attended time.Time // when it took its first attended submission, or zero
}

// writer stores batches, one at a time.
type writer struct {
	journal *journal.Writer
	counter *ceilings.Counter
	space   *space
	writes  *metrics.Writes
	stalls  *stall.Watch
	began   atomic.Pointer[time.Time] // of the write in flight
}

// run tells the leader of each batch that is stored, and of each change in whether the journal is full.
func (w *writer) run(ctx context.Context, sealed <-chan *sealedBatch, written chan<- struct{}, full chan<- bool) (err error) {
	for told := w.space.full; err == nil; {
		var changed chan<- bool
		if told != w.space.full {
			changed = full
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case changed <- w.space.full:
			told = w.space.full
		case <-w.space.due:
			err = w.space.measure(ctx)
		case s := <-sealed:
			if err = w.store(ctx, s); err == nil {
				written <- struct{}{}
				err = w.space.wrote(ctx, s.covered, journal.Size(s.batch))
			}
		}
	}
	return err
}

// stuck reports whether the write in flight has taken longer than one try.
func (w *writer) stuck() bool {
	began := w.began.Load()
	return began != nil && time.Since(*began) > retry.TryTime
}

// store keeps this order so that, wherever it is cut off, every number in the journal is under a ceiling.
func (w *writer) store(ctx context.Context, s *sealedBatch) error {
	w.writes.Begin()
	w.began.Store(new(time.Now()))
	defer w.began.Store(nil)
	if err := w.counter.Cover(ctx, s.highest); err != nil {
		return err
	}
	// The engine cannot take a submission back. So it is built again, and then finds this one in its backlog.
	stalled := func() error {
		if !s.attended.IsZero() && w.stalls.Since(s.attended) {
			return errStalled
		}
		return nil
	}
	if err := w.journal.AppendUnless(ctx, s.batch, stalled); err != nil {
		return err
	}
	w.writes.Stored(w.journal.End())
	s.tally.Count()
	return w.counter.Drop(ctx, s.ended)
}
