package simcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/services/scheduler/sim/trace"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/resource"
)

// simInput is the files that make a simulation, and how its trace is replayed.
type simInput struct {
	cmd                  *cobra.Command
	trace, queues, nodes string
	trace.Options
}

func simInputFlags(cmd *cobra.Command) *simInput {
	in := &simInput{cmd: cmd, Options: trace.Options{Model: trace.DefaultModel}}
	flags := cmd.Flags()
	flags.StringVar(&in.queues, "queues", "", "use the queue `FILE` instead of the scenario's queues")
	flags.StringVar(&in.nodes, "nodes", "", "add the nodes of the YARN SLS topology `FILE`; with --trace, no scenario is needed")
	flags.StringVar(&in.trace, "trace", "", "replay the jobs in `FILE`: a SWIM, YARN SLS or Standard Workload Format trace, optionally gzipped")
	flags.Func("format", "the trace's `FORMAT`: swim, sls or swf (default: from .tsv, .json or .swf)", func(text string) error {
		in.Format = trace.Format(strings.ToLower(text))
		if !slices.Contains([]trace.Format{trace.SWIM, trace.SLS, trace.SWF}, in.Format) {
			return errors.New("it is not swim, sls or swf")
		}
		return nil
	})
	flags.Func("load", "scale the trace's arrival times to demand this `SHARE` of the cluster, such as 90%", in.setLoad)
	flags.Func("block", "SWIM: input `SIZE` of one map task (default 128M)", func(text string) (err error) {
		if in.Model.Block, err = resource.ParseMemory(text); err == nil && in.Model.Block == 0 {
			return errors.New("it cannot be 0")
		}
		return err
	})
	flags.Func("task-time", "SWIM: `DURATION` of tasks, or a range (default 10s..30s)", in.setTaskTime)
	flags.IntVar(&in.Model.Users, "users", in.Model.Users, "SWIM: spread the jobs over `N` users, named u0, u1 and so on")
	flags.Uint64Var(&in.Model.Seed, "seed", in.Model.Seed, "SWIM: random `SEED` for task durations and block locations")
	return in
}

func (in *simInput) setLoad(text string) error {
	number, percent := strings.CutSuffix(text, "%")
	load, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		load /= 100
	}
	in.Load = load
	if err == nil && load > 0 && load <= 10 {
		return nil
	}
	return errors.New("it is not a share above 0 and up to 1000%, such as 90% or 0.9")
}

func (in *simInput) setTaskTime(text string) error {
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		to = from
	}
	shortest, err1 := scenario.ParseTime(from)
	longest, err2 := scenario.ParseTime(to)
	in.Model.Shortest, in.Model.Longest = shortest, longest
	if cmp.Or(err1, err2) != nil || longest < shortest {
		return errors.New("it is not a time such as 20s, or a rising range such as 10s..30s")
	}
	return nil
}

func (in *simInput) check(args []string) error {
	in.Format = cmp.Or(in.Format, trace.FormatOf(in.trace))
	switch {
	case len(args) == 0 && (in.nodes == "" || in.trace == ""):
		return errors.New("give a scenario file, or both --nodes and --trace")
	case in.trace != "" && in.Format == "":
		return fmt.Errorf("the name %q does not say what kind of trace it is; give --format swim, sls or swf", in.trace)
	case in.Model.Users < 1:
		return errors.New("--users must be 1 or more")
	}
	for _, name := range []string{"format", "load", "block", "task-time", "users", "seed"} {
		switch {
		case !in.cmd.Flags().Changed(name):
		case in.trace == "":
			return fmt.Errorf("--%s needs --trace", name)
		case in.Format != trace.SWIM && name != "format" && name != "load":
			return fmt.Errorf("--%s is only for SWIM traces", name)
		}
	}
	return nil
}

// load reads every file, and tells messages of whatever it did not take as it stands.
func (in *simInput) load(args []string, messages io.Writer) (sc *scenario.Scenario, err error) {
	if err := in.check(args); err != nil {
		return nil, cli.UsageError{Err: err}
	}
	tell := func(notes []trace.Note, err error) error {
		for _, note := range notes {
			fmt.Fprintln(messages, "weft:", cli.Plain(note.String()))
		}
		return err
	}
	if len(args) > 0 {
		sc, err = scenario.Load(args[0])
	} else {
		sc = &scenario.Scenario{File: in.trace}
		sc.Queues, err = new(queuefile.Document).Config(in.trace)
	}
	if err == nil && in.queues != "" {
		err = in.useQueues(sc, messages)
	}
	if err == nil && in.nodes != "" {
		err = tell(trace.AddNodes(sc, in.nodes))
	}
	if err == nil && in.trace != "" {
		err = tell(trace.Add(sc, in.trace, in.Options))
	}
	return sc, err
}

func (in *simInput) useQueues(sc *scenario.Scenario, messages io.Writer) error {
	config, err := queuefile.Load(in.queues)
	if err != nil {
		return err
	}
	if placed := sc.UseQueues(config); placed > 0 {
		fmt.Fprintf(messages, "weft: %s: applications left to the placement rules, since it lacks their queue: %d\n", cli.Plain(in.queues), placed)
	}
	return nil
}
