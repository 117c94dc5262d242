package duration

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "500ms": 500 * time.Millisecond, "1h 30M": 90 * time.Minute, "2 h": 2 * time.Hour,
		"2d": 48 * time.Hour, "1d12h": 36 * time.Hour, "1.5D": 36 * time.Hour, " 1d 1s ": 24*time.Hour + time.Second, "0d": 0,
		"01:30:00": 90 * time.Minute, "100:00:01": 100*time.Hour + time.Second, "0:00:00.5": 500 * time.Millisecond,
	} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "30", "d", ".d", "-1s", "-1d", "1d-1h", "1d12", "1d0", "1h1d", "1d1d", "2days", "1,5d", "106752d", "106751d24h",
		"1:30", "1:60:00", "1:2:3", "-1:00:00", "1:00:00:00", "1d01:00:00", "2 12:00:00", "1 30m", "1 .5h",
	} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}
