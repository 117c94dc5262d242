package runcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// AttachCommand returns `weft app attach`.
func AttachCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "attach ID",
		Short:   "Follow a batch's progress and output",
		Long:    "Print a batch's output from its start, follow it to the end, and exit as weft run would. Ctrl-C leaves it running.",
		Example: "  weft app attach 7",
	}
	label := cmd.Flags().Bool("label", false, labelUsage)
	cluster.UseApp(cmd, func(ctx context.Context, c *client.Client, id ids.App) error {
		ctx, stop := cli.Interruptible(ctx)
		defer stop()
		job, err := batch.Load(ctx, c, id)
		if err != nil {
			return err
		}
		err = (&watcher{client: c, job: job, id: id, label: *label}).watch(ctx)
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted: %s is left as it is; `weft app kill %[1]s` stops it", id)
		}
		return err
	})
	return cmd
}
