package runcmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/pipeline"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// whyNotRun returns a function that says what has kept a task of a stage from starting, or nothing if its dependencies have not.
func whyNotRun(ctx context.Context, c *client.Client, list taskList) func(client.Outcome) string {
	var unmet []client.Dependency
	upstream := map[ids.App][]client.Outcome{}
	isStage := list.app.Start != nil && len(list.app.Start.Dependencies) > 0
	if isStage && list.app.Finish == nil {
		// The tasks are worth listing without these, so errors are dropped.
		if app, err := c.App(ctx, list.id); err == nil {
			unmet = cli.Unmet(app.AppSummary)
		}
		for _, d := range unmet {
			if d.Kind == status.AfterEach {
				_, upstream[d.App], _, _ = pipeline.WholeOutcomes(ctx, c, d.App)
			}
		}
	}
	return func(t client.Outcome) string {
		switch {
		case t.State == client.TaskSkipped:
			return t.Cause
		case t.Start != nil || !isStage:
			return ""
		case list.app.Finish != nil:
			return list.app.Finish.Diagnostics
		}
		for _, d := range unmet {
			if d.Kind != status.AfterEach {
				return "waits for " + cli.DescribeDependency(d)
			}
			tasks := upstream[d.App]
			place, found := slices.BinarySearchFunc(tasks, t.Index, func(other client.Outcome, index int) int { return other.Index - index })
			if !found || tasks[place].State != client.TaskSucceeded {
				return fmt.Sprintf("waits for task %d of %s", t.Index, d.App)
			}
		}
		return ""
	}
}
