// Package simcmd has `weft sim`.
package simcmd

import (
	"fmt"
	"runtime/debug"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/scheduler/sim"
	"github.com/weftrm/weft/services/scheduler/sim/report"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/services/weft/internal/cli"
)

// simGCPercent trades memory for time: a simulation makes much garbage, and has the process to itself.
const simGCPercent = 200

// Command returns `weft sim`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim FILE [--trace FILE]",
		Short: "Simulate a workload on the real scheduler, without a cluster",
		Long: `Run a scenario on the real scheduler with a virtual clock, and report the outcome. It needs no cluster. A scenario
looks like this:

  nodes:
    - {name: n, count: 4, resources: {memory: 8G, vcores: 8}}
  queues: [{name: prod, weight: 3}, {name: dev}]
  apps:
    - {name: a, queue: prod, tasks: [{count: 100, duration: 30s}]}
    - {name: b, queue: dev, tasks: [{count: 100, duration: 30s}]}
  events:
    - {at: 40s, lose_node: n0}`,
		Example: `  weft sim scenario.yaml --until 45s --html run.html
  weft sim cluster.yaml --trace day.swf.gz --load 90%`,
		Args: cobra.MaximumNArgs(1),
	}
	var options sim.Options
	format, input := cli.FormatFlag(cmd), simInputFlags(cmd)
	cmd.Flags().Func("until", "stop at the simulated `TIME`, such as 90s (default: when nothing more can happen)", func(text string) error {
		until, err := scenario.ParseTime(text)
		options.Until = &until
		return err
	})
	cmd.Flags().BoolVar(&options.Check, "check", false, "verify the scheduler's invariants after every step (slow)")
	html := cmd.Flags().String("html", "", "also write charts of the run to the web page `FILE`")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if read := append([]string{input.queues, input.nodes, input.trace}, args...); isOneOf(*html, read) {
			return cli.Usagef("--html would replace %s, which the simulation reads; give the page a name of its own", *html)
		}
		s, err := input.load(args, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		debug.SetGCPercent(simGCPercent)
		options.Course = *html != ""
		r, err := run(s, options)
		if err != nil {
			return err
		}
		// A long run keeps its report, though its page cannot be written.
		if err := format.Print(r, func(t *cli.Table) { printSim(t, r) }); err != nil || !options.Course {
			return err
		}
		return writeSimPage(*html, s.File, r)
	}
	return cmd
}

func printSimApps(t *cli.Table, r *report.Report) {
	t.Row("APP", "QUEUE", "STATE", "STARTED", "FINISHED", "RUNNING", "GRANTED", "PREEMPTED", "LOST", "REASON")
	for _, a := range r.Apps {
		t.Row(a.Name, a.Queue, a.State, simTime(a.Started), simTime(a.Finished), a.Running, a.Granted, a.Preempted, a.Lost, a.Reason)
	}
}

func printSim(t *cli.Table, r *report.Report) {
	if len(r.Apps) > maxSimRows {
		printSimSummary(t, r)
	} else {
		printSimApps(t, r)
	}
	t.Row()
	t.Row("time", simTime(&r.Time))
	t.Row("utilisation", fmt.Sprintf("%.1f%%", 100*r.Utilisation))
	t.Row("mean job", meanJob(r.MeanJob))
	t.Row("surplus", r.Surplus)
	if l := r.Locality; l != (report.Locality{}) {
		t.Row("locality", fmt.Sprintf("%d on a named node (%s), %d in a named rack or that of a named node, %d elsewhere", l.Node, nodeLocal(l), l.Rack, l.Any))
	}
	for _, refusal := range r.Refusals {
		t.Row("refused", fmt.Sprintf("line %d, at %s: %s", refusal.Line, simTime(&refusal.Time), refusal.Reason))
	}
}

func simTime(s *report.Seconds) string {
	if s == nil {
		return "-"
	}
	return strconv.FormatFloat(float64(*s), 'f', -1, 64) + "s"
}
