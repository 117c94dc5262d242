package expect

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// Send sends a body as it is, and returns the error in the reply, or nil.
func Send(t *testing.T, caller *cluster.Caller, op, body string) error {
	t.Helper()
	msg, err := caller.Request(caller.Prefix+op, []byte(body), cluster.Patience)
	if err != nil {
		t.Fatalf("%s %.100q: %v", op, body, err)
	}
	var reply weftv1.Reply // every reply starts as this one does
	if strings.HasPrefix(body, "{") {
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(msg.Data, &reply)
	} else {
		err = proto.Unmarshal(msg.Data, &reply)
	}
	if err != nil {
		t.Fatalf("%s %.100q: the reply is not of the request's kind: %v", op, body, err)
	}
	return apierr.FromProto(reply.GetError())
}

// Refusal checks the code, and that the field or the message names the cause.
func Refusal(t *testing.T, caller *cluster.Caller, op, body string, code apierr.Code, cause string) {
	t.Helper()
	if err := Send(t, caller, op, body); !errors.Is(err, code) || !strings.Contains(err.Error(), cause) {
		t.Errorf("%s %.200q: got %#v, want %s naming %q", op, body, err, code, cause)
	}
}

// Accepted sends a body, and ends the test if it is refused.
func Accepted(t *testing.T, caller *cluster.Caller, op, body string) {
	t.Helper()
	if err := Send(t, caller, op, body); err != nil {
		t.Fatalf("%s %s: %v", op, body, err)
	}
}

// EveryRole is a connection with each kind of credentials, to a NATS whose services have stopped,
// so that what a role is allowed to send harms nothing.
type EveryRole struct {
	T     *testing.T
	Conns map[string]*nats.Conn
}

// Want tries "pub SUBJECT" or "sub SUBJECT" as each role but those in skip, and checks that just those in who may.
func (e EveryRole) Want(action, who, skip string) {
	e.T.Helper()
	verb, subject, _ := strings.Cut(action, " ")
	for role, conn := range e.Conns {
		if slices.Contains(strings.Fields(skip), role) {
			continue
		}
		before := conn.LastError()
		var err error
		if verb == "pub" {
			err = conn.Publish(subject, nil)
		} else {
			_, err = conn.SubscribeSync(subject)
		}
		if err := errors.Join(err, conn.Flush()); err != nil { // a refusal comes before the answer to the flush
			e.T.Fatalf("%s: %s: %v", role, action, err)
		}
		last := conn.LastError()
		denied := last != before && errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), strconv.Quote(subject)) //nolint:errorlint // is it a new one?
		if want := slices.Contains(strings.Fields(who), role); denied == want {
			e.T.Errorf("%s: %s: allowed is %t, want %t", role, action, !denied, want)
		}
	}
}
