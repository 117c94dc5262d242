package engine

import (
	"fmt"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// sweep is work too large for one batch: ending the containers of a node, or stopping those of an
// application. What is left to do can be seen in the state, so any leader can carry it on.
type sweep struct {
	node  *state.Node
	app   *state.App
	after ids.ContainerNumber // containers of app up to here have been looked at
}

// sweepNext deals with one container, and reports whether there was a sweep.
func (e *Engine) sweepNext() bool {
	if len(e.sweeps) == 0 {
		return false
	}
	var more bool
	if s := &e.sweeps[0]; s.node != nil {
		more = e.sweepNode(s.node)
	} else {
		more = e.sweepApp(s)
	}
	if !more {
		e.sweeps[0] = sweep{}
		e.sweeps = e.sweeps[1:]
	}
	return true
}

func (e *Engine) sweepNode(node *state.Node) bool {
	if node.Running() || !node.Occupied() {
		return false
	}
	if len(node.SuccessorQueues) > 0 {
		e.returnSuccessor(node.SuccessorQueues[0].Successors[0], node)
		return true
	}
	c := node.Containers[len(node.Containers)-1]
	end := ending{exit: status.ExitAborted, why: fmt.Sprintf("node %s is %s", node.Name, node.State), taken: true}
	switch {
	case c.Phase == state.PhaseStopping:
		end = orderedEnding(c)
	case uint64(node.Session) < e.state.Floor():
		end = lostToRestore
	}
	e.endContainer(c, countLoss(e.state, c, end, node.Crash), nil)
	return true
}

func (e *Engine) sweepApp(s *sweep) bool {
	for c := range s.app.Containers.After(s.after) {
		s.after = c.Number
		if end, ok := leftOver(c); ok {
			e.stopContainer(c, end)
			return true
		}
	}
	return false
}

// leftOver says how a container ends, if its application or its attempt has no more use for it.
func leftOver(c *state.Container) (ending, bool) {
	app := c.App()
	switch attempt := app.Attempt(); {
	case c.Phase == state.PhaseStopping || c.Ask.Master(): // a master is stopped when its attempt ends
		return ending{}, false
	case app.Verdict != nil && app.Verdict.State == weftv1.AppState_KILLED:
		return ending{exit: status.ExitKilled, why: "its application was killed"}, true
	case app.Verdict != nil:
		return ending{exit: status.ExitAppEnded, why: "its application ended"}, true
	case !app.KeepContainers && (c.Attempt < attempt.ID.Number || attempt.Ended()):
		return ending{exit: status.ExitAborted, why: "its attempt failed, and keep_containers is off", taken: true}, true
	}
	return ending{}, false
}
