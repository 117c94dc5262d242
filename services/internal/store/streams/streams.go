// Package streams owns what services do alike with JetStream: making a store, bounding it, and reading a page of it.
package streams

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/shared/apierr"
)

// MaxAtomic is how many messages the server takes in one atomic write.
const MaxAtomic = 1000

// roomTime is how long a lack of room may pass by itself: another service is lowering a limit, or the servers have yet to hear that it has.
const roomTime = time.Second

// Ensure makes a stream if it is missing, and leaves one that exists as it is. It waits for NATS.
func Ensure(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig, log *zap.Logger) (jetstream.Stream, error) {
	return ensure(ctx, log, config.Name, config, js.Stream, js.CreateStream, jetstream.ErrStreamNotFound)
}

// Limit bounds a stream by size and, unless age is 0, by age. NATS meets a lower limit by dropping the oldest
// messages, so a stream that must lose none keeps its old limit for as long as it does not fit the new.
func Limit(ctx context.Context, js jetstream.JetStream, name string, bytes int64, age time.Duration, log *zap.Logger) error {
	began := time.Now()
	return retry.Do(ctx, log, "set the limits of "+name, func(ctx context.Context) error {
		stream, err := Current(ctx, js, name)
		if err != nil {
			return err
		}
		config, held := stream.CachedInfo().Config, int64(stream.CachedInfo().State.Bytes)
		if config.MaxBytes == bytes && config.MaxAge == age {
			return nil
		}
		if raised := config.MaxBytes > 0 && bytes > config.MaxBytes; config.Discard == jetstream.DiscardNew && !raised && held > bytes/10*9 {
			log.Warn("a stream holds too much for its new limit, and keeps the old until a later start", zap.String("stream", name), zap.Int64("bytes", held))
			return nil
		}
		config.MaxBytes, config.MaxAge = bytes, age
		if age > 0 {
			config.Duplicates = min(config.Duplicates, age)
		}
		if _, err = js.UpdateStream(ctx, config); NoRoom(err) && time.Since(began) > roomTime {
			return retry.Final(fmt.Errorf("the disk of NATS cannot hold %d MiB for %s beside the other streams; lower the sizes under storage: %w", bytes>>20, name, err))
		}
		return err
	})
}

// EnsureBucket is [Ensure] for a key-value bucket.
func EnsureBucket(ctx context.Context, js jetstream.JetStream, config jetstream.KeyValueConfig, log *zap.Logger) (jetstream.KeyValue, error) {
	return ensure(ctx, log, config.Bucket, config, js.KeyValue, js.CreateKeyValue, jetstream.ErrBucketNotFound)
}

func ensure[C, S any](ctx context.Context, log *zap.Logger, name string, config C,
	open func(context.Context, string) (S, error), create func(context.Context, C) (S, error), missing error,
) (store S, err error) {
	err = retry.Do(ctx, log, "open "+name, func(ctx context.Context) (err error) {
		if store, err = open(ctx, name); errors.Is(err, missing) {
			store, err = create(ctx, config)
		}
		if NotClustered(err) {
			return retry.Final(err)
		}
		return err
	})
	return store, err
}

// Held returns what a stream holds, as its leader says. It waits for NATS.
func Held(ctx context.Context, js jetstream.JetStream, name string, log *zap.Logger) (held jetstream.StreamState, err error) {
	err = retry.Do(ctx, log, "look at "+name, func(ctx context.Context) error {
		stream, err := Current(ctx, js, name)
		if err == nil {
			held = stream.CachedInfo().State
		}
		return err
	})
	return held, err
}

// Unavailable turns an error from JetStream into one that tells the caller to try again.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return apierr.New(apierr.Unavailable, "", "the cluster's store did not answer (%v)", err)
}

// WrongSequence reports whether a fenced write was refused because the stream had moved.
func WrongSequence(err error) bool { return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) }

// Full reports whether a write was refused because the stream is at its limit.
func Full(err error) bool {
	return hasCode(err, errNotStored) && strings.Contains(err.Error(), "maximum bytes")
}

// NoRoom reports whether a stream's limit was refused because the disks of NATS could not hold it.
func NoRoom(err error) bool {
	return hasCode(err, errNoStorage) || hasCode(err, errNoPeers) && strings.Contains(err.Error(), "insufficient storage") && !strings.Contains(err.Error(), "peer offline")
}

// NotClustered reports whether a stream was refused because it wants several replicas of a server that runs alone.
func NotClustered(err error) bool { return hasCode(err, errNotClustered) }

// Codes of the server that the client library has no names for.
const errNoPeers, errNoStorage, errNotClustered, errNotStored jetstream.ErrorCode = 10005, 10047, 10074, 10077

func hasCode(err error, code jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == code
}
