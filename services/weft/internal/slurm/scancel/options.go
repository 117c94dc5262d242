package scancel

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
	"github.com/weftrm/weft/services/weft/internal/slurm/hostlist"
	"github.com/weftrm/weft/services/weft/internal/slurm/jobs"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
)

const help = `Usage: scancel [OPTIONS] [JOB[_INDEX][.STEP]...]
Cancel jobs, or send them a signal. With no JOB and no --user, the options choose among your own jobs.

  -n, --name=NAME       -u, --user=USER, --me     -A, --account=NAME
  -p, --partition=NAME  -w, --nodelist=NODES      -t, --state=PENDING|RUNNING
  -s, --signal=SIGNAL   signal the job's steps, and do not cancel it
  -b, --batch           signal only the script's own process
  -f, --full            signal the script, what it has started, and the steps

Example:
  scancel 7 8_3 '9_[10-20]'
`

type options struct {
	query       jobs.Query
	me          bool
	state       jobs.State
	signal      syscall.Signal
	batch, full bool
}

func exitStatus(err error) int { return layout.ExitStatus(program, err) }

// filters reports whether anything but ids chooses the jobs.
func (o *options) filters() bool {
	q := &o.query
	return o.me || o.state != "" || len(q.Users)+len(q.Names)+len(q.Partitions)+len(q.Accounts)+len(q.Nodes) > 0
}

func (o *options) parse(args []string) error {
	q := &o.query
	// An empty value, as from a variable that is not set, must match no job. Left out, it would match them all.
	one := func(long string, short byte, to *[]string) getopt.Option {
		return getopt.Option{Long: long, Short: short, Takes: getopt.Value, Set: func(value string) error {
			if value == "" {
				return fmt.Errorf("--%s is empty", long)
			}
			*to = []string{value}
			return nil
		}}
	}
	table := slices.Concat(getopt.Table{
		one("name", 'n', &q.Names), one("jobname", 0, &q.Names), one("user", 'u', &q.Users), one("account", 'A', &q.Accounts),
		one("partition", 'p', &q.Partitions), one("nodelist", 'w', &q.Nodes),
		getopt.Flag("me", 0, &o.me), getopt.Flag("batch", 'b', &o.batch), getopt.Flag("full", 'f', &o.full),
		{Long: "state", Short: 't', Takes: getopt.Value, Set: o.setState},
		{Long: "signal", Short: 's', Takes: getopt.Value, Set: o.setSignal},
		layout.ClustersOption(jobs.ClusterName),
	}, layout.HelpOptions(help, 0), layout.Needless("ctld hurry/H quiet/Q verbose/v"), layout.Refused("interactive/i qos/q reservation/R sibling wckey"))
	err := layout.FromEnvironment(table, "SCANCEL_ACCOUNT=account SCANCEL_BATCH=batch SCANCEL_FULL=full SCANCEL_INTERACTIVE=interactive "+
		"SCANCEL_NAME=name SCANCEL_PARTITION=partition SCANCEL_QOS=qos SCANCEL_STATE=state SCANCEL_USER=user SCANCEL_WCKEY=wckey")
	if err != nil {
		return err
	}
	rest, err := table.ParseAll(args)
	if err != nil {
		return err
	}
	return o.finish(rest)
}

func (o *options) finish(lists []string) (err error) {
	q := &o.query
	for _, list := range lists {
		ids, err := slurm.ParseJobIDs(list)
		if err != nil || len(ids) == 0 {
			return fmt.Errorf("Invalid job id %s", list) //nolint:staticcheck // Slurm's words
		}
		q.IDs = append(q.IDs, ids...)
	}
	if len(q.IDs) == 0 && !o.filters() {
		return errors.New("No job identification provided") //nolint:staticcheck // Slurm's words
	}
	if len(q.Users) > 0 {
		q.Users[0] = jobs.UserName(q.Users[0])
	}
	if len(q.Nodes) > 0 {
		list := q.Nodes[0]
		if q.Nodes, err = hostlist.Expand(list); err == nil && len(q.Nodes) == 0 {
			return fmt.Errorf("%q names no node", list)
		}
	}
	return err
}

func (o *options) setState(text string) error {
	o.state, _ = jobs.ParseState(text)
	if !slices.Contains([]jobs.State{jobs.Pending, jobs.Running, "SUSPENDED"}, o.state) {
		return layout.Verbatim("Invalid job state specified: " + text + "\nValid job states are PENDING, RUNNING, and SUSPENDED")
	}
	return nil
}

func (o *options) setSignal(text string) error {
	signal, ok := slurm.ParseSignal(text)
	if !ok {
		return layout.Verbatim("Unknown job signal: " + text)
	}
	o.signal = signal
	return nil
}
