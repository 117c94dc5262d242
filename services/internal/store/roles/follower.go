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

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/ids"
)

// recheck bounds how long a follower that was cut off during a change goes without it.
const recheck = 2 * time.Second

// Follower holds the newest table that it has seen.
type Follower struct {
	path   string
	bucket jetstream.KeyValue
	stop   func()

	mu    sync.Mutex
	table Table
}

// Follow starts from the table in a file, so that a new or restored cluster has its admin. It returns once it has
// compared that with the cluster's, and follows both until it is stopped: the file has what was changed while NATS was down.
func Follow(ctx context.Context, path string, js jetstream.JetStream, replicas int, log *zap.Logger) (_ *Follower, err error) {
	f := &Follower{path: path}
	if err := f.readFile(); err != nil {
		return nil, host.BadFile(err)
	}
	if f.bucket, err = streams.EnsureBucket(ctx, js, jetstream.KeyValueConfig{Bucket: Bucket, Replicas: replicas}, log); err != nil {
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
	compare := func(ctx context.Context) error { return retry.Do(ctx, log, "read the admins and groups", f.Refresh) }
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
		for retry.Tick(ctx, recheck) == nil {
			_ = compare(ctx) // fails only when ctx ends
		}
	})
	return f, nil
}

func (f *Follower) readFile() error {
	text, err := os.ReadFile(f.path)
	if err != nil {
		return fmt.Errorf("find the cluster's admins: %w", err)
	}
	var table Table
	if err := json.Unmarshal(text, &table); err != nil {
		return fmt.Errorf("%s is damaged, and `weft creds sync` writes it again: %w", f.path, err)
	}
	f.adopt(table)
	return nil
}

// Refresh returns when the follower has every change that was stored before the call.
func (f *Follower) Refresh(ctx context.Context) error {
	_ = f.readFile() // it was whole at the start, and may be in the middle of being copied
	stored, err := Offer(ctx, f.bucket, f.current())
	if err == nil {
		f.adopt(stored)
	}
	return err
}

// Stop ends the following, and waits for it.
func (f *Follower) Stop() { f.stop() }

// Of returns a user's role.
func (f *Follower) Of(user ids.User) Role { return f.current().Users[user] }

// Former returns the names that users have lost. The map must not be changed.
func (f *Follower) Former() map[ids.User]Disowned { return f.current().Former.Users }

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
