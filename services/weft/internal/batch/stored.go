package batch

import (
	"bytes"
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

// Load returns the job of an application that `weft run` submitted, for its owner or an admin of the cluster. An admin
// of its queue gets only its outline. Its name, queue and priority are not in it, but in history.
func Load(ctx context.Context, c *client.Client, app ids.App) (*Job, error) {
	kept, err := c.Kept(ctx, app)
	if err != nil && !errors.Is(err, apierr.NotFound) {
		return nil, err
	}
	i := slices.IndexFunc(kept, func(f launch.File) bool { return f.Name == jobFileName })
	if i < 0 {
		i = slices.IndexFunc(kept, func(f launch.File) bool { return f.Name == client.KeptOutline })
	}
	if i < 0 {
		return nil, fmt.Errorf("%s has no list of tasks: there is no such application, `weft run` did not submit it, or its files have expired or been removed", app)
	}
	var content bytes.Buffer
	if err := c.Download(ctx, app, kept[i], &content); err != nil {
		return nil, err
	}
	return decodeJob(content.Bytes())
}

// Tasks returns every task of an application that `weft run` submitted, with its latest try, in order of index.
func Tasks(ctx context.Context, c *client.Client, app ids.App) ([]Task, error) {
	job, err := Load(ctx, c, app)
	if err != nil {
		return nil, err
	}
	tasks, _, err := job.Report(ctx, c, app)
	return tasks, err
}

// Rerun returns a job of those tasks of an ended application that did not succeed, under the indexes that they
// had, and how many of them had failed. Of a gang it has all the tasks or none.
func Rerun(ctx context.Context, c *client.Client, app ids.App) (_ *Job, failed int, _ error) {
	job, err := Load(ctx, c, app)
	if err != nil {
		return nil, 0, err
	} else if job.IsOutline() {
		return nil, 0, fmt.Errorf("only the user of %s and the cluster's admins may read its command and files, and so run it again", app)
	}
	tasks, data, err := job.Report(ctx, c, app)
	if err != nil {
		return nil, 0, err
	} else if data.Finish == nil {
		return nil, 0, fmt.Errorf("%s has not ended, so more may fail; use `weft app wait %[1]s` or `weft app kill %[1]s` first", app)
	}
	job.Name, job.Queue, job.Priority, job.from = data.Start.Name, data.Start.Queue, data.Start.Priority, data.Start
	if !job.Gang || !slices.ContainsFunc(tasks, func(t Task) bool { return t.State.Unsuccessful() }) {
		tasks = slices.DeleteFunc(tasks, func(t Task) bool { return !t.State.Unsuccessful() })
	}
	inputs := map[string]launch.File{}
	for i, input := range job.inputs {
		inputs[job.Lines[i]] = input
	}
	job.Count, job.Lines, job.indexes, job.inputs = len(tasks), nil, nil, nil
	for _, t := range tasks {
		job.indexes = append(job.indexes, t.Index)
		if t.Line != "" {
			job.Lines = append(job.Lines, t.Line)
		}
		if input, ok := inputs[t.Line]; ok {
			job.inputs = append(job.inputs, input)
		}
		if t.State == Failed {
			failed++
		}
	}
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
