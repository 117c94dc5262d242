package engine

import (
	"fmt"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/status"
)

// A node that fails launches at once always has room, so it would be given every task of a job in turn.
//
// If it says that the fault is its own, which nothing in a launch can make it say, it is set aside for
// everybody. A missing program or file may be the node's fault or the user's. Then only that application
// keeps off the node, and tries others for free until they have shown which it is.
const (
	faultsInARow = 3
	mostShunned  = 8
	coolDown     = time.Minute
)

// setAsideIfFaulty follows a launch that a node has failed through its own fault. The count outlasts the
// cool-down, so one more fault then is enough.
func (e *Engine) setAsideIfFaulty(node *state.Node, why string) {
	if to := node.Standing; node.Faults >= faultsInARow && to.Aside == "" {
		to.Aside = fmt.Sprintf("it is set aside for %s, having failed %d launches in a row: %.500s", coolDown, node.Faults, why)
		to.AsideUntil = e.state.Now.Engine + coolDown
		e.stand(node, to)
	}
}

// neverRan tells a launch that failed from a process that chose the same status, and has no diagnostics.
func neverRan(report *weftv1.ContainerExit) bool {
	exit := status.Exit(report.GetExitStatus())
	return exit >= status.ExitNotPrepared && exit <= status.ExitNotFound && report.GetDiagnostics() != "" && report.GetOutputBytes() == 0
}

// tryElsewhere reports whether a container whose launch has failed should be granted again on another node.
// Only an ask that has its containers replaced is served so: other masters see the failure, and have blacklists.
func (e *Engine) tryElsewhere(c *state.Container) bool {
	app, ask := c.App(), c.Ask
	shunned := app.Shunned
	switch {
	case !ask.Replace || ask.Cancelled || c.Phase != state.PhaseStarted || shunned.Until != 0 && len(shunned.Nodes) == 0:
		return false
	case slices.Contains(shunned.Nodes, c.Node): // it was on its way
		return true
	}
	other := func(node *state.Node) bool {
		return node != nil && node != c.Node && node.Open() && ask.Size.Within(&node.Capacity) && e.filter.Refuses(ask, node) == rules.Accepted
	}
	next := state.Shunned{Until: e.state.Now.Engine + coolDown}
	if len(shunned.Nodes) < mostShunned && slices.ContainsFunc(e.poolOf(ask).nodes, other) {
		next.Nodes = append(slices.Clone(shunned.Nodes), c.Node)
	}
	e.shun(app, next)
	return len(next.Nodes) > 0
}

func (e *Engine) shun(app *state.App, shunned state.Shunned) {
	e.unreserveApp(app, func(r *state.Reservation) bool { return slices.Contains(shunned.Nodes, r.Node) }, displaced)
	e.emit(&journalpb.Event{Kind: &journalpb.Event_NodesShunned{NodesShunned: shunned.Event(app.Number())}})
}
