// Package uplink owns the requests that a service makes as a node, a user or a master, and repeats each until it is answered.
package uplink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
)

const (
	// A request that died with its server is never answered, so the first wait is short. The longest
	// is more than any service takes, and less than readers wait for a container's output.
	firstTimeout, longestTimeout = time.Second, 11 * time.Second

	// warnEvery is how often a request that keeps failing is logged.
	warnEvery = 10 * time.Second
)

// Link sends requests as one caller.
type Link struct {
	conn   *nats.Conn
	prefix string // of its subjects
	log    *zap.Logger
}

// Reply is any reply.
type Reply interface {
	proto.Message
	GetError() *weftv1.Error
}

// New returns a link on a connection that has the credentials and the inbox of the caller with this token.
func New[C any](conn *nats.Conn, role bus.Role[C], token string, log *zap.Logger) *Link {
	return &Link{conn: conn, prefix: role.Subject(token, ""), log: log}
}

// Close closes the connection.
func (l *Link) Close() { l.conn.Close() }

// Call returns when the cluster has answered, with an [*apierr.Error] if it refused, or when ctx ends.
func (l *Link) Call(ctx context.Context, op string, request proto.Message, reply Reply) error {
	body, err := proto.Marshal(request)
	if err != nil {
		return fmt.Errorf("encode the %s request: %w", op, err)
	}
	if len(body) > bus.MaxRequest { // NATS might refuse it for ever
		return apierr.New(apierr.Limit, "", "the %s request has %d bytes, and the limit is %d", op, len(body), bus.MaxRequest)
	}
	var backoff retry.Backoff
	timeout, warned := firstTimeout, time.Now()
	for {
		err := l.try(ctx, op, body, reply, timeout)
		if refusal, ok := errors.AsType[*apierr.Error](err); err == nil || ok && !refusal.Retry && refusal.Code != apierr.Internal {
			return err
		}
		if errors.Is(err, context.DeadlineExceeded) {
			timeout = min(2*timeout, longestTimeout)
		}
		if time.Since(warned) > warnEvery {
			l.log.Warn("the cluster does not answer; still trying", zap.String("request", op), zap.Error(err))
			warned = time.Now()
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

func (l *Link) try(ctx context.Context, op string, body []byte, reply Reply, timeout time.Duration) error {
	if !l.conn.IsConnected() {
		return nats.ErrDisconnected // or each try would be buffered, and all sent on reconnecting
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	msg, err := l.conn.RequestWithContext(ctx, l.prefix+op, body)
	if err != nil {
		return err
	}
	if err := proto.Unmarshal(msg.Data, reply); err != nil {
		return fmt.Errorf("decode the reply: %w", err)
	}
	return apierr.FromProto(reply.GetError())
}

// Publish sends a message that gets no reply, if there is a connection to send it on.
func (l *Link) Publish(op string, message proto.Message) error {
	body, err := proto.Marshal(message)
	if err != nil || !l.conn.IsConnected() {
		return err
	}
	return l.conn.Publish(l.prefix+op, body)
}
