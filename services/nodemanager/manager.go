package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/weftrm/weft/internal/rpc"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/nodemanager/internal/devices"
	"github.com/weftrm/weft/services/nodemanager/internal/files"
	"github.com/weftrm/weft/services/nodemanager/internal/hdfs"
	"github.com/weftrm/weft/services/nodemanager/internal/health"
	"github.com/weftrm/weft/services/nodemanager/internal/image"
	"github.com/weftrm/weft/services/nodemanager/internal/keeper"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/ports"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/transfer"
)

const (
	// maxWaitingPushes bounds the pushes that wait for the loop. More are dropped, and a sync makes up for them.
	maxWaitingPushes = 4096

	// A manager that is stopping waits this long for each of: killed processes to go, the answer to
	// leave, and the cluster to take their output. What is left is on disk for the next manager.
	stopTimeout = 3 * time.Second
)

// Manager is the node manager.
type Manager struct {
	cfg        config.Config
	conn       *nats.Conn
	monitor    *host.Monitor
	metrics    metrics
	log        *zap.Logger
	link       *rpc.Conn
	route      transfer.Route
	shipper    *output.Shipper
	health     *health.Checker
	exits      *exitQueue
	ports      *ports.Pool
	frames     chan []byte // of streams, on their way from the keepers to the cluster
	containers containerSet
	successors successorQueue
	retained   retainedBytes
	goroutines sync.WaitGroup // the goroutines of containers

	contactTimeout time.Duration // tests set it, so that a busy machine does not pass for a cluster that is away

	removingApps sync.Map // the ids of applications whose folders are being removed

	firstSync sync.Once
	mayStart  chan struct{} // closed when containers may start

	// Run sets the rest.
	store      *store.Store
	launcher   *launcher
	keepers    *keeper.Keepers
	pushes     chan *nats.Msg
	reconnects chan nats.Status
}

// New returns a manager that has not touched its folder or the cluster.
func New(cfg config.Config, edge host.Edge, monitor *host.Monitor, log *zap.Logger) *Manager {
	log = log.With(zap.String("node", string(cfg.Node.Name)))
	link := bus.Node.Attach(edge.Conn, ids.Token(cfg.Node.Name), log)
	return &Manager{
		cfg: cfg, conn: edge.Conn, monitor: monitor, metrics: newMetrics(monitor.Metrics), log: log, link: link,
		shipper: output.NewShipper(link, cfg.Node.RoomWait, log), exits: newExitQueue(), containers: newContainerSet(), mayStart: make(chan struct{}),
		health: health.New(cfg.Node.Health, cfg.Node.Dir, log), contactTimeout: contactTimeout, ports: ports.NewPool(),
		frames: make(chan []byte, maxWaitingFrames),
	}
}

