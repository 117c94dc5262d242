package roles

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/retry"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/ids"
)

// recheck bounds how long a follower that was cut off during a change goes without it.
const recheck = 2 * time.Second

// Follower holds the newest table that it has seen.
type Follower struct {
	stop func()

	mu    sync.Mutex
	table Table
}

// Follow starts from the table in a file, so that a new or restored cluster has its admin. It
// returns once it has compared that with the cluster's, and follows until it is stopped.
func Follow(ctx context.Context, path string, js jetstream.JetStream, replicas int, log *zap.Logger) (*Follower, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("find the cluster's admins: %w", err)
	}
	f := &Follower{}
	if err := json.Unmarshal(text, &f.table); err != nil {
		return nil, fmt.Errorf("%s is damaged, and `weft creds sync` writes it again: %w", path, err)
	}
	bucket, err := streams.EnsureBucket(ctx, js, jetstream.KeyValueConfig{Bucket: Bucket, Replicas: replicas}, log)
	if err != nil {
		return nil, err
	}
	// Hearing the write itself needs no consumer, which after a server's death can be silent for long.
	sub, err := js.Conn().Subscribe("$KV."+Bucket+"."+key, func(msg *nats.Msg) {
		var heard Table
		if json.Unmarshal(msg.Data, &heard) == nil {
			f.adopt(heard)
		}
	})
	if err != nil {
		return nil, err
	}
	compare := func(ctx context.Context) error {
		return retry.Do(ctx, log, "read the admins and groups", func(ctx context.Context) error {
			stored, err := Offer(ctx, bucket, f.current())
			if err == nil {
				f.adopt(stored)
			}
			return err
		})
	}
	ctx, cancel := context.WithCancel(ctx)
	var loop sync.WaitGroup
	f.stop = func() {
		cancel()
		loop.Wait()
		_ = sub.Unsubscribe() // fails only on a closed connection
	}
	if err := compare(ctx); err != nil {
		f.stop()
		return nil, err
	}
	loop.Go(func() {
		for retry.Pause(ctx, recheck) == nil {
			_ = compare(ctx) // fails only when ctx ends
		}
	})
	return f, nil
}

// Stop ends the following, and waits for it.
func (f *Follower) Stop() { f.stop() }

// Of returns a user's role.
func (f *Follower) Of(user ids.User) Role { return f.current().Users[user] }

// Users returns how many users the cluster has, admins included, or 0 if that is not known.
func (f *Follower) Users() int { return f.current().Count.Users }

func (f *Follower) current() Table {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.table
}

func (f *Follower) adopt(table Table) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.table.merge(table)
}
