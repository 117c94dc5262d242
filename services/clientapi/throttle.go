package clientapi

import (
	"context"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/weftrm/weft/services/internal/retry"
	"github.com/weftrm/weft/services/internal/streams"
)

// Files and output share a disk and a server with the journal, and must not slow it.
const (
	bulkInFlight  = 4 << 20
	bulkPerSecond = 128 << 20
)

// throttle bounds the bytes of files and output that move to and from the store.
type throttle struct {
	inFlight *semaphore.Weighted
	rate     *rate.Limiter
}

func newThrottle() *throttle {
	return &throttle{semaphore.NewWeighted(bulkInFlight), rate.NewLimiter(bulkPerSecond, bulkInFlight)}
}

// do calls move when there is room for this many bytes. Any failure of move is one to try again.
func (t *throttle) do(ctx context.Context, bytes int, move func(context.Context) error) error {
	if err := t.inFlight.Acquire(ctx, int64(bytes)); err != nil {
		return err
	}
	defer t.inFlight.Release(int64(bytes))
	if err := t.rate.WaitN(ctx, bytes); err != nil {
		return streams.Unavailable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	return streams.Unavailable(move(ctx))
}
