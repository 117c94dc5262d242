package bus

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/internal/rpc"
	"github.com/weftrm/weft/services/internal/service/delay"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/shared/apierr"
)

const noticeEvery = 500 * time.Millisecond

// causeOf returns what holds a request up, or "".
func (s *Server) causeOf(own *delay.Cause) string { return cmp.Or(delay.Outage(s.ctx), own.String()) }

// sendNotices tells a caller who has asked what its request waits for, once that is overdue, until ctx ends.
func (s *Server) sendNotices(ctx context.Context, msg *nats.Msg, wait time.Duration, own *delay.Cause) (stop func() bool) {
	if msg.Reply == "" || msg.Header.Get(rpc.WaitingHeader) == "" {
		return func() bool { return false }
	}
	return time.AfterFunc(wait+noticeEvery, func() {
		for ; ctx.Err() == nil; _ = retry.Pause(ctx, noticeEvery) {
			if cause := s.causeOf(own); cause != "" {
				_ = s.conn.PublishMsg(&nats.Msg{Subject: msg.Reply, Header: nats.Header{rpc.WaitingHeader: {cause}}}) // the reply does not depend on it
			}
		}
	}).Stop
}

// explain gives the cause, if one is known, of a request that ran out of time or could not be stored.
func (s *Server) explain(err error, own *delay.Cause) error {
	var cause string
	if errors.Is(err, context.DeadlineExceeded) {
		cause = s.causeOf(own)
	} else if errors.Is(err, apierr.Unavailable) {
		cause = delay.Outage(s.ctx)
	}
	if cause == "" {
		return err
	}
	return apierr.New(apierr.Unavailable, "", "%s", cause)
}
