package bus_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve returns a function that sends a request as a user, and one that reads the next reply.
func serve(t *testing.T, metrics prometheus.Registerer) (send func(user ids.User, id string), next func() error) {
	t.Helper()
	conn := natstest.Start(t)
	server := bus.NewServer(t.Context(), conn, "", metrics, zap.NewNop())
	bus.Route(server, bus.Client, "op", func(ctx context.Context, user ids.User, r *weftv1.ShowAppRequest) (proto.Message, error) {
		switch r.GetApplicationId() {
		case "panic":
			panic("boom")
		case "hang":
			<-ctx.Done()
		}
		return nil, apierr.New(apierr.NotFound, "", "nothing for %s", user)
	})
	t.Cleanup(func() { _ = server.Wait() })
	replies, err := conn.SubscribeSync("_INBOX.>")
	if err != nil {
		t.Fatal(err)
	}
	send = func(user ids.User, id string) {
		body, _ := proto.Marshal(&weftv1.ShowAppRequest{ApplicationId: id})
		token := ids.Token(user)
		if err := conn.PublishMsg(&nats.Msg{Subject: bus.Client.Subject(token, "op"), Reply: bus.Client.Inbox(token) + ".x", Data: body}); err != nil {
			t.Fatal(err)
		}
	}
	return send, func() error {
		msg, err := replies.NextMsg(time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		var reply weftv1.Reply
		if err := proto.Unmarshal(msg.Data, &reply); err != nil {
			t.Fatal(err)
		}
		return apierr.FromProto(reply.GetError())
	}
}

func TestAPanicCostsOnlyItsRequest(t *testing.T) {
	send, next := serve(t, prometheus.NewRegistry())
	send("a", "panic")
	if err := next(); !errors.Is(err, apierr.Internal) {
		t.Fatalf("got %v", err)
	}
	send("first.last", "x")
	if err := next(); fmt.Sprint(err) != "nothing for first.last" {
		t.Fatalf("got %v", err)
	}
}

func TestRequestsAreCountedByOutcomeAcrossServers(t *testing.T) {
	metrics := prometheus.NewRegistry()
	for _, id := range []string{"x", "panic", "y"} {
		send, next := serve(t, metrics)
		send("a", id)
		_ = next()
	}
	families, err := metrics.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]uint64{}
	for _, m := range families[0].GetMetric() {
		l := m.GetLabel()
		got[l[2].GetValue()+" "+l[0].GetValue()+" "+l[1].GetValue()] = m.GetHistogram().GetSampleCount()
	}
	if !maps.Equal(got, map[string]uint64{"client op NOT_FOUND": 2, "client op INTERNAL": 1}) {
		t.Errorf("got %v", got)
	}
}

func TestAFloodCostsOnlyItsSender(t *testing.T) {
	send, next := serve(t, prometheus.NewRegistry())
	for range 1025 {
		send("flood", "hang")
	}
	if e, _ := errors.AsType[*apierr.Error](next()); e.Code != apierr.Limit || !e.Retry {
		t.Fatalf("the flood got %+v", e)
	}
	send("other", "x")
	if err := next(); !errors.Is(err, apierr.NotFound) {
		t.Fatalf("another user got %v", err)
	}
}
