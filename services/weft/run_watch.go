package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/weftrm/weft/services/batch"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	// maxNamed is how many failed tasks the summary names.
	maxNamed = 100

	// quietTime is how long no task may start before the run says why.
	quietTime = 2 * time.Second
)

var numbers = regexp.MustCompile(`\d[\d.]*( [MGT]iB|m?s)?`)

// watchJob prints a job's output as its tasks end, and then a summary.
func watchJob(ctx context.Context, c *client.Client, job *batch.Job, id ids.App) error {
	sum := summary{tasks: job.Tasks(), began: time.Now()}
	screen := newScreen(job.Tasks())
	var explainer sync.WaitGroup
	explaining, stopExplaining := context.WithCancel(ctx)
	started := make(chan struct{}, 1)
	explainer.Go(func() { explainWaits(explaining, c, id, started, screen) })

	end, err := job.Watch(ctx, c, id, batch.Observer{
		Started: func() {
			select {
			case started <- struct{}{}:
			default:
			}
		},
		Preempted: func() { sum.preempted++ },
		Settled: func(result batch.Result) error {
			sum.add(result)
			err := printOutput(c.Output(ctx, result.End), screen.stdout, screen.stderr)
			screen.taskDone(sum.failed)
			if errors.Is(err, client.ErrOutputMissing) {
				sum.incomplete++
				screen.say("%s: %v", taskName(result), err)
				return nil
			}
			return err
		},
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

// explainWaits says what holds an application up, whenever no task has started for a while.
func explainWaits(ctx context.Context, c *client.Client, id ids.App, started <-chan struct{}, screen *screen) {
	said := map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-started:
			continue
		case <-time.After(quietTime):
		}
		why, err := c.Why(ctx, id)
		if err != nil || len(why.Waits) == 0 { // the watch meets an error too, and reports it
			continue
		}
		wait := why.Waits[0]
		// On a busy cluster the numbers in one reason change all the time.
		reason := numbers.ReplaceAllString(wait.Reason, "")
		if wait.Cause == status.WaitNone || said[reason] {
			continue
		}
		said[reason] = true
		what := "room for its tasks"
		if wait.Ask == 0 {
			what = "its master"
		}
		screen.say("%s is waiting for %s: %s\n  try: %s", id, what, plain(wait.Reason), plain(wait.Remedy))
	}
}

type summary struct {
	began                                time.Time
	tasks, succeeded, failed, incomplete int
	preempted                            int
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
	if s.preempted > 0 {
		counts += fmt.Sprintf(", %d preempted on the way", s.preempted)
	}
	fmt.Fprintf(w, "%s: %s (%s)\n", id, counts, time.Since(s.began).Round(10*time.Millisecond))
}

func taskName(r batch.Result) string {
	if r.Line == "" {
		return fmt.Sprintf("task %d", r.Task)
	}
	return fmt.Sprintf("task %d (%.200s)", r.Task, plain(r.Line))
}
