// Package stall tells a service when work has stood still: because its process was suspended, NATS was silent,
// or NATS's disks are full. A request from such a time may have a caller who has given up. No two clocks are compared.
package stall

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/service/wake"
)

const (
	pingEvery = 200 * time.Millisecond
	// A server in this process has no link that could fail, and the process should cost little while it is idle.
	pingInProcessEvery = 500 * time.Millisecond

	// longestDelay of an answer from NATS is no stall. A slow link adds to it.
	longestDelay = 800 * time.Millisecond
	longestLink  = 4 * time.Second

	// aftermath is for how long requests that piled up in a stall may still arrive.
	aftermath = 500 * time.Millisecond
)

// Watch follows one connection. The zero value, and nil, have seen no stall.
type Watch struct {
	running sync.Mutex
	noticed wake.Set[struct{}]

	mu    sync.Mutex
	due   time.Time // when the silence of NATS becomes a stall
	ended time.Time // the end of the last stall's aftermath
	disks disks
}

// Run watches until ctx ends. Services that share a process with NATS may share a watch, if they stop together.
// Each then calls Run, and one does the work.
func (w *Watch) Run(ctx context.Context, conn *nats.Conn) error {
	if !w.running.TryLock() {
		return nil
	}
	defer w.running.Unlock()
	every := pingEvery
	if conn.Opts.InProcessServer != nil {
		every = pingInProcessEvery
	}
	answers, err := conn.Subscribe(conn.NewInbox(), w.noteDiskState)
	if err != nil {
		return err
	}
	defer answers.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	w.answered(every, 0)
	for asked := (time.Time{}); retry.Tick(ctx, every) == nil; {
		began := time.Now()
		if began.Sub(asked) > askEvery-pingEvery/4 && conn.IsConnected() {
			asked = began
			_ = conn.PublishRequest(askSubject, answers.Subject, []byte(askBody)) // it is sent again soon
		}
		if ping(ctx, conn) == nil {
			w.answered(every, time.Since(began))
		}
	}
	return nil
}

func ping(ctx context.Context, conn *nats.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return conn.FlushWithContext(ctx)
}

func (w *Watch) answered(nextPing, roundTrip time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if w.stalled(now) {
		w.ended = now.Add(aftermath)
		w.noticed.Wake(struct{}{})
	}
	w.due = now.Add(nextPing + longestDelay + min(2*roundTrip, longestLink))
}

func (w *Watch) stalled(now time.Time) bool {
	return !w.due.IsZero() && now.After(w.due) || len(w.disks.blocking(now)) > 0
}

// Since reports whether work has stood still at any time from t until now.
func (w *Watch) Since(t time.Time) bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stalled(time.Now()) || w.ended.After(t)
}

// Await returns once [Watch.Since] is true of t, or with the error of ctx. It may wait until NATS answers again.
func (w *Watch) Await(ctx context.Context, t time.Time) error {
	if w == nil {
		<-ctx.Done()
		return ctx.Err()
	}
	return w.noticed.Until(ctx, struct{}{}, math.MaxInt64, func() (bool, error) { return w.Since(t), nil })
}

// Now reports whether work stands still, or has just done so.
func (w *Watch) Now() bool { return w.Since(time.Now()) }
