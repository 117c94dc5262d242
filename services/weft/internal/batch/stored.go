package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// ErrNoList says that an application is no batch, or that the cluster no longer keeps it.
var ErrNoList = errors.New("has no list of tasks")

// Load returns the job of an application that is a batch, for its owner or an admin of the cluster. An admin
// of its queue gets only its outline. Its name, queue and priority are not in it, but in history.
func Load(ctx context.Context, c *client.Client, app ids.App) (*Job, error) {
	b, err := c.Batch(ctx, app)
	if errors.Is(err, apierr.NotFound) {
		b, err = loadJobFile(ctx, c, app)
	}
	if errors.Is(err, apierr.NotFound) {
		return nil, fmt.Errorf("%s %w: there is no such application, `weft run` did not submit it, or its files have expired or been removed", app, ErrNoList)
	} else if err != nil {
		return nil, err
	}
	return storedJob(b), nil
}

func storedJob(b *client.Batch) *Job {
	job := &Job{Batch: *b, stored: true}
	if job.hasLines() && (job.Tasks[0].Line != "" || len(job.Tasks[0].Args) > 1 || len(job.ArgNames) > 0) {
		job.Columns = Columns{Count: len(job.Tasks[0].Args), Names: job.ArgNames, FirstLine: 1}
	}
	if len(job.Launch.Outputs) == 0 {
		job.Launch.Outputs = job.Template.Outputs
	}
	return job
}

// Rerun returns a job of those tasks of an ended application that did not succeed, under the indexes that they
// had, and how many of them had failed. Of a gang it has all the tasks or none.
func Rerun(ctx context.Context, c *client.Client, app ids.App) (_ *Job, failed int, _ error) {
	job, err := Load(ctx, c, app)
	if err != nil {
		return nil, 0, err
	} else if job.Outline {
		return nil, 0, fmt.Errorf("only the user of %s and the cluster's admins may read its command and files, and so run it again", app)
	}
	tasks, data, err := c.Outcomes(ctx, app, &job.Batch)
	if err != nil {
		return nil, 0, err
	} else if data.Finish == nil {
		return nil, 0, fmt.Errorf("%s has not ended, so more may fail; use `weft app wait %[1]s` or `weft app kill %[1]s` first", app)
	}
	job.Name, job.Queue, job.Priority, job.from = data.Start.Name, data.Start.Queue, data.Start.Priority, data.Start
	whole := job.Gang && slices.ContainsFunc(tasks, func(t client.Outcome) bool { return t.State.Unsuccessful() })
	var again []client.Task
	for place, t := range tasks {
		if !whole && !t.State.Unsuccessful() {
			continue
		}
		var task client.Task
		if len(job.Tasks) > 0 {
			task = job.Tasks[place]
		}
		task.Index = new(t.Index)
		again = append(again, task)
		if t.State == client.TaskFailed {
			failed++
		}
	}
	job.Count, job.Tasks = len(again), again
	return job, failed, nil
}

// copyKept makes a file of another user's application this user's too, since a launch may name only its own.
func copyKept(ctx context.Context, c *client.Client, app ids.App, file launch.File) error {
	content, err := os.CreateTemp("", "weft-file-")
	if err != nil {
		return err
	}
	defer os.Remove(content.Name())
	defer content.Close()
	if err := c.Download(ctx, app, file, content); err != nil {
		return err
	}
	_, err = c.Upload(ctx, file.Name, content)
	return err
}
