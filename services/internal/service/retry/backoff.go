package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

const firstBackoff, longestBackoff = 2 * time.Millisecond, time.Second

// Backoff spaces out the tries of a loop that [Do] does not fit. The zero value is ready.
type Backoff struct{ pause time.Duration }

// Wait pauses for about twice as long as the last time, up to a second. It fails if ctx ends.
func (b *Backoff) Wait(ctx context.Context) error {
	b.pause = min(max(2*b.pause, firstBackoff), longestBackoff)
	return Pause(ctx, Jitter(b.pause))
}

// Jitter returns a time from half of limit up to it, so that many callers do not all come back at one instant.
func Jitter(limit time.Duration) time.Duration { return limit/2 + rand.N(limit/2) }