// Run serves until ctx ends or the cluster refuses the node. What then becomes of its containers is a setting.
func (m *Manager) Run(ctx context.Context) (err error) {
	host.ExpectBulk()
	if m.store, err = store.Open(m.cfg.Node.Dir); err != nil {
		return host.BadFolder(fmt.Errorf("open the node's folder: %w", err))
	}
	defer m.store.Close()
	defer m.route.Close()
	defer m.health.Start(ctx)()
	if m.launcher, err = m.newLauncher(ctx); err != nil {
		return err
	}
	m.exposeWaits()
	defer background(ctx, m.launcher.accounts.WatchDirectories)()
	node := m.cfg.Node
	options := keeper.Options{Dir: m.store.KeepersDir(), Watch: node.Limits == config.LimitsWatch, Abandon: node.OnStop == config.OnStopAbandon}
	options.Guarded, options.OnFrame = m.launcher.gpus.Sample(), m.queueFrame
	var running []*keeper.Task
	if m.keepers, running, err = keeper.Open(ctx, options, m.log); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	defer func() { err = errors.Join(err, m.keepers.Close()) }()

	m.pushes = make(chan *nats.Msg, maxWaitingPushes)
	sub, err := m.conn.ChanSubscribe(bus.PushSubject(m.cfg.Node.Name), m.pushes)
	if err != nil {
		return fmt.Errorf("subscribe to pushes: %w", err)
	}
	defer func() { _ = sub.Unsubscribe() }() // fails only on a closed connection
	m.reconnects = m.conn.StatusChanged(nats.CONNECTED)
	defer m.conn.RemoveStatusListener(m.reconnects)

	// The lifetime outlasts ctx, since heartbeats and output must go on while the containers are stopped.
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	var shipping sync.WaitGroup
	shipping.Go(func() { m.shipper.Run(lifetime) })
	go m.passFrames(lifetime) // not waited for, since a keeper that hangs would hold it until the link is closed
	defer func() {
		if node.OnStop != config.OnStopKeep {
			m.stopContainers(lifetime) // those that it took back, if it never registered
		}
		end()
		shipping.Wait()
		m.awaitGoroutines()
	}()

	if err := m.recoverContainers(lifetime, running); err != nil {
		return fmt.Errorf("take over from the last node manager: %w", err)
	}
	defer background(ctx, m.renewMasters)()
	for ctx.Err() == nil {
		if err := m.serve(ctx, lifetime); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func (m *Manager) newLauncher(ctx context.Context) (l *launcher, err error) {
	l = &launcher{gpus: m.findGPUs(ctx), driver: devices.Libraries(), link: m.link, store: m.store}
	l.cfg = m.cfg
	if l.accounts, err = m.openAccounts(ctx); err != nil {
		return nil, err
	}
	if m.cfg.Node.RunAs.Switches() {
		err := m.tryMounts()
		l.mounts = err == nil
		if err != nil {
			m.log.Warn("this manager may not mount, so containers share /tmp and /dev/shm; each still has its own TMPDIR", zap.Error(err))
		}
	}
	if l.binary, err = m.shareProgram(); err != nil {
		return nil, fmt.Errorf("find this program's own file: %w", err)
	}
	if l.cache, err = files.Open(m.store.CacheDir(), m.cfg.Node.FileCache.Bytes(), m.link, &m.route, hdfs.New(m.cfg.Yarn.HDFS, hdfs.DefaultTimeouts)); err != nil {
		return nil, fmt.Errorf("open the node's file cache: %w", err)
	}
	if m.cfg.Node.Images {
		if _, err := image.Describe(ctx); err != nil {
			return nil, fmt.Errorf("node.images is set, but Docker does not answer: %w", err)
		}
	}
	return l, nil
}

// serve lasts for one registration. No container is running when it returns, unless ctx has ended.
func (m *Manager) serve(ctx, lifetime context.Context) error {
	s, err := m.register(ctx)
	if err != nil {
		return err
	}
	m.monitor.Ready()
	stopHeartbeats := background(lifetime, func(ctx context.Context) { m.sendHeartbeats(ctx, s) })
	defer stopHeartbeats()
	stopReporting := background(lifetime, func(ctx context.Context) { s.stale <- m.report(ctx, s) })
	defer stopReporting()

	err = m.processOrders(ctx, lifetime, s)
	queued := m.returnSuccessors()
	if errors.Is(err, apierr.Stale) {
		// The cluster counts this node's room as free as soon as it registers again.
		m.log.Warn("the cluster gave this node up as lost; stopping its containers to join again", zap.Error(err))
		_ = m.containers.stopAll(ctx, errExpired) // it fails if the manager is stopping
		return nil
	}
	if m.cfg.Node.OnStop == config.OnStopKeep && (m.containers.busy() || len(m.appsWithFolders()) > 0) {
		m.log.Info("stopping; the containers go on, and are lost unless a manager is back before the node expires")
		m.awaitReturn(queued)
		m.sendHeartbeat(s, true)
		return nil
	}
	// An end that was reported from here on would have its room granted again, to a container that never runs.
	stopReporting()
	m.stopContainers(lifetime)
	leaving, cancel := context.WithTimeout(lifetime, stopTimeout)
	defer cancel()
	if err := m.leave(leaving, s); err != nil && !errors.Is(err, apierr.Stale) {
		m.log.Warn("could not tell the cluster that this node leaves; it will expire", zap.Error(err))
	}
	stopHeartbeats()
	m.awaitGoroutines()
	return nil
}

func (m *Manager) stopContainers(lifetime context.Context) {
	ctx, cancel := context.WithTimeout(lifetime, m.cfg.Node.KillGrace+stopTimeout)
	defer cancel()
	if m.containers.stopAll(ctx, errManagerStopped) != nil {
		m.log.Error("some containers' processes have outlived SIGKILL")
	}
}

// awaitGoroutines gives up after stopTimeout, since a process or a disk can hang for good.
func (m *Manager) awaitGoroutines() {
	done := make(chan struct{})
	go func() {
		m.goroutines.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(stopTimeout):
		m.log.Warn("stopping before every container is cleared away; the next manager on this folder will do the rest")
	}
}
