package historywriter

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/apierr"
)

// maxSkew is how far a reader's clock may be ahead.
const maxSkew = time.Minute

// seek returns the cursor before the first record of a time or later. The times of records never fall.
func (s *Service) seek(ctx context.Context, since time.Time) (cursor, error) {
	if time.Until(since) > maxSkew { // a cursor cannot say "not yet", so the reader would get earlier records
		return cursor{}, apierr.New(apierr.Invalid, "since", "is in the future")
	}
	stream, err := s.stream(ctx, *s.end.Load())
	if err != nil {
		return cursor{}, err
	}
	held := stream.CachedInfo().State
	first := max(held.FirstSeq, 1)
	low, high := first, held.LastSeq+1
	for low < high {
		middle := low + (high-low)/2
		at, err := s.timeOf(ctx, middle, first)
		if err != nil {
			return cursor{}, err
		}
		if at.Before(since) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	// What retention took by size may have been written at any time.
	if low == first && first > 1 && (held.Msgs > 0 || time.Since(since) > s.config.Storage.HistoryAge) {
		return cursor{}, apierr.New(apierr.Stale, "since", "is too old: retention may have removed records after it; read from the start to get all that is left")
	}
	return cursor{sequence: low - 1}, nil
}

// timeOf returns when a record was made. An attempt's start has an earlier time, that of its creation, so the
// record before it is asked too.
func (s *Service) timeOf(ctx context.Context, sequence, first uint64) (at time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	for ; sequence >= first; sequence-- {
		msg, err := streams.LeaderNext(ctx, s.core.Conn, streamName, subjectPrefix+">", sequence-1)
		if err != nil || msg == nil {
			return at, streams.Unavailable(err)
		}
		r, err := streams.HistoryRecord(msg)
		if err != nil {
			return at, err
		}
		if own := stampOf(r).AsTime(); own.After(at) {
			at = own
		}
		if r.GetAttemptStart() == nil {
			break
		}
	}
	return at, nil
}

func stampOf(r *weftv1.HistoryRecord) *timestamppb.Timestamp {
	return cmp.Or(
		r.GetApplicationStart().GetStartedAt(), r.GetAttemptStart().GetStartedAt(), r.GetContainerStart().GetStartedAt(),
		r.GetApplicationFinish().GetFinishedAt(), r.GetAttemptFinish().GetFinishedAt(), r.GetContainerFinish().GetFinishedAt(), r.GetTaskSkip().GetSkippedAt())
}
