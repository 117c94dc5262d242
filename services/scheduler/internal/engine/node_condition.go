package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// drainStep is how many containers one step of a drain's timeout stops. Each step looks through them all.
const drainStep = 100

func (e *Engine) reportHealth(c *journalpb.ReportHealth) error {
	if err := check.Health(c.GetProblem(), c.GetWeftVersion()); err != nil {
		return err
	}
	node, err := e.state.NodeIn(ids.Node(c.GetNode()), state.Session(c.GetSession()))
	if err != nil {
		return err
	}
	if c.GetReports() != node.Reports {
		return apierr.New(apierr.Stale, "reports", "is %d, and node %s has had %d", c.GetReports(), node.Name, node.Reports)
	}
	to := node.Condition
	to.Problem, to.ClockSkew, to.Reports = c.GetProblem(), state.Millis(c.GetClockSkewMs()), to.Reports+1
	to.WeftVersion = cmp.Or(c.GetWeftVersion(), to.WeftVersion) // an older tracker passes none on
	e.setCondition(node, to)
	return nil
}

func (e *Engine) setCondition(node *state.Node, to state.Condition) {
	if to.Reason() != "" || to.Settings != node.Settings {
		e.unreserveNode(node)
	}
	e.notifyMasters(node, func() {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_NodeChanged{NodeChanged: &journalpb.NodeChanged{Node: int32(node.Number), Standing: to.Proto()}}})
	})
}

// notifyMasters makes a change, and tells the applications with a container or a folder on the node if they can see any.
// To tell them all would cost nodes times applications, whenever a rack or the whole cluster restarts.
func (e *Engine) notifyMasters(node *state.Node, change func()) {
	was, capacity, attributes, deadline := node.Status(), node.Capacity, node.Attributes, node.Deadline()
	apps := slices.Clone(node.FoldersOf)               // before the change, since a node that leaves loses them
	pending := node.DrainDeadline > e.state.Now.Engine // so if it goes, an admin has removed it
	change()
	newDeadline := node.Deadline() != deadline && (node.Deadline() != 0 || pending)
	if node.Status() == was && node.Capacity == capacity && maps.Equal(node.Attributes, attributes) && !newDeadline {
		return
	}
	for _, c := range node.Containers {
		apps = append(apps, c.App())
	}
	told := map[*state.App]bool{}
	for _, app := range apps {
		if !told[app] && app.Verdict == nil {
			told[app] = true
			e.emit(&journalpb.Event{Kind: &journalpb.Event_NodeNoticed{NodeNoticed: &journalpb.NodeNoticed{App: app.ID.Number, Node: int32(node.Number)}}})
		}
	}
}

// nodeDeadline returns when [Engine.nodeOverdue] is due.
func nodeDeadline(node *state.Node) (time.Duration, bool) {
	if node.AsideUntil == 0 || node.DrainDeadline == 0 {
		at := max(node.AsideUntil, node.DrainDeadline)
		return at, at != 0
	}
	return min(node.AsideUntil, node.DrainDeadline), true
}

func (e *Engine) nodeOverdue(node *state.Node) {
	to := node.Condition
	if to.AsideUntil != 0 && to.AsideUntil <= e.state.Now.Engine {
		to.Aside, to.AsideUntil = "", 0
	} else {
		stopped := e.stopDrained(node, everyContainer, "node "+string(node.Name)+" was drained, and its time ran out")
		if stopped {
			return // the timer is still due, for the next of them
		}
		e.abandonFolders(node)
		to.DrainDeadline = 0
	}
	e.setCondition(node, to)
}

func (e *Engine) abandonFolders(node *state.Node) {
	for _, app := range slices.Clone(node.FoldersOf) {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_FolderAbandoned{FolderAbandoned: &journalpb.FolderAbandoned{App: app.ID.Number, Node: int32(node.Number)}}})
	}
}

func everyContainer(*state.Container) bool { return true }

// stopDrained stops some of those of a node's containers that must go, and reports whether there were any.
func (e *Engine) stopDrained(node *state.Node, mustGo func(*state.Container) bool, why string) bool {
	var left []*state.Container
	for _, c := range node.Containers {
		if c.Phase != state.PhaseStopping && len(left) < drainStep && node.Running() && mustGo(c) {
			left = append(left, c)
		}
	}
	for _, c := range left {
		e.stopContainer(c, ending{exit: status.ExitAborted, why: why, taken: true})
	}
	return len(left) > 0
}
