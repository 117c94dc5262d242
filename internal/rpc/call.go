package rpc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/backoff"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

// MaxBody is the largest request that a cluster serves.
const MaxBody = 1 << 20

// policy says when a request is sent again. One that was turned away is sent again after a back-off.
type policy struct {
	// One that met silence is sent again after a timeout that grows between these.
	minTimeout, maxTimeout time.Duration
	timeoutPerByte         time.Duration

	// unattended is for a caller with no user to tell. It waits out every failure but a refusal of the request itself.
	unattended bool
}

var (
	// A user's request also gets the time that its body takes on a slow link, or its copies would clog that link further.
	forUsers = policy{minTimeout: 500 * time.Millisecond, maxTimeout: 8 * time.Second, timeoutPerByte: time.Second / (128 << 10)}

	// The longest timeout is more than any service takes, and less than readers wait for a container's output.
	forServices = policy{minTimeout: time.Second, maxTimeout: 11 * time.Second, unattended: true}
)

func (p policy) mayRetry(err error) bool {
	if failure, ok := errors.AsType[*apierr.Error](err); ok {
		return failure.Retry || p.unattended && failure.Code == apierr.Internal
	}
	return false
}

// warnEvery is how often a service hears of a request that keeps failing.
const warnEvery = 10 * time.Second

// Reply is any reply of the protocol.
type Reply interface {
	proto.Message
	GetError() *weftv1.Error
}

// Call sends a request until it is answered or ctx ends. A refusal is an [*apierr.Error]. When ctx ends,
// the error matches that of ctx and, on a connection from [Dial], the last cause for sending again.
func (c *Conn) Call(ctx context.Context, op string, request proto.Message, reply Reply) error {
	body, err := encode(request)
	if err != nil {
		return err
	}
	// Every copy has the same inbox, so a slow answer to an early one still counts.
	answers := make(chan *nats.Msg, 32)
	inbox, err := c.nats.ChanSubscribe(c.nats.NewInbox(), answers)
	if err != nil {
		return c.closed(ctx, op, err)
	}
	defer inbox.Unsubscribe() //nolint:errcheck // it fails only on a closed connection

	msg := &nats.Msg{Subject: c.config.Subject + "." + op, Reply: inbox.Subject, Data: body}
	allowance := time.Duration(len(body)) * c.policy.timeoutPerByte
	if poll, ok := request.(interface{ GetWaitMs() int32 }); ok {
		allowance += time.Duration(poll.GetWaitMs()) * time.Millisecond
	}
	call := &call{conn: c, msg: msg, answers: answers, reply: reply, delay: c.newDelay(op, allowance)}
	if c.config.Bearer != "" {
		call.denied = c.denials.next(msg.Subject)
	}
	if call.delay.report != nil {
		msg.Header = nats.Header{WaitingHeader: {"1"}}
	}
	began, warned, timeout := time.Now(), time.Now(), c.policy.minTimeout
	for tries := 0; ctx.Err() == nil; tries++ {
		changed := c.linkChanged()
		if err = call.try(ctx, changed, allowance+timeout); !c.policy.mayRetry(err) {
			return err
		}
		if ctx.Err() != nil {
			break
		}
		call.delay.note(err)
		if c.policy.unattended && time.Since(warned) > warnEvery {
			c.warn(op, err)
			warned = time.Now()
		}
		if limit := c.config.FirstAnswer; limit != 0 && !c.answered.Load() && time.Since(began) > limit {
			return fmt.Errorf("%w; check that the services of the cluster at %s are running", call.delay.cause, c.config.URL)
		}
		if err == errSilence { //nolint:errorlint // errors.Is compares only codes
			timeout = min(timeout*3/2, c.policy.maxTimeout)
		} else if err := call.pause(ctx, changed, backoff.Default.Delay(tries)); !c.policy.mayRetry(err) {
			return err
		}
	}
	if err == nil || c.policy.unattended {
		return ctx.Err()
	}
	return fmt.Errorf("%w (%w)", err, ctx.Err())
}

