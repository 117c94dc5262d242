package historywriter

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/journal"
)

// cadence says when a snapshot is due: after as many bytes of journal as the last one took, so that snapshots
// cost no more than the journal does, but neither very often nor so seldom that the journal fills.
type cadence struct {
	limit       int // of the journal
	last, since int
}

func (c *cadence) due(batchBytes int) bool {
	c.since += batchBytes
	return c.since >= min(max(c.last, c.limit/256), c.limit/8)
}

// save stores a snapshot, up to which history is whole. It purges behind the one before, so that a follower
// that is a little behind needs neither, and either of the two is enough to start from.
func (s *Service) save(ctx context.Context, snapshot *journal.Snapshot) error {
	if err := s.journal.Compact(ctx); err != nil {
		return err
	}
	switch err := s.journal.PutSnapshot(ctx, snapshot); {
	case errors.Is(err, journal.ErrNoRoom):
		s.log.Error("cannot store a snapshot, so the journal grows", zap.Int("bytes", len(snapshot.Data)), zap.Error(err))
	case err != nil && !errors.Is(err, journal.ErrSuperseded):
		return err
	}
	return s.relieve(ctx)
}

// relieve gives up the older snapshot if the journal needs the room.
func (s *Service) relieve(ctx context.Context) error {
	used, err := s.journal.Used(ctx)
	if err != nil || used < s.config.Storage.Journal.Bytes()/2 {
		return err
	}
	return s.journal.Compact(ctx)
}
