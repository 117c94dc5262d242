package engine

import (
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/status"
)

const restored = "the cluster was restored from a backup"

// lostToRestore ends a container that a backup holds as live. Anything may have become of it since.
var lostToRestore = ending{exit: status.ExitAborted, why: "lost: " + restored, taken: true}

// justRestored reports whether no scheduler has led since a restore.
func justRestored(s *state.State) bool {
	return uint64(s.Terms[journalpb.Role_ROLE_SCHEDULER]) < s.Floor()
}

// endRestoredWork ends every session and attempt of a backup, before any command can act as one of them.
//
// Nothing is adopted. A node that kept running has forgotten the containers that ended after the backup,
// and would run them again under the same ids. A master knows of grants that the journal no longer has.
func (e *Engine) endRestoredWork() {
	for _, node := range e.state.Nodes {
		_ = e.removeNode(node.Name, node.Session, weftv1.NodeState_LOST, nil) // it refuses one that is out already
	}
	var live []*state.App // gathered first, since the end of one application drops another from the state
	for app := range e.state.Apps.All() {
		if app.Verdict == nil || !app.Attempt().Ended() {
			live = append(live, app)
		}
	}
	for _, app := range live {
		switch master := app.Containers.Get(app.Attempt().Master.Number); {
		case master != nil && !app.Attempt().Ended():
			e.endContainer(master, lostToRestore, nil)
		case app.MaxAttempts == 1:
			e.abortApp(app, weftv1.AppState_FAILED, restored+", and with max_attempts 1 it must not run again")
		case !app.Attempt().Ended(): // its master may have been placed since
			e.failAttempt(app, restored, nobody)
		}
	}
}

// attemptsSkipped returns how many numbers an application's next attempt passes over. Masters of attempts
// that came after the backup may still be running, with credentials that name them. Attempts are at
// least rules.FirstBackoff apart, so counting twice as fast from the submission to the restore passes them all,
// and those of any earlier restore too.
func attemptsSkipped(s *state.State, app *state.App) int32 {
	if app.ID.Cluster == s.Cluster {
		return 0
	}
	passed := min(time.UnixMilli(s.Cluster).Sub(app.SubmittedAt)/(rules.FirstBackoff/2)+1, 1<<30)
	return max(int32(max(passed, 0))-app.Attempt().ID.Number, 0)
}
