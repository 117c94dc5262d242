// Package servecmd has the commands that run services, `weft serve` and `weft dev`, and `weft health`, which checks one.
package servecmd

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/dev"
)

// served has each service's summary, and the port on which it prefers to serve its health and metrics.
var served = map[auth.Service]struct {
	summary string
	port    int
}{
	auth.Scheduler:       {"Decide what runs where", 4281},
	auth.ResourceTracker: {"Watch the nodes, and tell them what to run", 4282},
	auth.AppMaster:       {"Serve the masters of applications", 4283},
	auth.HistoryWriter:   {"Write and serve the history", 4284},
	auth.ClientAPI:       {"Serve users, and store their files and output", 4285},
	auth.NodeManager:     {"Run containers on this machine", 4286},
	auth.Web:             {"Serve the web pages and the HTTP API", 4287},
	auth.Yarn:            {"Serve Spark and other clients of Hadoop YARN", 4288},
}

// Command returns `weft serve`.
func Command(configPath *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve NAME --config D/cluster.yaml",
		Short: "Run one service of a cluster",
		Long: `Serve runs one service of a cluster that weft init made. It waits for NATS, outlasts it, logs to
standard error, and stops cleanly on SIGTERM or Ctrl-C.`,
		Example: "  weft serve scheduler --config /srv/weft/cluster.yaml",
	}
	// It hides the flag of the same name, whose defaults are for clients.
	cmd.PersistentFlags().StringVar(configPath, "config", "", "the `file` of its configuration")
	names := []string{"nats"}
	cmd.AddCommand(serveNATSCommand(configPath))
	for _, service := range dev.Services() {
		names = append(names, string(service.Name))
		cmd.AddCommand(serviceCommand(service, configPath))
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		return cli.Usagef("name one of the services: %s", strings.Join(names, ", "))
	}
	return cmd
}

func serviceCommand(service host.Service, configPath *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   fmt.Sprintf("%s --config D/cluster.yaml", service.Name),
		Short: served[service.Name].summary,
		Long: served[service.Name].summary + `.

A flag comes before its variable, and that before its key in the file. The file is the one of --config,
or else of $` + serveConfigVariable + `. Without one, flags and variables must say all.`,
		Example: fmt.Sprintf("  weft serve %s --config /srv/weft/cluster.yaml", service.Name),
		Args:    cobra.NoArgs,
	}
	var node cli.NodeFlags
	sections := centralSections
	if service.Name == auth.Web {
		sections = webSections
	}
	if service.Name == auth.Yarn {
		sections = yarnSections
	}
	if service.Name == auth.NodeManager {
		sections = nodeSections
		node.AddTo(cmd)
		cmd.Example += " --name a --memory 48G --vcores 12 --resource gpu=2"
	}
	settings := addSettings(cmd, sections...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		sources := config.Sources{File: cmp.Or(*configPath, os.Getenv(serveConfigVariable)), Overrides: settings.overrides(cmd)}
		if sources.File == "" && len(sources.Overrides) == 0 {
			return cli.Usagef("give the cluster.yaml that weft init wrote, with --config or %s", serveConfigVariable)
		}
		if sources.Node, err = node.Config(); err != nil {
			return err
		}
		cfg, err := sources.Load()
		if err != nil {
			return err
		}
		if err := cfg.Yarn.CheckGateway(); err != nil && service.Name == auth.Yarn {
			return cli.UsageError{Err: err}
		}
		ctx, stop := cli.UntilStopSignal(cmd.Context())
		defer stop()
		log, monitor := host.NewLogger(cmd.ErrOrStderr(), zap.InfoLevel), host.NewMonitor()
		stopListening, err := monitor.Listen(cfg.Monitor, served[service.Name].port, log.Named(string(service.Name)))
		if err != nil {
			return err
		}
		defer stopListening()
		return monitor.Run(ctx, service, cfg, log)
	}
	return cmd
}
