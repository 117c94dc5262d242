// Package scheduler is the service that runs the engine. It is the only writer of the journal's events
// and of the container-id counter.
//
// Engine time is the time of the last batch plus the time for which this leader has held its lease, so it stands still
// in an outage. An idle cluster writes nothing.
//
// A leader that stalls with an attended submission not yet stored drops its state and stands by: the caller may have
// gone, and only a new engine can refuse the submission.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/store/ceilings"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
	"github.com/weftrm/weft/services/scheduler/internal/metrics"
	"github.com/weftrm/weft/shared/ids"
)

// Scheduler is one copy of the service.
type Scheduler struct {
	config        config.Config
	core          host.Core
	edge          host.Edge
	monitor       *host.Monitor
	log           *zap.Logger
	used, leading prometheus.Gauge

	journal   *journal.Journal
	ceilings  *ceilings.Store
	poison    poisonFinder
	handle    handleFunc
	wallClock wallClock
}

// New starts nothing.
func New(cfg config.Config, core host.Core, edge host.Edge, monitor *host.Monitor, log *zap.Logger) *Scheduler {
	auto := promauto.With(monitor.Metrics)
	auto.NewGauge(prometheus.GaugeOpts{Name: "weft_journal_limit_bytes", Help: "What the journal may take. New work stops at 80% of it."}).
		Set(float64(cfg.Storage.Journal.Bytes()))
	return &Scheduler{
		config: cfg, core: core, edge: edge, monitor: monitor, log: log, handle: (*engine.Engine).Handle, wallClock: wallClock{time.Now, clockCheck},
		used:    auto.NewGauge(prometheus.GaugeOpts{Name: "weft_journal_used_bytes", Help: "What the journal took when this copy, as the leader, last looked."}),
		leading: auto.NewGauge(prometheus.GaugeOpts{Name: "weft_scheduler_leader", Help: "1 while this copy leads."}),
	}
}

// Run stands by and leads in turn, until ctx ends or the journal cannot be followed.
func (s *Scheduler) Run(ctx context.Context) (err error) {
	if s.journal, err = journal.Open(ctx, s.core.JS, s.config.Replicas, s.log); err != nil {
		return err
	}
	if s.ceilings, err = ceilings.Open(ctx, s.core.JS, s.config.Replicas, s.log); err != nil {
		return err
	}
	l, err := lease.Open(ctx, s.core.JS, "scheduler", s.config.Timeouts.Lease, s.config.Replicas, s.log)
	for err == nil {
		err = s.round(ctx, l)
	}
	return err
}

// round follows the journal until this copy wins the lease, and then leads from that state. A leader's
// state may be ahead of the journal, so each round builds a new one.
func (s *Scheduler) round(ctx context.Context, l *lease.Lease) error {
	follower := journal.NewFollower(s.journal, journal.Observer{})
	return lease.Standby(ctx, follower.Run, func(ctx context.Context, stopFollowing func()) error {
		if err := follower.Sync(ctx); err != nil {
			return err
		}
		s.monitor.Ready()
		return l.LeadOnce(ctx, func(ctx context.Context, tenure *lease.Tenure) error {
			err := follower.Sync(ctx)
			stopFollowing()
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			st, end := follower.Take()
			err = s.lead(ctx, tenure, st, end)
			if errors.Is(err, journal.ErrFenced) || errors.Is(err, ceilings.ErrMoved) {
				return fmt.Errorf("%w: %w", lease.ErrStandDown, err)
			}
			return err
		})
	})
}

func (s *Scheduler) lead(ctx context.Context, tenure *lease.Tenure, st *state.State, end journal.Position) error {
	space := &space{journal: s.journal, limit: s.config.Storage.Journal.Bytes(), used: s.used, log: s.log, full: st.Full}
	if err := s.journal.Limit(ctx, space.limit); err != nil {
		return err
	}
	defer s.used.Set(0)
	counter, err := s.ceilings.Load(ctx)
	if err != nil {
		return err
	}
	stored := counter.Ceilings()
	var ended []ids.App // whose keys the last leader had no time to delete
	for id := range stored {
		if app, err := st.App("", id); err == nil && app.Ended() || st.Forgot(id) {
			ended = append(ended, id)
			delete(stored, id)
		}
	}
	backlog := &backlog{journal: s.journal, stalls: s.core.Stalls}
	if err := backlog.measure(ctx); err != nil {
		return err
	}
	commands, sealed, written := make(chan []journal.Queued, 16), make(chan *sealedBatch, 1), make(chan struct{}, 1)
	questions, full := make(chan question), make(chan bool)
	term := metrics.NewTerm(st, s.log)
	defer term.Expose(s.monitor.Metrics)()
	s.leading.Set(1)
	defer s.leading.Set(0)
	w := &writer{journal: journal.NewWriter(s.journal, end), counter: counter, space: space, writes: term.Writes, stalls: s.core.Stalls}
	l := &leader{
		engine: engine.New(st, stored, engine.Config{LaunchExpiry: s.config.Timeouts.LaunchExpiry, Emitted: term.Counts.Note}),
		state:  st, tenure: tenure, start: st.Now.Engine, covered: end.Commands, ended: ended, backlog: backlog,
		poison: &s.poison, handle: s.handle, full: full, questions: questions, counts: term.Counts, metricsRequests: term.Requests, log: s.log,
		wallClock: s.wallClock,
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.journal.ReadCommands(ctx, end.Commands, commands) })
	group.Go(func() error { return journal.HearWritten(ctx, s.core.Conn, term.Writes.InHistory) })
	group.Go(func() error { return backlog.follow(ctx) })
	group.Go(func() error {
		return s.serveWhy(ctx, questions, func() bool { return w.stuck() || tenure.Unbroken() == 0 })
	})
	group.Go(func() error { return w.run(ctx, sealed, written, full) })
	group.Go(func() error { return l.run(ctx, commands, sealed, written) })
	return group.Wait()
}
