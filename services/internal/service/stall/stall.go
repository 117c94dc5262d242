// Package stall tells a service when work has stood still: because its process was suspended, NATS was silent,
// or NATS's disks are full. A request from such a time may have a caller who has given up. No two clocks are compared.
package stall

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/services/internal/service/retry"
)

const (
	pingEvery = 200 * time.Millisecond

	// longestGap between two answers from NATS is no stall. A slow link adds to it.
	longestGap = time.Second

	// aftermath is for how long requests that piled up in a stall may still arrive.
	aftermath = 500 * time.Millisecond
)

// Watch follows one connection. The zero value, and nil, have seen no stall.
type Watch struct {
	mu    sync.Mutex
	due   time.Time // when the silence of NATS becomes a stall
	ended time.Time // the end of the last stall's aftermath
	disks disks
}

// Run watches until ctx ends.
func (w *Watch) Run(ctx context.Context, conn *nats.Conn) error {
	answers, err := conn.Subscribe(conn.NewInbox(), w.noteDiskState)
	if err != nil {
		return err
	}
	defer answers.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	w.answered(0)
	for asked := (time.Time{}); retry.Pause(ctx, pingEvery) == nil; {
		began := time.Now()
		if began.Sub(asked) >= askEvery && conn.IsConnected() {
			asked = began
			_ = conn.PublishRequest(askSubject, answers.Subject, []byte(askBody)) // it is sent again soon
		}
		if ping(ctx, conn) == nil {
			w.answered(time.Since(began))
		}
	}
	return nil
}

func ping(ctx context.Context, conn *nats.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return conn.FlushWithContext(ctx)
}

func (w *Watch) answered(roundTrip time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if w.stalled(now) {
		w.ended = now.Add(aftermath)
	}
	w.due = now.Add(longestGap + min(2*roundTrip, 4*longestGap))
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

// Now reports whether work stands still, or has just done so.
func (w *Watch) Now() bool { return w.Since(time.Now()) }
