package engine

import (
	"fmt"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/preempt"
	"github.com/weftrm/weft/shared/status"
)

// preempt gives notice to the victims of one plan. It reserves their room for the ask, in place of the ask's unpromised reservations.
func (e *Engine) preempt() bool {
	plan, ok := e.preemptor.Next()
	if !ok {
		return false
	}
	e.unreserveUnpromised(plan.Ask, unneeded)
	for _, r := range plan.Displaced {
		e.unreserve(r, displaced)
	}
	reason := fmt.Sprintf("preempted for %s in %s", plan.Ask.App.ID, plan.Ask.App.Queue.Path)
	for _, c := range plan.Victims {
		e.doom(c, reason)
	}
	for _, node := range plan.Nodes {
		e.reserve(plan.Ask, node, true)
	}
	return true
}

func (e *Engine) doom(c *state.Container, reason string) {
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerDoomed{ContainerDoomed: &journalpb.ContainerDoomed{
		App: c.App().ID.Number, Container: int64(c.Number), GraceMs: preempt.Grace(e.state).Milliseconds(), Reason: reason,
	}}})
}

// graceOver stops a victim, unless the ask that it had notice for has found room or gone.
func (e *Engine) graceOver(c *state.Container) {
	if e.state.Config.GetPreemption() != weftv1.QueueConfig_NONE && preempt.Needed(c, e.index.Partitions[c.Partition.Number].Queues) {
		e.stopContainer(c, preempted(c))
		return
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerSpared{ContainerSpared: &journalpb.ContainerSpared{
		App: c.App().ID.Number, Container: int64(c.Number),
	}}})
}

func preempted(c *state.Container) ending {
	return ending{exit: status.ExitPreempted, why: c.Diagnostics, taken: true}
}
