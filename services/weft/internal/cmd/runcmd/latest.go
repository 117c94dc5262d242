package runcmd

import (
	"context"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/pipeline"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

const latestUsage = "include the batch's reruns, taking each task from its newest run"

// taskList is a batch, and how its tasks stand.
type taskList struct {
	id    ids.App
	job   *batch.Job
	tasks []client.Outcome
	app   history.ApplicationHistoryData
}

// readTasks reads one application or, with latest, the whole stage that it is part of.
func readTasks(ctx context.Context, c *client.Client, id ids.App, latest bool) (list taskList, err error) {
	list.id = id
	if latest {
		if list.id, err = pipeline.Newest(ctx, c, id); err == nil {
			list.job, list.tasks, list.app, err = pipeline.WholeOutcomes(ctx, c, list.id)
		}
		return list, err
	}
	if list.job, err = batch.Load(ctx, c, id); err != nil {
		return list, err
	}
	if !list.job.Unlinked {
		noteOtherRuns(ctx, c, id, list.job)
	}
	list.tasks, list.app, err = c.Outcomes(ctx, id, &list.job.Batch)
	return list, err
}

func noteOtherRuns(ctx context.Context, c *client.Client, id ids.App, job *batch.Job) {
	if again := rerunOf(ctx, c, id); again != (ids.App{}) {
		cli.Note("%s has been run again by %s; add --latest for the newest of each task", id, again)
	} else if job.RerunOf != (ids.App{}) {
		cli.Note("%s has only the tasks of %s that were run again; add --latest for the others too", id, job.RerunOf)
	}
}
