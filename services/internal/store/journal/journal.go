// Package journal owns the two streams that every decision goes through, and the snapshots that keep them short.
//
// Edge services append commands with a [Submitter]. The scheduler reads them, and appends batches of
// events with a [Writer]. Every service folds those into its own state with a [Follower].
package journal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
)

// Format is the level of the stored data that this version writes, and the highest that it reads.
const Format = 1

// The streams and their subjects.
const (
	commandStream  = "WEFT_COMMANDS"
	CommandSubject = "weft.commands"
	EventStream    = "WEFT_EVENTS"
	EventSubject   = "weft.events"
	snapshotStream = "WEFT_SNAPSHOTS"
)

// storedOverhead is about what a batch takes in its stream beyond its body: subject, fence and framing.
const storedOverhead = 96

// Journal is a handle on the streams.
type Journal struct {
	js  jetstream.JetStream
	log *zap.Logger
}

// Position is the end of a batch. The zero value is the start of the journal.
type Position struct {
	Sequence uint64
	Hash     [sha256.Size]byte
	Commands CommandPosition // the first command that no batch up to here covers
}

// CommandPosition is a command's place in its stream.
type CommandPosition struct {
	Sequence uint64
	Index    uint32
}

// Open makes the streams if they are missing. It waits for NATS, and for the end of a restore.
func Open(ctx context.Context, js jetstream.JetStream, replicas int, log *zap.Logger) (*Journal, error) {
	if err := awaitRestore(ctx, js, log); err != nil {
		return nil, err
	}
	return Make(ctx, js, replicas, log)
}

// Make is [Open] for the restore itself.
func Make(ctx context.Context, js jetstream.JetStream, replicas int, log *zap.Logger) (*Journal, error) {
	group, ctx := errgroup.WithContext(ctx) // side by side, since each waits for several syncs
	for name, subject := range map[string]string{commandStream: CommandSubject, EventStream: EventSubject, snapshotStream: snapshotSubjects} {
		config := jetstream.StreamConfig{Name: name, Subjects: []string{subject}, Replicas: replicas, Discard: jetstream.DiscardNew}
		group.Go(func() error {
			_, err := streams.Ensure(ctx, js, config, log)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return &Journal{js: js, log: log}, nil
}

// End returns the sequence of the last batch.
func (j *Journal) End(ctx context.Context) (uint64, error) {
	held, err := j.held(ctx, EventStream)
	return held.LastSeq, err
}

// CommandsEnd returns the sequence of the last message of commands.
func (j *Journal) CommandsEnd(ctx context.Context) (uint64, error) {
	held, err := j.held(ctx, commandStream)
	return held.LastSeq, err
}

func (j *Journal) held(ctx context.Context, name string) (jetstream.StreamState, error) {
	return streams.Held(ctx, j.js, name, j.log)
}

// message returns nil if the stream does not have it.
func (j *Journal) message(ctx context.Context, name string, sequence uint64) (*jetstream.RawStreamMsg, error) {
	return j.get(ctx, name, func(ctx context.Context, stream jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return stream.GetMsg(ctx, sequence)
	})
}

func (j *Journal) get(ctx context.Context, name string, get func(context.Context, jetstream.Stream) (*jetstream.RawStreamMsg, error)) (msg *jetstream.RawStreamMsg, err error) {
	err = retry.Do(ctx, j.log, "read "+name, func(ctx context.Context) error {
		stream, err := streams.Current(ctx, j.js, name)
		if err == nil {
			msg, err = get(ctx, stream)
		}
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		return err
	})
	return msg, err
}

func checkFormat(format uint32, what string, sequence uint64) error {
	if format > Format {
		return fmt.Errorf("%w: %s %d has format level %d, and this version reads up to %d; upgrade this service", errNewer, what, sequence, format, Format)
	}
	return nil
}
