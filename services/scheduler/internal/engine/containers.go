package engine

import (
	"fmt"
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/placement"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// The life of a container:
//
//	granted --launch--> [queued] --> started --stopContainer--> stopping
//	   |                   |            |                          |
//	   +-------------------+------------+-------endContainer-------+--> ended
//
// It is queued only if it is opportunistic, or behind those that are (node_queues.go). Until it has started,
// [Engine.stopContainer] ends it at once. After that, its room is in use until its node reports its exit
// ([Engine.reportExits]), or the node is gone ([Engine.sweepNode]). Whoever else wants it ended (its master, a kill,
// preemption, a drain) can only order it stopped, and the ending that they give is kept for that report.

// ending is how and why a container ends.
type ending struct {
	exit  status.Exit
	why   string
	taken bool // the cluster took it away, through no fault or wish of its application

	losses []*journalpb.NodeLoss // of its task, if this is one
}

// grant gives an ask what placement has found for it, and ends the reservations that it then has no use for.
func (e *Engine) grant(d placement.Decision) {
	ask := d.Ask
	if ask.PerGrant() == int(ask.Pending()) {
		e.unreserveAsk(ask)
	} else if i := slices.IndexFunc(ask.Reservations, func(r *state.Reservation) bool { return r.Node == d.Node }); i >= 0 {
		e.unreserve(ask.Reservations[i], unneeded)
	}
	switch {
	case ask.Grows != nil:
		e.applyResize(ask.Grows, ask.Grows.Guaranteed().Plus(ask.Size), false)
	case d.Members != nil:
		for _, node := range d.Members {
			e.grantContainer(ask, node, d.Backfilled)
		}
	default:
		e.grantContainer(ask, d.Node, d.Backfilled)
	}
}

func (e *Engine) grantContainer(ask *state.Ask, node *state.Node, backfilled bool) {
	app := ask.App
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerGranted{ContainerGranted: &journalpb.ContainerGranted{
		App: app.ID.Number, Container: int64(e.nextNumber(app)), Ask: int64(ask.ID), Node: int32(node.Number),
		Locality: e.state.LocalityOn(ask, node), Backfilled: backfilled,
		Suspect: rules.Suspect(app, ask.Task(ask.NextIndex())),
		Queued:  ask.Launch != nil && mustQueue(node, ask.Placement.GetOpportunistic()),
	}}})
}

func (e *Engine) nextNumber(app *state.App) ids.ContainerNumber {
	return max(app.LastContainer, e.ceilings[app.ID], ids.EpochStart(e.state.Epoch)) + 1
}

func (e *Engine) watchLaunch(c *state.Container) {
	e.unlaunched[c.App()] = c.Number
	e.timers.Set(launchTimer{c.App()}, c.GrantedAt+e.config.LaunchExpiry)
}

// launchOverdue ends an application's oldest container that was never launched, or waits for that one's time.
func (e *Engine) launchOverdue(app *state.App) {
	for c := range app.Containers.After(e.unlaunched[app] - 1) {
		if c.Phase != state.PhaseGranted {
			continue
		}
		e.watchLaunch(c)
		if c.GrantedAt+e.config.LaunchExpiry <= e.state.Now.Engine {
			e.stopContainer(c, ending{exit: status.ExitAborted, why: "not launched within " + e.config.LaunchExpiry.String()})
		}
		return
	}
	delete(e.unlaunched, app)
	e.timers.Clear(launchTimer{app})
}

// backfillOverdue stops a backfilled container at the end of its time limit. Its node would count that from its start.
func (e *Engine) backfillOverdue(c *state.Container) {
	e.stopContainer(c, ending{exit: status.ExitTimeout, why: fmt.Sprintf(
		"it reached its timeout of %s, which counts from its grant since it was backfilled ahead of work that had waited longer", c.Ask.TimeLimit)})
}

// stopContainer orders a container's node to stop it. One that its node has never heard of ends at once.
func (e *Engine) stopContainer(c *state.Container, end ending) {
	switch c.Phase {
	case state.PhaseGranted, state.PhaseQueued:
		e.endContainer(c, end, nil)
	case state.PhaseStarted:
		e.unreserveAsk(c.Growth)
		e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerStopping{ContainerStopping: &journalpb.ContainerStopping{
			App: c.App().ID.Number, Container: int64(c.Number), ExitStatus: int32(end.exit), Diagnostics: end.why, Taken: end.taken,
		}}})
	case state.PhaseStopping, state.PhaseEnded:
	}
}

