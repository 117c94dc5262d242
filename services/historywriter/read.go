package historywriter

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/bus"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) read(ctx context.Context, _ ids.User, r *weftv1.ReadHistoryRequest) (proto.Message, error) {
	key, subject := "", subjectPrefix+">"
	if r.GetApplicationId() != "" {
		app, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
		if err != nil {
			return nil, err
		}
		key, subject = app.String(), subjectPrefix+app.String()+".>"
	}
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	from, err := s.startOf(ctx, r)
	if err != nil {
		return nil, err
	}
	reply := &weftv1.ReadHistoryReply{Cursor: from.String()}
	return reply, s.stored.Until(ctx, key, bus.Wait(r.GetWaitMs()), func() (bool, error) {
		page, more, err := streams.Page(ctx, s.core.JS, streamName, subject, from.sequence)
		for _, msg := range page {
			record, err := decode(msg)
			if err != nil {
				return false, err
			}
			reply.Records, reply.Cursor, reply.More = append(reply.Records, record), record.GetCursor(), more
		}
		return len(page) > 0, err
	})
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
	if r.GetCursor() == "" && !r.GetFromStart() {
		return s.lastRecord(ctx)
	}
	if r.GetCursor() == "" {
		return cursor{}, nil
	}
	from, err := check.ID("cursor", r.GetCursor(), parseCursor)
	if err != nil || from.sequence == 0 {
		return from, err
	}
	stream, err := s.core.JS.Stream(ctx, streamName)
	if err != nil {
		return from, streams.Unavailable(err)
	}
	if from.sequence > stream.CachedInfo().State.LastSeq {
		return from, apierr.New(apierr.Stale, "cursor", "is past the end of history")
	}
	msg, err := stream.GetMsg(ctx, from.sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && cursorText(msg) != r.GetCursor() {
		return from, apierr.New(apierr.Stale, "cursor", "belongs to another history than this cluster's")
	}
	return from, streams.Unavailable(err)
}

// decode puts a stored record into the field of a HistoryRecord that has its type.
func decode(msg *jetstream.RawStreamMsg) (*weftv1.HistoryRecord, error) {
	record := &weftv1.HistoryRecord{Cursor: cursorText(msg)}
	name := msg.Header.Get(typeHeader)
	fields := record.ProtoReflect().Descriptor().Oneofs().ByName("data").Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); string(field.Message().FullName()) == name {
			return record, proto.Unmarshal(msg.Data, record.ProtoReflect().Mutable(field).Message().Interface())
		}
	}
	return nil, fmt.Errorf("record %d of %s has the unknown type %q", msg.Sequence, streamName, name)
}
