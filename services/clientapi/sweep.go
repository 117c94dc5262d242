package clientapi

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/storage"
)

const (
	// orphansEvery is long, since each search lists every blob.
	orphansEvery = time.Hour
	sweepTime    = 30 * time.Minute
)

// sweep frees the room of what has passed its age, and of blobs that nothing names.
func (s *Service) sweep(ctx context.Context) {
	var orphans storage.Orphans
	for searched := time.Now(); retry.Pause(ctx, s.store.SweepEvery()) == nil; {
		limited, cancel := context.WithTimeout(ctx, sweepTime)
		err := s.store.Sweep(limited, func() (storage.Needs, error) { return s.needs(limited) })
		if err == nil && time.Since(searched) > orphansEvery {
			orphans, err = s.store.SweepOrphans(limited, orphans)
			searched = time.Now()
		}
		cancel()
		if err != nil && ctx.Err() == nil {
			s.log.Warn("could not remove unused files", zap.Error(err))
		}
	}
}
