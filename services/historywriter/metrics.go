package historywriter

import (
	"context"
	"time"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/journal"
)

// Progress is announced this often at most, and repeated now and then in case the scheduler has missed it.
const announceEvery, repeatEvery = 500 * time.Millisecond, 5 * time.Second

// reportProgress tells the scheduler how far history has come, until ctx ends. It is the scheduler that reports
// the lag, since a writer that is dead could not.
func (s *Service) reportProgress(ctx context.Context) error {
	for {
		written := s.written.Load()
		journal.AnnounceWritten(s.core.Conn, written)
		if err := retry.Tick(ctx, announceEvery); err != nil {
			return err
		}
		moved := func() (bool, error) { return s.written.Load() != written, nil }
		if err := s.stored.Until(ctx, "", retry.UntilTick(repeatEvery), moved); err != nil {
			return err
		}
	}
}
