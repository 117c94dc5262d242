package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// unchallenged is less than the silence after which the replicas of a stream elect another leader.
const unchallenged = 3 * time.Second

// Current returns a stream with the state that its present leader gives. Others answer too, and being behind would
// pass for a loss: a deposed leader that was suspended or cut off, every replica while there is no leader, and the
// server that first led the stream, for ten seconds after each of its starts.
func Current(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if info := stream.CachedInfo(); info.Config.Replicas > 1 && !hasQuorum(info.Cluster) {
		return nil, fmt.Errorf("%s has no leader that most of its replicas follow", name)
	}
	return stream, nil
}

func hasQuorum(group *jetstream.ClusterInfo) bool {
	if group == nil || group.LeaderSince == nil { // only a leader gives that, once it has applied its whole log
		return false
	}
	heard := 1
	for _, replica := range group.Replicas {
		if replica.Active > 0 && replica.Active < unchallenged {
			heard++
		}
	}
	return 2*heard > 1+len(group.Replicas)
}
