package journal

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
)

// RestoreStream is empty. It is made before a restore writes anything, and deleted when it has written all.
const RestoreStream = "WEFT_RESTORING"

var (
	// ErrRestoring is why nothing may read the stores.
	ErrRestoring = errors.New("a restore is under way, or was cut short; wait for `weft restore` to end, or run it again")
	// ErrOvertaken means that the journal was purged faster than it was read.
	ErrOvertaken = errors.New("the journal was purged while it was read")
)

var errReplayed = errors.New("the end has been reached")

// awaitRestore keeps a service from taking half a restore for the whole.
func awaitRestore(ctx context.Context, js jetstream.JetStream, log *zap.Logger) error {
	return retry.Do(ctx, log, "open the journal", func(ctx context.Context) error {
		if _, err := js.Stream(ctx, RestoreStream); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return cmp.Or(err, ErrRestoring)
		}
		return nil
	})
}

// Replay folds the batches from a snapshot, or with nil from the start, to what is now the journal's end.
// It gives each to take once it has been applied, and returns the follower, which has stopped.
func (j *Journal) Replay(ctx context.Context, from *Snapshot, take func(batch []byte) error) (f *Follower, err error) {
	f = NewFollower(j, Observer{})
	if from != nil {
		if f.state, f.position, err = from.Open(); err != nil {
			return nil, err
		}
	}
	start := f.position.Sequence
	end, err := j.End(ctx)
	if err == nil {
		err = f.checkEnd(ctx)
	}
	if err == nil && end > start {
		err = j.tail(ctx, EventStream, start+1, func(sequence uint64, data []byte) error {
			if err := f.fold(sequence, data); err != nil {
				return err
			}
			if err := take(data); err != nil || sequence < end {
				return err
			}
			return errReplayed
		})
	}
	if errors.Is(err, errMissing) {
		if later, _ := j.LastSnapshot(ctx); later != nil && later.Head.GetSequence() > start {
			return nil, ErrOvertaken
		}
	}
	if errors.Is(err, errReplayed) {
		return f, nil
	}
	return f, err
}
