package streams

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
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
