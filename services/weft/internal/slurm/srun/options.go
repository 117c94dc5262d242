package srun

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/agent"
	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
	"github.com/weftrm/weft/services/weft/internal/slurm/hostlist"
	"github.com/weftrm/weft/services/weft/internal/slurm/request"
)

const help = `Usage: srun [OPTIONS] PROGRAM [ARG...]

Run a program on the Weft cluster, show its output, and exit as it does. Inside a job, run it on that job's nodes.

  srun --mem=16G --gpus=1 --pty bash
  srun -n 4 --label hostname

  -n, --ntasks=N           run N copies; -N, -c, --ntasks-per-node, --mem, --gpus, -t and -p are as for sbatch
  -l, --label              start each line of output with its task's number
  -o, -e, -i FILE          write output or errors to a file, as for sbatch; read input from one
      --pty                give the first task this terminal
      --mpi=pmix|pmi2|none start the tasks as one MPI job; a program that is linked with MPI needs no option
  -K, --kill-on-bad-exit   stop all tasks when one fails
  -Q, --quiet              say nothing of waiting

Inside a job:
  -w, -x NODES; -r N       use only these of its nodes, or not these; pass over the first N
      --overlap            do not wait for CPUs or GPUs that other steps hold
  -O, --overcommit         allow more tasks than CPUs

"Moving from Slurm", in Weft's docs, says what differs.
`

type options struct {
	*request.Request
	step          agent.Step
	job           *agent.Inside // nil outside one
	help, version bool
}

// parse returns the command too.
func parse(job *agent.Inside, args []string) (*options, error) {
	o := &options{Request: request.New(), job: job}
	table := o.table()
	if job == nil { // inside one, these variables describe it
		if err := request.FromEnvironment("SLURM_", table); err != nil {
			return nil, err
		}
	}
	for _, v := range [][2]string{
		{"SLURM_MPI_TYPE", "mpi"},
		{"SLURM_LABELIO", "label"},
		{"SLURM_KILL_BAD_EXIT", "kill-on-bad-exit"},
		{"SLURM_OVERLAP", "overlap"},
		{"SRUN_CPUS_PER_TASK", "cpus-per-task"},
		{"SLURM_EXPORT_ENV", "export"},
		{"SRUN_EXPORT_ENV", "export"},
		{"SLURM_OPEN_MODE", "open-mode"},
	} {
		option, _ := table.Named(v[1])
		if value := os.Getenv(v[0]); value != "" && value != "0" {
			if err := option.Set(value); err != nil {
				return nil, fmt.Errorf("%w, in %s", err, v[0])
			}
		}
	}
	var err error
	if o.step.Command, err = table.Parse(args); err == nil && slices.Contains(o.step.Command, ":") {
		err = errors.New("heterogeneous jobs, with : between their parts, are not supported by Weft")
	}
	return o, err
}

// accepted returns an option that asks for what Weft does anyway.
func accepted(long string, short byte) getopt.Option {
	return getopt.Option{Long: long, Short: short, Set: func(string) error { return nil }}
}

