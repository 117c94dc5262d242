package historywriter

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/historywriter/internal/index"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/apierr"
)

const (
	// Unless a query waits, records are left to gather: most containers then cost the index one write, and not two.
	indexEvery = time.Second
	// Retention by age needs no new record.
	expireEvery = time.Minute

	indexBatch = 10_000

	// While history is more than this many of the journal's batches behind, only a query makes the index take time from it.
	yieldLag = 50

	// indexPatience is how long a query waits for the index before it is told to ask again.
	indexPatience = 400 * time.Millisecond
)

// indexer keeps the index equal to the stream. It runs in standbys too, and nothing but queries waits for it.
type indexer struct {
	open    *index.Index                // nil until the first pass, and after one that failed; only its goroutine uses it
	next    atomic.Pointer[indexPass]   // the one that has not begun
	asked   chan struct{}               // has a value if a query waits for it
	damaged atomic.Pointer[index.Index] // one in which a query has met damage
	behind  atomic.Uint64               // by how many records, as of the pass under way
}

// indexPass is one round of catching up. Its results are set when done is closed.
type indexPass struct {
	done  chan struct{}
	index *index.Index
	err   error
}

func newIndexer() *indexer {
	x := &indexer{asked: make(chan struct{}, 1)}
	x.next.Store(&indexPass{done: make(chan struct{})})
	return x
}

func (s *Service) keepIndex(ctx context.Context) {
	x := s.indexer
	defer func() {
		if x.open != nil {
			_ = x.open.Close() // it is a cache
		}
	}()
	var (
		written        uint64
		passed, logged time.Time
	)
	for {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-x.asked:
			asked = true
		case <-time.After(retry.UntilTick(indexEvery)):
			if written == s.written.Load() && time.Since(passed) < expireEvery {
				continue
			}
		}
		pass := new(indexPass) // for which no query waits, since it may be cut short
		if asked {
			pass = x.next.Swap(&indexPass{done: make(chan struct{})})
		}
		written, passed = s.written.Load(), time.Now()
		pass.err = s.updateIndex(ctx, asked)
		if asked {
			pass.index = x.open
			close(pass.done)
		}
		if pass.err != nil && ctx.Err() == nil && !errors.Is(pass.err, apierr.Unavailable) && time.Since(logged) > expireEvery {
			s.log.Error("cannot update the index, so queries fail; records are still written", zap.Error(pass.err))
			logged = time.Now()
		}
	}
}

func (s *Service) updateIndex(ctx context.Context, asked bool) error {
	x := s.indexer
	if x.open != nil && (x.open.Gone() || x.damaged.Load() == x.open) {
		s.discardIndex(errors.New("it is missing or damaged"))
	}
	if x.open == nil {
		if err := s.openIndex(ctx); err != nil {
			return err
		}
	}
	err := s.feedIndex(ctx, x.open, asked)
	if err != nil && ctx.Err() == nil && (index.Damaged(err) || x.open.Gone()) {
		s.discardIndex(err)
		return errRebuilding
	}
	return err
}

var errRebuilding = apierr.New(apierr.Unavailable, "", "history's index is being made again")

func (s *Service) discardIndex(cause error) {
	s.log.Warn("making the index again", zap.NamedError("because", cause), zap.Error(s.indexer.open.Discard()))
	s.indexer.open = nil
}

func (s *Service) openIndex(ctx context.Context) (err error) {
	x := s.indexer
	if x.open, err = index.Open(ctx, s.config.Index); err != nil {
		return fmt.Errorf("open history's index: %w; the setting index names its folder", err)
	}
	text, _ := x.open.Position()
	if text == "" {
		return nil
	}
	last, err := parseCursor(text)
	if err == nil {
		err = s.checkIndex(ctx, last)
	}
	switch {
	case errors.Is(err, apierr.Unavailable):
		_ = x.open.Close() // it is checked again
		x.open = nil
	case err != nil: // as after a restore
		s.discardIndex(fmt.Errorf("its %w", err))
		return errRebuilding
	}
	return err
}

// checkIndex refuses one that is of another history, or has forgotten records that a restore has brought back.
func (s *Service) checkIndex(ctx context.Context, last cursor) error {
	stream, err := s.stream(ctx, cursor{})
	if err != nil {
		return err
	}
	if s.indexer.open.Forgot(max(stream.CachedInfo().State.FirstSeq, 1)) {
		return errors.New("oldest record is not the oldest of history")
	}
	return s.checkCursor(ctx, last, cursor{})
}

// feedIndex stops at what the stream held when it began, so that a pass ends however fast records come.
func (s *Service) feedIndex(ctx context.Context, x *index.Index, asked bool) error {
	stream, err := s.stream(ctx, cursor{})
	if err != nil {
		return err
	}
	held := stream.CachedInfo().State
	_, read := x.Position()
	for read = max(read+1, held.FirstSeq) - 1; read < held.LastSeq; {
		s.indexer.behind.Store(held.LastSeq - read)
		if !asked && s.lagging(ctx) {
			return nil
		}
		records, err := s.recordsAfter(ctx, read)
		if err == nil && len(records) > 0 {
			err, read = x.Add(ctx, records), records[len(records)-1].Sequence
		}
		if err != nil {
			return err
		}
		if len(records) == 0 { // retention has just taken them, or their write has yet to return
			break
		}
	}
	s.indexer.behind.Store(0)
	return x.Expire(ctx, held.FirstSeq)
}

func (s *Service) lagging(ctx context.Context) bool {
	end, err := s.journal.End(ctx)
	return err == nil && end > s.written.Load()+yieldLag
}

func (s *Service) recordsAfter(ctx context.Context, sequence uint64) (records []index.Record, err error) {
	for bytes := 0; len(records) < indexBatch && bytes < 8<<20; {
		page, more, err := s.page(ctx, filter{}, sequence)
		if err != nil {
			return nil, err
		}
		for _, msg := range page {
			record, err := streams.HistoryRecord(msg)
			if err != nil {
				return nil, err
			}
			records, sequence, bytes = append(records, index.Record{Sequence: msg.Sequence, HistoryRecord: record}), msg.Sequence, bytes+len(msg.Data)
		}
		if !more {
			break
		}
	}
	return records, nil
}

// freshIndex returns the index once it has all that was acknowledged before the call, and nothing that retention has taken.
func (s *Service) freshIndex(ctx context.Context) (*index.Index, error) {
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	x := s.indexer
	pass := x.next.Load()
	select {
	case x.asked <- struct{}{}:
	default:
	}
	for patience := time.Tick(indexPatience); ; {
		select {
		case <-pass.done:
			if index.Full(pass.err) {
				return nil, apierr.New(apierr.Unavailable, "", "the disk of history's index is full (%s); queries go on by themselves once there is room", s.config.Index)
			}
			return pass.index, pass.err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-patience:
			if behind := x.behind.Load(); behind > 10*indexBatch {
				return nil, apierr.New(apierr.Unavailable, "", "history's index has %d records to read first", behind)
			}
		}
	}
}
