package journal

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/wake"
)

// Causes for which a follower stops. It never skips.
var (
	ErrDamaged = errors.New("the journal is damaged")
	errNewer   = errors.New("a newer version of Weft wrote the journal")
)

// errMissing is damage only if no snapshot lies beyond it.
var errMissing = errors.New("is missing")

// Observer is how a service keeps its own data in step with the state. Any function may be nil.
// All are called with the follower's lock held, so they must not call the follower.
type Observer struct {
	// Loaded is called when a snapshot has replaced the state: at the start, and after falling behind a purge.
	Loaded func(s *state.State, head *journalpb.SnapshotHead)
	// Ledger is called just before Loaded, with what [Snapshot.AddLedger] was given, if anything. An error stops the follower.
	Ledger func(s *state.State, saved []byte) error
	// Event is called just after each event has been applied.
	Event func(s *state.State, event *journalpb.Event, change state.Change)
	// Batch is called after the last event of each batch, with its size.
	Batch func(s *state.State, end Position, bytes int)
}

// Follower owns a service's copy of the state, and the one lock on it.
type Follower struct {
	journal  *Journal
	observer Observer
	outcomes func([]*journalpb.Outcome)
	moved    wake.Set[struct{}]

	mu       sync.RWMutex
	state    *state.State
	position Position
}

// NewFollower returns a follower at the start of the journal.
func NewFollower(j *Journal, observer Observer) *Follower {
	return &Follower{journal: j, observer: observer, state: state.New()}
}

// Run starts from the last snapshot, and folds in batches until ctx ends or the journal cannot be followed.
func (f *Follower) Run(ctx context.Context) (err error) {
	for err == nil || errors.Is(err, errMissing) {
		if loaded, loadErr := f.load(ctx); loadErr != nil || !loaded && err != nil {
			return cmp.Or(loadErr, err)
		}
		if err = f.checkEnd(ctx); err == nil {
			err = f.journal.tail(ctx, EventStream, f.position.Sequence+1, f.fold)
		}
	}
	return err
}

// load takes the last snapshot, if that is ahead.
func (f *Follower) load(ctx context.Context) (bool, error) {
	snapshot, err := f.journal.LastSnapshot(ctx)
	if snapshot == nil || snapshot.Head.GetSequence() <= f.position.Sequence {
		return false, err
	}
	saved := new(journalpb.SavedState)
	loaded, at, err := snapshot.open(saved)
	if err != nil {
		return false, err
	}
	defer f.moved.Wake(struct{}{})
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.observer.Ledger != nil {
		if err := f.observer.Ledger(loaded, saved.GetLedger()); err != nil {
			return false, fmt.Errorf("%w: the monthly totals in the snapshot at batch %d: %w", ErrDamaged, at.Sequence, err)
		}
	}
	f.state, f.position = loaded, at
	if f.observer.Loaded != nil {
		f.observer.Loaded(loaded, snapshot.Head)
	}
	return true, nil
}

// checkEnd finds a loss at the end of the journal, which leaves no gap for reading to come upon.
func (f *Follower) checkEnd(ctx context.Context) error {
	end, err := f.journal.End(ctx)
	switch {
	case err != nil || end == f.position.Sequence:
		return err
	case end < f.position.Sequence:
		return fmt.Errorf("%w: %s ends at batch %d, and a snapshot is of batch %d", ErrDamaged, EventStream, end, f.position.Sequence)
	}
	last, err := f.journal.message(ctx, EventStream, end)
	if last == nil && err == nil {
		return fmt.Errorf("%w: batch %d of %s, its last, %w", ErrDamaged, end, EventStream, errMissing)
	}
	return err
}

func (f *Follower) fold(sequence uint64, data []byte) error {
	batch, err := f.decode(sequence, data)
	if err != nil {
		return err
	}
	end := Position{sequence, sha256.Sum256(data), CommandPosition{batch.GetNextCommandSequence(), batch.GetNextCommandIndex()}}
	if err := f.apply(batch, end, len(data)+storedOverhead); err != nil {
		return fmt.Errorf("batch %d of %s: %w", sequence, EventStream, err)
	}
	if f.outcomes != nil {
		f.outcomes(batch.GetOutcomes())
	}
	f.moved.Wake(struct{}{})
	return nil
}

func (f *Follower) decode(sequence uint64, data []byte) (*journalpb.Batch, error) {
	if want := f.position.Sequence + 1; sequence != want {
		return nil, fmt.Errorf("%w: batch %d of %s %w, and the next is %d", ErrDamaged, want, EventStream, errMissing, sequence)
	}
	batch := new(journalpb.Batch)
	if err := proto.Unmarshal(data, batch); err != nil {
		return nil, fmt.Errorf("%w: batch %d of %s: %w", ErrDamaged, sequence, EventStream, err)
	}
	if err := checkFormat(batch.GetFormat(), "batch", sequence); err != nil {
		return nil, err
	}
	if batch.GetFormat() == 0 || !bytes.Equal(batch.GetPreviousHash(), f.position.link()) {
		return nil, fmt.Errorf("%w: batch %d of %s does not follow from the batch before it", ErrDamaged, sequence, EventStream)
	}
	return batch, nil
}

// link returns what the next batch must hold as the hash of the one before.
func (p Position) link() []byte {
	if p.Sequence == 0 {
		return nil
	}
	return p.Hash[:]
}

func (f *Follower) apply(batch *journalpb.Batch, end Position, bytes int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state.Now = state.Clock{Engine: time.Duration(batch.GetTimeNs()), Wall: time.UnixMilli(batch.GetWallMs())}
	for _, event := range batch.GetEvents() {
		change, err := f.state.Apply(event)
		if err != nil {
			return err
		}
		if f.observer.Event != nil {
			f.observer.Event(f.state, event, change)
		}
	}
	f.position = end
	if f.observer.Batch != nil {
		f.observer.Batch(f.state, end, bytes)
	}
	return nil
}

// Read calls read with the state between two batches. It must keep no pointer to an entity.
func (f *Follower) Read(read func(*state.State) error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return read(f.state)
}

// ReadFresh is [Follower.Read], but catches up and reads again after a failure, in case that came from
// being behind whoever told the caller of the thing that it names.
func (f *Follower) ReadFresh(ctx context.Context, read func(*state.State) error) error {
	if f.Read(read) == nil {
		return nil
	}
	if err := f.Sync(ctx); err != nil {
		return err
	}
	return f.Read(read)
}

// Sync returns when the state holds everything that was on disk before the call.
func (f *Follower) Sync(ctx context.Context) error {
	end, err := f.journal.End(ctx)
	if err != nil {
		return err
	}
	return f.moved.Until(ctx, struct{}{}, math.MaxInt64, func() (bool, error) {
		f.mu.RLock()
		defer f.mu.RUnlock()
		return f.position.Sequence >= end, nil
	})
}

// Take hands over the state, once Run has returned.
func (f *Follower) Take() (*state.State, Position) { return f.state, f.position }
