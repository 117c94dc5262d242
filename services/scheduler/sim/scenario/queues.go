package scenario

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// UseQueues replaces the scenario's queues. An application whose queue the new ones lack goes to the one leaf
// with the same last part, or else is left to the placement rules. It returns how many were left to those.
func (s *Scenario) UseQueues(config *weftv1.QueueConfig) (placed int) {
	s.Queues = config
	if slices.ContainsFunc(s.Events, func(e Event) bool { _, ok := e.Action.(ApplyQueues); return ok }) {
		return 0 // a queue that is missing now may come later
	}
	leaves := map[string]int{}
	countLeaves(leaves, "root", config.GetRoot())
	for i := range s.Apps {
		app := &s.Apps[i]
		name := app.Request.GetQueue()
		if name == "" || leaves[name] > 0 {
			continue
		}
		name = name[strings.LastIndexByte(name, '.')+1:]
		if leaves[name] != 1 {
			name = ""
			placed++
		}
		app.Request = proto.CloneOf(app.Request) // copies share it
		app.Request.Queue = name
	}
	return placed
}

// countLeaves counts each leaf under every name that it goes by.
func countLeaves(leaves map[string]int, path string, q *weftv1.QueueSpec) {
	for _, child := range q.GetQueues() {
		countLeaves(leaves, path+"."+child.GetName(), child)
	}
	for more := len(q.GetQueues()) == 0; more; _, path, more = strings.Cut(path, ".") {
		leaves[path]++
	}
}