// orderedEnding returns the ending that a stopping container was given.
func orderedEnding(c *state.Container) ending {
	return ending{exit: c.Exit, why: c.Diagnostics, taken: c.Taken}
}

func (e *Engine) reportExits(c *journalpb.ReportExits) error {
	if err := check.Report(c.GetRequest()); err != nil {
		return err
	}
	node, err := e.state.NodeIn(ids.Node(c.GetNode()), state.Session(c.GetRequest().GetSession()))
	if err != nil {
		return err
	}
	e.setRendezvous(node, c.GetRequest().GetRendezvous())
	crash, firstRefill := reportedCrash(e.state, c), len(e.successors.refills)
	for _, report := range c.GetRequest().GetExits() {
		id, _ := ids.ParseContainer(report.GetContainerId())
		container := e.state.Container(id)
		if container == nil || container.Node != node || !container.Started {
			continue // reported before, or not this node's to end
		}
		end := reportedEnding(container, report)
		if crashed(report, c.GetAfterStop()) {
			end = countLoss(e.state, container, end, crash)
		}
		end = e.shunNodeIfToBlame(container, end, report)
		if end.exit == status.ExitSuccess && c.GetRequest().GetTakesSuccessors() {
			e.noteSuccess(container, firstRefill)
		}
		successor, before := namedSuccessor(e.state, container, report), *container
		e.endContainer(container, end, report)
		if successor != nil {
			e.startSuccessor(successor, &before)
		}
		if end.exit == status.ExitNodeFault {
			e.setAsideIfFaulty(node, end.why)
		}
	}
	for _, text := range c.GetRequest().GetReturned() {
		id, _ := ids.ParseContainer(text)
		if successor := e.state.Successor(node, id); successor != nil {
			e.returnSuccessor(successor, node)
		}
	}
	return nil
}

// reportedEnding is what the node reports, unless that is only the result of an order to stop.
func reportedEnding(c *state.Container, report *weftv1.ContainerExit) ending {
	exit := status.Exit(report.GetExitStatus())
	taken := exit == status.ExitAborted || exit == status.ExitNodeFault || exit == status.ExitRequeued
	if c.Phase == state.PhaseStopping && (report.GetStopped() || taken) {
		end := orderedEnding(c)
		// A gang's master releases all members when one fails for want of another. It must hear that the other was lost, or that uses a retry.
		if c.Ask.Gang() && end.exit == status.ExitAborted && !report.GetStopped() && check.Lost(exit, report.GetDiagnostics()) {
			end.why = report.GetDiagnostics()
		}
		return end
	}
	return ending{exit: exit, why: report.GetDiagnostics(), taken: taken}
}

// endContainer frees a container's room, and does what follows for its task, its attempt and its application.
// The report is its node's, if there is one.
func (e *Engine) endContainer(c *state.Container, end ending, report *weftv1.ContainerExit) {
	app, output := c.App(), report.GetOutputBytes()
	if report == nil && c.Started {
		output = -1 // not known
	}
	harmless := c.Taken || end.exit == status.ExitPreempted || end.exit == status.ExitNodeFault
	e.unreserveAsk(c.Growth)
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerEnded{ContainerEnded: &journalpb.ContainerEnded{
		App: app.ID.Number, Container: int64(c.Number), ExitStatus: int32(end.exit), Diagnostics: end.why,
		Replaced:        end.taken && c.Ask.Replace && !c.Ask.Cancelled, // its index returns to its ask, and is granted again
		Preempted:       end.taken && end.exit == status.ExitPreempted,
		PeakMemoryBytes: report.GetPeakMemoryBytes(), CpuMs: report.GetCpuMs(), OutputBytes: output, Losses: end.losses,
	}}})
	if end.losses != nil && rules.Suspect(app, c.Task()) {
		e.isolateSuspects(app, e.state.Now.Engine+rules.IsolationTime)
	}
	if attempt := app.Attempt(); attempt.Master == c.ID() && !attempt.Ended() {
		e.masterEnded(app, end, harmless)
	}
	e.dropKilled(c.Ask, killedEarlier, false)
	e.finishBatchIfDone(app)
	e.endAppIfDone(app)
}
