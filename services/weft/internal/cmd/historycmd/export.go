package historycmd

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/scheduler/sim/export"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
)

func historyExportCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print what has run as a scenario for weft sim",
		Long: `Export prints a scenario with the cluster's present nodes and queues, and the applications in history, each
with its tasks' true sizes and durations. Replay it as it is, and then under other queues or with more nodes.

The comments at its top say what a replay cannot know.`,
		Example: "  weft history export --since yesterday --until today > day.yaml\n  weft sim day.yaml\n  weft sim day.yaml --queues new.yaml",
		Args:    cobra.NoArgs,
	}
	var (
		filter       history.Filter
		since, until timeFlag
	)
	flags := cmd.Flags()
	flags.Var(&since, "since", "only applications that started then or later: "+timeForms)
	flags.Var(&until, "until", "only applications that started before then")
	flags.StringVar((*string)(&filter.User), "user", "", "only those of the user with this `name`")
	flags.StringVar(&filter.Queue, "queue", "", "only those in the queue with this `name`, or beneath it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter.Since, filter.Until = since.Time, until.Time
		if !until.IsZero() && !since.Before(until.Time) {
			return cli.Usagef("--since, %s, must be before --until, %s", &since, &until)
		}
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			notes, err := export.Write(ctx, os.Stdout, c, filter, time.Now())
			for _, note := range notes {
				fmt.Fprintln(os.Stderr, "weft:", note)
			}
			return err
		})
	}
	return cmd
}
