// Package squeue is Slurm's command of that name, which lists the jobs that wait or run.
package squeue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
	"github.com/weftrm/weft/services/weft/internal/slurm/hostlist"
	"github.com/weftrm/weft/services/weft/internal/slurm/jobs"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
	"github.com/weftrm/weft/shared/client"
)

const help = `Usage: squeue [OPTIONS]
List the jobs of a Weft cluster, and its other applications.

  -j, --jobs=IDS          only these jobs, such as 7,8_3
  -u, --user=USERS, --me  only theirs
  -n, --name=NAMES        only those with these names
  -p, --partition=NAMES   only those of these partitions
  -A, --account=NAMES     only those of these accounts
  -w, --nodelist=NODES    only those on these nodes
  -t, --states=STATES     only those in these states, or "all"; by default PENDING,RUNNING
  -r, --array             a line for each pending task of an array
  -o, --format=FORMAT     what to print, such as "%.18i %T"
  -O, --Format=FIELDS     the same by name, such as JobID,State:12
  -l, --long              print more
      --start             pending jobs, with when they start at the latest
  -S, --sort=LETTERS      the order, such as P,-t
  -h, --noheader          print no header

Example: squeue --me --states=pending`

const (
	usualFormat = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
	longFormat  = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
	startFormat = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
)

type options struct {
	jobs.Query
	ids, users, names, partitions, accounts, nodes, states string
	format, fields, sort                                   string
	me, noHeader, long, start                              bool
}

// Main runs the command, and returns its exit status.
func Main(ctx context.Context, args []string) int { return layout.ExitStatus("squeue", run(ctx, args)) }

func run(ctx context.Context, args []string) error {
	var o options
	if err := o.parse(args); err != nil {
		return err
	}
	now := time.Now()
	fields := fieldsAt(now)
	format, err := o.chooseFormat(fields)
	if err != nil {
		return err
	}
	order, err := fields.Order(cmp.Or(o.sort, "P,t,-p"))
	if err != nil {
		return err
	}
	states, err := parseStates(o.states)
	if err != nil {
		return err
	}
	o.Texts = format.Has("comment", "command", "workdir", "stdout", "stderr")
	o.WithCause = format.Has("reason", "reasonlist", "dependency", "starttime", "endtime") || strings.ContainsAny(o.sort, "rRSe")
	o.Live, o.LiveSince = states != nil && !slices.ContainsFunc(states, jobs.State.Ended), now.Add(-jobs.MinAge)
	return slurm.UseCluster(ctx, func(ctx context.Context, c *client.Client) error {
		rows, err := o.find(ctx, c, states)
		if err != nil {
			return err
		}
		slices.SortStableFunc(rows, order)
		if o.long && !o.noHeader {
			fmt.Println(layout.Heading(now))
		}
		return format.Print(!o.noHeader, rows)
	})
}

func (o *options) parse(args []string) error {
	named := false
	table := slices.Concat(getopt.Table{
		{Long: "jobs", Short: 'j', Takes: getopt.Optional, Set: func(list string) error { o.ids, named = list, true; return nil }},
		{Long: "format", Short: 'o', Takes: getopt.Value, Set: func(text string) error { o.format, o.fields = text, ""; return nil }},
		{Long: "Format", Short: 'O', Takes: getopt.Value, Set: func(text string) error { o.format, o.fields = "", text; return nil }},
		getopt.Text("user", 'u', &o.users), getopt.Text("users", 0, &o.users), getopt.Flag("me", 0, &o.me),
		getopt.Text("name", 'n', &o.names), getopt.Text("partition", 'p', &o.partitions), getopt.Text("account", 'A', &o.accounts),
		getopt.Text("nodelist", 'w', &o.nodes), getopt.Text("states", 't', &o.states), getopt.Text("sort", 'S', &o.sort),
		getopt.Flag("array", 'r', &o.EachTask), getopt.Flag("noheader", 'h', &o.noHeader), getopt.Flag("long", 'l', &o.long), getopt.Flag("start", 0, &o.start),
	}, layout.HelpOptions(help, 0), layout.Needless("all/a hide local"),
		layout.Refused("array-unique clusters/M federation iterate/i json licenses/L noconvert priority/P qos/q reservation/R sibling steps/s verbose/v yaml"))
	err := layout.FromEnvironment(table, "SQUEUE_ACCOUNT=account SQUEUE_ARRAY=array SQUEUE_FORMAT2=Format SQUEUE_FORMAT=format SQUEUE_NAMES=name "+
		"SQUEUE_PARTITION=partition SQUEUE_SORT=sort SQUEUE_STATES=states SQUEUE_USERS=user")
	if err != nil {
		return err
	}
	others, err := table.ParseAll(args)
	if err != nil {
		return err
	}
	if named && o.ids == "" && len(others) > 0 {
		o.ids, others = others[0], others[1:]
	}
	if len(others) > 0 {
		return fmt.Errorf("Unrecognized option: %s", others[0]) //nolint:staticcheck // Slurm's words
	}
	if o.start {
		o.states, o.sort = cmp.Or(o.states, "PD"), cmp.Or(o.sort, "S")
	}
	return o.readFilters()
}

func (o *options) readFilters() (err error) {
	if o.IDs, err = slurm.ParseJobIDs(o.ids); err != nil {
		return errors.New("Invalid job id: " + o.ids)
	}
	for _, name := range layout.List(o.users) {
		o.Users = append(o.Users, jobs.UserName(name))
	}
	o.Names, o.Partitions, o.Accounts = layout.List(o.names), layout.List(o.partitions), layout.List(o.accounts)
	o.Nodes, err = hostlist.Expand(o.nodes)
	return err
}

func (o *options) chooseFormat(fields layout.Fields[row]) (layout.Format[row], error) {
	switch {
	case o.fields != "":
		return fields.Long(o.fields)
	case o.start:
		return fields.Short(cmp.Or(o.format, startFormat))
	case o.long:
		return fields.Short(cmp.Or(o.format, longFormat))
	}
	return fields.Short(cmp.Or(o.format, usualFormat))
}

// parseStates returns nil for all.
func parseStates(list string) (states []jobs.State, _ error) {
	for _, text := range layout.List(cmp.Or(list, "PD,R")) {
		if strings.EqualFold(text, "all") {
			return nil, nil
		}
		state, ok := jobs.ParseState(text)
		if !ok {
			return nil, errors.New("Invalid job state specified: " + text)
		}
		states = append(states, state)
	}
	return states, nil
}

func (o *options) find(ctx context.Context, c *client.Client, states []jobs.State) ([]row, error) {
	if o.me {
		o.Users = []string{string(c.User())}
	}
	records, err := jobs.Find(ctx, c, o.Query)
	if err == nil && len(records) == 0 && len(o.IDs) == 1 {
		// Scripts that poll one job take this error to mean that it is long over.
		known, err := jobs.Find(ctx, c, jobs.Query{IDs: []slurm.JobID{{Number: o.IDs[0].Number}}, LiveSince: o.LiveSince})
		if err != nil || len(known) == 0 {
			return nil, cmp.Or[error](err, jobs.ErrUnknown)
		}
	}
	rows := make([]row, 0, len(records))
	for i := range records {
		if states == nil || slices.Contains(states, records[i].State) {
			rows = append(rows, &records[i])
		}
	}
	return rows, err
}
