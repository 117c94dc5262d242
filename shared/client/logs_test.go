package client

import (
	"testing"
	"time"
)

func TestOutputThatIsLongGoneIsNotWaitedOut(t *testing.T) {
	if got := patienceAfter(time.Now().Add(-time.Hour)); got != 2*time.Second {
		t.Errorf("an hour after the end: %s", got)
	}
	if got := patienceAfter(time.Now().Add(time.Hour)); got != outputPatience {
		t.Errorf("with a cluster whose clock is ahead: %s", got)
	}
}
