package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weftrm/weft/services/batch"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// maxNamed is how many failed tasks the summary names.
const maxNamed = 100

// watchJob prints a job's output as its tasks end, and then a summary.
func watchJob(ctx context.Context, c *client.Client, job *batch.Job, id ids.App) error {
	sum := summary{tasks: job.Tasks(), began: time.Now()}
	screen := newScreen(job.Tasks())
	var explainer sync.WaitGroup
	explaining, stopExplaining := context.WithCancel(ctx)
	explainer.Go(func() { explainWaits(explaining, c, id, screen) })

	end, err := job.Watch(ctx, c, id, func(result batch.Result) error {
		sum.add(result)
		err := printOutput(c.Output(ctx, result.End), screen.stdout, screen.stderr)
		screen.taskDone(sum.failed)
		if errors.Is(err, client.ErrOutputMissing) {
			sum.incomplete++
			screen.say("%s: %v", taskName(result), err)
			return nil
		}
		return err
	})
	stopExplaining()
	explainer.Wait()
	screen.close()
	sum.print(os.Stderr, id)

	switch {
	case err != nil:
		return fmt.Errorf("watch %s: %w", id, err)
	case end.FinalStatus == status.Succeeded && sum.incomplete > 0:
		return fmt.Errorf("the output of %d tasks is incomplete", sum.incomplete)
	}
	return verdict(id, end.FinalStatus, end.Diagnostics)
}

// explainWaits says what holds an application up, if it has no master or none of its tasks runs.
func explainWaits(ctx context.Context, c *client.Client, id ids.App, screen *screen) {
	ticker := time.NewTicker(2 * time.Second)
	defer ticker.Stop()
	for said := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		reason := said
		switch app, err := c.App(ctx, id); {
		case err != nil: // the watch meets it too, and reports it
		case app.State == status.AppAccepted && app.Diagnostics != "":
			reason = "its master" + because(app.Diagnostics)
		case app.Running == 0 && len(app.OpenAsks) > 0:
			reason = fmt.Sprintf("a node to have %s free; see `weft node list`", app.OpenAsks[0].Resources)
		}
		if reason != said {
			screen.say("%s is waiting for %s", id, reason)
			said = reason
		}
	}
}

type summary struct {
	began                                time.Time
	tasks, succeeded, failed, incomplete int
	named                                []batch.Result // the first that failed
}

func (s *summary) add(result batch.Result) {
	if result.End.ExitStatus == status.ExitSuccess {
		s.succeeded++
	} else if s.failed++; s.failed <= maxNamed {
		s.named = append(s.named, result)
	}
}

func (s *summary) print(w io.Writer, id ids.App) {
	slices.SortFunc(s.named, func(a, b batch.Result) int { return a.Task - b.Task })
	for _, r := range s.named {
		tries := ""
		if r.Tries > 1 {
			tries = fmt.Sprintf(" after %d tries", r.Tries)
		}
		fmt.Fprintf(w, "%s failed with exit status %d on %s%s%s\n",
			taskName(r), r.End.ExitStatus, plain(string(r.Node)), tries, because(r.End.Diagnostics))
	}
	if s.failed > maxNamed {
		fmt.Fprintf(w, "and %d more failed\n", s.failed-maxNamed)
	}
	counts := fmt.Sprintf("%d of %d tasks succeeded", s.succeeded, s.tasks)
	if s.tasks == 0 {
		counts = "the list has no tasks"
	}
	if s.failed > 0 {
		counts += fmt.Sprintf(", %d failed", s.failed)
	}
	if rest := s.tasks - s.succeeded - s.failed; rest > 0 {
		counts += fmt.Sprintf(", %d did not finish", rest)
	}
	fmt.Fprintf(w, "%s: %s (%s)\n", id, counts, time.Since(s.began).Round(10*time.Millisecond))
}

func taskName(r batch.Result) string {
	if r.Line == "" {
		return fmt.Sprintf("task %d", r.Task)
	}
	return fmt.Sprintf("task %d (%.200s)", r.Task, plain(r.Line))
}
