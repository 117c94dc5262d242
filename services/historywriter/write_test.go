package historywriter

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
)

func TestTheEndOfHistoryIsNotAskedOfAReplica(t *testing.T) {
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	conn := natstest.Start(t)
	js, err := jetstream.New(conn)
	must(js, err)
	must(js.CreateStream(t.Context(), streams.Paged(streamName, subjectPrefix, 1)))
	want := cursor{sequence: 1, position: position{sequence: 7}}
	must(js.PublishMsg(t.Context(), &nats.Msg{Subject: subjectPrefix + "a.b", Header: nats.Header{streams.HistoryPositionHeader: {want.position.String()}}}))
	direct, err := conn.SubscribeSync("$JS.API.DIRECT.GET.>")
	must(direct, err)

	s := &Service{core: host.Core{Conn: conn, JS: js}, log: zap.NewNop()}
	if got, err := s.lastRecord(t.Context()); err != nil || got != want {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
	must(nil, conn.Flush())
	if asked, _, err := direct.Pending(); err != nil || asked > 0 {
		t.Errorf("%d reads went to any replica, %v", asked, err)
	}
}
