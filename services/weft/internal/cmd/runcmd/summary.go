package runcmd

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// maxNamed is how many failed tasks the summary names.
const maxNamed = 100

type summary struct {
	tasks, succeeded, failed int
	preempted                map[int]bool     // by index
	named                    []client.Outcome // the first that failed
	remarked                 []client.Outcome // the first that succeeded, and of which their node has something to say
	remarks, skipped         int
	namedSkipped             []client.Outcome // the first
	usage                    usage
}

func (s *summary) add(t client.Outcome) {
	if t.State == client.TaskSkipped {
		s.skipped++
		if s.skipped <= maxNamed {
			s.namedSkipped = append(s.namedSkipped, t)
		}
		return
	}
	s.usage.add(t)
	if t.State == client.TaskSucceeded {
		s.succeeded++
	}
	if t.State == client.TaskSucceeded && t.End.Diagnostics != "" {
		s.remarks++
		if s.remarks <= maxNamed {
			s.remarked = append(s.remarked, t)
		}
	}
	if t.State == client.TaskFailed {
		s.failed++
		if s.failed <= maxNamed {
			s.named = append(s.named, t)
		}
	}
}

func (s *summary) print(w io.Writer, id ids.App, app history.ApplicationHistoryData) {
	byIndex := func(a, b client.Outcome) int { return a.Index - b.Index }
	slices.SortFunc(s.remarked, byIndex)
	for _, t := range s.remarked {
		fmt.Fprintf(w, "%s succeeded on %s, but %s\n", taskName(t), cli.Plain(string(t.Start.Node)), cli.Plain(t.End.Diagnostics))
	}
	if s.remarks > maxNamed {
		fmt.Fprintf(w, "and %d more succeeded with a warning\n", s.remarks-maxNamed)
	}
	slices.SortFunc(s.named, byIndex)
	for _, t := range s.named {
		tries := ""
		if t.Tries > 1 {
			tries = fmt.Sprintf(" after %d tries", t.Tries)
		}
		fmt.Fprintf(w, "%s failed with exit status %d on %s%s%s\n",
			taskName(t), t.End.ExitStatus, cli.Plain(string(t.Start.Node)), tries, cli.Because(t.End.Diagnostics))
	}
	if s.failed > maxNamed {
		fmt.Fprintf(w, "and %d more failed\n", s.failed-maxNamed)
	}
	slices.SortFunc(s.namedSkipped, byIndex)
	for _, t := range s.namedSkipped {
		fmt.Fprintf(w, "%s was skipped%s\n", taskName(t), cli.Because(t.Cause))
	}
	if s.skipped > maxNamed {
		fmt.Fprintf(w, "and %d more were skipped\n", s.skipped-maxNamed)
	}
	fmt.Fprintf(w, "%s: %s\n", id, s.counts(app))
}

func (s *summary) counts(app history.ApplicationHistoryData) string {
	counts := fmt.Sprintf("%d of %d tasks succeeded", s.succeeded, s.tasks)
	if s.tasks == 0 {
		counts = "the list has no tasks"
	}
	if s.failed > 0 {
		counts += fmt.Sprintf(", %d failed", s.failed)
	}
	if s.skipped > 0 {
		counts += fmt.Sprintf(", %d skipped", s.skipped)
	}
	if rest := s.tasks - s.succeeded - s.failed - s.skipped; rest > 0 {
		counts += fmt.Sprintf(", %d did not finish", rest)
	}
	if len(s.preempted) > 0 {
		counts += fmt.Sprintf(", %d preempted on the way", len(s.preempted))
	}
	if app.Finish != nil {
		counts += fmt.Sprintf(" (%s)", app.Finish.FinishedAt.Sub(app.Start.SubmittedAt).Round(10*time.Millisecond))
	}
	return counts
}

func taskName(t client.Outcome) string { return batch.TaskName(t.Index, t.Line) }
