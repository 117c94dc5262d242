package historywriter

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/historywriter/internal/index"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) routeQueries(server *bus.Server) {
	bus.Route(server, bus.Client, "history-list", query(s, check.ListHistory, s.list), bus.EmptyBody)
	bus.Route(server, bus.Client, "history-show", query(s, check.ShowHistory, (*index.Index).Show))
	bus.Route(server, bus.Client, "history-outline", query(s, check.OutlineHistory, (*index.Index).Outline), bus.EmptyBody)
	bus.Route(server, bus.Client, "history-usage", s.usage, bus.EmptyBody)
}

func (s *Service) list(x *index.Index, ctx context.Context, r *weftv1.ListHistoryRequest) (*weftv1.ListHistoryReply, error) { //nolint:revive // as a method of the index
	return x.List(ctx, r, s.live.at(time.Now()))
}

func (s *Service) usage(ctx context.Context, user ids.User, r *weftv1.HistoryUsageRequest) (proto.Message, error) {
	if r.GetByMonth() {
		return s.usageByMonth(ctx, r)
	}
	return query(s, check.Usage, func(x *index.Index, ctx context.Context, r *weftv1.HistoryUsageRequest) (*weftv1.HistoryUsageReply, error) {
		return x.Usage(ctx, r, s.live.at(time.Now()))
	})(ctx, user, r)
}

// usageByMonth needs no index.
func (s *Service) usageByMonth(ctx context.Context, r *weftv1.HistoryUsageRequest) (proto.Message, error) {
	if err := check.Usage(r); err != nil {
		return nil, err
	}
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	return s.ledger.Statement(time.Now()).Usage(r)
}

func query[Q, R proto.Message](s *Service, valid func(Q) error, answer func(*index.Index, context.Context, Q) (R, error)) bus.Handler[ids.User, Q] {
	return func(ctx context.Context, _ ids.User, r Q) (proto.Message, error) {
		if err := valid(r); err != nil {
			return nil, err
		}
		x, err := s.freshIndex(ctx)
		if err != nil {
			return nil, err
		}
		reply, err := answer(x, ctx, r)
		switch {
		case err == nil:
			return reply, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case index.Damaged(err) || x.Gone():
			s.indexer.damaged.Store(x)
			return nil, errRebuilding
		}
		return nil, err
	}
}
