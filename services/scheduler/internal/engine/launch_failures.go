package engine

import (
	"fmt"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/status"
)

// A node that fails launches at once always has room, so it would be given every task of a job in turn.
//
// If it says that the fault is its own, which nothing in a launch can make it say, it is set aside for
// everybody. A missing program or file may be the node's fault or the user's. Then only that application
// keeps off the node, and tries others for free until they have shown which it is. A program that starts
// and fails at once has run, so its try is not free, but its application keeps off the node all the same.
const (
	faultsInARow = 3
	mostShunned  = 8
	coolDown     = time.Minute
	atOnce       = 10 * time.Second // from a grant to its end
)

// setAsideIfFaulty follows a launch that a node has failed through its own fault. The count outlasts the
// cool-down, so one more fault then is enough.
func (e *Engine) setAsideIfFaulty(node *state.Node, why string) {
	if to := node.Condition; node.Faults >= faultsInARow && to.Aside == "" {
		to.Aside = fmt.Sprintf("it is set aside for %s, because %d launches in a row failed: %.500s", coolDown, node.Faults, why)
		to.AsideUntil = e.state.Now.Engine + coolDown
		e.setCondition(node, to)
	}
}

// shunNodeIfToBlame has the application of a container that has exited keep off its node, if that may be at fault. It
// returns how the container ends: a launch that is then tried on another node costs nothing.
func (e *Engine) shunNodeIfToBlame(c *state.Container, end ending, report *weftv1.ContainerExit) ending {
	if neverRan(report) {
		if !end.taken {
			end.taken = e.shunNode(c)
		}
	} else if failsOnlyHere(e.state, c, end.exit) {
		e.shunNode(c)
	}
	return end
}

// neverRan tells a launch that failed from a process that chose the same status, and has no diagnostics.
func neverRan(report *weftv1.ContainerExit) bool {
	exit := status.Exit(report.GetExitStatus())
	return exit >= status.ExitNotPrepared && exit <= status.ExitNotFound && report.GetDiagnostics() != "" && report.GetOutputBytes() == 0
}

// failsOnlyHere reports whether a container that is ending is the latest of a run of failures on its node, came
// to that at once, and is of an application whose tasks work on another node and not on this one.
//
// Without that proof, a job that is simply wrong would wait out a cool-down for every few tasks.
func failsOnlyHere(s *state.State, c *state.Container, exit status.Exit) bool {
	app := c.App()
	if exit <= 0 || c.Node.Failures+1 < faultsInARow || s.Now.Engine-c.GrantedAt > atOnce || app.SucceededOn.Has(c.Node) {
		return false
	}
	works := len(app.SucceededOn) > 0
	outlasts := func(task *state.Container) bool {
		return task.App() == app && !task.Ask.Master() && task.Phase == state.PhaseStarted && task.GrantedAt < c.GrantedAt
	}
	for task := range app.Containers.All() {
		works = works || outlasts(task)
		if works || task.GrantedAt >= c.GrantedAt {
			break
		}
	}
	return works && !slices.ContainsFunc(c.Node.Containers, func(task *state.Container) bool {
		return outlasts(task) && s.Now.Engine-task.GrantedAt > atOnce
	})
}

// shunNode has a container's application keep off its node, and reports whether it does: there must be another.
// Only an ask that has its containers replaced is served so: other masters see the failure, and have blacklists.
func (e *Engine) shunNode(c *state.Container) bool {
	app, ask := c.App(), c.Ask
	shunned := app.Shunned
	switch {
	case !ask.Replace || ask.Cancelled || c.Phase != state.PhaseStarted || shunned.Until != 0 && len(shunned.Nodes) == 0:
		return false
	case slices.Contains(shunned.Nodes, c.Node): // it was on its way
		return true
	}
	other := func(node *state.Node) bool {
		return node != nil && node != c.Node && node.Open() && ask.Size.Within(&node.Capacity) && e.index.Filter.Refuses(ask, node) == rules.Accepted
	}
	next := state.Shunned{Until: e.state.Now.Engine + coolDown}
	if len(shunned.Nodes) < mostShunned && slices.ContainsFunc(e.index.PartitionOf(ask).Nodes, other) {
		next.Nodes = append(slices.Clone(shunned.Nodes), c.Node)
	}
	e.setShunned(app, next)
	return len(next.Nodes) > 0
}

func (e *Engine) setShunned(app *state.App, shunned state.Shunned) {
	e.unreserveApp(app, func(r *state.Reservation) bool { return slices.Contains(shunned.Nodes, r.Node) }, displaced)
	e.emit(&journalpb.Event{Kind: &journalpb.Event_NodesShunned{NodesShunned: shunned.Event(app.Number())}})
}
