package slurmcmd

import (
	"context"
	"path/filepath"

	"github.com/weftrm/weft/services/weft/internal/slurm/sacct"
	"github.com/weftrm/weft/services/weft/internal/slurm/sbatch"
	"github.com/weftrm/weft/services/weft/internal/slurm/scancel"
	"github.com/weftrm/weft/services/weft/internal/slurm/scontrol"
	"github.com/weftrm/weft/services/weft/internal/slurm/sinfo"
	"github.com/weftrm/weft/services/weft/internal/slurm/squeue"
	"github.com/weftrm/weft/services/weft/internal/slurm/srun"
)

// programs has Slurm's commands by name. Each takes its arguments, and returns its exit status.
var programs = map[string]func(ctx context.Context, args []string) int{
	"sacct":    sacct.Main,
	"sbatch":   sbatch.Main,
	"scancel":  scancel.Main,
	"scontrol": scontrol.Main,
	"sinfo":    sinfo.Main,
	"squeue":   squeue.Main,
	"srun":     srun.Main,
}

// RunAs runs the command of Slurm's that a command line names, if it names one, and returns its exit status.
func RunAs(commandLine []string) (status int, named bool) {
	if len(commandLine) == 0 {
		return 0, false
	}
	program, named := programs[filepath.Base(commandLine[0])]
	if !named {
		return 0, false
	}
	return program(context.Background(), commandLine[1:]), true
}
