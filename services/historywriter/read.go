package historywriter

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) read(ctx context.Context, _ ids.User, r *weftv1.ReadHistoryRequest) (proto.Message, error) {
	want, err := filterOf(r)
	if err != nil {
		return nil, err
	}
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	from, err := s.startOf(ctx, r)
	if err != nil {
		return nil, err
	}
	reply, given := &weftv1.ReadHistoryReply{Cursor: from.String()}, r.GetCursor() != "" || r.GetSince() != nil
	oldest := !given && r.GetFromStart() // which retention cannot pass
	return reply, s.await(ctx, want.app, bus.Wait(r.GetWaitMs()), func() (bool, error) {
		end := *s.end.Load()
		if end.sequence > from.sequence && s.config.Replicas > 1 { // an empty page from a deposed leader would skip records
			if _, err := s.stream(ctx, end); err != nil {
				return false, err
			}
		}
		page, more, err := s.page(ctx, want, from.sequence)
		if moves := len(page) > 0 || end.sequence > from.sequence; err == nil && (given || moves && !oldest) {
			err = s.checkCursor(ctx, from, *s.end.Load()) // afterwards, since retention may pass it at any time, even during a wait
		}
		given, oldest = false, false
		if err != nil {
			return false, err
		}
		if len(page) == 0 && end.sequence > from.sequence { // so that a reader of a quiet application keeps ahead of retention
			from, reply.Cursor = end, end.String()
		}
		for _, msg := range page {
			record, err := streams.HistoryRecord(msg)
			if err != nil {
				return false, err
			}
			reply.Cursor, reply.More = record.GetCursor(), more
			if want.matches(msg.Subject) {
				reply.Records = append(reply.Records, record)
			}
		}
		return len(page) > 0, nil
	})
}

// await looks when the application has new records, and also often enough that the age limit cannot overtake a reader.
func (s *Service) await(ctx context.Context, app string, wait time.Duration, look func() (bool, error)) error {
	for over, done := time.Now().Add(wait), false; ; {
		err := s.stored.Until(ctx, app, min(time.Until(over), s.config.Storage.HistoryAge/4), func() (_ bool, err error) {
			done, err = look()
			return done, err
		})
		if done || err != nil || time.Until(over) <= 0 {
			return err
		}
	}
}

// catchUp returns when history holds all that the journal held, so that callers read their own writes.
func (s *Service) catchUp(ctx context.Context) error {
	end, err := s.journal.End(ctx)
	if err != nil {
		return err
	}
	return s.stored.Until(ctx, "", math.MaxInt64, func() (bool, error) { return s.written.Load() >= end, nil })
}

func (s *Service) startOf(ctx context.Context, r *weftv1.ReadHistoryRequest) (cursor, error) {
	switch {
	case r.GetCursor() != "":
		return check.ID("cursor", r.GetCursor(), parseCursor)
	case r.GetSince() != nil:
		return s.seek(ctx, r.GetSince().AsTime())
	case r.GetFromStart():
		return cursor{}, nil
	}
	return *s.end.Load(), nil
}

// stream returns history as a leader has it that has got as far as end.
func (s *Service) stream(ctx context.Context, end cursor) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	stream, err := streams.Current(ctx, s.core.JS, streamName)
	if err == nil && stream.CachedInfo().State.LastSeq < end.sequence {
		err = errors.New("the server that answered is behind")
	}
	return stream, streams.Unavailable(err)
}

// checkCursor refuses a cursor from which a reader would miss or repeat records.
func (s *Service) checkCursor(ctx context.Context, from, end cursor) error {
	stream, err := s.stream(ctx, end)
	if err != nil {
		return err
	}
	switch held := stream.CachedInfo().State; {
	case from.sequence > held.LastSeq:
		return apierr.New(apierr.Stale, "cursor", "is past the end of history")
	case from.sequence+1 < held.FirstSeq:
		return apierr.New(apierr.Stale, "cursor", "is too old: retention has removed the %d records after it", held.FirstSeq-from.sequence-1)
	case from.sequence < held.FirstSeq || from.position == position{}:
		return nil
	}
	msg, err := stream.GetMsg(ctx, from.sequence)
	if err == nil && streams.HistoryCursor(msg) != from.String() {
		return apierr.New(apierr.Stale, "cursor", "belongs to another history than this cluster's")
	}
	return streams.Unavailable(err)
}
