package scheduler

import (
	"context"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/ceilings"
	"github.com/weftrm/weft/services/internal/journal"
	"github.com/weftrm/weft/shared/ids"
)

// sealedBatch is a batch that is ready, with what it means for the container-id counter.
type sealedBatch struct {
	batch   *journalpb.Batch
	highest map[ids.App]ids.ContainerNumber
	ended   []ids.App
}

// writer stores batches, one at a time.
type writer struct {
	journal *journal.Writer
	counter *ceilings.Counter
}

func (w *writer) run(ctx context.Context, sealed <-chan *sealedBatch, written chan<- struct{}) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case s := <-sealed:
			if err := w.store(ctx, s); err != nil {
				return err
			}
			written <- struct{}{}
		}
	}
}

// store keeps this order so that, wherever it is cut off, every number in the journal is under a ceiling.
func (w *writer) store(ctx context.Context, s *sealedBatch) error {
	if err := w.counter.Cover(ctx, s.highest); err != nil {
		return err
	}
	if err := w.journal.Append(ctx, s.batch); err != nil {
		return err
	}
	return w.counter.Drop(ctx, s.ended)
}
