package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/service/delay"
	"github.com/weftrm/weft/shared/apierr"
)

const (
	// MaxRequest is the largest body that is served.
	MaxRequest = rpc.MaxBody

	// maxWait is the longest poll, and workTime is what a request gets for the rest of its work.
	maxWait  = time.Minute
	workTime = 10 * time.Second
)

// Server serves requests, each in a goroutine of its own, until its context ends.
type Server struct {
	conn   *nats.Conn
	log    *zap.Logger
	ctx    context.Context //nolint:containedctx // it is the life of the server, which callbacks cannot be passed
	cancel context.CancelFunc
	queue  string
	times  *prometheus.HistogramVec
	subs   []*nats.Subscription
	frames map[string]nats.MsgHandler // by the subject that they share with requests
	err    error
	wg     sync.WaitGroup

	mu      sync.Mutex
	callers callers
}

// NewServer returns a server with no routes. Servers with the same queue share requests. With none,
// each gets them all, which suits leaders: one that has hung cannot swallow its successor's share.
func NewServer(ctx context.Context, conn *nats.Conn, queue string, metrics prometheus.Registerer, log *zap.Logger) *Server {
	ctx, cancel := context.WithCancel(ctx)
	return &Server{conn: conn, log: log, ctx: ctx, cancel: cancel, queue: queue, times: requestTimes(metrics), callers: callers{loads: map[string]*load{}}}
}

// Wait blocks until the context has ended and every request has returned. It returns at once if a
// route could not be added.
func (s *Server) Wait() error {
	<-s.ctx.Done()
	s.cancel()
	for _, sub := range s.subs {
		_ = sub.Unsubscribe() // fails only on a closed connection, which has no subscriptions
	}
	s.mu.Lock() // whoever takes the lock after this sees that the context has ended
	err := s.err
	s.mu.Unlock()
	s.wg.Wait()
	return err
}

// Go runs a loop for as long as the server serves.
func (s *Server) Go(loop func(context.Context)) { s.wg.Go(func() { loop(s.ctx) }) }

// Handler answers a request of type Q from a caller of type C. A nil reply is an empty one.
type Handler[C, Q any] func(ctx context.Context, caller C, request Q) (proto.Message, error)

// Option changes how a route is served.
type Option int

// EmptyBody lets a route take a body of no bytes, which is how protobuf writes a request with nothing set.
const EmptyBody Option = 1

// Route serves one operation of a role.
func Route[C, M any, Q interface {
	*M
	proto.Message
}](s *Server, role Role[C], op string, handle Handler[C, Q], options ...Option,
) {
	answer := func(token string, msg *nats.Msg) (proto.Message, error) {
		caller, err := role.parse(token)
		if err != nil {
			return nil, apierr.New(apierr.Forbidden, "", "the caller: %v", err)
		}
		request := Q(new(M))
		if err := decode(msg.Data, request, len(options) > 0); err != nil {
			return nil, err
		}
		var wait time.Duration
		if poll, ok := any(request).(interface{ GetWaitMs() int32 }); ok {
			if poll.GetWaitMs() < 0 {
				return nil, apierr.New(apierr.Invalid, "wait_ms", "must be 0 or more, not %d", poll.GetWaitMs())
			}
			wait = Wait(poll.GetWaitMs())
		}
		ctx, cancel := context.WithTimeout(s.ctx, wait+workTime)
		defer cancel()
		var cause delay.Cause
		defer s.sendNotices(ctx, msg, wait, &cause)()
		reply, err := handle(cause.Track(ctx), caller, request)
		return reply, s.explain(err, &cause)
	}
	subject := role.Subject("*", op)
	hearFrame := s.frames[subject]
	s.subscribe(subject, func(msg *nats.Msg) {
		if hearFrame != nil && msg.Header.Get(FrameHeader) != "" {
			hearFrame(msg)
			return
		}
		token, began := strings.Split(msg.Subject, ".")[3], time.Now()
		s.serve(msg, role.Inbox(token), func() (proto.Message, error) { return answer(token, msg) }, func(outcome string) {
			s.times.WithLabelValues(role.word, op, outcome).Observe(time.Since(began).Seconds())
		})
	})
}

func (s *Server) subscribe(subject string, handle nats.MsgHandler) {
	sub, err := s.conn.QueueSubscribe(subject, s.queue, handle)
	if err != nil {
		s.err = errors.Join(s.err, fmt.Errorf("subscribe to %s: %w", subject, err))
		s.cancel()
		return
	}
	s.subs = append(s.subs, sub)
}

// Wait returns how long a request with this wait_ms may wait.
func Wait(ms int32) time.Duration { return min(time.Duration(ms)*time.Millisecond, maxWait) }

func (s *Server) serve(msg *nats.Msg, inbox string, answer func() (proto.Message, error), count func(outcome string)) {
	// NATS checks no permission on a reply subject, and a service may publish to every inbox.
	if msg.Reply != "" && !strings.HasPrefix(msg.Reply, inbox+".") {
		s.log.Warn("dropped a request whose reply subject is outside its caller's inbox prefix",
			zap.String("subject", msg.Subject), zap.String("prefix", inbox))
		count("DROPPED")
		return
	}
	if err := s.admit(inbox, len(msg.Data)); err != nil {
		s.reply(msg, nil, err, count)
		return
	}
	go func() {
		defer s.release(inbox, len(msg.Data))
		defer func() {
			if cause := recover(); cause != nil {
				s.log.Error("a request panicked", zap.String("subject", msg.Subject), zap.Any("cause", cause), zap.Stack("stack"))
				s.reply(msg, nil, fmt.Errorf("the service failed on this request: %v", cause), count)
			}
		}()
		reply, err := answer()
		s.reply(msg, reply, err, count)
	}()
}

func (s *Server) admit(inbox string, bytes int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if err := s.callers.admit(time.Now(), inbox, bytes); err != nil {
		return err
	}
	s.wg.Add(1)
	return nil
}

func (s *Server) release(inbox string, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callers.release(inbox, bytes)
	s.wg.Done()
}

func (s *Server) reply(msg *nats.Msg, reply proto.Message, failure error, count func(outcome string)) {
	if errors.Is(failure, context.DeadlineExceeded) || errors.Is(failure, context.Canceled) {
		failure = apierr.New(apierr.Unavailable, "", "the cluster did not answer in time, and may have applied the request; send it again")
	}
	if failure == nil {
		count("OK")
	} else {
		count(apierr.Proto(failure).GetCode().String())
	}
	if msg.Reply == "" {
		if failure != nil {
			s.log.Info("a request with no reply subject failed", zap.String("subject", msg.Subject), zap.Error(failure))
		}
		return
	}
	if failure != nil || reply == nil {
		reply = &weftv1.Reply{Error: apierr.Proto(failure)}
	}
	body, err := encode(reply, isJSON(msg.Data))
	if err == nil {
		err = s.conn.Publish(msg.Reply, body)
	}
	if err != nil {
		s.log.Warn("could not reply", zap.String("subject", msg.Subject), zap.Error(err))
	}
}
