package servecmd

import (
	"fmt"
	"net"
	"slices"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/dev"
	"github.com/weftrm/weft/shared/client"
)

// DevCommand returns `weft dev`.
func DevCommand(configPath *string) *cobra.Command {
	var (
		options        dev.Options
		memory, vcores string
		queues, http   string
		hdfs           string
		port           uint16
	)
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Start a whole cluster on this machine, to try Weft",
		Long: `Run a whole cluster in one process, on loopback, until Ctrl-C. Other commands find it by themselves, or with
--config DIR/client.yaml. Started again, it continues where it stopped.`,
		Example: `  weft dev
  weft dev --dir /tmp/cluster --nodes 3 --memory 4G --vcores 2`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Dir, "dir", "", "keep the cluster in `DIR` (default: where other commands look)")
	flags.IntVar(&options.Nodes, "nodes", 1, "run `N` nodes")
	flags.StringVar(&memory, "memory", "", "give each node `SIZE` of memory (default: a share of the machine's)")
	flags.StringVar(&vcores, "vcores", "", "give each node `N` cores (default: a share of the machine's, plus 0.5 for masters)")
	flags.StringVar(&queues, "queues", "", "apply the queue `FILE` (default: keep the current queues)")
	flags.Uint16Var(&port, "port", 0, "`PORT` of NATS; 0 picks a free one, the same as last time if possible")
	flags.StringVar(&http, "http", "", "serve the web pages at `HOST:PORT`, or off (default: 127.0.0.1:8088, or any free port)")
	flags.BoolVar(&options.Yarn, "yarn", false, "run the Hadoop gateway, and write DIR/hadoop-conf; anyone on this machine can then act as you")
	settings := config.Settings()
	hdfsSetting := settings[slices.IndexFunc(settings, func(s config.Setting) bool { return s.Key == "yarn.hdfs" })]
	flags.StringVar(&hdfs, hdfsSetting.Flag, "", hdfsSetting.Help)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *configPath != "" {
			return cli.Usagef("dev takes no --config; give its folder with --dir")
		}
		if options.Nodes < 1 || options.Nodes > dev.MaxNodes {
			return cli.Usagef("--nodes must be from 1 to %d, not %d", dev.MaxNodes, options.Nodes)
		}
		if options.Capacity, err = cli.ParseCapacity(memory, vcores); err != nil {
			return err
		}
		if cmd.Flags().Changed("queues") {
			if options.Queues, err = queuefile.Load(queues); err != nil {
				return err
			}
		}
		options.Web = http != "off"
		if options.Web && http != "" {
			if options.Settings, err = webAddress(http); err != nil {
				return err
			}
		}
		if hdfs != "" {
			options.Settings = append(options.Settings, config.Override{Setting: hdfsSetting, Source: "--" + hdfsSetting.Flag, Text: hdfs})
		}
		options.Port, options.AnyPorts = int(port), port == 0 && cmd.Flags().Changed("port")
		return runDev(cmd, options)
	}
	return cmd
}

// webAddress makes settings of --http, so that it is checked as they are. With no host, that of the file stands.
func webAddress(address string) (settings []config.Override, err error) {
	name, port, err := net.SplitHostPort(address)
	if err != nil || port == "" {
		return nil, cli.Usagef("--http must be HOST:PORT, such as 127.0.0.1:8088, or off, not %.80q", address)
	}
	for _, s := range config.Settings() {
		if text := map[string]string{"web-host": name, "web-port": port}[s.Flag]; text != "" {
			settings = append(settings, config.Override{Setting: s, Source: "--http", Text: text})
		}
	}
	return settings, nil
}

func runDev(cmd *cobra.Command, options dev.Options) (err error) {
	ownDir := options.Dir != ""
	if !ownDir {
		if options.Dir, err = client.DefaultDir(); err != nil {
			return err
		}
	}
	ctx, stop := cli.UntilStopSignal(cmd.Context())
	defer stop()
	options.Log = host.NewLogger(cmd.ErrOrStderr(), zap.WarnLevel)
	cluster, err := dev.Start(ctx, options)
	if err != nil {
		if ctx.Err() != nil {
			return nil // it was told to stop, and has
		}
		return err
	}
	weft := "weft"
	if ownDir {
		weft += " --config " + cli.ShellWord(cluster.ClientConfig())
	}
	try := "  " + weft + " run -- echo hello\n"
	if options.Web {
		try += "  " + weft + " ui\n"
	}
	if options.Yarn {
		try += "  HADOOP_CONF_DIR=" + cli.ShellWord(cluster.HadoopConf()) + " spark-submit --master yarn job.py\n"
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "The cluster in %s is ready, and Ctrl-C stops it. In another terminal, try:\n\n%s\n", options.Dir, try)
	select {
	case <-ctx.Done():
	case <-cluster.Done():
	}
	return cluster.Stop()
}
