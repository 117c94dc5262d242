package appcmd

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// LogsCommand returns `weft logs`.
func LogsCommand(cluster cli.Cluster) *cobra.Command {
	var query client.LogQuery
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print the output of an application or a container",
		Long: `Print the output of a container, or of all an application's containers, while it runs or afterwards.

Standard output goes to standard output, and standard error to standard error, unchanged.
With --json each piece is a line that names its container, and has its data in base64.`,
		Example: "  weft logs -f " + cli.ExampleApp + "\n  weft logs 7\n  weft logs container_1700000000000_0007_01_000005",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVarP(&query.Follow, "follow", "f", false, "go on printing until it has ended")
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var app cli.AppRef
		if id := strings.TrimSpace(args[0]); strings.HasPrefix(id, "container") {
			query.Container, err = ids.ParseContainer(id)
		} else {
			app, err = cli.ParseAppRef(id)
		}
		if err != nil {
			return cli.UsageError{Err: err}
		}
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			if query.App, err = app.Resolve(ctx, c); err != nil {
				return err
			}
			if format.JSON {
				return cli.PrintJSONLines(c.Logs(ctx, query))
			}
			return cli.PrintOutput(c.Logs(ctx, query), os.Stdout, os.Stderr)
		})
	}
	return cmd
}
