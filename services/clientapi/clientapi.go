// Package clientapi is the service that users talk to. It turns their requests into commands, reports
// from the state, and passes files and output between them and the nodes. Any number of copies may run.
package clientapi

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/service/wake"
	"github.com/weftrm/weft/services/internal/store/blobs"
	"github.com/weftrm/weft/services/internal/store/ceilings"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/ids"
)

// Service is one copy of the service.
type Service struct {
	config  config.Config
	core    host.Core
	edge    host.Edge
	monitor *host.Monitor
	log     *zap.Logger

	journal          journal.Edge
	roles            *roles.Follower
	ceilings         *ceilings.Store
	ended            wake.Set[ids.App]
	emptied          wake.Set[ids.Node]
	store            *storage.Store
	listChunks       chunkCache
	revokedSubmitted chan struct{} // a revoked user's application has been submitted
	tables           tables
	boards           boards
	judgementDue     chan struct{} // see [Service.judgeInherited]
}

// New starts nothing.
func New(cfg config.Config, core host.Core, edge host.Edge, monitor *host.Monitor, log *zap.Logger) *Service {
	return &Service{
		config: cfg, core: core, edge: edge, monitor: monitor, log: log, revokedSubmitted: make(chan struct{}, 1), judgementDue: make(chan struct{}, 1),
	}
}

// Run serves until ctx ends or the journal cannot be followed.
func (s *Service) Run(ctx context.Context) error {
	host.ExpectBulk()
	j, err := journal.Open(ctx, s.core.JS, s.config.Replicas, s.log)
	if err != nil {
		return err
	}
	if s.ceilings, err = ceilings.Open(ctx, s.core.JS, s.config.Replicas, s.log); err != nil {
		return err
	}
	if s.roles, err = roles.Follow(ctx, auth.Folder(s.config.Credentials).Roles(), s.core.JS, s.config.Replicas, s.log); err != nil {
		return err
	}
	defer s.roles.Stop()
	options := storage.Options{Replicas: s.config.Replicas, Limits: s.config.Storage, Users: s.roles.Users}
	if location := s.config.Storage.Blobs; location != "" {
		if options.S3, err = blobs.OpenS3(location); err != nil {
			return host.BadFile(fmt.Errorf("storage.blobs: %w", err))
		}
		defer options.S3.Close()
	}
	if s.store, err = storage.Open(ctx, s.core.JS, options, s.log); err != nil {
		return err
	}
	s.exposeMetrics()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.store.Run(ctx) })
	group.Go(func() error {
		return journal.RunEdge(ctx, j, journal.Observer{Loaded: s.loaded, Event: s.observe}, s.serve)
	})
	return group.Wait()
}

func (s *Service) serve(ctx context.Context, edge journal.Edge) error {
	s.journal = edge
	server := bus.NewServer(ctx, s.edge.Conn, "clientapi", s.monitor.Metrics, s.log)
	s.serveStreams(server)
	bus.Route(server, bus.Node, "file-get", s.getFile)
	bus.Route(server, bus.Node, "result-put", s.putResult)
	bus.Route(server, bus.Node, "log-put", s.putLog)
	bus.Route(server, bus.Client, "submit", s.submit)
	bus.Route(server, bus.Client, "cluster-show", s.showCluster, bus.EmptyBody)
	bus.Route(server, bus.Client, "app-reserve", s.reserveApp)
	bus.Route(server, bus.Client, "app-show", s.showApp)
	bus.Route(server, bus.Client, "app-list", s.listApps, bus.EmptyBody)
	bus.Route(server, bus.Client, "app-dependents", s.listDependents)
	bus.Route(server, bus.Client, "app-pipeline", s.showPipeline)
	bus.Route(server, bus.Client, "task-list", s.listTasks)
	bus.Route(server, bus.Client, "app-kill", s.killApp)
	bus.Route(server, bus.Client, "task-kill", s.killTasks)
	bus.Route(server, bus.Client, "attempt-fail", s.failAttempt)
	bus.Route(server, bus.Client, "app-move", s.moveApp)
	bus.Route(server, bus.Client, "app-priority", s.setPriority)
	bus.Route(server, bus.Client, "queue-apply", s.applyQueues)
	bus.Route(server, bus.Client, "queue-config", s.queueConfig, bus.EmptyBody)
	bus.Route(server, bus.Client, "queue-list", s.listQueues, bus.EmptyBody)
	bus.Route(server, bus.Client, "file-has", s.hasFile)
	bus.Route(server, bus.Client, "file-put", s.putFile)
	bus.Route(server, bus.Client, "kept-list", s.listKept)
	bus.Route(server, bus.Client, "kept-read", s.readKept)
	bus.Route(server, bus.Client, "kept-history", s.readArchive)
	bus.Route(server, bus.Client, "files-list", s.listFiles, bus.EmptyBody)
	bus.Route(server, bus.Client, "files-remove", s.removeFiles)
	bus.Route(server, bus.Client, "files-quota", s.setQuota)
	bus.Route(server, bus.Client, "log-read", s.readLog)
	bus.Route(server, bus.Client, "node-list", s.listNodes, bus.EmptyBody)
	bus.Route(server, bus.Client, "node-show", s.showNode)
	bus.Route(server, bus.Client, "node-drain", s.drainNode)
	bus.Route(server, bus.Client, "node-resume", s.resumeNode)
	bus.Route(server, bus.Client, "node-set", s.setNode)
	server.Go(s.serveTasks)
	server.Go(s.serveUpstreams)
	server.Go(s.judgeInherited)
	server.Go(s.sweep)
	server.Go(s.archiveHistory)
	s.serveRevocations(server)
	s.monitor.Ready()
	return server.Wait()
}

func (s *Service) loaded(*state.State, *journalpb.SnapshotHead) {
	s.ended.WakeAll()
	s.emptied.WakeAll()
	s.tables.clear()
	s.boards.clear()
	s.wakeJudge()
}

func (s *Service) observe(st *state.State, event *journalpb.Event, change state.Change) {
	s.noteJudgements(st, event, change.App)
	if node := change.Node; event.GetNodeChanged() != nil || node != nil && node.Drained() && node.Status() != weftv1.NodeState_DECOMMISSIONING {
		s.emptied.Wake(node.Name)
	}
	if event.GetAppSubmitted() != nil {
		s.noteSubmitted(change.App)
	}
	if event.GetAppEnded() != nil {
		s.ended.Wake(change.App.ID)
		for _, node := range change.FoldersOn {
			s.emptied.Wake(node.Name)
		}
	}
}

func (s *Service) caller(user ids.User) *journalpb.Caller {
	role := s.roles.Of(user)
	return &journalpb.Caller{User: string(user), Admin: role.Admin, Groups: role.Groups}
}

// read shows the state with all that any copy of any service has acknowledged.
func (s *Service) read(ctx context.Context, read func(*state.State) error) error {
	if err := s.journal.Sync(ctx); err != nil {
		return err
	}
	return s.journal.Read(read)
}
