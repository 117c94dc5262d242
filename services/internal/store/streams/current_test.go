package streams

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/testkit/natstest"
)

func TestOnlyALeaderThatMostReplicasFollowIsBelieved(t *testing.T) {
	const never, now, stale = 0, time.Millisecond, 5 * time.Second
	for _, c := range []struct {
		leads bool
		heard []time.Duration
		want  bool
	}{
		{true, []time.Duration{now, stale}, true},
		{true, []time.Duration{stale, never}, false},
		{false, []time.Duration{now, now}, false},
		{true, []time.Duration{now, stale, stale, stale}, false},
		{true, []time.Duration{now, now, stale, never}, true},
	} {
		group := &jetstream.ClusterInfo{Leader: "a"}
		if c.leads {
			group.LeaderSince = new(time.Now())
		}
		for _, active := range c.heard {
			group.Replicas = append(group.Replicas, &jetstream.PeerInfo{Active: active})
		}
		if got := hasQuorum(group); got != c.want {
			t.Errorf("a server that leads (%v), with replicas heard %v ago: believed is %v", c.leads, c.heard, got)
		}
	}
}

// The test answers as the servers do: a replica that is behind and has no leader, one that has just started and knows the
// leader, and then the leader.
func TestHeldWaitsForTheLeader(t *testing.T) {
	conn := natstest.Start(t)
	last, leaders := 5, []string{``, `"leader": "a",`, `"leader": "a", "leader_since": "2026-01-01T00:00:00Z",`}
	_, err := conn.Subscribe("servers.STREAM.INFO.S", func(m *nats.Msg) {
		_ = m.Respond(fmt.Appendf(nil, `{"config": {"num_replicas": 3}, "state": {"last_seq": %d},
			"cluster": {%s "replicas": [{"active": 1}, {"active": 1}]}}`, last, leaders[last-5]))
		last = min(last+1, 7)
	})
	if err != nil {
		t.Fatal(err)
	}
	js, err := jetstream.NewWithAPIPrefix(conn, "servers")
	if err != nil {
		t.Fatal(err)
	}
	if held, err := Held(t.Context(), js, "S", zap.NewNop()); err != nil || held.LastSeq != 7 {
		t.Errorf("the stream ends at %d: %v", held.LastSeq, err)
	}
}
