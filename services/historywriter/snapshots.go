package historywriter

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/store/journal"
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

// save stores a snapshot, up to which history is whole. It then purges behind the one before, so that a follower
// that is a little behind needs neither, and either of the two is enough to start from.
func (s *Service) save(ctx context.Context, snapshot *journal.Snapshot) error {
	before, err := s.journal.LastBase(ctx)
	if err != nil {
		return err
	}
	stored := s.journal.PutSnapshot(ctx, snapshot)
	if err := s.journal.PurgeBehind(ctx, before); err != nil {
		return err
	}
	if errors.Is(stored, journal.ErrNoRoom) { // there may be room for two, though not for three
		stored = s.journal.PutSnapshot(ctx, snapshot)
	}
	if errors.Is(stored, journal.ErrNoRoom) {
		s.log.Error("cannot store a snapshot, so the journal grows", zap.Int("bytes", len(snapshot.Data)), zap.Error(stored))
	} else if stored != nil && !errors.Is(stored, journal.ErrSuperseded) {
		return stored
	}
	return s.relieve(ctx)
}

// relieve gives up the older snapshot if the journal needs the room.
func (s *Service) relieve(ctx context.Context) error {
	used, err := s.journal.Used(ctx)
	if err != nil || used < s.config.Storage.Journal.Bytes()/2 {
		return err
	}
	last, err := s.journal.LastBase(ctx)
	if err != nil {
		return err
	}
	return s.journal.PurgeBehind(ctx, last)
}
