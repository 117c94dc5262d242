package streamcmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
)

// ExecCommand returns `weft exec`.
func ExecCommand(cluster cli.Cluster) *cobra.Command {
	var where target
	cmd := &cobra.Command{
		Use:   "exec ID [--task N] -- CMD ARG...",
		Short: "Run a command inside one of your running tasks",
		Long: `Run CMD inside one of your containers, with its account, limits, folder and environment. The exit status is that of
CMD, and history records its name.

ID is an application or a container. If the task has not started, exec waits for it.`,
		Example: "  weft exec 7 -- bash\n  weft exec 7 --task 3 -- cat train.log > train.log",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 || cmd.ArgsLenAtDash() > 1 || cmd.ArgsLenAtDash() == 0 {
				return errors.New("give an id, and a command after --, as in: weft exec 7 -- bash")
			}
			return where.parse(cmd, args[0])
		},
	}
	where.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			ctx, stop := cli.UntilHangUp(ctx)
			defer stop()
			err := execute(ctx, c, &where, args[1:])
			if ctx.Err() != nil {
				return errors.New("interrupted")
			}
			return err
		})
	}
	return cmd
}

func execute(ctx context.Context, c *client.Client, where *target, command []string) error {
	container, err := where.find(ctx, c)
	if err != nil {
		return err
	}
	console := cli.NewConsole(false)
	stream, err := c.Exec(ctx, container, command, console.Process())
	if err != nil {
		return err
	}
	defer stream.Close()
	exit, diagnostics, err := console.Join(ctx, stream)
	if err != nil {
		return err
	}
	return cli.ExitAs(exit, diagnostics)
}
