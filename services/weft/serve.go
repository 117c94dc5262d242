package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/weft/internal/dev"
	"github.com/weftrm/weft/shared/resource"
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

func serveCommand(configPath *string) *cobra.Command {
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
		return usagef("name one of the services: %s", strings.Join(names, ", "))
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
	var node nodeFlags
	sections := centralSections
	if service.Name == auth.Web {
		sections = webSections
	}
	if service.Name == auth.Yarn {
		sections = yarnSections
	}
	if service.Name == auth.NodeManager {
		sections = nodeSections
		node.addTo(cmd)
		cmd.Example += " --name a --memory 48G --vcores 12 --resource gpu=2"
	}
	settings := addSettings(cmd, sections...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		sources := config.Sources{File: cmp.Or(*configPath, os.Getenv(serveConfigVariable)), Overrides: settings.overrides(cmd)}
		if sources.File == "" && len(sources.Overrides) == 0 {
			return usagef("give the cluster.yaml that weft init wrote, with --config or %s", serveConfigVariable)
		}
		if sources.Node, err = node.config(); err != nil {
			return err
		}
		cfg, err := sources.Load()
		if err != nil {
			return err
		}
		if err := cfg.Yarn.CheckGateway(); err != nil && service.Name == auth.Yarn {
			return usageError{err}
		}
		ctx, stop := untilStopSignal(cmd.Context())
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

// untilStopSignal ends the context at the first signal to stop. A second one ends the process.
func untilStopSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup, which catching it would undo
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(ctx, signals...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// nodeFlags give single entries of the tables node.resources and node.attributes.
type nodeFlags struct {
	memory, vcores     string
	others, attributes []string
}

func (f *nodeFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.attributes, "attribute", nil, "a fact that asks can require, as `KEY=VALUE`; may be repeated")
	flags.StringVar(&f.memory, "memory", "", "the `size` of memory that it offers (default: all of the machine's)")
	flags.StringVar(&f.vcores, "vcores", "", "the `number` of cores that it offers (default: all of the machine's)")
	flags.StringSliceVar(&f.others, "resource", nil, "a counted resource that it offers, as `name=count`; may be repeated")
}

func (f *nodeFlags) config() (config.Node, error) {
	size, err := parseCapacity(f.memory, f.vcores)
	if err != nil {
		return config.Node{}, err
	}
	if size.Others, err = parseCounted(f.others); err != nil {
		return config.Node{}, usageError{err}
	}
	if err := check.Resources(size.Proto()); err != nil {
		return config.Node{}, usagef("the node's size: %w", err)
	}
	attributes, err := parseLabels("", "attribute", f.attributes)
	if err != nil {
		return config.Node{}, usageError{err}
	}
	return config.Node{Attributes: attributes, Capacity: size}, nil
}

// parseCapacity leaves at zero what was not given, so zero itself is refused: it would mean the default.
func parseCapacity(memory, vcores string) (size resource.Size, err error) {
	if memory != "" {
		if size.Memory, err = resource.ParseMemory(memory); err != nil {
			return size, usagef("--memory: %w", err)
		}
	}
	if vcores != "" {
		if size.VCores, err = resource.ParseCores(vcores); err != nil {
			return size, usagef("--vcores: %w", err)
		}
	}
	if memory != "" && size.Memory == 0 || vcores != "" && size.VCores == 0 {
		return size, usagef("a node's --memory and --vcores must be more than 0")
	}
	return size, nil
}
