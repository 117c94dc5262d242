package streams_test

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
)

// The stream takes no direct reads, so the test can answer them as a replica that has nothing yet.
func TestAReplicaThatIsBehindHidesNoMessage(t *testing.T) {
	conn := natstest.Start(t, func(o *server.Options) { o.Cluster.Name = "test" })
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	js, err := jetstream.New(conn)
	must(js, err)
	must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}}))
	must(conn.Subscribe("$JS.API.DIRECT.GET.S", func(m *nats.Msg) {
		_ = m.RespondMsg(&nats.Msg{Header: nats.Header{"Status": {"404"}}})
	}))
	for _, message := range [][2]string{{"s.a", "1"}, {"s.b", "2"}, {"s.a", "3"}} {
		must(js.PublishMsg(t.Context(), &nats.Msg{Subject: message[0], Data: []byte(message[1]), Header: nats.Header{"Kind": {"k"}}}))
	}
	var got string
	for after, more := uint64(0), true; more; {
		var page []*jetstream.RawStreamMsg
		page, more, err = streams.Page(t.Context(), js, "S", "s.a", after)
		must(page, err)
		for _, msg := range page {
			got, after = got+msg.Header.Get("Kind")+string(msg.Data), msg.Sequence
		}
	}
	if got != "k1k3" {
		t.Errorf("got %q", got)
	}
}
