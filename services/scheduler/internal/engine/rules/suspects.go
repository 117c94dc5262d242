package rules

import (
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
)

// IsolationTime is how long after a loss suspects keep apart. Without an end, long tasks on a small cluster would wait for ever.
const IsolationTime = 10 * time.Minute

// suspectAfter is how many nodes must have gone down under a task for it to be a suspect.
const suspectAfter = 2

// Suspect reports whether a task may be what brings nodes down.
func Suspect(app *state.App, task state.Task) bool { return len(app.Losses[task]) >= suspectAfter }

// Isolated reports whether an ask's next grant is for a suspect that must keep away from other suspects.
func Isolated(ask *state.Ask) bool {
	if ask.App.IsolatedUntil == 0 || ask.Grows != nil {
		return false
	}
	suspect := func(index int32) bool { return Suspect(ask.App, ask.Task(index)) }
	if !ask.Gang() {
		return suspect(ask.NextIndex())
	}
	for index := ask.Next; index < ask.Count; index++ {
		if suspect(index) {
			return true
		}
	}
	return slices.ContainsFunc(ask.Lost, suspect)
}

// Inseparable reports whether containers of two asks cannot run without each other, so that on a small cluster
// neither would run if they had to be apart: they are members of one gang, or a master and its task.
func Inseparable(a, b *state.Ask) bool {
	return a.App == b.App && (a.Master() || b.Master() || a == b && a.Gang())
}

func meetsSuspect(ask *state.Ask, node *state.Node) bool {
	return Isolated(ask) && slices.ContainsFunc(node.Containers, func(c *state.Container) bool { return c.Suspect && !Inseparable(ask, c.Ask) })
}
