package runcmd

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/mpi"
)

// MPIRankCommand returns the hidden command that is the first process of each container of an MPI job.
func MPIRankCommand() *cobra.Command {
	return &cobra.Command{
		Use:                batchmaster.MPICommand + " PROGRAM ARG...",
		Short:              "Run one rank of an MPI job in this container; nodes start this, and people do not",
		Example:            "  weft run --mpi -n 4 --file ring -- ./ring",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// A signal for the rank goes to its whole group, and it may well have a handler.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
			member, err := mpi.FromEnvironment()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM)
			failure := member.Run(ctx, args)
			stop()
			if failure == nil {
				return nil
			} else if failure.Why != "" {
				fmt.Fprintln(os.Stderr, "weft:", failure.Why)
			}
			os.Exit(int(failure.Status))
			return nil
		},
	}
}

// warnOfMPI is for a gang whose members would each take themselves for a whole MPI job, and succeed.
func warnOfMPI(job *batch.Job) {
	if !job.Gang || job.MPI || job.Len() < 2 || len(job.Launch.Command) == 0 {
		return
	}
	if kind := mpi.LinkedWith(job.LocalCopy(job.Launch.Command[0])); kind != "" {
		cli.Note("%s is linked with %s, and under --gang each task is an MPI job of one rank; for one job of %d, use --mpi",
			cli.Plain(job.Launch.Command[0]), kind, job.Len())
	}
}
