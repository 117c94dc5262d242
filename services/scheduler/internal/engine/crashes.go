package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// A task that brings its node down would be granted one node after another, so the losses of each task are counted.
//
// A count alone would fail its neighbours too: they are lost with it, and are given the same room again when the node
// returns. So a task that has been lost twice is a suspect, and for a time takes no node that has another. It is given
// up early only if it was the one suspect on its node, and neither that node nor an outage explains its losses.
const (
	clearLosses = 3 // that nothing else explains
	mostLosses  = 6 // of any kind
	lossMemory  = 24 * time.Hour
)

// mayHaveCaused reports whether a container was running when its node went down, and would run again.
func mayHaveCaused(c *state.Container, downAt time.Duration) bool {
	if !c.Started || c.GrantedAt > downAt || !c.Ask.Replace && !c.Ask.Gang() && !c.Ask.Master() {
		return false
	}
	// A gang's other members notice first, and its master releases them all long before the node has expired.
	return c.Phase == state.PhaseStarted || c.Ask.Gang() && c.Exit == status.ExitAborted && !c.Taken
}

// crashOf weighs the containers that went down with a node. It returns nil if none may be the cause.
func crashOf(containers []*state.Container, downAt time.Duration, outage bool) *journalpb.NodeCrash {
	running := slices.DeleteFunc(slices.Clone(containers), func(c *state.Container) bool { return !mayHaveCaused(c, downAt) })
	if len(running) == 0 {
		return nil
	}
	withTasks := map[*state.App]bool{}
	for _, c := range containers {
		withTasks[c.App()] = withTasks[c.App()] || c.Started && !c.Ask.Master()
	}
	crash := &journalpb.NodeCrash{DownAtNs: int64(downAt), Outage: outage}
	var suspect *state.Container
	for _, c := range running {
		switch {
		case c.Ask.Master() && withTasks[c.App()]:
			crash.MastersWithTasks = append(crash.MastersWithTasks, c.App().ID.Number)
		case !c.Suspect:
		case suspect == nil:
			suspect = c
		case !rules.Inseparable(suspect.Ask, c.Ask):
			crash.SeveralSuspects = true
		}
	}
	return crash
}

// crashed reports whether an exit is that of a container whose machine, or keeper, went down and came back before the node expired.
func crashed(report *weftv1.ContainerExit, afterStop bool) bool {
	why := report.GetDiagnostics()
	return status.Exit(report.GetExitStatus()) == status.ExitAborted &&
		(strings.HasPrefix(why, check.KeeperDied) || strings.HasPrefix(why, check.Rebooted) && !afterStop)
}

// reportedCrash is [crashOf] for the containers that a node reports as crashed.
func reportedCrash(s *state.State, c *journalpb.ReportExits) *journalpb.NodeCrash {
	var lost []*state.Container
	for _, report := range c.GetRequest().GetExits() {
		if !crashed(report, c.GetAfterStop()) {
			continue
		}
		id, _ := ids.ParseContainer(report.GetContainerId())
		if container := s.Container(id); container != nil && string(container.Node.Name) == c.GetNode() {
			lost = append(lost, container)
		}
	}
	return crashOf(lost, s.Now.Engine, false)
}

// countLoss adds a crash, which may be nil, to the losses of a container's task, and returns how the container then ends.
func countLoss(s *state.State, c *state.Container, end ending, crash *journalpb.NodeCrash) ending {
	if crash == nil || !mayHaveCaused(c, time.Duration(crash.GetDownAtNs())) {
		return end
	}
	// To give up a master fails its whole application, so its own tasks are suspected first.
	doubtful := crash.GetOutage() || c.Ask.Master() && slices.Contains(crash.GetMastersWithTasks(), c.App().ID.Number)
	loss := &journalpb.NodeLoss{Node: int32(c.Node.Number), AtNs: crash.GetDownAtNs(), Doubtful: doubtful}
	end.losses = slices.DeleteFunc(slices.Clone(c.App().Losses[c.Task()]), func(l *journalpb.NodeLoss) bool {
		// Several gangs may have had the same rank there, and one crash counts once.
		return time.Duration(loss.GetAtNs()-l.GetAtNs()) > lossMemory || l.GetNode() == loss.GetNode() && l.GetAtNs() == loss.GetAtNs()
	})
	end.losses = append(end.losses, loss)
	end.losses = end.losses[max(len(end.losses)-mostLosses, 0):] // a master may start a gang again that was given up

	unexplained := slices.DeleteFunc(slices.Clone(end.losses), (*journalpb.NodeLoss).GetDoubtful)
	elsewhere := slices.ContainsFunc(unexplained, func(l *journalpb.NodeLoss) bool { return l.GetNode() != loss.GetNode() })
	if len(end.losses) < mostLosses && (len(unexplained) < clearLosses || !elsewhere || doubtful || crash.GetSeveralSuspects()) {
		return end
	}
	names := make([]string, len(end.losses))
	for i, l := range end.losses {
		names[i] = string(s.Nodes[l.GetNode()].Name)
	}
	end.exit, end.taken = status.ExitNodesLost, false
	end.why = fmt.Sprintf("its node went down %d times while it ran (%s), so it may be the cause, and is not run again", len(names), strings.Join(names, ", "))
	return end
}

// isolateSuspects sets until when an application's suspects keep away from others. 0 ends that.
func (e *Engine) isolateSuspects(app *state.App, until time.Duration) {
	if app.IsolatedUntil != until {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_SuspectsIsolated{SuspectsIsolated: &journalpb.SuspectsIsolated{App: app.ID.Number, UntilNs: int64(until)}}})
	}
}
