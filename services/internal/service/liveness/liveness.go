// Package liveness owns the silence of nodes and masters. It reports the silent to its caller.
//
// Silence counts only while the listener holds its lease, so after an outage or a change of leader
// everybody has the whole limit again.
package liveness

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/service/retry"
)

// Watch knows when each of a set of speakers was last heard.
type Watch[K comparable] struct {
	limit time.Duration

	mu       sync.Mutex
	heard    map[K]time.Time
	outageAt time.Time // when most were last found silent
}

// New returns a watch that allows this much silence.
func New[K comparable](limit time.Duration) *Watch[K] {
	return &Watch[K]{limit: limit, heard: map[K]time.Time{}}
}

// Expect starts to watch a speaker, or gives it the whole limit again.
func (w *Watch[K]) Expect(speaker K) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard[speaker] = time.Now()
}

// Heard ends the silence of a speaker that is watched.
func (w *Watch[K]) Heard(speaker K) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, ok := w.heard[speaker]; ok {
		w.heard[speaker] = time.Now()
	}
}

// Forget stops watching a speaker.
func (w *Watch[K]) Forget(speaker K) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.heard, speaker)
}

// Clear stops watching every speaker.
func (w *Watch[K]) Clear() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.heard)
}

// Run calls expire for each silent speaker, again and again until it is forgotten or ctx ends.
// listening says for how long the caller has been able to hear without a break.
func (w *Watch[K]) Run(ctx context.Context, listening func() time.Duration, expire func(K)) {
	began := time.Now()
	for retry.Tick(ctx, min(w.limit/10, time.Second)) == nil {
		if min(time.Since(began), listening()) < w.limit {
			continue
		}
		var calls errgroup.Group // side by side, so that a whole rack shares a few writes
		calls.SetLimit(1024)
		for _, speaker := range w.silent() {
			calls.Go(func() error { expire(speaker); return nil })
		}
		_ = calls.Wait()
	}
}

func (w *Watch[K]) silent() (speakers []K) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, quiet := time.Now(), 0
	for speaker, heard := range w.heard {
		if now.Sub(heard) > w.limit {
			speakers = append(speakers, speaker)
		}
		if now.Sub(heard) > w.limit/2 {
			quiet++
		}
	}
	if len(speakers) > 0 && quiet > 1 && quiet > len(w.heard)/2 {
		w.outageAt = now
	}
	return speakers
}

// Outage reports whether those that expire now went silent together with most of the others. It is remembered,
// since the last of them to expire is by then the only one that is watched.
func (w *Watch[K]) Outage() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.outageAt) <= w.limit/2+w.limit/10
}
