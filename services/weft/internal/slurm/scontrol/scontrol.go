// Package scontrol is Slurm's command of that name, as far as a user needs it.
package scontrol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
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

const help = `Usage: scontrol [-o] COMMAND
Show the jobs, nodes and partitions of a Weft cluster.

  show job [ID]          a job that waits, runs or has just ended; by default, all
  show node [NODES]
  show partition [NAME]
  show hostnames [LIST]  each node of a list such as n[1-4] on a line; by default, of $SLURM_JOB_NODELIST
  show hostlist NAMES    the reverse; with hostlistsorted, in order
  show config
  requeue ID             stop a running job, and run it again under the same id
  -o, --oneliner         print each on one line

Example: scontrol show job 7`

// elsewhere has the subcommands of Slurm's that are refused, each with the command that comes nearest, if one does.
var elsewhere = map[string]string{
	"update": "weft app move, weft app priority, weft node drain or weft node resume", "create": "weft queue apply or weft node drain --at",
	"delete": "weft queue apply or weft node resume", "reconfigure": "weft queue apply", "top": "weft app priority", "ping": "sinfo",
	"hold": "", "uhold": "", "release": "", "suspend": "", "resume": "", "requeuehold": "", "notify": "", "listpids": "", "pidinfo": "", "write": "",
	"reboot": "", "cancel_reboot": "", "shutdown": "", "takeover": "", "setdebug": "", "setdebugflags": "", "token": "", "wait_job": "", "completing": "",
}

// Main runs the command, and returns its exit status.
func Main(ctx context.Context, args []string) int {
	return layout.ExitStatus("scontrol", run(ctx, args))
}

func run(ctx context.Context, args []string) error {
	var s shower
	words, err := slices.Concat(getopt.Table{getopt.Flag("oneliner", 'o', &s.oneLine), layout.ClustersOption(jobs.ClusterName)},
		layout.HelpOptions(help, 'h'), layout.Needless("all/a details/d hide local quiet/Q"), layout.Refused("federation future/F sibling uid/u verbose/v"),
	).ParseAll(args)
	if err != nil {
		return err
	} else if len(words) == 0 {
		return errors.New("a command is needed, such as `scontrol show job`; reading commands from standard input is not supported on Weft")
	}
	command := strings.ToLower(words[0])
	switch instead, refused := elsewhere[command]; {
	case abbreviates(command, "show", 3):
		return s.show(ctx, words[1:])
	case command == "requeue":
		return requeue(ctx, words[1:])
	case refused && instead != "":
		return fmt.Errorf("scontrol %s is not supported on Weft; see %s", command, instead)
	case refused:
		return fmt.Errorf("scontrol %s is not supported on Weft", command)
	}
	return layout.Verbatim("invalid keyword: " + words[0])
}

func abbreviates(text, word string, least int) bool {
	return len(text) >= least && strings.HasPrefix(word, strings.ToLower(text))
}

// shower prints what `scontrol show` is asked for.
type shower struct{ oneLine bool }

func (s shower) show(ctx context.Context, words []string) error {
	if len(words) == 0 || len(words) > 2 {
		return errors.New("show takes what to show and at most one name, such as `scontrol show job 7`")
	}
	entity, name, _ := strings.Cut(words[0], "=")
	name = cmp.Or(name, strings.Join(words[1:], ""))
	var show func(context.Context, *client.Client, string) error
	switch {
	case abbreviates(entity, "hostnames", 5):
		return showHostnames(cmp.Or(name, os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_NODELIST")))
	case abbreviates(entity, "hostlistsorted", 5):
		return showHostlist(name, len(entity) > len("hostlist"))
	case abbreviates(entity, "config", 1):
		showConfig()
		return nil
	case abbreviates(entity, "jobs", 1), abbreviates(entity, "jobid", 1):
		show = s.jobs
	case abbreviates(entity, "nodes", 1), abbreviates(entity, "nodename", 1):
		show = s.nodes
	case abbreviates(entity, "partitions", 1), abbreviates(entity, "partitionname", 1):
		show = s.partitions
	default:
		return fmt.Errorf("scontrol show %s is not supported on Weft; it shows job, node, partition, hostnames, hostlist and config", entity)
	}
	return slurm.UseCluster(ctx, func(ctx context.Context, c *client.Client) error { return show(ctx, c, name) })
}

// print writes the lines of one job, node or partition.
func (s shower) print(out layout.Writer, lines []string) {
	between, after := "\n   ", "\n\n"
	if s.oneLine {
		between, after = " ", "\n"
	}
	for i, line := range lines {
		lines[i] = layout.Printable(line)
	}
	out.Text(strings.Join(lines, between) + after)
}

func showHostnames(list string) error {
	hosts, err := hostlist.Expand(list)
	if err != nil || len(hosts) == 0 {
		return cmp.Or(err, errors.New("host list is empty"))
	}
	fmt.Println(strings.Join(hosts, "\n"))
	return nil
}

func showHostlist(list string, sorted bool) error {
	if strings.HasPrefix(list, "/") {
		text, err := os.ReadFile(list)
		if err != nil {
			return err
		}
		list = string(text)
	}
	hosts, err := hostlist.Expand(list)
	if err != nil || len(hosts) == 0 {
		return cmp.Or(err, errors.New("host list is empty"))
	}
	if sorted {
		slices.SortFunc(hosts, layout.CompareNames)
	}
	fmt.Println(hostlist.Compress(hosts))
	return nil
}

// showConfig prints the settings that clients read. None of them can be changed.
func showConfig() {
	fmt.Println("Configuration data as of", layout.Time(time.Now(), ""))
	for _, setting := range [][2]any{
		{"ClusterName", jobs.ClusterName},
		{"DependencyParameters", "kill_invalid_depend"},
		{"MaxArraySize", slurm.MaxArrayIndex + 1},
		{"MinJobAge", fmt.Sprint(jobs.MinAge.Seconds(), " sec")},
		{"SLURM_VERSION", strings.TrimPrefix(slurm.Version, "slurm ")},
	} {
		fmt.Printf("%-23s = %v\n", setting[0], setting[1])
	}
}
