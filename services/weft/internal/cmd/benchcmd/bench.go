// Package benchcmd has `weft bench`.
package benchcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/bench"
	"github.com/weftrm/weft/services/weft/internal/cli"
)

// measurement is one subcommand of bench. Its function reads the values of the subcommand's flags.
type measurement struct {
	cmd *cobra.Command
	run func(ctx context.Context, serve []string) (any, error)
}

// Command returns `weft bench`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench [engine|grants|life|heartbeats]",
		Short: "Measure scheduling speed on this machine",
		Long: `Measure scheduling speed on a temporary cluster with simulated nodes and masters, and print the figures as JSON.
Credentials, history and syncing to disk are all on. With no subcommand it runs engine, grants and life, in about
two minutes.`,
		Example: "  weft bench",
		Args:    cobra.NoArgs,
	}
	profiles := cmd.PersistentFlags().String("profile", "", "write a CPU profile of each process to `DIR`")
	run := func(measurements ...measurement) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, _ []string) error { return runBench(cmd, *profiles, measurements) }
	}
	usual := []measurement{benchEngine(), benchGrants(), benchLife()}
	cmd.RunE = run(usual...)
	for _, m := range append(usual, benchHeartbeats()) {
		m.cmd.Args, m.cmd.RunE = cobra.NoArgs, run(m)
		cmd.AddCommand(m.cmd)
	}
	cmd.AddCommand(&cobra.Command{
		Use: "serve PART DIR", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			stop, err := bench.Profile(*profiles, args[0])
			if err != nil {
				return err
			}
			return errors.Join(bench.Serve(cmd.Context(), bench.Part(args[0]), args[1], os.Stdin, os.Stdout), stop())
		},
	})
	return cmd
}

func runBench(cmd *cobra.Command, profiles string, measurements []measurement) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	stopProfile, err := bench.Profile(profiles, "bench")
	if err != nil {
		return cli.Usagef("--profile: %w", err)
	}
	defer func() { err = errors.Join(err, stopProfile()) }()
	ctx, stop := cli.UntilStopSignal(cmd.Context())
	defer stop()
	results := map[string]any{}
	for _, m := range measurements {
		results[m.cmd.Name()], err = m.run(ctx, []string{self, "bench", "serve", "--profile=" + profiles})
		if err != nil {
			return fmt.Errorf("%s: %w", m.cmd.Name(), err)
		}
	}
	return (&cli.Format{JSON: true}).Print(results, nil)
}

func benchEngine() measurement {
	cmd := &cobra.Command{
		Use: "engine", Short: "Time the scheduler's decisions alone, in memory",
		Example: "  weft bench engine --nodes 1000",
	}
	nodes := countFlag(cmd, "nodes", 5000, 1, 100_000, "nodes, and twice as many requests")
	rounds := countFlag(cmd, "rounds", 3, 1, 1000, "rounds; the median is reported")
	return measurement{cmd, func(ctx context.Context, _ []string) (any, error) { return bench.Engine(ctx, *nodes, *rounds) }}
}

func benchGrants() measurement {
	cmd := &cobra.Command{
		Use: "grants", Short: "Time container requests until their grants are on disk and delivered",
		Example: "  weft bench grants --nodes 100 --asks 20000",
	}
	setup := setupFlags(cmd, 1000)
	asks := countFlag(cmd, "asks", 100_000, 1, 2_000_000, "requests, for one container each")
	samples := countFlag(cmd, "samples", 500, 1, 10_000, "single requests to time while idle")
	return measurement{cmd, func(ctx context.Context, serve []string) (any, error) {
		s := setup(serve)
		if most := s.Nodes * maxOnNode; *asks+*samples > most {
			return nil, cli.Usagef("these nodes hold %d containers; give more --nodes, or fewer --asks and --samples", most)
		}
		return bench.Grants(ctx, s, *asks, *samples)
	}}
}

// maxOnNode is the cluster's limit on the containers of one node.
const maxOnNode = 10_000

func benchLife() measurement {
	cmd := &cobra.Command{
		Use: "life", Short: "Time containers from their request until history records their end",
		Example: "  weft bench life --nodes 1000 --rate 3000",
	}
	setup, load := setupFlags(cmd, 32), loadFlags(cmd, time.Minute, 11_000)
	return measurement{cmd, func(ctx context.Context, serve []string) (any, error) { return bench.Life(ctx, setup(serve), load()) }}
}

func benchHeartbeats() measurement {
	cmd := &cobra.Command{
		Use: "heartbeats", Short: "Measure the resource tracker under many nodes and a light load",
		Example: "  weft bench heartbeats --nodes 2000",
	}
	setup, load := setupFlags(cmd, 10_000), loadFlags(cmd, 35*time.Second, 500) // longer than a node takes to expire
	return measurement{cmd, func(ctx context.Context, serve []string) (any, error) {
		return bench.Heartbeats(ctx, setup(serve), load())
	}}
}

func setupFlags(cmd *cobra.Command, usualNodes int) func(serve []string) bench.Setup {
	nodes := countFlag(cmd, "nodes", usualNodes, 1, 60_000, "simulated nodes; each needs a file descriptor")
	masters := countFlag(cmd, "masters", 8, 1, 1000, "simulated masters")
	return func(serve []string) bench.Setup { return bench.Setup{Nodes: *nodes, Masters: *masters, Command: serve} }
}

func loadFlags(cmd *cobra.Command, duration time.Duration, usualRate int) func() bench.Load {
	rate := countFlag(cmd, "rate", usualRate, 0, 10_000_000, "containers a second; 0 is unlimited")
	cmd.Flags().Func("duration", fmt.Sprintf("run the load for `DURATION` (default %v)", duration), func(text string) error {
		if (*cli.DurationFlag)(&duration).Set(text) != nil || duration == 0 {
			return errors.New("must be a time above 0, such as 10s")
		}
		return nil
	})
	return func() bench.Load { return bench.Load{Duration: duration, Rate: *rate} }
}

func countFlag(cmd *cobra.Command, name string, value, least, most int, what string) *int {
	cmd.Flags().Func(name, fmt.Sprintf("`N` %s (default %d)", what, value), func(text string) (err error) {
		if value, err = strconv.Atoi(text); err != nil || value < least || value > most {
			return fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		return nil
	})
	return &value
}
