package scheduler

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/store/journal"
)

const (
	// New work stops at the first of these parts of the journal's limit, and goes on below the second.
	fullAt, roomAt = 0.8, 0.7

	// The journal is measured each time that it has grown by this part of its limit, and a while after any write.
	measureEvery = 256
	measureAfter = time.Second
	// From this part up it is measured while idle too: the history writer makes room unasked, and alerts read the gauge.
	watchedAt = 0.5
)

// space watches how full the journal is, and drops the commands that it has covered.
type space struct {
	journal *journal.Journal
	limit   int64
	used    prometheus.Gauge
	log     *zap.Logger

	full    bool
	covered journal.CommandPosition
	grown   int64            // since it was last measured
	due     <-chan time.Time // nil while the journal is idle, and has plenty of room
}

// wrote takes note of a stored batch.
func (s *space) wrote(ctx context.Context, covered journal.CommandPosition, bytes int) error {
	s.covered, s.grown = covered, s.grown+int64(bytes)
	if s.grown >= s.limit/measureEvery {
		return s.measure(ctx)
	}
	if s.due == nil {
		s.due = time.After(measureAfter)
	}
	return nil
}

func (s *space) measure(ctx context.Context) error {
	used, err := s.journal.Used(ctx)
	if err != nil {
		return err
	}
	s.used.Set(float64(used))
	part := float64(used) / float64(s.limit)
	if full := part >= fullAt || s.full && part >= roomAt; full != s.full {
		s.full = full
		s.log.Warn("the journal's room for new work has changed", zap.Bool("full", full), zap.Int64("bytes", used), zap.Int64("limit", s.limit))
	}
	s.grown, s.due = 0, nil
	if part >= watchedAt {
		s.due = time.After(measureAfter)
	}
	return s.journal.PurgeCommands(ctx, s.covered, s.limit/measureEvery)
}
