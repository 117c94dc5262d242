package historywriter

import (
	"context"
	"time"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/journal"
)

const announceEvery = 500 * time.Millisecond

// reportProgress tells the scheduler how far history has come, until ctx ends. It is the scheduler that reports
// the lag, since a writer that is dead could not.
func (s *Service) reportProgress(ctx context.Context) error {
	for {
		journal.AnnounceWritten(s.core.Conn, s.written.Load())
		if err := retry.Pause(ctx, announceEvery); err != nil {
			return err
		}
	}
}
