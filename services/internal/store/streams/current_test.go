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
		leader string
		heard  []time.Duration
		want   bool
	}{
		{"a", []time.Duration{now, stale}, true},
		{"a", []time.Duration{stale, never}, false},
		{"", []time.Duration{now, now, now}, false},
		{"a", []time.Duration{now, stale, stale, stale}, false},
		{"a", []time.Duration{now, now, stale, never}, true},
	} {
		group := &jetstream.ClusterInfo{Leader: c.leader}
		for _, active := range c.heard {
			group.Replicas = append(group.Replicas, &jetstream.PeerInfo{Active: active})
		}
		if got := hasQuorum(group); got != c.want {
			t.Errorf("leader %q, with replicas heard %v ago: believed is %v", c.leader, c.heard, got)
		}
	}
}

// The test answers as the servers do: first a replica that is behind and has no leader, and then the leader.
func TestHeldWaitsForTheLeader(t *testing.T) {
	conn := natstest.Start(t)
	last, leader := 3, ""
	_, err := conn.Subscribe("servers.STREAM.INFO.S", func(m *nats.Msg) {
		_ = m.Respond(fmt.Appendf(nil, `{"config": {"num_replicas": 3}, "state": {"last_seq": %d},
			"cluster": {"leader": %q, "replicas": [{"active": 1}, {"active": 1}]}}`, last, leader))
		last, leader = 7, "a"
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
