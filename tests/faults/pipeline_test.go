package faults

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/faults/check"
)

const pipelineTasks = 12

// pipeline is two stages that go task by task, and a third that gathers. Each task adds its container to what it was given.
func (r *run) pipeline(ctx context.Context, name string) error {
	var stages []ids.App
	for i, stage := range []string{"-first", "-each", "-gather"} {
		work := []string{`sleep 0.$((n % 7)); : >out`, `cat in/out >out`, `cat in/*/out >out`}[i] + `; echo $WEFT_CONTAINER_ID >>out`
		s := client.Submission{Name: name + stage, Batch: &client.Batch{
			Count: pipelineTasks, Resources: batchSize, InputsFrom: stages[max(i-1, 0):],
			Launch: launch.Spec{Command: []string{"sh", "-c", taskStart + work + taskEnd, r.notes}, Outputs: []string{"out"}},
		}}
		switch stage {
		case "-each":
			s.After = []client.Dependency{{App: stages[0], Kind: status.AfterEach}}
		case "-gather":
			s.Batch.Count = 1
		}
		id, err := r.owner.Submit(ctx, s)
		for err != nil && strings.Contains(err.Error(), shareFull) {
			<-time.After(time.Second)
			id, err = r.owner.Submit(ctx, s)
		}
		if err != nil {
			return err
		}
		stages = append(stages, id)
		r.note(func(e *check.Evidence) { e.Jobs = append(e.Jobs, check.Job{Name: s.Name, App: id, User: owner}) })
	}
	gathered, err := r.onlyResult(ctx, stages[2], filepath.Join(r.folders, name))
	if err != nil {
		return err
	}
	r.note(func(e *check.Evidence) {
		e.Pipelines = append(e.Pipelines, check.Pipeline{Stages: stages, Tasks: pipelineTasks, Gathered: string(gathered)})
	})
	for _, id := range slices.Backward(stages) {
		if _, err := r.owner.Wait(ctx, id); err != nil { // the first stage need not have ended before the second
			return err
		}
		if _, err := r.owner.RemoveFiles(ctx, client.Removal{ID: id.String()}); err != nil {
			return err
		}
	}
	return nil
}

// onlyResult waits for a batch of one task, and returns its file out. That is nothing if it does not succeed.
func (r *run) onlyResult(ctx context.Context, id ids.App, dir string) (out []byte, _ error) {
	defer os.RemoveAll(dir)
	_, err := r.owner.WatchBatch(ctx, id, &client.Batch{Count: 1}, func(task client.Outcome) (err error) {
		if task.State != client.TaskSucceeded {
			return nil
		}
		if _, err = r.owner.FetchResults(ctx, task.Start.ID, dir); err == nil {
			out, err = os.ReadFile(filepath.Join(dir, "out"))
		}
		return err
	})
	return out, err
}
