package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// ErrNoList says that an application is no batch, or that the cluster no longer keeps it.
var ErrNoList = errors.New("has no list of tasks")

// Load returns the job of an application that is a batch, for its owner or an admin of the cluster. An admin
// of its queue gets only its outline. Its name, queue and priority are not in it, but in history.
func Load(ctx context.Context, c *client.Client, app ids.App) (*Job, error) {
	b, err := c.Batch(ctx, app)
	inJobFile := errors.Is(err, apierr.NotFound)
	if inJobFile {
		b, err = loadJobFile(ctx, c, app)
	}
	if errors.Is(err, apierr.NotFound) {
		return nil, whyNoList(ctx, c, app)
	} else if err != nil {
		return nil, err
	}
	job := storedJob(b)
	job.Unlinked = inJobFile
	return job, nil
}

// unknownAppError is [ErrNoList] in the words with which the cluster says that it has no such application.
type unknownAppError string

func (e unknownAppError) Error() string { return string(e) }

func (unknownAppError) Unwrap() error { return ErrNoList }

func whyNoList(ctx context.Context, c *client.Client, app ids.App) error {
	_, err := c.App(ctx, app)
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && refusal.Code == apierr.NotFound {
		return unknownAppError(refusal.Message)
	}
	return fmt.Errorf("%s %w: `weft run` did not submit it, or its files have expired or been removed", app, ErrNoList)
}

func storedJob(b *client.Batch) *Job {
	job := &Job{Batch: *b, stored: true}
	if job.HasLines() && (job.Tasks[0].Line != "" || len(job.Tasks[0].Args) > 1 || len(job.ArgNames) > 0) {
		job.Columns = Columns{Count: len(job.Tasks[0].Args), Names: job.ArgNames, FirstLine: 1}
	}
	if len(job.Launch.Outputs) == 0 {
		job.Launch.Outputs = job.Template.Outputs
	}
	return job
}

// WithTasks returns a copy of the job that has other tasks.
func (j *Job) WithTasks(tasks []client.Task) *Job {
	other := *j
	other.Count, other.Tasks = len(tasks), tasks
	return &other
}

// Again returns a job that reruns a stored one, of which from is the first record, with these tasks.
// If the stored one's had each the file that its line names, so will a task that has a new line.
func (j *Job) Again(from *history.ApplicationStartData, tasks []client.Task) (*Job, error) {
	again := j.WithTasks(tasks)
	again.Name, again.Queue, again.Priority, again.from, again.RerunOf = from.Name, from.Queue, from.Priority, from, from.ID
	if j.Unlinked {
		again.RerunOf = ids.App{}
	}
	for i := range tasks {
		if !j.hasInputs() || j.Tasks[0].Files[0].Name != path.Clean(j.line(0)) || len(tasks[i].Files) > 0 {
			continue
		}
		if err := addInput(&tasks[i]); err != nil {
			return nil, err
		}
	}
	return again, nil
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
