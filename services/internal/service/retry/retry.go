// Package retry owns how services wait out a NATS server that is away, starting or electing.
package retry

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/internal/backoff"
	"github.com/weftrm/weft/services/internal/service/delay"
)

// TryTime bounds one try, because a request that was in flight when a server died is never answered.
const TryTime = 2 * time.Second

// brisk has a low limit: few callers wait for a store, and the whole cluster waits for them.
var brisk = backoff.Policy{First: 5 * time.Millisecond, Max: 250 * time.Millisecond, Factor: 2}

// CheckNATS is the advice for a store that does not answer, when no more is known.
const CheckNATS = "check that most NATS servers run, and that their disks have room"

type finalError struct{ error }

// Final marks an error that another try would not mend.
func Final(err error) error { return finalError{err} }

// Do calls try until it succeeds, returns a [Final] error, or ctx ends.
func Do(ctx context.Context, log *zap.Logger, what string, try func(context.Context) error) error {
	var lastLog time.Time
	for tries := 0; ; tries++ {
		tryCtx, cancel := context.WithTimeout(ctx, TryTime)
		err := try(tryCtx)
		cancel()
		if final, ok := errors.AsType[finalError](err); ok {
			return final.error
		}
		if err == nil {
			if tries > 0 {
				delay.Note(ctx, "")
			}
			return nil
		}
		delay.Note(ctx, "a service cannot "+what+" yet; "+CheckNATS)
		if ctx.Err() == nil && time.Since(lastLog) > 10*time.Second {
			log.Warn("cannot "+what+" yet", zap.Error(err))
			lastLog = time.Now()
		}
		if err := Pause(ctx, brisk.Delay(tries)); err != nil {
			return err
		}
	}
}

// Tick waits until the clock shows the next multiple of every, or returns the error of ctx. Loops that use it wake
// together, and to wake an idle process costs more than most of them do.
func Tick(ctx context.Context, every time.Duration) error { return Pause(ctx, UntilTick(every)) }

// UntilTick returns how long [Tick] would wait.
func UntilTick(every time.Duration) time.Duration {
	return every - time.Duration(time.Now().UnixNano())%every
}

// Pause waits for d, or returns the error of ctx.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
