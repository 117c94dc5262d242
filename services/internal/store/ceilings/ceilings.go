// Package ceilings owns the container-id counter.
//
// The bucket has a key for each live application that has had a container. Its value, in decimal, is a
// ceiling that no number in the journal exceeds. The scheduler raises it before it commits a higher
// number, and a new scheduler goes on above it. So no number is used twice, even if it was handed out
// in a batch that the journal later lost.
package ceilings

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/ids"
)

// bucket is keyed by application id.
const bucket = "WEFT_CONTAINER_IDS"

const (
	// block is how far ahead of need a ceiling is set.
	block = 4096
	// sideBySide is how many keys are read or written at once.
	sideBySide = 64
)

// ErrMoved means that another scheduler has written a key.
var ErrMoved = errors.New("another scheduler has moved a container-id ceiling")

// Store is a handle on the bucket.
type Store struct {
	js  jetstream.JetStream
	kv  jetstream.KeyValue
	log *zap.Logger
}

type entry struct {
	ceiling  ids.ContainerNumber
	revision uint64
}

// Open makes the bucket if it is missing.
func Open(ctx context.Context, js jetstream.JetStream, replicas int, log *zap.Logger) (*Store, error) {
	kv, err := streams.EnsureBucket(ctx, js, jetstream.KeyValueConfig{Bucket: bucket, Replicas: replicas}, log)
	return &Store{js, kv, log}, err
}

// Get returns an application's ceiling, or 0 if it has none.
func (s *Store) Get(ctx context.Context, app ids.App) (ids.ContainerNumber, error) {
	e, err := s.read(ctx, app)
	return e.ceiling, err
}

func (s *Store) read(ctx context.Context, app ids.App) (entry, error) {
	stored, err := s.kv.Get(ctx, app.String())
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return entry{}, nil
	}
	if err != nil {
		return entry{}, err
	}
	return parse(stored)
}

func parse(stored jetstream.KeyValueEntry) (entry, error) {
	ceiling, err := strconv.ParseInt(string(stored.Value()), 10, 64)
	if err != nil {
		return entry{}, retry.Final(fmt.Errorf("key %s of %s is damaged: %w", stored.Key(), bucket, err))
	}
	return entry{ids.ContainerNumber(ceiling), stored.Revision()}, nil
}

// Counter is a leading scheduler's view of the bucket. It is not safe for concurrent use.
type Counter struct {
	store *Store
	known map[ids.App]entry
}

// Load reads the whole bucket. What it reads may be stale, which the first raise of each key finds out.
func (s *Store) Load(ctx context.Context) (*Counter, error) {
	c := &Counter{store: s}
	return c, retry.Do(ctx, s.log, "read "+bucket, func(ctx context.Context) error {
		c.known = map[ids.App]entry{}
		watcher, err := s.kv.WatchAll(ctx, jetstream.IgnoreDeletes())
		if err != nil {
			return err
		}
		defer watcher.Stop() //nolint:errcheck // it ends with ctx in any case
		for stored := range watcher.Updates() {
			if stored == nil {
				return nil // the end of what was there
			}
			app, err := ids.ParseApp(stored.Key())
			if err != nil {
				continue
			}
			if c.known[app], err = parse(stored); err != nil {
				return err
			}
		}
		return context.DeadlineExceeded
	})
}

// Ceilings returns every ceiling.
func (c *Counter) Ceilings() map[ids.App]ids.ContainerNumber {
	all := make(map[ids.App]ids.ContainerNumber, len(c.known))
	for app, e := range c.known {
		all[app] = e.ceiling
	}
	return all
}

// Cover returns once each application's ceiling is at or above its number. After an error the counter
// must be dropped.
func (c *Counter) Cover(ctx context.Context, numbers map[ids.App]ids.ContainerNumber) error {
	raised := map[ids.App]*entry{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(sideBySide)
	for app, number := range numbers {
		if old := c.known[app]; number > old.ceiling {
			next := &entry{ceiling: number + block}
			raised[app] = next
			group.Go(func() error { return c.store.raise(ctx, app, old, next) })
		}
	}
	err := group.Wait()
	for app, e := range raised {
		c.known[app] = *e
	}
	return err
}

func (s *Store) raise(ctx context.Context, app ids.App, old entry, next *entry) error {
	value := strconv.AppendInt(nil, int64(next.ceiling), 10)
	return retry.Do(ctx, s.log, "raise a ceiling in "+bucket, func(ctx context.Context) (err error) {
		if old.revision == 0 {
			next.revision, err = s.kv.Create(ctx, app.String(), value)
		} else {
			next.revision, err = s.kv.Update(ctx, app.String(), value, old.revision)
		}
		if streams.WrongSequence(err) || errors.Is(err, jetstream.ErrKeyExists) {
			// This may be an earlier try that went through, but nothing tells that from a rival's write.
			return retry.Final(fmt.Errorf("%w: %s", ErrMoved, app))
		}
		return err
	})
}

// Drop deletes the keys of applications that have ended.
func (c *Counter) Drop(ctx context.Context, apps []ids.App) error {
	for _, app := range apps {
		if _, ok := c.known[app]; !ok {
			continue
		}
		delete(c.known, app)
		// A key-value delete would leave a marker behind, for every application that there has ever been.
		err := retry.Do(ctx, c.store.log, "delete a key of "+bucket, func(ctx context.Context) error {
			stream, err := c.store.js.Stream(ctx, "KV_"+bucket)
			if err != nil {
				return err
			}
			return stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+bucket+"."+app.String()))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
