package historywriter

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/store/journal"
)

// snapshotSchedule says when a snapshot is due: after as many bytes of journal as the last one took, so that snapshots
// cost no more than the journal does, but neither very often nor so seldom that the journal fills.
type snapshotSchedule struct {
	limit       int // of the journal
	last, since int
}

func (s *snapshotSchedule) due(batchBytes int) bool {
	s.since += batchBytes
	return s.since >= min(max(s.last, s.limit/256), s.limit/8)
}

// saveSnapshot stores a snapshot, up to which history is whole. It then purges behind the one before, so that a follower
// that is a little behind needs neither, and either of the two is enough to start from.
func (s *Service) saveSnapshot(ctx context.Context, snapshot *journal.Snapshot) error {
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
	return s.purgeIfHalfFull(ctx)
}

// purgeIfHalfFull gives up the older snapshot if the journal needs the room.
func (s *Service) purgeIfHalfFull(ctx context.Context) error {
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
