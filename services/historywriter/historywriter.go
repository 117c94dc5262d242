// Package historywriter is the service that turns the journal into start and finish records, and serves
// them. It follows the journal at its own pace, so neither it nor its readers can slow scheduling.
//
// It also takes the snapshots and purges the journal, since only it knows what history no longer needs. The snapshots
// carry its totals by month.
//
// Because it takes the snapshots, encoding a large state never holds up the scheduler.
package historywriter

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/historywriter/internal/ledger"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/service/wake"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
)

const (
	streamName    = streams.History
	subjectPrefix = streams.HistoryPrefix
)

// Service is one copy of the service.
type Service struct {
	config  config.Config
	core    host.Core
	edge    host.Edge
	audit   host.Audit
	monitor *host.Monitor
	log     *zap.Logger

	journal *journal.Journal
	ledger  *ledger.Ledger
	live    *liveApps
	indexer *indexer
	backlog backlog
	recent  recent
	written atomic.Uint64          // the last batch of the journal whose records are all stored
	end     atomic.Pointer[cursor] // of history, for the leader's readers
	stored  wake.Set[string]       // by application id, and "" for any progress
}

// New starts nothing.
func New(cfg config.Config, core host.Core, edge host.Edge, audit host.Audit, monitor *host.Monitor, log *zap.Logger) *Service {
	s := &Service{config: cfg, core: core, edge: edge, audit: audit, monitor: monitor, log: log, live: newLiveApps(), indexer: newIndexer()}
	promauto.With(monitor.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "weft_history_written_batch", Help: "The last batch of the journal whose records are all in history.",
	}, func() float64 { return float64(s.written.Load()) })
	promauto.With(monitor.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "weft_history_index_behind_records", Help: "The records of history that the index for queries has yet to read.",
	}, func() float64 { return float64(s.indexer.behind.Load()) })
	return s
}

// Run stands by and leads in turn, until ctx ends or the journal cannot be followed.
func (s *Service) Run(ctx context.Context) (err error) {
	if s.journal, err = journal.Open(ctx, s.core.JS, s.config.Replicas, s.log); err != nil {
		return err
	}
	if err := s.openStreams(ctx); err != nil {
		return err
	}
	l, err := lease.Open(ctx, s.core.JS, "historywriter", s.config.Timeouts.Lease, s.config.Replicas, s.log)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	batches := make(chan batch, 64) // when it is full, the follower waits
	s.backlog.batches = batches
	s.ledger = ledger.New(s.config.Storage.Journal.Bytes(), s.log)
	r := &recorder{out: batches, ledger: s.ledger, live: s.live, done: ctx.Done(), snapshots: snapshotSchedule{limit: int(s.config.Storage.Journal.Bytes())}, log: s.log}
	follower := journal.NewFollower(s.journal, journal.Observer{Ledger: s.ledger.Load, Loaded: r.loaded, Event: r.event, Batch: r.batch})
	group.Go(func() error { return follower.Run(ctx) })
	group.Go(func() error { s.keepIndex(ctx); return nil })
	group.Go(func() (err error) {
		s.monitor.Ready()
		for err == nil {
			err = lease.Standby(ctx, s.followLeader, func(ctx context.Context, stopFollowing func()) error {
				return l.LeadOnce(ctx, func(ctx context.Context, _ *lease.Tenure) error {
					stopFollowing()
					return s.lead(ctx)
				})
			})
		}
		return err
	})
	return group.Wait()
}

func (s *Service) openStreams(ctx context.Context) error {
	open := func(js jetstream.JetStream, cfg jetstream.StreamConfig) error {
		if _, err := streams.Ensure(ctx, js, cfg, s.log); err != nil {
			return err
		}
		return streams.Limit(ctx, js, streamName, s.config.Storage.History.Bytes(), s.config.Storage.HistoryAge, s.log)
	}
	err := open(s.core.JS, streams.Paged(streamName, subjectPrefix, s.config.Replicas))
	if err != nil {
		return err
	}
	// The auditors' copy can always be made again from the first, so it is not synced to disk.
	return open(s.audit.JS, jetstream.StreamConfig{
		Name: streamName, PersistMode: jetstream.AsyncPersistMode, AllowDirect: true,
		Mirror: &jetstream.StreamSource{Name: streamName, External: &jetstream.ExternalStream{
			APIPrefix: auth.MirrorAPIPrefix, DeliverPrefix: auth.MirrorDeliverPrefix,
		}},
	})
}

func (s *Service) lead(ctx context.Context) error {
	last, err := s.lastRecord(ctx)
	if err != nil {
		return err
	}
	end, err := s.journal.End(ctx)
	if err != nil {
		return err
	}
	if last.position.sequence > end {
		return fmt.Errorf("%w: it ends at batch %d, and history was written from batch %d", journal.ErrDamaged, end, last.position.sequence)
	}
	s.end.Store(&last)
	defer s.recent.clear()
	group, ctx := errgroup.WithContext(ctx)
	server := bus.NewServer(ctx, s.edge.Conn, "", s.monitor.Metrics, s.log)
	bus.Route(server, bus.Client, "history-read", s.read, bus.EmptyBody)
	s.routeQueries(server)
	group.Go(func() error { return s.write(ctx, last) })
	group.Go(func() error { return s.reportProgress(ctx) })
	group.Go(server.Wait)
	return group.Wait()
}
