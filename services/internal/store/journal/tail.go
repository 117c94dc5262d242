package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
)

const (
	// readAhead bounds what a reader of a stream buffers. It is above the largest message.
	readAhead = 16 << 20

	// A consumer is given up when it misses two of these.
	heartbeat = retry.TryTime / 2

	// abandoned is how long a server keeps a consumer that nobody reads.
	abandoned = 30 * time.Second
)

// tail gives take each message of a stream from a sequence on, until take fails or ctx ends.
//
// The library's ordered consumer would not do. When its server dies it waits ten seconds for a
// request that nobody heard, whatever ctx says, and it never notices that the last message was lost.
func (j *Journal) tail(ctx context.Context, stream string, from uint64, take func(sequence uint64, data []byte) error) error {
	for from = max(from, 1); ; {
		var messages jetstream.MessagesContext
		tries := 0
		err := retry.Do(ctx, j.log, "read "+stream, func(ctx context.Context) error {
			// Nobody answers during an election, so most tries are brief. The others are for a slow link.
			tries++
			if tries%8 != 1 {
				brief, cancel := context.WithTimeout(ctx, heartbeat/2)
				defer cancel()
				ctx = brief
			}
			consumer, err := j.js.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{
				DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from,
				AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: abandoned,
			})
			if err == nil {
				messages, err = consumer.Messages(jetstream.PullMaxBytes(readAhead), jetstream.PullHeartbeat(heartbeat),
					jetstream.WithMessagesErrOnMissingHeartbeat(true))
			}
			return err
		})
		if err != nil {
			return err
		}
		if from, err = j.drain(ctx, stream, messages, from, take); err != nil {
			return err
		}
	}
}

// drain returns the next sequence to read, with no error if only the consumer has failed.
func (j *Journal) drain(ctx context.Context, stream string, messages jetstream.MessagesContext, next uint64, take func(uint64, []byte) error) (uint64, error) {
	defer messages.Stop()
	for delivery := uint64(1); ; delivery++ {
		msg, err := j.await(ctx, stream, messages, next)
		if errors.Is(err, errMissing) {
			return next, err
		} else if err != nil {
			j.log.Debug("a stream reader stopped", zap.Error(err))
			return next, ctx.Err()
		}
		meta, err := msg.Metadata()
		switch {
		case err != nil:
			return next, fmt.Errorf("read a stream: %w", err)
		case meta.Sequence.Consumer != delivery:
			return next, nil // one was lost on its way, which is no gap in the stream
		case meta.Sequence.Stream < next:
			continue
		}
		if err := take(meta.Sequence.Stream, msg.Data()); err != nil {
			return next, err
		}
		next = meta.Sequence.Stream + 1
	}
}

// await gives up on a consumer that stays quiet though the stream has more: its last message was
// lost, or its replica is cut off.
func (j *Journal) await(ctx context.Context, name string, messages jetstream.MessagesContext, next uint64) (jetstream.Msg, error) {
	for behind := false; ; {
		quiet, cancel := context.WithTimeout(ctx, retry.TryTime)
		msg, err := messages.Next(jetstream.NextContext(quiet))
		cancel()
		if behind || !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return msg, err
		}
		// Nothing is read meanwhile, and a stream with no leader may not answer.
		brief, cancel := context.WithTimeout(ctx, heartbeat/2)
		stream, err := j.js.Stream(brief, name)
		cancel()
		behind = err == nil && stream.CachedInfo().State.LastSeq >= next
		if behind && name == EventStream && stream.CachedInfo().State.Msgs == 0 { // after such a purge no message shows the gap
			return nil, fmt.Errorf("%w: batch %d of %s %w, and so are all after it", ErrDamaged, next, name, errMissing)
		}
	}
}
