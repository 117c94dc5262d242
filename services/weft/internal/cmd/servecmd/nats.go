package servecmd

import (
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/natsserver"
)

// natsMonitorPort is where NATS prefers to serve its health and metrics, just below the services.
const natsMonitorPort = 4280

func serveNATSCommand(configPath *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nats --config DIR/nats/nats.conf",
		Short: "Run a NATS server, which stores the cluster's data and carries its messages",
		Long: `Run a NATS server, which stores the cluster's data, beside nats.conf, and carries its messages. A stock nats-server
can use the same file. Beyond loopback it requires TLS.`,
		Example: "  weft serve nats --config /srv/weft/nats/nats.conf",
		Args:    cobra.NoArgs,
	}
	settings := addSettings(cmd, "monitor")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *configPath == "" {
			return cli.Usagef("give the nats.conf that weft init wrote, with --config")
		}
		cfg, err := config.Sources{Overrides: settings.overrides(cmd)}.LoadMonitor()
		if err != nil {
			return err
		}
		ctx, stop := cli.UntilStopSignal(cmd.Context())
		defer stop()
		log, monitor := host.NewLogger(cmd.ErrOrStderr(), zap.InfoLevel), host.NewMonitor()
		stopListening, err := monitor.Listen(cfg, natsMonitorPort, log.Named("nats"))
		if err != nil {
			return err
		}
		defer stopListening()
		server, err := natsserver.Start(*configPath, log)
		if err != nil {
			return err
		}
		server.Report(monitor)
		select {
		case <-ctx.Done():
		case <-server.Done():
		}
		return server.Stop()
	}
	return cmd
}
