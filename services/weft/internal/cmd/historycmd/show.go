package historycmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/resource"
)

func historyShowCommand(cluster cli.Cluster) *cobra.Command {
	var selection history.Selection
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show the history of an application, an attempt or a container",
		Example: "  weft history show 7 --failed",
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return fmt.Errorf("give the id of one application, attempt or container, not %d arguments", len(args))
			}
			selection.ID = strings.TrimSpace(args[0])
			return nil
		},
	}
	cmd.Flags().BoolVar(&selection.Failed, "failed", false, "list only the containers that failed")
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return cluster.Query(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			if app, _ := cli.ParseAppRef(selection.ID); app.Number != 0 { // any other text is for history to judge
				id, err := app.Resolve(ctx, c)
				if err != nil {
					return err
				}
				selection.ID = id.String()
			}
			answered := explainWait()
			report, err := c.ShowHistory(ctx, selection)
			answered()
			for err == nil && report.NextPage != "" {
				var next *history.Detail
				selection.Page = report.NextPage
				if next, err = c.ShowHistory(ctx, selection); err == nil {
					report.Attempts, report.Containers = append(report.Attempts, next.Attempts...), append(report.Containers, next.Containers...)
					report.NextPage = next.NextPage
				}
			}
			if err != nil {
				return err
			}
			return format.Print(report, func(t *cli.Table) { layOutHistory(t, report) })
		})
	}
	return cmd
}

func sumsOf(s history.Totals) string {
	return fmt.Sprintf("in all: %s, %d running and %d failed; those that ended held %.1f vcore-seconds and %.1f GiB-seconds",
		cli.Counted(int(s.Containers), "container", "containers"), s.Running, s.Failed, s.VCoreSeconds, s.MemoryMiBSeconds/1024)
}

func layOutHistory(t *cli.Table, report *history.Detail) {
	t.Row(report.Application)
	for _, attempt := range report.Attempts {
		t.Row(attempt)
	}
	t.Row(sumsOf(report.Totals))
	if s := report.Totals; s.AskedMemoryMiB > 0 {
		t.Row(fmt.Sprintf("at their peaks, its tasks used %s of the memory that they asked for", percent(float64(s.PeakMemoryMiB), float64(s.AskedMemoryMiB))))
	}
	t.Row()
	t.Row("CONTAINER", "ASK", "NODE", "SIZE", "STARTED", "TOOK", "EXIT", "PEAK MEMORY", "DIAGNOSTICS")
	for _, c := range report.Containers {
		var ask, node, size, started, took, exit, peak, diagnostics string
		if s := c.Start; s != nil {
			ask, node, size, started = fmt.Sprintf("%d[%d]", s.Ask, s.Index), string(s.Node), s.Resources.String(), cli.Clock(s.StartedAt)
			if s.Master {
				ask = "master"
			}
		}
		if f := c.Finish; f != nil {
			exit, diagnostics = fmt.Sprint(f.ExitStatus), f.Diagnostics
			if f.Execs > 0 {
				diagnostics = strings.TrimPrefix(fmt.Sprintf("%s; %s: %s", diagnostics, cli.Counted(int(f.Execs), "exec", "execs"), f.ExecPrograms), "; ")
			}
			if f.PeakMemoryBytes > 0 {
				peak = resource.Memory((f.PeakMemoryBytes + resource.MiB.Bytes() - 1) / resource.MiB.Bytes()).String()
			}
			if c.Start != nil {
				took = max(f.FinishedAt.Sub(c.Start.StartedAt), 0).Round(time.Millisecond).String()
			}
		}
		t.Row(c.ID, ask, node, size, started, took, exit, peak, diagnostics)
	}
}
