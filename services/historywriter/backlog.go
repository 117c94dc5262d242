package historywriter

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/journal"
)

// followEvery is how often a standby looks at how far the leader has come.
const followEvery = 250 * time.Millisecond

// backlog is what the journal has given, and history is not known to hold. It passes between the standby's
// goroutine and the leader's, so a new leader starts within a few batches of where the last one stopped.
type backlog struct {
	batches <-chan batch

	records  []record
	made     uint64            // the sequence of the last record that was taken
	through  uint64            // and of the last batch
	snapshot *journal.Snapshot // waits until the records before it are stored
}

// take waits for a batch, and keeps those of its records that come after last. It takes none if the wait is over first.
func (b *backlog) take(ctx context.Context, last cursor, over <-chan time.Time) (taken bool, err error) {
	select {
	case next := <-b.batches:
		b.records, b.made, b.through = append(b.records, next.records...), next.made, next.sequence
		if next.snapshot != nil {
			b.snapshot = next.snapshot
		}
		return true, b.drop(last)
	case <-over:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (b *backlog) endsApp() bool {
	return slices.ContainsFunc(b.records, func(r record) bool { return r.kind == "application.finish" })
}

// drop forgets the records up to last, which must be the one that the journal gives for its place.
func (b *backlog) drop(last cursor) error {
	n := 0
	for ; n < len(b.records) && b.records[n].sequence <= last.sequence; n++ {
		if r := b.records[n]; r.sequence == last.sequence && r.cursor != last && last.position != (position{}) {
			return fmt.Errorf("%w: batch %d is not the one that record %d of %s was written from", journal.ErrDamaged, last.position.sequence, last.sequence, streamName)
		}
	}
	b.records = slices.Delete(b.records, 0, n)
	return nil
}

// written returns the last batch of the journal whose records are all stored.
func (b *backlog) written() uint64 {
	if len(b.records) > 0 {
		return b.records[0].position.sequence - 1
	}
	return b.through
}

// followLeader keeps a standby just behind the leader, until ctx ends.
func (s *Service) followLeader(ctx context.Context) error {
	for {
		last, err := s.lastRecord(ctx)
		if err == nil {
			err = s.backlog.drop(last)
		}
		for err == nil && len(s.backlog.records) == 0 {
			s.written.Store(s.backlog.written())
			_, err = s.backlog.take(ctx, last, nil)
		}
		if err == nil {
			err = retry.Pause(ctx, followEvery)
		}
		if err != nil {
			return err
		}
	}
}
