// Package appmaster is the service that masters talk to. It owns their liveness and their credentials,
// turns their requests into commands, and answers their polls from the state. It also hosts the masters of batches.
package appmaster

import (
	"context"

	"go.uber.org/zap"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/service/liveness"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/service/wake"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/internal/transport/operator"
	"github.com/weftrm/weft/shared/ids"
)

// Service is one copy of the service.
type Service struct {
	config  config.Config
	core    host.Core
	edge    host.Edge
	issuer  *auth.MasterIssuer
	monitor *host.Monitor
	log     *zap.Logger

	journal  journal.Edge
	live     *liveness.Watch[ids.Attempt]
	throttle throttle[ids.Attempt]
	hosted   hosted
	signed   signedWith
	changed  wake.Set[ids.App]
	touched  map[ids.App]struct{}    // by the batch that is being applied
	settling map[*state.App]struct{} // those of them whose tasks may have settled, and for which others wait
}

// New starts nothing.
func New(cfg config.Config, core host.Core, edge host.Edge, issuer *auth.MasterIssuer, monitor *host.Monitor, log *zap.Logger) *Service {
	return &Service{
		config: cfg, core: core, edge: edge, issuer: issuer, monitor: monitor, log: log,
		live: liveness.New[ids.Attempt](cfg.Timeouts.MasterExpiry), touched: map[ids.App]struct{}{}, settling: map[*state.App]struct{}{},
	}
}

// Run stands by and leads in turn, until ctx ends or the journal cannot be followed.
func (s *Service) Run(ctx context.Context) error {
	s.monitor.Gauge("weft_batch_longest_delay_seconds", "The longest that a batch has had tasks to ask for or to count, and its master has not done so.", nil,
		func() float64 { return s.hosted.longestDelay().Seconds() })
	j, err := journal.Open(ctx, s.core.JS, s.config.Replicas, s.log)
	if err != nil {
		return err
	}
	l, err := lease.Open(ctx, s.core.JS, "appmaster", s.config.Timeouts.Lease, s.config.Replicas, s.log)
	if err != nil {
		return err
	}
	return journal.RunEdge(ctx, j, journal.Observer{Loaded: s.loaded, Event: s.observe, Batch: s.wakePolls}, func(ctx context.Context, edge journal.Edge) error {
		s.journal = edge
		s.monitor.Ready()
		return l.Lead(ctx, s.lead)
	})
}

func (s *Service) lead(ctx context.Context, tenure *lease.Tenure) error {
	if err := s.journal.ClaimTerm(ctx, journalpb.Role_ROLE_APPMASTER, tenure.Term); err != nil {
		return err
	}
	server := bus.NewServer(ctx, s.edge.Conn, "", s.monitor.Metrics, s.log)
	bus.Route(server, bus.Master, "register", s.register, bus.EmptyBody)
	bus.Route(server, bus.Master, "allocate", s.allocate)
	bus.Route(server, bus.Master, "finish", s.finish)
	bus.Route(server, bus.Node, "credentials", s.credentialsForNode)
	bus.Route(server, bus.Client, "credentials", s.credentialsForUser)
	masters, _ := s.masters()
	for _, m := range masters.Running {
		bus.Master.AnnounceLeader(s.edge.Conn, m.Attempt.String())
	}
	server.Go(func(ctx context.Context) {
		s.live.Run(ctx, tenure.Unbroken, func(id ids.Attempt) { s.expire(ctx, tenure.Term, id) })
	})
	server.Go(s.askForRenewals)
	server.Go(s.hostMasters)
	server.Go(func(ctx context.Context) {
		if err := operator.ListMasters.Serve(ctx, s.core.Conn, s.listMasters); ctx.Err() == nil {
			s.log.Error("cannot answer weft creds", zap.Error(err))
		}
	})
	return server.Wait()
}

func (s *Service) loaded(st *state.State, _ *journalpb.SnapshotHead) {
	s.live.Clear()
	s.hosted.load(st)
	for app := range st.Apps.All() {
		if attempt := app.Attempt(); attempt.Registered && !attempt.Ended() && app.Verdict == nil && !app.Hosted {
			s.live.Expect(attempt.ID)
		}
	}
	s.changed.WakeAll()
}

func (s *Service) observe(_ *state.State, event *journalpb.Event, change state.Change) {
	if change.App == nil {
		return
	}
	s.touched[change.App.ID] = struct{}{}
	if change.App.Hosted {
		s.hosted.observe(event, change.App)
		if len(change.App.Dependents) > 0 && (event.GetContainerEnded() != nil || event.GetTasksSkipped() != nil || event.GetAppEnded() != nil) {
			s.settling[change.App] = struct{}{}
		}
		return
	}
	switch event.GetKind().(type) {
	case *journalpb.Event_AttemptRegistered:
		s.live.Expect(change.App.Attempt().ID)
	case *journalpb.Event_AttemptEnded, *journalpb.Event_AppEnding:
		s.live.Forget(change.App.Attempt().ID)
	}
}

func (s *Service) wakePolls(*state.State, journal.Position, int) {
	for app := range s.touched {
		s.changed.Wake(app)
		s.hosted.wake(app)
	}
	for app := range s.settling {
		for _, dependent := range app.Dependents {
			if dependent.Admitted {
				s.hosted.wake(dependent.ID)
			}
		}
	}
	clear(s.settling)
	clear(s.touched)
}

func (s *Service) expire(ctx context.Context, term state.Term, id ids.Attempt) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	_, err := s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_ExpireMaster{ExpireMaster: &journalpb.ExpireMaster{
		Term: uint64(term), Target: journal.Target(id), SilenceMs: s.config.Timeouts.MasterExpiry.Milliseconds(),
	}}})
	s.log.Warn("a master is silent", zap.Stringer("attempt", id), zap.Bool("given_up", err == nil), zap.Error(err))
}
