package check

import (
	"slices"
	"strings"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Pipeline is some [Job]s, whose tasks each leave their inputs and then their own container's id.
type Pipeline struct {
	Stages   []ids.App // each waits task by task for the one before, but for the last, which has one task
	Tasks    int       // of the others
	Gathered string    // what the last left
}

// resultsArePassedOn wants each task to succeed once, from just what the container that succeeded before it left.
func (t *trial) resultsArePassedOn() {
	for _, p := range t.Pipelines {
		var want []string
		for _, app := range p.Stages {
			for _, c := range t.byApp[app] {
				if c.finish != nil && c.finish.ExitStatus == status.ExitSuccess {
					want = append(want, c.ID.String())
				}
			}
		}
		got, last := strings.Fields(p.Gathered), len(p.Stages)-1
		if len(want) != last*p.Tasks+1 || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.broken(Whole, "%s gathered %v, and the containers that succeeded are %v", p.Stages[last], got, want)
			continue
		}
		for task, id := range t.successes(p.Stages[0]) {
			if next := t.successes(p.Stages[1])[task]; !strings.Contains(p.Gathered, id.String()+"\n"+next.String()) {
				t.broken(Whole, "task %d of %s was not given the results of %s", task, p.Stages[1], id)
			}
		}
	}
}
