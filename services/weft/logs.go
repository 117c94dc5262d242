package main

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

func logsCommand(cluster cluster) *cobra.Command {
	var query client.LogQuery
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print the output of an application or a container",
		Long: `Print the output of a container, or of all an application's containers, while it runs or afterwards.

Standard output goes to standard output, and standard error to standard error, unchanged.
With --json each piece is a line that names its container, and has its data in base64.`,
		Example: "  weft logs -f " + exampleApp + "\n  weft logs 7\n  weft logs container_1700000000000_0007_01_000005",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVarP(&query.Follow, "follow", "f", false, "go on printing until it has ended")
	format := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var app appRef
		if id := strings.TrimSpace(args[0]); strings.HasPrefix(id, "container") {
			query.Container, err = ids.ParseContainer(id)
		} else {
			app, err = parseAppRef(id)
		}
		if err != nil {
			return usageError{err}
		}
		return cluster.use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			if query.App, err = app.resolve(ctx, c); err != nil {
				return err
			}
			if format.json {
				return printJSONLines(c.Logs(ctx, query))
			}
			return printOutput(c.Logs(ctx, query), os.Stdout, os.Stderr)
		})
	}
	return cmd
}
