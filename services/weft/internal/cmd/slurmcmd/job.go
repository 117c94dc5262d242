package slurmcmd

import (
	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/agent"
)

// JobCommand returns the hidden command that is the first process of each container of a Slurm job.
// With arguments, it passes a request to that process.
func JobCommand() *cobra.Command {
	return &cobra.Command{
		Use:                slurm.JobCommand,
		Short:              "Run a Slurm job in this container; nodes start this, and people do not",
		Example:            "  sbatch job.sh",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return agent.Control(cmd.Context(), args)
			}
			status, err := agent.Run(cmd.Context())
			if status == 0 {
				return err
			} else if err != nil {
				cli.Note("%v", err)
			}
			return cli.ExitError(status)
		},
	}
}