// Publish sends a message that gets no reply, if there is a connection to send it on.
func (c *Conn) Publish(op string, message proto.Message) error {
	body, err := encode(message)
	if err != nil || !c.nats.IsConnected() {
		return err
	}
	return c.nats.Publish(c.config.Subject+"."+op, body)
}

// ErrNoService is the cause for sending again when nobody subscribes to a request.
var ErrNoService = apierr.New(apierr.Unavailable, "", "no service is there to take the request")

var (
	errSilence  = apierr.New(apierr.Unavailable, "", "the cluster did not answer, and may have applied the request")
	errLinkDown = apierr.New(apierr.Unavailable, "", "the connection to the cluster is down")

	errLinkChanged = apierr.New(apierr.Unavailable, "", "the connection to the cluster or the leader of a service has changed")
)

// call is one request, and all its copies.
type call struct {
	conn    *Conn
	msg     *nats.Msg
	answers <-chan *nats.Msg
	denied  <-chan struct{} // nil but for a token
	reply   Reply
	delay   *delay
}

// try sends a copy, and returns the next answer to any.
func (c *call) try(ctx context.Context, changed <-chan struct{}, timeout time.Duration) error {
	if c.conn.nats.IsReconnecting() { // a service's connection would buffer each copy, and send them all at once
		return errLinkDown
	}
	if err := c.conn.nats.PublishMsg(c.msg); errors.Is(err, nats.ErrConnectionClosed) {
		return c.conn.closed(ctx, c.delay.op, err)
	} else if errors.Is(err, nats.ErrMaxPayload) {
		return apierr.New(apierr.Limit, "", "the request has %d bytes, and the NATS server's max_payload is %d", len(c.msg.Data), c.conn.nats.MaxPayload())
	} else if err != nil {
		return errLinkDown
	}
	return c.await(ctx, changed, time.After(timeout))
}

// pause waits before the next copy, unless the link has changed. Refusals of earlier ones do not cut it short, nor does
// each get a pause of its own.
func (c *call) pause(ctx context.Context, changed <-chan struct{}, length time.Duration) error {
	for over := time.After(length); ; {
		if err := c.await(ctx, changed, over); err == errSilence || err == errLinkChanged || !c.conn.policy.mayRetry(err) { //nolint:errorlint // as above
			return err
		}
	}
}

func (c *call) await(ctx context.Context, linkChanged <-chan struct{}, over <-chan time.Time) error {
	for {
		select {
		case answer := <-c.answers:
			cause := answer.Header.Get(WaitingHeader)
			if cause == "" {
				return c.read(answer)
			}
			c.delay.note(apierr.New(apierr.Unavailable, "", "%s", cause))
		case <-c.denied:
			return errDenied(c.delay.op)
		case <-linkChanged:
			return errLinkChanged
		case <-over:
			return errSilence
		case <-ctx.Done():
			return errSilence
		}
	}
}

func (c *call) read(answer *nats.Msg) error {
	if answer.Header.Get("Status") == "503" {
		return ErrNoService
	}
	c.conn.answered.Store(true)
	if err := proto.Unmarshal(answer.Data, c.reply); err != nil {
		return apierr.New(apierr.Internal, "", "the reply to %s cannot be read: %v", c.msg.Subject, err)
	}
	return apierr.FromProto(c.reply.GetError())
}

// closed is the error of a call on a connection that is closed for good. A service would take any error but that of
// ctx for the cluster's answer, and a node would then fail a task or drop its output.
func (c *Conn) closed(ctx context.Context, op string, err error) error {
	if c.policy.unattended {
		c.warn(op, err)
		<-ctx.Done()
		return ctx.Err()
	}
	if cause := c.nats.LastError(); cause != nil {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

func encode(request proto.Message) ([]byte, error) {
	body, err := proto.MarshalOptions{Deterministic: true}.Marshal(request)
	switch {
	case err != nil:
		return nil, apierr.New(apierr.Invalid, "", "the request cannot be sent: %v", err)
	case len(body) > MaxBody:
		return nil, apierr.New(apierr.Limit, "", "the request is too large: %d bytes, and the limit is %d", len(body), MaxBody)
	}
	return body, nil
}
