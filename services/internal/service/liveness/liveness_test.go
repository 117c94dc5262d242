package liveness_test

import (
	"context"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftrm/weft/services/internal/service/liveness"
)

// expiries runs a watch with a limit of 30 s for ten minutes, and returns when each speaker expired.
func expiries(t *testing.T, listening func(since time.Duration) time.Duration, script func(*liveness.Watch[string])) (at map[string]time.Duration) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		w, start := liveness.New[string](30*time.Second), time.Now()
		at = map[string]time.Duration{}
		script(w)
		w.Run(ctx, func() time.Duration { return listening(time.Since(start)) }, func(speaker string) {
			at[speaker] = time.Since(start)
			w.Forget(speaker)
		})
	})
	return at
}

func TestOnlyAWholeLimitOfSilenceExpires(t *testing.T) {
	got := expiries(t, func(since time.Duration) time.Duration { return since }, func(w *liveness.Watch[string]) {
		w.Expect("silent")
		w.Expect("flapping")
		w.Heard("stranger")
		for at := 20 * time.Second; at <= 100*time.Second; at += 20 * time.Second {
			time.AfterFunc(at, func() { w.Heard("flapping") })
		}
	})
	if want := map[string]time.Duration{"silent": 31 * time.Second, "flapping": 131 * time.Second}; !maps.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestSilenceDuringAnOutageDoesNotCount(t *testing.T) {
	got := expiries(t, func(since time.Duration) time.Duration { return max(since-2*time.Minute, 0) }, func(w *liveness.Watch[string]) { w.Expect("node") })
	if got["node"] != 150*time.Second {
		t.Fatalf("it expired at %s", got["node"])
	}
}

func TestMostFallingSilentTogetherIsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		w := liveness.New[string](30 * time.Second)
		for speaker, last := range map[string]int{"alone": 0, "first": 100, "second": 103, "late": 110, "survivor": 200} {
			w.Expect(speaker)
			for at := range last + 1 {
				time.AfterFunc(time.Duration(at)*time.Second, func() { w.Heard(speaker) })
			}
		}
		got := map[string]bool{}
		w.Run(ctx, func() time.Duration { return time.Hour }, func(speaker string) {
			got[speaker] = w.Outage()
			w.Forget(speaker)
		})
		if want := map[string]bool{"alone": false, "first": true, "second": true, "late": true, "survivor": false}; !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
