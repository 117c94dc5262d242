// Package historywriter is the service that turns the journal into start and finish records, and serves
// them. It follows the journal at its own pace, so neither it nor its readers can slow scheduling.
package historywriter

import (
	"context"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/auth"
	"github.com/weftrm/weft/services/internal/bus"
	"github.com/weftrm/weft/services/internal/host"
	"github.com/weftrm/weft/services/internal/journal"
	"github.com/weftrm/weft/services/internal/lease"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/services/internal/wake"
)

const (
	streamName    = "WEFT_HISTORY"
	subjectPrefix = "weft.history."

	typeHeader     = "Weft-Type"
	positionHeader = "Weft-Position"
)

// Service is one copy of the service.
type Service struct {
	config host.Config
	core   host.Core
	edge   host.Edge
	audit  host.Audit
	log    *zap.Logger

	journal *journal.Journal
	written atomic.Uint64    // the last batch of the journal whose records are all stored
	stored  wake.Set[string] // by application id, and "" for any progress
}

// New starts nothing.
func New(config host.Config, core host.Core, edge host.Edge, audit host.Audit, log *zap.Logger) *Service {
	return &Service{config: config, core: core, edge: edge, audit: audit, log: log}
}

// Run stands by and leads in turn, until ctx ends or the journal cannot be followed.
func (s *Service) Run(ctx context.Context) (err error) {
	if s.journal, err = journal.Open(ctx, s.core.JS, s.config.Replicas, s.log); err != nil {
		return err
	}
	_, err = streams.Ensure(ctx, s.core.JS, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subjectPrefix + ">"}, Replicas: s.config.Replicas,
		AllowDirect: true, AllowAtomicPublish: true,
	}, s.log)
	if err != nil {
		return err
	}
	// The auditors' copy can always be made again from the first, so it is not synced to disk.
	_, err = streams.Ensure(ctx, s.audit.JS, jetstream.StreamConfig{
		Name: streamName, PersistMode: jetstream.AsyncPersistMode, AllowDirect: true,
		Mirror: &jetstream.StreamSource{Name: streamName, External: &jetstream.ExternalStream{
			APIPrefix: auth.MirrorAPIPrefix, DeliverPrefix: auth.MirrorDeliverPrefix,
		}},
	}, s.log)
	if err != nil {
		return err
	}
	l, err := lease.Open(ctx, s.core.JS, "historywriter", s.config.Timeouts.Lease, s.config.Replicas, s.log)
	if err != nil {
		return err
	}
	return l.Lead(ctx, s.lead)
}

func (s *Service) lead(ctx context.Context, _ *lease.Tenure) error {
	last, err := s.lastRecord(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	batches := make(chan batch, 64) // when it is full, the follower waits
	r := &recorder{resume: last.position, out: batches, done: ctx.Done()}
	follower := journal.NewFollower(s.journal, journal.Observer{Event: r.event, Batch: r.batch})
	server := bus.NewServer(ctx, s.edge.Conn, "", s.log)
	bus.Route(server, bus.Client, "history-read", s.read, bus.EmptyBody)
	group.Go(func() error { return follower.Run(ctx) })
	group.Go(func() error { return s.write(ctx, last, batches) })
	group.Go(server.Wait)
	return group.Wait()
}
