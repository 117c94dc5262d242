package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/dev"
	"github.com/weftrm/weft/services/internal/auth"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/services/internal/host"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

var serviceSummaries = map[auth.Service]string{
	auth.Scheduler:       "Decide what runs where",
	auth.ResourceTracker: "Watch the nodes, and tell them what to run",
	auth.AppMaster:       "Serve the masters of applications",
	auth.HistoryWriter:   "Write and serve the history",
	auth.ClientAPI:       "Serve users, and store their files and output",
	auth.NodeManager:     "Run containers on this machine",
}

func serveCommand(configPath *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve NAME --config D/cluster.yaml",
		Short: "Run one service of a cluster",
		Long: `Serve runs one service of a cluster that weft init made. It waits for NATS, outlasts it, logs to
standard error, and stops cleanly on SIGTERM or Ctrl-C.`,
		Example: "  weft serve scheduler --config /srv/weft/cluster.yaml",
	}
	var names []string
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
		Use:     fmt.Sprintf("%s --config D/cluster.yaml", service.Name),
		Short:   serviceSummaries[service.Name],
		Example: fmt.Sprintf("  weft serve %s --config /srv/weft/cluster.yaml", service.Name),
		Args:    cobra.NoArgs,
	}
	var node nodeFlags
	if service.Name == auth.NodeManager {
		node.addTo(cmd)
		cmd.Example += " --name a --memory 48G --vcores 12 --resource gpu=2"
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *configPath == "" {
			return usagef("give the cluster.yaml that weft init wrote, with --config")
		}
		overrides, err := node.config()
		if err != nil {
			return err
		}
		cfg, err := host.LoadConfig(*configPath, overrides)
		if err != nil {
			return err
		}
		ctx, stop := untilStopSignal(cmd.Context())
		defer stop()
		return host.Run(ctx, service, cfg, host.NewLogger(cmd.ErrOrStderr(), zap.InfoLevel))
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

// nodeFlags take the place of the node section of cluster.yaml.
type nodeFlags struct {
	name, dir, rack    string
	memory, vcores     string
	partition          string
	others, attributes []string
}

func (f *nodeFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "", "the node's `name`, one of those given to weft init (default: this machine's)")
	flags.StringVar(&f.dir, "dir", "", "the `folder` for its containers (default: D/nodes/NAME)")
	flags.StringVar(&f.rack, "rack", "", "its `rack` (default: /default-rack)")
	flags.StringVar(&f.partition, "partition", "", "the `name` of its partition (default: none)")
	flags.StringArrayVar(&f.attributes, "attribute", nil, "a fact that asks can require, as `KEY=VALUE`; may be repeated")
	flags.StringVar(&f.memory, "memory", "", "the `size` of memory that it offers (default: all of the machine's)")
	flags.StringVar(&f.vcores, "vcores", "", "the `number` of cores that it offers (default: all of the machine's)")
	flags.StringSliceVar(&f.others, "resource", nil, "a counted resource that it offers, as `name=count`; may be repeated")
}

func (f *nodeFlags) config() (host.NodeConfig, error) {
	size, err := parseCapacity(f.memory, f.vcores)
	if err != nil {
		return host.NodeConfig{}, err
	}
	if size.Others, err = parseCounted(f.others); err != nil {
		return host.NodeConfig{}, usageError{err}
	}
	if err := check.Resources(size.Proto()); err != nil {
		return host.NodeConfig{}, usagef("the node's size: %w", err)
	}
	attributes, err := parseLabels(f.partition, "attribute", f.attributes)
	if err != nil {
		return host.NodeConfig{}, usageError{err}
	}
	return host.NodeConfig{Name: ids.Node(f.name), Dir: f.dir, Rack: f.rack, Partition: f.partition, Attributes: attributes, Capacity: size}, nil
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
