package resourcetracker

import (
	"testing"
	"time"
)

func TestToBeginListeningIsNoHeartbeat(t *testing.T) {
	var v vitals
	v.listen()
	if heard, silence := v.silence(); !heard.IsZero() || silence > time.Hour {
		t.Errorf("it was last heard at %v, and silent for %v", heard, silence)
	}
}
