// Package tries owns the rules on which a batch's master and its watchers must agree. The two never talk: an ask's id
// says which tasks it is for, and which try. History holds those ids, so the rules can never change.
package tries

import (
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Try is one run of one task. Both count from 0, the task by its place in its batch.
type Try struct{ Task, Number int }

// Retries is how often a batch runs a task again that fails.
type Retries int

// Ask names the ask that starts with a try. An ask is for the first tries of a run of tasks, or for one
// retry. Ids rise with the task, so a retry is served before the tasks that have yet to start.
func (r Retries) Ask(t Try) ids.Ask { return ids.Ask(1 + t.Task*(int(r)+1) + t.Number) }

// Of reverses Ask, for the container at an index of the ask.
func (r Retries) Of(ask ids.Ask, index int) Try {
	n := int(ask - 1)
	return Try{Task: n/(int(r)+1) + index, Number: n % (int(r) + 1)}
}

// IsLast reports whether a try that ended so, and was not replaced, settles its task.
func (r Retries) IsLast(t Try, exit status.Exit) bool {
	return exit == status.ExitSuccess || exit == status.ExitNodesLost || t.Number == int(r)
}
