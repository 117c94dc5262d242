package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
)

const (
	// readAhead bounds what a reader of a stream buffers. It is above the largest message.
	readAhead = 16 << 20
	// The library makes a queue for as many messages as may be read ahead. Its default of a million takes 8 MiB,
	// which every garbage collection scans.
	readAheadMessages = 8192

	// A consumer is given up when it misses two of these.
	heartbeat = retry.TryTime / 2

	// Nothing is lost on the way from a server in this process, so a reader of one makes its checks this much more seldom.
	inProcessFactor = 5

	// abandoned is how long a server keeps a consumer that nobody reads.
	abandoned = 30 * time.Second

	// dismissTime is short, since a scheduler that has won its lease waits for its follower to stop.
	dismissTime = 50 * time.Millisecond
)

// tail gives take each message of a stream from a sequence on, until take fails or ctx ends.
//
// The library's ordered consumer would not do. When its server dies it waits ten seconds for a
// request that nobody heard, whatever ctx says, and it never notices that the last message was lost.
func (j *Journal) tail(ctx context.Context, stream string, from uint64, take func(sequence uint64, data []byte) error) error {
	for from = max(from, 1); ; {
		var messages jetstream.MessagesContext
		var name string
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
				AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: j.patient(abandoned),
			})
			if err == nil {
				name = consumer.CachedInfo().Name
				messages, err = consumer.Messages(
					jetstream.PullMaxMessagesWithBytesLimit(readAheadMessages, readAhead),
					jetstream.PullThresholdMessages(1), // the limit is for each pull, so there is one at a time
					jetstream.PullHeartbeat(j.patient(heartbeat)), jetstream.WithMessagesErrOnMissingHeartbeat(true))
			}
			return err
		})
		if err != nil {
			return err
		}
		if from, err = j.drain(ctx, stream, messages, from, take); err != nil {
			j.dismiss(ctx, stream, name)
			return err
		}
	}
}

// patient returns the time between two checks of a consumer.
func (j *Journal) patient(usual time.Duration) time.Duration {
	if j.js.Conn().Opts.InProcessServer != nil {
		return inProcessFactor * usual
	}
	return usual
}

// dismiss deletes a consumer that has been read for the last time. A server that still has its pull takes 50 ms longer to stop.
func (j *Journal) dismiss(ctx context.Context, stream, consumer string) {
	if j.js.Conn().IsConnected() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dismissTime)
		defer cancel()
		_ = j.js.DeleteConsumer(ctx, stream, consumer) // the server drops it later in any case
	}
}

// drain returns the next sequence to read, with no error if only the consumer has failed.
func (j *Journal) drain(ctx context.Context, stream string, messages jetstream.MessagesContext, next uint64, take func(uint64, []byte) error) (uint64, error) {
	// A consumer is in a server's memory, and so is gone if the only one has restarted. Among several it is kept, since
	// it may be on another, and no new one can be made during an election.
	reconnects := j.js.Conn().StatusChanged(nats.CONNECTED)
	var stopping sync.WaitGroup
	stopping.Go(func() {
		defer messages.Stop()
		for range reconnects {
			if j.js.Conn().ConnectedClusterName() == "" {
				return
			}
		}
	})
	defer stopping.Wait()
	defer j.js.Conn().RemoveStatusListener(reconnects) // which closes it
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
		quiet, cancel := context.WithTimeout(ctx, j.patient(retry.TryTime))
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
