package resourcetracker

import (
	"testing"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

func TestToBeginListeningIsNoHeartbeat(t *testing.T) {
	var v nodeHealth
	v.resetSilence()
	if heard, silence := v.silence(); !heard.IsZero() || silence > time.Hour {
		t.Errorf("it was last heard at %v, and silent for %v", heard, silence)
	}
}

// Node managers are upgraded first, so a node registers with a scheduler that does not record its version.
func TestAVersionThatIsNotRecordedIsReportedOnceToEachScheduler(t *testing.T) {
	v, node, beat := nodeHealth{versionTerm: 1}, new(state.Node), &weftv1.Heartbeat{WeftVersion: "v2"}
	if report := v.noteHeartbeat(node, beat, 1); report != nil {
		t.Errorf("a scheduler that passed over the version is sent %v", report)
	}
	if report := v.noteHeartbeat(node, beat, 2); report.GetWeftVersion() != "v2" {
		t.Errorf("the next scheduler is sent %v", report)
	}
	node.WeftVersion = "v2"
	if report := v.noteHeartbeat(node, beat, 3); report != nil {
		t.Errorf("a scheduler that has the version is sent %v", report)
	}
}
