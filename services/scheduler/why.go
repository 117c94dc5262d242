package scheduler

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// question is a request for the leader's goroutine, which alone may touch the engine.
type question struct {
	app    ids.App
	answer chan answer
}

type answer struct {
	reply *weftv1.WhyReply
	err   error
}

// serveWhy passes users' questions to the leader until ctx ends. While nothing can be stored, that is the one
// true answer: the engine would tell of room that it cannot learn is free.
func (s *Scheduler) serveWhy(ctx context.Context, questions chan<- question, cannotStore func() bool) error {
	server := bus.NewServer(ctx, s.edge.Conn, "", s.monitor.Metrics, s.log)
	bus.Route(server, bus.Client, "app-why", func(ctx context.Context, _ ids.User, r *weftv1.WhyRequest) (proto.Message, error) {
		app, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
		if err != nil {
			return nil, err
		}
		if outage := s.core.Stalls.Outage(); outage != "" || cannotStore() {
			return nil, apierr.New(apierr.Unavailable, "", "%s", cmp.Or(outage, "the scheduler cannot store its decisions; "+retry.CheckNATS))
		}
		q := question{app, make(chan answer, 1)}
		select {
		case questions <- q:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		select {
		case a := <-q.answer:
			return a.reply, a.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	return server.Wait()
}

func (l *leader) explain(q question) {
	reply, err := l.engine.Why(state.Clock{Engine: l.start + l.tenure.Elapsed(), Wall: l.wallClock.now()}, q.app)
	q.answer <- answer{reply, err}
}
