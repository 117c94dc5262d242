package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

func historyCommand(cluster cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history",
		Short:   "Read the records of what has run",
		Example: "  weft history show " + exampleApp + "\n  weft history follow",
	}
	cmd.AddCommand(historyShowCommand(cluster), historyFollowCommand(cluster))
	return cmd
}

func historyShowCommand(cluster cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show an application's history, with every attempt and container",
		Example: "  weft history show " + exampleApp + " --json",
	}
	format := formatFlag(cmd)
	cluster.useApp(cmd, func(ctx context.Context, c *client.Client, id ids.App) error {
		report, err := history.Load(ctx, c, id)
		if err != nil {
			return err
		}
		return format.print(report, func(t *table) { layOutHistory(t, report) })
	})
	return cmd
}

func layOutHistory(t *table, report *history.Report) {
	t.row(report.Application)
	for _, attempt := range report.Attempts {
		t.row(attempt)
	}
	t.row()
	t.row("CONTAINER", "ASK", "NODE", "SIZE", "STARTED", "TOOK", "EXIT", "DIAGNOSTICS")
	for _, c := range report.Containers {
		var ask, node, size, started, took, exit, diagnostics string
		if s := c.Start; s != nil {
			ask, node, size, started = fmt.Sprintf("%d[%d]", s.Ask, s.Index), string(s.Node), s.Resources.String(), clock(s.StartedAt)
			if s.Master {
				ask = "master"
			}
		}
		if f := c.Finish; f != nil {
			exit, diagnostics = fmt.Sprint(f.ExitStatus), f.Diagnostics
			if c.Start != nil {
				took = max(f.FinishedAt.Sub(c.Start.StartedAt), 0).Round(time.Millisecond).String()
			}
		}
		t.row(c.ID, ask, node, size, started, took, exit, diagnostics)
	}
}

func historyFollowCommand(cluster cluster) *cobra.Command {
	var query history.Query
	cmd := &cobra.Command{
		Use:     "follow",
		Short:   "Print records as they are written, one a line",
		Example: "  weft history follow --from-start --json",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&query.FromStart, "from-start", false, "begin at the oldest record, and not now")
	cmd.Flags().StringVar(&query.After, "after", "", "resume after the record with this `cursor`, which --json prints")
	cmd.MarkFlagsMutuallyExclusive("from-start", "after")
	format := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return cluster.use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			records := history.Subscribe(ctx, c, query)
			if format.json {
				return printJSONLines(records)
			}
			for record, err := range records {
				if err != nil {
					return err
				}
				if _, err := fmt.Fprintln(os.Stdout, record); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return cmd
}
