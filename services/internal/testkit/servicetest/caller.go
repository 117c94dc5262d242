package servicetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
)

// Patience is how long a test waits for what must come. It is less than the longest poll, so that a poll which is never woken fails.
const Patience = 40 * time.Second

// Caller sends requests as one user, master or node. It repeats a request only while nobody listens for it, or
// the cluster is UNAVAILABLE, as it can be on a busy machine.
// Bodies are JSON, and are formatted as by [fmt.Sprintf].
type Caller struct {
	Conn   *nats.Conn
	Prefix string // of its subjects

	t testing.TB
}

// Reply is any reply.
type Reply interface {
	proto.Message
	GetError() *weftv1.Error
}

func dial[C any](c *Cluster, role bus.Role[C], token string) *Caller {
	c.t.Helper()
	conn, err := nats.Connect(c.Edge.ConnectedUrl(), nats.CustomInboxPrefix(role.Inbox(token)), nats.Timeout(Patience))
	must(c.t, err)
	c.t.Cleanup(conn.Close)
	return &Caller{Conn: conn, Prefix: role.Subject(token, ""), t: c.t}
}

func (c *Caller) exchange(op string, body []byte, reply Reply) error {
	for end := time.Now().Add(Patience); ; time.Sleep(time.Millisecond) {
		err := c.once(op, body, reply)
		refusal := apierr.FromProto(reply.GetError())
		switch again := errors.Is(err, nats.ErrNoResponders) || errors.Is(refusal, apierr.Unavailable); {
		case again && time.Now().Before(end):
		case err != nil:
			c.t.Errorf("%s %.100q got no proper reply: %v", op, body, err)
			return err
		default:
			return refusal
		}
	}
}

// once wants the reply in the encoding of the request.
func (c *Caller) once(op string, body []byte, reply Reply) error {
	msg, err := c.Conn.Request(c.Prefix+op, body, Patience)
	switch {
	case err != nil:
		return err
	case len(body) > 0 && body[0] == '{':
		return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(msg.Data, reply)
	default:
		return proto.Unmarshal(msg.Data, reply)
	}
}

// Call sends protobuf, and returns the error in the reply.
func (c *Caller) Call(op string, request proto.Message, reply Reply) error {
	body, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	return c.exchange(op, body, reply)
}

// Send returns the error in the reply.
func (c *Caller) Send(op, format string, args ...any) error {
	return c.exchange(op, fmt.Appendf(nil, format, args...), new(weftv1.Reply)) // every reply starts as this one does
}

// Must ends the test if the request is refused.
func (c *Caller) Must(op, format string, args ...any) {
	c.t.Helper()
	Get[weftv1.Reply](c, op, format, args...)
}

type replyOf[M any] interface {
	*M
	Reply
}

// Get is [Caller.Must], and returns the reply.
func Get[M any, R replyOf[M]](c *Caller, op, format string, args ...any) R {
	c.t.Helper()
	reply, body := R(new(M)), fmt.Appendf(nil, format, args...)
	if err := c.exchange(op, body, reply); err != nil {
		c.t.Fatalf("%s %.200s: %v", op, body, err)
	}
	return reply
}

// Poll sends a request that waits, and returns a function that waits for its reply. The request has reached NATS
// by then, so it is ahead of whatever the test sends next.
func Poll[M any, R replyOf[M]](c *Caller, op, format string, args ...any) func() (R, error) {
	c.t.Helper()
	sub, err := c.Conn.SubscribeSync(c.Conn.NewInbox())
	must(c.t, err)
	must(c.t, c.Conn.PublishRequest(c.Prefix+op, sub.Subject, fmt.Appendf(nil, format, args...)))
	must(c.t, c.Conn.FlushTimeout(Patience))
	return func() (R, error) {
		c.t.Helper()
		msg, err := sub.NextMsg(Patience)
		must(c.t, err)
		reply := R(new(M))
		must(c.t, protojson.Unmarshal(msg.Data, reply))
		return reply, apierr.FromProto(reply.GetError())
	}
}

// Refusal is a request, and how it must be refused.
type Refusal struct {
	Op, Body    string
	Code        apierr.Code
	Field, Text string
}

// WantRefusals sends each request in a subtest.
func (c *Caller) WantRefusals(t *testing.T, refusals ...Refusal) {
	t.Helper()
	for _, r := range refusals {
		t.Run(r.Op+" "+r.Field, func(t *testing.T) {
			apitest.WantRefusal(t, c.Send(r.Op, "%s", r.Body), r.Code, r.Field, r.Text)
		})
	}
}

// WantMalformedRefused sends each operation bodies that are no request at all. Only those in mayBeEmpty take one of no bytes.
func (c *Caller) WantMalformedRefused(t *testing.T, ops, mayBeEmpty []string) {
	t.Helper()
	oversized := "{" + strings.Repeat(" ", apitest.Stated(t, "A request's body", 0)-1) + "}"
	for _, op := range slices.Concat(ops, mayBeEmpty) {
		if slices.Contains(ops, op) {
			c.WantRefusals(t, Refusal{op, "", apierr.Invalid, "", "empty"})
		}
		c.WantRefusals(t,
			Refusal{op, "\x0a\x20cut short", apierr.Invalid, "", "protobuf"},
			Refusal{op, `{"page": "cut sh`, apierr.Invalid, "", "JSON"},
			Refusal{op, `{"no_such_field": 1}`, apierr.Invalid, "", "no_such_field"},
			Refusal{op, oversized, apierr.Limit, "", "too large"},
		)
	}
}
