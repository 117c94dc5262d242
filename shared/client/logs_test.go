package client

import (
	"testing"
	"time"
)

func TestOutputThatIsLongGoneIsNotWaitedOut(t *testing.T) {
	if got := patienceAfter(time.Now().Add(-time.Hour), false); got != outputPatience {
		t.Errorf("after an hour's outage, with nothing missed so far: %s", got)
	}
	if got := patienceAfter(time.Now().Add(-time.Hour), true); got != 2*time.Second {
		t.Errorf("an hour after the end: %s", got)
	}
	if got := patienceAfter(time.Now().Add(time.Hour), true); got != outputPatience {
		t.Errorf("with a cluster whose clock is ahead: %s", got)
	}
}
