package sbatch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
	"github.com/weftrm/weft/services/weft/internal/slurm/request"
)

const help = `Usage: sbatch [OPTIONS] [SCRIPT [ARG...]]
Submit a script to Weft as a job. With no SCRIPT, it is read from standard input.
Options come from #SBATCH lines, then from SBATCH_* variables, and then from the command line. The last one counts.

  -J, --job-name=NAME        -A, --account=NAME         --comment=TEXT
  -p, --partition=NAME       -q, --qos=QUEUE            -C, --constraint=FEATURE[&FEATURE]
  -t, --time=[D-]H:M:S       -b, --begin=TIME           -d, --dependency=afterok|afterany|aftercorr:ID, singleton
  -N, --nodes=N              -n, --ntasks=N             --ntasks-per-node=N, --ntasks-per-gpu=N
  -c, --cpus-per-task=N      --cpus-per-gpu=N           --exclusive
  --mem=SIZE                 --mem-per-cpu=SIZE         --mem-per-gpu=SIZE
  -G, --gpus=N               --gres=NAME:N              --gpus-per-node=N, --gpus-per-task=N
  -a, --array=1-9:2%3        -D, --chdir=DIR            --export=ALL|NONE|NAME[=VALUE],...
  -o, --output=PATTERN       -e, --error=PATTERN        -i, --input=PATTERN, --open-mode=append|truncate
  --signal=[B:]SIG[@SECS]    --requeue, --no-requeue    --wrap=COMMAND
  --parsable                 -W, --wait                 -Q, --quiet

Any other option of Slurm's is refused if it would change what runs, and otherwise gets a warning.

Example:
  sbatch --array=1-10 --time=30 --mem=2G --wrap 'echo task $SLURM_ARRAY_TASK_ID'
`

// options are those of one sbatch.
type options struct {
	*request.Request
	array                            string
	wrap                             *string
	parsable, quiet, wait, ignorePBS bool
	help, version                    bool
}

func newOptions() *options { return &options{Request: request.New()} }

func (o *options) table() getopt.Table {
	return slices.Concat(getopt.Table{
		getopt.Text("array", 'a', &o.array),
		{Long: "wrap", Takes: getopt.Value, Set: func(command string) error { o.wrap = &command; return nil }},
		getopt.Flag("requeue", 0, &o.Job.Requeue),
		{Long: "no-requeue", Set: func(string) error { o.Job.Requeue = false; return nil }},
		getopt.Flag("parsable", 0, &o.parsable),
		getopt.Flag("quiet", 'Q', &o.quiet),
		getopt.Flag("wait", 'W', &o.wait),
		getopt.Flag("ignore-pbs", 0, &o.ignorePBS),
		getopt.Flag("help", 'h', &o.help),
		getopt.Flag("usage", 0, &o.help),
		getopt.Flag("version", 'V', &o.version),
		o.Ignored("verbose", 'v', getopt.Nothing),
	}, o.Options())
}

// read sets the options of a script's directives, of the environment and of the command line, in that order.
func (o *options) read(d directives, args []string) error {
	table := o.table()
	rest, err := table.Parse(d.args)
	switch {
	case err != nil:
		return err
	case len(rest) > 0 && (rest[0] == "hetjob" || rest[0] == "packjob"):
		return errHeterogeneous
	case len(rest) > 0:
		return fmt.Errorf("Invalid directive found in batch script: %s", rest[0]) //nolint:staticcheck // Slurm's words
	}
	if err := request.FromEnvironment("SBATCH_", table); err != nil {
		return err
	}
	_, err = table.Parse(args)
	return err
}

var errHeterogeneous = errors.New("heterogeneous jobs are not supported by Weft")
