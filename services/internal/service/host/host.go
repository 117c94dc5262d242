// Package host owns what every service needs in order to run: its log, its connections to NATS, its
// health and metrics, and its start and stop.
package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/dig"
	"go.uber.org/fx"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/delay"
	"github.com/weftrm/weft/services/internal/service/stall"
	"github.com/weftrm/weft/services/internal/transport/auth"
)

// stopTime is what a service gets to stop, beyond the grace period of its containers.
const stopTime = 30 * time.Second

// Service is something that [Run] can run. Its module may ask for a [config.Config], a *zap.Logger, a
// *[Monitor], and whichever of [Core], [Edge], [Audit], *[auth.MasterIssuer] and *[auth.TokenIssuer] its
// credentials allow.
type Service struct {
	Name   auth.Service
	Module fx.Option
	Stores bool // it reads the sizes in [config.Config.Storage], which must first be fitted to the disks of NATS

	Embedded *Embedded // nil unless NATS runs in this process
}

// Embedded is a NATS server in this process. Services reach it with no socket, and share one watch for stalls.
type Embedded struct {
	Server nats.InProcessConnProvider

	stalls stall.Watch
}

// Run builds the service and runs it until ctx ends or the service fails. It first waits for NATS.
// It returns nil only if ctx has ended and the service has stopped cleanly.
func Run(ctx context.Context, service Service, cfg config.Config, log *zap.Logger) error {
	return NewMonitor().Run(ctx, service, cfg, log)
}

// Run is [Run] for a service that reports to this monitor.
func (m *Monitor) Run(ctx context.Context, service Service, cfg config.Config, log *zap.Logger) error {
	running, stop := context.WithCancel(ctx)
	log = log.Named(string(service.Name))
	dialer := &dialer{service: service.Name, cfg: cfg, monitor: m, log: log, stalls: new(stall.Watch)}
	if e := service.Embedded; e != nil {
		dialer.server, dialer.stalls = e.Server, &e.stalls
	}
	defer dialer.close()
	defer stop()
	m.Require(func() error {
		if running.Err() != nil {
			return errors.New("it is stopping")
		}
		return nil
	})

	settings := fx.Supply(cfg)
	if service.Stores {
		settings = fx.Provide(func(core Core) (fitted config.Config, err error) {
			fitted = cfg
			fitted.Storage, err = fitStorage(running, core.JS, cfg, log)
			return fitted, err
		})
	}
	app := fx.New(
		fx.NopLogger,
		settings,
		fx.Supply(log, m, dialer.stalls, stopper(stop)),
		fx.Provide(
			func() (Core, error) { return dialer.core(running) },
			func() (Edge, error) { return dialer.edge(running) },
			func() (Audit, error) { return dialer.audit(running) },
			keyFile(auth.Folder(cfg.Credentials).MasterIssuer),
			keyFile(auth.Folder(cfg.Credentials).TokenIssuer),
		),
		service.Module,
	)
	// Start is never cut short, which would leave a loop with nobody to wait for it.
	err := app.Start(context.WithoutCancel(ctx))
	if err == nil {
		log.Info("started")
		<-running.Done()
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), cfg.Node.KillGrace+stopTime)
		defer cancel()
		err = app.Stop(stopping)
	}
	if err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		return fmt.Errorf("%s: %w", service.Name, badStores(cfg, dig.RootCause(err)))
	}
	log.Info("stopped")
	return nil
}

func keyFile[K any](read func() (K, error)) func() (K, error) {
	return func() (K, error) {
		key, err := read()
		return key, BadFile(err)
	}
}

// stopper makes [Run] stop its service. fx has its own, but to wait for that is to hand fx the
// process's signals, and services that share a process must stop in order.
type stopper func()

// Loop calls S.Run when the service starts. To stop, it cancels Run's context and waits for it, while
// the connections are still open. If Run returns before that, the service has failed.
func Loop[S interface{ Run(context.Context) error }]() fx.Option {
	return fx.Invoke(func(life fx.Lifecycle, service S, stalls *stall.Watch, stop stopper) {
		ctx, cancel := context.WithCancel(delay.WithOutage(context.Background(), stalls.Outage))
		result := make(chan error, 1)
		run := func() {
			err := service.Run(ctx)
			if err == nil && ctx.Err() == nil {
				err = errors.New("it stopped without being told to")
			}
			result <- err
			stop()
		}
		life.Append(fx.StartStopHook(func() { go run() }, func() error {
			cancel()
			return <-result
		}))
	})
}
