// Package historycmd has `weft history`.
package historycmd

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
)

// Command returns `weft history`.
func Command(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Search past applications, and report usage",
		Example: `  weft history list --status failed --since yesterday
  weft history show 7`,
	}
	cmd.AddCommand(historyListCommand(cluster), historyShowCommand(cluster), historyUsageCommand(cluster), historyFollowCommand(cluster), historyExportCommand(cluster))
	return cmd
}

// explainWait speaks up unless answered is called soon.
func explainWait() (answered func() bool) {
	return time.AfterFunc(10*time.Second, func() {
		cli.Note("still waiting; if history's index is being made again, that takes about a minute for a million containers")
	}).Stop
}

// explainNoRows tells a mistyped queue from an idle one. It is no error, since history outlasts queues.
func explainNoRows(ctx context.Context, c *client.Client, queue string) {
	if queue == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // the answer is whole without this
	defer cancel()
	queues, err := c.Queues(ctx, "")
	if err == nil && !slices.ContainsFunc(queues, func(q client.Queue) bool { return strings.HasSuffix("."+q.Name, "."+queue) }) {
		cli.Note("nothing matches, and the cluster has no queue %.80q; `weft queue list` shows those that it has", queue)
	}
}

func historyFollowCommand(cluster cli.Cluster) *cobra.Command {
	var (
		query history.Query
		given string
		app   cli.AppRef
		kinds []string
		since timeFlag
	)
	cmd := &cobra.Command{
		Use:     "follow",
		Short:   "Print history records as they are written, one on each line",
		Example: "  weft history follow --kind application_finish --since 1h",
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("app") {
				if app, err = cli.ParseAppRef(given); err != nil {
					return fmt.Errorf("--app: %w", err)
				}
			}
			return cobra.NoArgs(cmd, args)
		},
	}
	cmd.Flags().StringVar(&given, "app", "", "only records of application `ID`")
	cmd.Flags().StringSliceVar(&kinds, "kind", nil, "only these `KINDS`: task_skip, or application, attempt or container, optionally ending in _start or _finish")
	cmd.Flags().BoolVar(&query.FromStart, "from-start", false, "start at the oldest record instead of now")
	cmd.Flags().Var(&since, "since", "start at `TIME`: "+timeForms)
	cmd.Flags().StringVar(&query.After, "after", "", "resume after `CURSOR`, which --json prints; if not empty, it overrides --from-start and --since")
	cmd.MarkFlagsMutuallyExclusive("from-start", "since")
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query.Since, query.After = since.Time, strings.TrimSpace(query.After)
		for _, kind := range kinds {
			query.Kinds = append(query.Kinds, history.Kind(strings.ToLower(strings.TrimSpace(kind))))
		}
		return cluster.Query(cmd.Context(), func(ctx context.Context, c *client.Client) (err error) {
			if query.App, err = app.Resolve(ctx, c); err != nil {
				return err
			}
			records := history.Subscribe(ctx, c, query)
			if format.JSON {
				return cli.PrintJSONLines(records)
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
