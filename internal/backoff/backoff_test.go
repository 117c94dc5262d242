package backoff

import (
	"math"
	"testing"
	"time"
)

func TestDelaysGrowToTheirLimitAndStayThere(t *testing.T) {
	for earlier, most := range map[int]time.Duration{0: 4 * time.Millisecond, 3: 32 * time.Millisecond, 64: time.Second, math.MaxInt: time.Second} {
		if got := Default.Delay(earlier); got < most/2 || got > most {
			t.Errorf("after %d delays the next is %v, want %v to %v", earlier, got, most/2, most)
		}
	}
}
