// Package sacct is Slurm's command of that name, which reports on jobs for as long as history has them.
package sacct

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
	"github.com/weftrm/weft/services/weft/internal/slurm/hostlist"
	"github.com/weftrm/weft/services/weft/internal/slurm/jobs"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
	"github.com/weftrm/weft/shared/client"
)

const help = `Usage: sacct [OPTIONS]
Report on the jobs of a Weft cluster, and its other applications. By default, on yours since midnight.

  -j, --jobs=IDS               only these jobs, such as 7,8_3, of any time and user
  -u, --user=USERS             only theirs
  -a, --allusers               everybody's
      --name=NAMES             only those with these names
  -r, --partition=NAMES        only those of these partitions
  -A, --accounts=NAMES         only those of these accounts
  -N, --nodelist=NODES         only those that ran on these nodes
  -S, --starttime=TIME         only those that had not ended by then, such as 2026-03-01 or now-2days
  -E, --endtime=TIME           only those that were submitted by then
  -s, --state=STATES           only those that were in one of these states between the two
  -X, --allocations            leave out the step "batch"
  -D, --duplicates             a line for each start of a job that was requeued
      --array                  a line for each pending task of an array
  -o, --format=FIELDS          what to print, such as JobID,JobName%30
  -e, --helpformat             list the fields
  -b, --brief                  print JobID,State,ExitCode
  -p, --parsable               put | after each value
  -P, --parsable2              put | between values
      --delimiter=TEXT         use this in place of |
  -n, --noheader               print no header

Example: sacct -X -j 7 -o JobID,State,ExitCode,Elapsed`

const usualFormat = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"

type options struct {
	jobs.Query
	users, states, format                      []string
	from, to, nodes, delimiter                 string
	allUsers, noSteps, noHeader, listFields    bool
	parsable, parsableWithoutTrailingDelimiter bool
}

// Main runs the command, and returns its exit status.
func Main(ctx context.Context, args []string) int { return layout.ExitStatus("sacct", run(ctx, args)) }

func run(ctx context.Context, args []string) error {
	var o options
	if err := o.parse(args); err != nil {
		return err
	}
	now := time.Now()
	if o.listFields {
		for _, f := range fieldsAt(now) {
			fmt.Println(f.name)
		}
		return nil
	}
	t, err := o.chooseTable(now)
	if err != nil {
		return err
	}
	w, err := o.chooseWindow(now)
	if err != nil {
		return err
	}
	o.LiveSince, o.Texts, o.WithCause = w.from, t.has("Comment", "WorkDir"), t.has("Reason")
	return slurm.UseCluster(ctx, func(ctx context.Context, c *client.Client) error {
		if o.allUsers {
			o.Users = nil
		} else if len(o.Users) == 0 && len(o.IDs) == 0 {
			o.Users = []string{string(c.User())}
		}
		records, err := jobs.Find(ctx, c, o.Query)
		if err != nil {
			return err
		}
		return o.print(t, &w, records)
	})
}

func (o *options) parse(args []string) error {
	o.delimiter = "|"
	others, err := slices.Concat(getopt.Table{
		{Long: "jobs", Short: 'j', Takes: getopt.Value, Set: o.addJobs},
		{Long: "brief", Short: 'b', Set: func(string) error { o.format = append(o.format, "JobID", "State", "ExitCode"); return nil }},
		layout.ListOption("format", 'o', &o.format), layout.ListOption("fields", 0, &o.format), getopt.Flag("helpformat", 'e', &o.listFields),
		layout.ListOption("user", 'u', &o.users), layout.ListOption("uid", 0, &o.users), getopt.Flag("allusers", 'a', &o.allUsers),
		layout.ListOption("name", 0, &o.Names), layout.ListOption("partition", 'r', &o.Partitions), layout.ListOption("accounts", 'A', &o.Accounts),
		layout.ListOption("state", 's', &o.states), getopt.Text("starttime", 'S', &o.from), getopt.Text("endtime", 'E', &o.to), getopt.Text("nodelist", 'N', &o.nodes),
		getopt.Flag("allocations", 'X', &o.noSteps), getopt.Flag("duplicates", 'D', &o.EveryRun), getopt.Flag("array", 0, &o.EachTask),
		getopt.Flag("parsable", 'p', &o.parsable), getopt.Flag("parsable2", 'P', &o.parsableWithoutTrailingDelimiter),
		getopt.Text("delimiter", 0, &o.delimiter), getopt.Flag("noheader", 'n', &o.noHeader), layout.ClustersOption(jobs.ClusterName),
	}, layout.HelpOptions(help, 'h'), layout.Needless("allclusters/L local"),
		layout.Refused("associations/x batch-script/B completion/c constraints/C env-vars federation file/f flags/F gid/g group json long/l ncpus/I nnodes/i "+
			"noconvert qos/q reason/R timelimit-max/K timelimit-min/k truncate/T units use-local-uid verbose/v wckeys/W whole-hetjob yaml"),
	).ParseAll(args)
	if err != nil {
		return err
	} else if len(others) > 0 {
		return fmt.Errorf("unknown arguments: %q", others)
	}
	for _, name := range o.users {
		o.Users = append(o.Users, jobs.UserName(name))
	}
	o.Nodes, err = hostlist.Expand(o.nodes)
	return err
}

func (o *options) addJobs(list string) error {
	named, err := slurm.ParseJobIDs(list)
	if err != nil {
		return layout.Verbatim("sacct: fatal: Bad job/step specified: " + list)
	}
	o.IDs = append(o.IDs, named...)
	return nil
}

func (o *options) chooseTable(now time.Time) (t *table, err error) {
	t = &table{trailing: o.parsable}
	if o.parsable || o.parsableWithoutTrailingDelimiter {
		t.delimiter = cmp.Or(o.delimiter, "|")
	}
	if len(o.format) == 0 {
		o.format = layout.List(cmp.Or(os.Getenv("SACCT_FORMAT"), usualFormat))
	}
	t.columns, err = parseColumns(fieldsAt(now), o.format)
	if t.has("JobIDRaw") {
		t.shortenStates()
	}
	return t, err
}

func (o *options) print(t *table, w *window, records []jobs.Record) error {
	type part struct {
		job  int32
		step string
	}
	named := map[part]bool{}
	for _, id := range o.IDs {
		named[part{id.Number, id.Step}] = true
	}
	out := layout.NewWriter()
	if !o.noHeader {
		t.printHeader(out)
	}
	for i := range records {
		r := &records[i]
		if !w.holds(r) {
			continue
		}
		whole := len(named) == 0 || named[part{r.App.ID.Number, ""}]
		if whole {
			t.printLine(out, "+", func(f *field) string { return f.job(r) })
		}
		if !o.noSteps && r.Slurm && !r.Start.IsZero() && (whole || named[part{r.App.ID.Number, "batch"}]) {
			t.printLine(out, "+", func(f *field) string { return f.step(r) })
		}
	}
	return out.Flush()
}
