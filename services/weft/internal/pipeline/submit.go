package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Link makes a step's submission wait for the newest runs of what its stage depends on, and take its inputs from them.
// The steps before it must have been submitted.
func (step *Step) Link(s *client.Submission) {
	next := step.planned
	var inputs []ids.App
	for _, from := range next.before.job.InputsFrom {
		if i := slices.IndexFunc(next.before.after, func(l link) bool { return l.App == from && l.run != nil }); i >= 0 {
			from = next.before.after[i].run.stage.head.id
		}
		if !slices.Contains(inputs, from) {
			inputs = append(inputs, from)
		}
	}
	s.Batch.InputsFrom, s.After = inputs, nil
	for _, l := range next.after {
		if l.run != nil {
			l.App = l.run.id
		}
		s.After = append(s.After, l.Dependency)
	}
	for _, earlier := range step.outlast { // or two copies of a task could write to the same place at once
		s.After = append(s.After, client.Dependency{App: earlier, Kind: status.AfterEnded})
	}
}

// Submit submits a linked step under an id that follows from what it says. So the cluster takes it once, even if the
// same command is running twice, or is repeated while an earlier one's submission is still on its way.
func (step *Step) Submit(ctx context.Context, c *client.Client, s client.Submission) (ids.App, error) {
	content, err := json.Marshal([]any{step.Of, s.After, s.Name, s.Queue, s.Priority, s.Batch})
	if err != nil {
		return ids.App{}, err
	}
	for {
		s.ID = uuid.NewSHA1(uuid.Nil, content).String()
		id, err := c.Submit(ctx, s)
		if err != nil {
			return id, err
		}
		if _, err := c.Batch(ctx, id); !errors.Is(err, apierr.NotFound) {
			step.planned.id = id
			return id, nil
		}
		// The cluster has answered with the same rerun from before, which its user has dropped with `weft files rm`.
		content = append(content, id.String()...)
	}
}