func (o *options) table() getopt.Table {
	s := &o.step
	table := getopt.Table{
		getopt.Flag("help", 'h', &o.help),
		getopt.Flag("usage", 0, &o.help),
		getopt.Flag("version", 'V', &o.version),
		getopt.Flag("label", 'l', &s.Label),
		getopt.Flag("pty", 0, &s.Terminal),
		getopt.Flag("quiet", 'Q', &s.Quiet),
		getopt.Flag("overlap", 0, &s.Overlap),
		getopt.Flag("external-launcher", 0, &s.Overlap), // for the daemons of an mpirun
		{Long: "kill-on-bad-exit", Short: 'K', Takes: getopt.Optional, Set: func(value string) error {
			s.KillOnError = value != "0"
			return nil
		}},
		{Long: "mpi", Takes: getopt.Value, Set: o.setMPI},
		{Long: "cpu-bind", Takes: getopt.Value, Set: o.setBinding},
		{Long: "cpu_bind", Takes: getopt.Value, Set: o.setBinding},
		{Long: "jobid", Takes: getopt.Value, Set: o.checkJobID},
		accepted("exact", 0),
		accepted("unbuffered", 'u'),
		accepted("disable-status", 'X'),
		accepted("quit-on-interrupt", 0),
		accepted("verbose", 'v'),
		o.Ignored("slurmd-debug", 0, getopt.Value),
		o.Ignored("threads", 'T', getopt.Value),
		o.Ignored("resv-ports", 0, getopt.Optional),
		request.Refused("multi-prog", 0, getopt.Nothing, "choose the program by $SLURM_PROCID in a script"),
		request.Refused("bcast", 0, getopt.Optional, "put the program in a folder that nodes share"),
		request.Refused("immediate", 'I', getopt.Optional, ""),
		request.Refused("x11", 0, getopt.Optional, ""),
		request.Refused("preserve-env", 'E', getopt.Nothing, ""),
		request.Refused("no-allocate", 'Z', getopt.Nothing, ""),
		{Long: "wait", Short: 'W', Takes: getopt.Value, Set: func(value string) error {
			if value == "0" {
				return nil
			}
			return request.Refused("wait", 0, getopt.Value, "use --kill-on-bad-exit").Set(value)
		}},
	}
	for _, long := range []string{"prolog", "epilog", "task-prolog", "task-epilog", "het-group", "accel-bind"} {
		table = append(table, request.Refused(long, 0, getopt.Value, ""))
	}
	if o.job == nil {
		return slices.Concat(table, getopt.Table{request.Refused("relative", 'r', getopt.Value, "it is for a step inside a job")}, o.Options())
	}
	const ofJobs = "inside a job, give it to sbatch"
	return slices.Concat(table, getopt.Table{
		nodes("nodelist", 'w', &s.Only),
		nodes("exclude", 'x', &s.Exclude),
		getopt.Flag("overcommit", 'O', &s.Overcommit),
		{Long: "relative", Short: 'r', Takes: getopt.Value, Set: func(value string) error {
			n, err := strconv.ParseUint(value, 10, 16)
			if err != nil {
				return fmt.Errorf("--relative needs a number, and not %q", value)
			}
			s.Relative = int(n)
			return nil
		}},
		request.Refused("signal", 0, getopt.Value, ofJobs),
		request.Refused("begin", 'b', getopt.Value, ofJobs),
		request.Refused("dependency", 'd', getopt.Value, ofJobs),
		request.Refused("constraint", 'C', getopt.Value, ofJobs),
		request.Refused("ntasks-per-gpu", 0, getopt.Value, "for a step, give --ntasks"),
	}, o.Options())
}

func nodes(long string, short byte, to *[]string) getopt.Option {
	return getopt.Option{Long: long, Short: short, Takes: getopt.Value, Set: func(list string) (err error) {
		if strings.Contains(list, "/") {
			return fmt.Errorf("--%s with a file is not supported by Weft; give the nodes' names", long)
		}
		*to, err = hostlist.Expand(list)
		return err
	}}
}

func (o *options) setMPI(kind string) error {
	switch {
	case kind == "none":
		o.step.MPI = agent.MPINever
	case kind == "pmi2" || strings.HasPrefix(kind, "pmix"):
		o.step.MPI = agent.MPIAlways
	default:
		return fmt.Errorf("--mpi=%s is not supported by Weft; give pmix, pmi2 or none", kind)
	}
	return nil
}

// setBinding warns only of a binding. Snakemake asks for quiet about it in every job.
func (o *options) setBinding(list string) error {
	for word := range strings.SplitSeq(list, ",") {
		if !slices.Contains([]string{"q", "quiet", "v", "verbose", "no", "none"}, word) {
			o.Warn("--cpu-bind has no effect in Weft")
		}
	}
	return nil
}

func (o *options) checkJobID(text string) error {
	if id, err := slurm.ParseJobID(text); err == nil && o.job != nil && o.job.Is(id) {
		return nil
	}
	return request.Refused("jobid", 0, getopt.Value, "to run a command in a job from outside it, use: weft exec "+text+" -- COMMAND").Set(text)
}
