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
		Short: "Export past work as a scenario for weft sim",
		Long: `Print a scenario for weft sim, with today's nodes and queues and the applications in history. Use it to try other
queues or more nodes. Its opening comments say what a replay cannot reproduce.`,
		Example: `  weft history export --since yesterday --until today > day.yaml
  weft sim day.yaml --queues new.yaml`,
		Args: cobra.NoArgs,
	}
	var (
		filter       history.Filter
		since, until timeFlag
	)
	flags := cmd.Flags()
	flags.Var(&since, "since", "only those submitted since `TIME`: "+timeForms)
	flags.Var(&until, "until", "only those submitted before `TIME`")
	flags.StringVar((*string)(&filter.User), "user", "", "only those of `USER`")
	flags.StringVar(&filter.Queue, "queue", "", "only those in or under `QUEUE`")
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
