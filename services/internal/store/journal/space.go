package journal

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
)

// commandShare divides the journal's limit to give that of the commands, which stay only until they are applied.
const commandShare = 4

// Limit bounds the streams, given the bytes that the events may take.
func (j *Journal) Limit(ctx context.Context, bytes int64) error {
	group, ctx := errgroup.WithContext(ctx)
	for stream, limit := range map[string]int64{EventStream: bytes, snapshotStream: bytes, commandStream: bytes / commandShare} {
		group.Go(func() error { return streams.Limit(ctx, j.js, stream, limit, 0, j.log) })
	}
	return group.Wait()
}

// Used returns the bytes that the events take.
func (j *Journal) Used(ctx context.Context) (int64, error) {
	held, err := j.held(ctx, EventStream)
	return int64(held.Bytes), err
}

// Base is a snapshot that has been read back, and has given a state. The zero value is none.
type Base struct{ firstChunk, batch uint64 }

// LastBase checks the last snapshot.
func (j *Journal) LastBase(ctx context.Context) (Base, error) {
	snapshot, firstChunk, err := j.lastSnapshot(ctx)
	if snapshot == nil {
		return Base{}, err
	}
	_, at, err := snapshot.Open()
	if err != nil {
		return Base{}, err
	}
	return Base{firstChunk, at.Sequence}, nil
}

// PurgeBehind drops the batches that a snapshot covers, and the snapshots before it. The caller answers for
// history, which must hold every record up to there.
func (j *Journal) PurgeBehind(ctx context.Context, base Base) error {
	if err := j.purge(ctx, snapshotStream, base.firstChunk); err != nil {
		return err
	}
	return j.purge(ctx, EventStream, base.batch+1)
}

// PurgeCommands drops the commands that a stored batch has covered, if they take more than this many bytes.
func (j *Journal) PurgeCommands(ctx context.Context, covered CommandPosition, slack int64) error {
	held, err := j.held(ctx, commandStream)
	if err != nil || int64(held.Bytes) <= slack || covered.Sequence <= held.FirstSeq {
		return err
	}
	return j.purge(ctx, commandStream, covered.Sequence)
}

func (j *Journal) purge(ctx context.Context, name string, before uint64) error {
	if before <= 1 { // there is nothing before 1, and to NATS 0 means everything
		return nil
	}
	return retry.Do(ctx, j.log, "purge "+name, func(ctx context.Context) error {
		stream, err := j.js.Stream(ctx, name)
		if err != nil {
			return err
		}
		return stream.Purge(ctx, jetstream.WithPurgeSequence(before))
	})
}
