package scontrol

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/agent"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
)

// requeue stops the jobs that some arguments list, and has them run again. A job that names only itself needs no credentials.
func requeue(ctx context.Context, args []string) error {
	all, err := slurm.ParseJobIDs(strings.TrimPrefix(strings.ToLower(strings.Join(args, ",")), "jobid="))
	if err != nil {
		return err
	} else if len(all) == 0 {
		return errors.New("too few arguments for keyword:requeue")
	}
	own, err := agent.Find(ctx)
	if err != nil {
		return err
	} else if own != nil && len(all) == 1 && own.Is(all[0]) {
		return own.Requeue(ctx)
	}
	return slurm.UseCluster(ctx, func(ctx context.Context, c *client.Client) (err error) {
		for _, id := range all {
			err = errors.Join(err, requeueAsOwner(ctx, c, id))
		}
		return err
	})
}

func requeueAsOwner(ctx context.Context, c *client.Client, id slurm.JobID) error {
	app, err := c.AppID(ctx, id.Number)
	var batch *client.Batch
	if err == nil {
		batch, err = c.Batch(ctx, app)
	}
	if errors.Is(err, apierr.NotFound) || err == nil && !batch.Outline && batch.Launch.Env[slurm.JobVariable] == "" {
		return fmt.Errorf("Invalid job id specified for job %s", id) //nolint:staticcheck // Slurm's words
	} else if err != nil {
		return err
	}
	tasks, _, err := c.Outcomes(ctx, app, batch)
	found := false
	for _, task := range tasks {
		if task.State == client.TaskRunning && (id.Whole() || id.Indexes.Has(task.Index)) && (!batch.Gang || task.Index == 0) {
			found, err = true, errors.Join(err, agent.RequeueIn(ctx, c, task.Start.ID))
		}
	}
	if !found && err == nil {
		return fmt.Errorf("job %s is not running, and Weft can requeue only one that is", id)
	}
	return err
}
