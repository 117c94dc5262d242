package runcmd

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// taskReport is a task and its latest try. What that has yet to have is null.
type taskReport struct {
	Index       int              `json:"index"`
	Line        string           `json:"line"`
	State       client.TaskState `json:"state"`
	Tries       int              `json:"tries"`
	Node        *ids.Node        `json:"node"`
	Container   *ids.Container   `json:"container_id"`
	ExitStatus  *status.Exit     `json:"exit_status"`
	Diagnostics string           `json:"diagnostics"`
}

func reportTask(t client.Outcome, whyNotRun string) taskReport {
	r := taskReport{Index: t.Index, Line: t.Line, State: t.State, Tries: t.Tries, Diagnostics: whyNotRun}
	if t.Start != nil {
		r.Node, r.Container = &t.Start.Node, &t.Start.ID
	}
	if t.End != nil {
		r.ExitStatus, r.Diagnostics = &t.End.ExitStatus, t.End.Diagnostics
	}
	return r
}

// TasksCommand returns `weft app tasks`.
func TasksCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tasks ID",
		Short:   "List a batch's tasks, with the state of each",
		Example: "  weft app tasks --failed 7",
	}
	failed := cmd.Flags().Bool("failed", false, "list only the tasks that weft run --rerun-failed would run")
	latest := cmd.Flags().Bool("latest", false, latestUsage)
	format := cli.FormatFlag(cmd)
	cluster.UseApp(cmd, func(ctx context.Context, c *client.Client, id ids.App) error {
		list, err := readTasks(ctx, c, id, *latest)
		if err != nil {
			return err
		}
		reports, whyNot := []taskReport{}, whyNotRun(ctx, c, list)
		for _, t := range list.tasks {
			if !*failed || t.State.Unsuccessful() {
				reports = append(reports, reportTask(t, whyNot(t)))
			}
		}
		return format.Print(reports, func(t *cli.Table) { layOutTasks(t, reports) })
	})
	return cmd
}

// layOutTasks has a last column only for a stage in which some task has been kept from running.
func layOutTasks(t *cli.Table, reports []taskReport) {
	why := func(r taskReport) string {
		if r.Container != nil {
			return ""
		}
		return r.Diagnostics
	}
	heading, blank := "", ""
	if slices.ContainsFunc(reports, func(r taskReport) bool { return why(r) != "" }) {
		heading, blank = "WHY", "-"
	}
	t.Row("INDEX", "STATE", "TRIES", "EXIT", "NODE", "CONTAINER", "LINE", heading)
	for _, r := range reports {
		t.Row(r.Index, r.State, r.Tries, orDash(r.ExitStatus), orDash(r.Node), orDash(r.Container), r.Line, cmp.Or(why(r), blank))
	}
}

func orDash[T any](value *T) any {
	if value == nil {
		return "-"
	}
	return *value
}
