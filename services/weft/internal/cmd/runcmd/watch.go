package runcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

var appInText = regexp.MustCompile(`application_\d+_\d+`)

// watcher prints a job's output as its tasks end, and then a summary.
type watcher struct {
	client  *client.Client
	job     *batch.Job
	id      ids.App
	results *batch.Folders // for the tasks' results, if they are to be fetched
	label   bool           // each line with its task
	local   bool           // the cluster ends with this command

	output                     *client.Attachment
	screen                     *screen
	summary                    summary
	incomplete, unsaved, files int
}

func (w *watcher) watch(ctx context.Context) error {
	w.summary = summary{tasks: w.job.Len(), preempted: map[int]bool{}}
	w.screen = newScreen(w.job.Len())
	w.output = w.client.Attach(ctx, w.id)
	defer w.output.Close()
	app, err := w.follow(ctx)
	w.screen.close()
	w.summary.print(os.Stderr, w.id, app)
	if err != nil {
		return fmt.Errorf("watch %s: %w", w.id, err)
	}
	w.advise()
	if w.incomplete == 0 && w.summary.succeeded+w.summary.failed+w.summary.skipped == w.summary.tasks && !w.local {
		w.release(ctx)
	}
	switch {
	case app.Finish.FinalStatus != status.Succeeded:
		return cli.Verdict(w.id, app.Finish.FinalStatus, app.Finish.Diagnostics)
	case w.incomplete > 0:
		return fmt.Errorf("the output of %d tasks is incomplete", w.incomplete)
	case w.unsaved > 0:
		return fmt.Errorf("the results of %d tasks are not all here", w.unsaved)
	}
	return nil
}

// release lets the cluster drop output that has all been printed. If it does not hear, the output only stays longer.
func (w *watcher) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, quietTime)
	defer cancel()
	_ = w.output.Release(ctx)
}

// follow reads history in one goroutine, which starts each fetch, and prints them in the same order in this one.
func (w *watcher) follow(ctx context.Context) (app history.ApplicationHistoryData, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	started, fetches := make(chan struct{}, 1), make(chan *fetch, tasksAhead)
	helpers.Go(func() { w.explainWaits(ctx, started) })
	tries := map[int]ids.Container{} // the latest of each task that is not settled
	var watchErr error
	helpers.Go(func() {
		defer close(fetches)
		app, watchErr = w.client.WatchBatch(ctx, w.id, &w.job.Batch, func(t client.Outcome) error {
			switch {
			case t.State == client.TaskRunning:
				if earlier, ok := tries[t.Index]; ok {
					w.output.Skip(earlier)
				}
				w.output.Want(t.Start.ID)
				tries[t.Index] = t.Start.ID
				select {
				case started <- struct{}{}:
				default:
				}
			case t.End != nil && t.End.ExitStatus == status.ExitPreempted:
				w.summary.preempted[t.Index] = true
			}
			if !t.State.Settled() {
				return nil
			}
			delete(tries, t.Index)
			f := &fetch{task: t}
			switch {
			case t.State == client.TaskSkipped:
			case t.End.OutputBytes == 0 && w.results == nil:
				w.output.Skip(t.End.ID)
			default:
				f.chunks = make(chan client.Chunk, chunksAhead)
			}
			select {
			case fetches <- f:
				if f.chunks != nil {
					helpers.Go(func() { f.run(ctx, w.client, w.output, w.results) })
				}
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	for f := range fetches {
		if err = w.print(f); err != nil {
			break
		}
	}
	cancel()
	helpers.Wait()
	return app, cmp.Or(err, watchErr)
}

func (w *watcher) print(f *fetch) error {
	w.summary.add(f.task)
	err := w.printOutput(f)
	w.screen.taskDone(w.summary.failed)
	if errors.Is(err, client.ErrOutputMissing) {
		w.incomplete++
		w.screen.say("%s: %v", taskName(f.task), err)
	} else if err != nil {
		return err
	}
	w.files += f.files
	if f.resultsErr != nil {
		w.unsaved++
		if !errors.Is(f.resultsErr, client.ErrResultsMissing) && f.resultsErr.Error() != f.task.End.Diagnostics { // or the summary says it
			w.screen.say("%s: fetch its results: %s", taskName(f.task), cli.Plain(f.resultsErr.Error()))
		}
	}
	return nil
}

func (w *watcher) printOutput(f *fetch) error {
	if !w.label {
		return cli.PrintOutput(f.output, w.screen.stdout, w.screen.stderr)
	}
	label := func(ids.Container) (string, error) { return strconv.Itoa(f.task.Index), nil }
	return cli.PrintLabelled(f.output, label, w.screen.stdout, w.screen.stderr)
}

// advise says where the results are, and what to do next.
func (w *watcher) advise() {
	switch outputs := w.job.Launch.Outputs; {
	case w.files > 0:
		cli.Note("%s in %s, in a folder for each task", cli.Counted(w.files, "file is", "files are"), cli.Plain(w.results.Root))
	case w.results != nil && w.unsaved == 0 && w.summary.succeeded > 0:
		cli.Note("no task left a file that matches %q in its folder", outputs)
	case w.results == nil && len(outputs) > 0:
		cli.Note("to get the tasks' files: weft app fetch %s DIR", w.id)
	}
	noteWhatWasLeftHere(w.job, w.summary.named, w.summary.succeeded == 0)
	again := "weft run --rerun-failed " + w.id.String()
	if w.job.Launch.Attached {
		again += " --stdin"
	}
	if w.local {
		again = "weft run --local"
	} else if s := &w.summary; s.succeeded+s.failed > 0 && s.succeeded+s.skipped < s.tasks && s.usage.outOfMemory == 0 && !w.job.Outline {
		cli.Note("to run again what did not succeed: %s", again)
	}
	if s := &w.summary; s.skipped > 0 && !w.job.Outline {
		cli.Note("to run what was skipped, rerun the stage that failed: weft run --rerun-failed %s", cmp.Or(appInText.FindString(s.namedSkipped[0].Cause), "ID"))
	}
	for _, line := range w.summary.usage.advice(again) {
		cli.Note("%s", line)
	}
}
