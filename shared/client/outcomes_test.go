package client

import (
	"slices"
	"testing"

	"github.com/weftrm/weft/internal/tries"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

func TestAGangIsSettledByItsLastRound(t *testing.T) {
	for last, want := range map[status.Exit][]TaskState{0: {TaskSucceeded, TaskSucceeded}, 1: {TaskFailed, TaskStopped}} {
		tracker := taskTracker{batch: &Batch{Count: 2, Retries: 1, Gang: true}, retries: 1, running: map[ids.Container]Outcome{}}
		for round, r := range []struct {
			failures int
			exit     status.Exit // of rank 0
		}{{0, status.ExitPreempted}, {0, 3}, {1, status.ExitNodeFault}, {1, last}} {
			exits := []status.Exit{r.exit, status.ExitAborted}
			if r.exit == 0 {
				exits[1] = 0
			}
			member := func(rank int) ids.Container { return ids.Container{Number: ids.ContainerNumber(2*round + rank)} }
			for rank := range exits {
				tracker.start(&history.ContainerStartData{ID: member(rank), Ask: tracker.retries.Ask(tries.Try{Task: round, Number: r.failures}), Index: rank})
			}
			for rank, exit := range exits {
				tracker.end(&history.ContainerFinishData{ID: member(rank), ExitStatus: exit})
			}
		}
		if got := tracker.settleGang(); !slices.EqualFunc(got, want, func(t Outcome, s TaskState) bool { return t.State == s && t.Tries == 2 }) {
			t.Errorf("after exit status %d it is %+v", last, got)
		}
	}
}
