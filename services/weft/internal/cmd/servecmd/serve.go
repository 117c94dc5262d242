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
	auth.Scheduler:       {"Run the scheduler, which decides what runs where", 4281},
	auth.ResourceTracker: {"Track the nodes, and tell them what to run", 4282},
	auth.AppMaster:       {"Serve applications' masters, and manage batches", 4283},
	auth.HistoryWriter:   {"Record history, and answer queries about it", 4284},
	auth.ClientAPI:       {"Serve users' requests, and store their files and output", 4285},
	auth.NodeManager:     {"Run containers on this machine", 4286},
	auth.Web:             {"Serve the web pages and the HTTP API", 4287},
	auth.Yarn:            {"Run the gateway for Spark and other Hadoop YARN clients", 4288},
}

// Command returns `weft serve`.
func Command(configPath *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve NAME --config DIR/cluster.yaml",
		Short: "Run one service of a cluster",
		Long: `Run one service of a cluster that weft init created. It waits for NATS, survives NATS restarts, logs to standard
error, and stops cleanly on SIGTERM or Ctrl-C.`,
		Example: "  weft serve scheduler --config /srv/weft/cluster.yaml",
	}
	// It hides the flag of the same name, whose defaults are for clients.
	cmd.PersistentFlags().StringVar(configPath, "config", "", "read the settings from `FILE`")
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
		Use:   fmt.Sprintf("%s --config DIR/cluster.yaml", service.Name),
		Short: served[service.Name].summary,
		Long: served[service.Name].summary + `.

A flag overrides its environment variable, which overrides the file. The file is that of --config or
$` + serveConfigVariable + `, and is optional if flags and variables give every setting.`,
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
