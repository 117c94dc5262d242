package engine

import (
	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/placement"
)

// A step does a bounded piece of one kind of work, and reports whether there was any.
type step func(*Engine) bool

// steps are in order of precedence. Each goes ahead only when those before it have nothing to do.
var steps = []step{
	(*Engine).fireTimer,
	(*Engine).sweepNext,
	(*Engine).followWindows,
	(*Engine).begin,
	(*Engine).releaseNext,
	(*Engine).refreshLimits,
	(*Engine).admit,
	(*Engine).serveOnReservedNodes,
	(*Engine).serveOnOtherNodes,
	(*Engine).reviewMovedStarts,
	(*Engine).place,
	(*Engine).offerIdleRoom,
	(*Engine).reviewStarts,
	(*Engine).backfill,
	(*Engine).runNodeQueues,
	(*Engine).placeOpportunistic,
	(*Engine).preempt,
	(*Engine).reviewSuccessors,
	(*Engine).queueSuccessors,
}

// stepsWhenFull are for a journal that has room only for what lets work end.
var stepsWhenFull = []step{
	(*Engine).fireTimer, (*Engine).sweepNext, (*Engine).followWindows, (*Engine).begin, (*Engine).releaseNext, (*Engine).runNodeQueues, (*Engine).reviewSuccessors,
}

// Schedule does what is due, until about maxEvents events wait to be taken. It reports whether it stopped short.
func (e *Engine) Schedule(now state.Clock, maxEvents int) (more bool) {
	e.state.Now = now
	e.index.Refresh()
	e.placer.BeginPass()
	for len(e.pending) < maxEvents {
		progressed := e.takeStep()
		if !progressed {
			e.placer.EndPass()
			e.preemptor.Arm()
			return false
		}
	}
	return true
}

func (e *Engine) takeStep() (progressed bool) {
	order := steps
	if e.state.Full {
		order = stepsWhenFull
	}
	for _, step := range order {
		progressed = step(e)
		if progressed {
			break
		}
	}
	return progressed
}

// refreshLimits is for the steps after it: an earlier one may have opened a node, or ended a container on one that is not open.
func (e *Engine) refreshLimits() bool {
	e.index.Refresh()
	return false
}

// admit lets in one application that waited under max_apps.
func (e *Engine) admit() bool {
	app := e.admission.Next()
	if app != nil {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_AppAdmitted{AppAdmitted: &journalpb.AppAdmitted{App: app.ID.Number}}})
		e.admitIfHosted(app)
	}
	return app != nil
}

// place serves the first ask in fair order for which there is room.
func (e *Engine) place() bool { return e.carryOut(e.placer.Next()) }

func (e *Engine) offerIdleRoom() bool { return e.placer.OfferIdleRoom() }

func (e *Engine) backfill() bool { return e.carryOut(e.placer.Backfill()) }

func (e *Engine) placeOpportunistic() bool { return e.carryOut(e.placer.NextOpportunistic()) }

// carryOut emits the events of a decision, and reports whether there was one.
func (e *Engine) carryOut(d placement.Decision) bool {
	switch d.Action {
	case placement.Grant:
		e.grant(d)
	case placement.Reserve:
		for _, node := range d.Nodes() {
			e.reserve(d.Ask, node, false)
		}
	case placement.Delay, placement.None:
	}
	return d.Action != placement.None
}
