package servecmd

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/yarn/launcher"
	"github.com/weftrm/weft/shared/status"
)

// YarnLaunchCommand returns the hidden command with which a node starts a Hadoop container.
func YarnLaunchCommand() *cobra.Command {
	return &cobra.Command{
		Use:                launcher.Command + " COMMAND",
		Short:              "Run a YARN application's command in this container",
		Example:            "  weft " + launcher.Command + " 'echo $CONTAINER_ID 1> <LOG_DIR>/stdout'",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.ExactArgs(1),
		Run: func(cmd *cobra.Command, args []string) {
			exit, err := launcher.Run(cmd.Context(), args[0], os.Stdout, os.Stderr)
			if err != nil {
				fmt.Fprintln(os.Stderr, "weft:", err)
				exit = status.ExitNotPrepared
			}
			os.Exit(int(exit))
		},
	}
}
