package historywriter

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/ids"
)

// fewRecords go one by one. On one replica the server makes, syncs and removes a store for each atomic
// write, which costs as much as several plain ones.
const fewRecords = 4

// atomicGap is the least time between two atomic writes, which each cost about as much as a hundred of their records.
// A full one does not wait, nor one with the end of an application, for which its user does.
const atomicGap = 50 * time.Millisecond

var errMoved = fmt.Errorf("%w: another writer has moved %s", lease.ErrStandDown, streamName)

// lastRecord returns the end of history. It has no position if retention has taken every record.
func (s *Service) lastRecord(ctx context.Context) (last cursor, err error) {
	err = retry.Do(ctx, s.log, "find the end of history", func(ctx context.Context) error {
		stream, err := streams.Current(ctx, s.core.JS, streamName)
		if err != nil {
			return err
		}
		last = cursor{sequence: stream.CachedInfo().State.LastSeq}
		if stream.CachedInfo().State.Msgs == 0 {
			return nil
		}
		// A replica that is behind would say that there is none, and the record would go unchecked against the journal.
		msg, err := streams.LeaderNext(ctx, s.core.Conn, streamName, subjectPrefix+">", last.sequence-1)
		if err != nil || msg == nil {
			return err
		}
		if last, err = parseCursor(streams.HistoryCursor(msg)); err != nil {
			return retry.Final(fmt.Errorf("the last record of %s is damaged: %w", streamName, err))
		}
		return nil
	})
	return last, err
}

// write stores the records after last, and the snapshots between them. Those that gather during one write share the next.
func (s *Service) write(ctx context.Context, last cursor) error {
	b := &s.backlog
	err := cmp.Or(b.drop(last), s.purgeIfHalfFull(ctx))
	var gap <-chan time.Time // not nil until that has passed
	for err == nil {
		s.end.Store(new(last))
		s.written.Store(b.written())
		s.stored.Wake("")
		switch waiting := uint64(len(b.records)); {
		case b.made > last.sequence+waiting:
			return s.explainGap(ctx, last, b.made-waiting+1)
		case b.snapshot == nil && (waiting == 0 || len(b.batches) > 0 && waiting < streams.MaxAtomic):
			_, err = b.take(ctx, last, nil)
		case gap != nil && b.snapshot == nil && waiting < streams.MaxAtomic && !b.endsApp():
			var taken bool
			if taken, err = b.take(ctx, last, gap); !taken {
				gap = nil
			}
		case waiting == 0:
			if err = s.saveSnapshot(ctx, b.snapshot); err == nil {
				b.snapshot = nil
			}
		default:
			n := min(waiting, streams.MaxAtomic)
			if n <= fewRecords {
				n = 1
			} else {
				gap = time.After(atomicGap)
			}
			if last, err = s.store(ctx, last, b.records[:n]); err == nil {
				err = b.drop(last)
			}
		}
	}
	return err
}

// explainGap tells a loss from a leader that was cut off, and has loaded its successor's snapshot.
func (s *Service) explainGap(ctx context.Context, last cursor, next uint64) error {
	end, err := s.lastRecord(ctx)
	switch {
	case err != nil:
		return err
	case end.sequence > last.sequence:
		return errMoved
	}
	return fmt.Errorf("%s has lost records: it ends at %d, and the journal gives them from %d on", streamName, last.sequence, next)
}

// store appends records after last, all or none. The fence is why no record appears twice.
func (s *Service) store(ctx context.Context, last cursor, records []record) (cursor, error) {
	messages, apps := make([]*nats.Msg, len(records)), map[ids.App]bool{}
	for i, r := range records {
		data, err := proto.Marshal(r.data)
		if err != nil {
			return last, fmt.Errorf("encode the record at %s: %w", r.position, err)
		}
		messages[i] = &nats.Msg{Subject: subjectPrefix + r.app.String() + "." + r.kind, Data: data, Header: nats.Header{
			streams.HistoryTypeHeader: {string(proto.MessageName(r.data))}, streams.HistoryPositionHeader: {r.position.String()},
		}}
		apps[r.app] = true
	}
	messages[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(last.sequence, 10))
	next := records[len(records)-1].cursor
	err := retry.Do(ctx, s.log, "write history", func(ctx context.Context) (err error) {
		if len(messages) == 1 {
			_, err = s.core.JS.PublishMsg(ctx, messages[0])
		} else {
			_, err = jetstreamext.PublishMsgBatch(ctx, s.core.JS, messages, jetstreamext.BatchFlowControl{AckTimeout: retry.TryTime})
		}
		if !streams.WrongSequence(err) {
			return err
		}
		if end, err := s.lastRecord(ctx); err != nil || end.sequence == next.sequence { // an earlier try went through
			return err
		}
		return retry.Final(errMoved)
	})
	if err == nil {
		s.recent.add(last.sequence, messages)
	}
	for app := range apps {
		s.stored.Wake(app.String())
	}
	return next, err
}
