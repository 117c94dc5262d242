package historywriter

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/services/internal/journal"
	"github.com/weftrm/weft/services/internal/lease"
	"github.com/weftrm/weft/services/internal/retry"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/ids"
)

// fewRecords go one by one. On one replica the server makes, syncs and removes a store for each atomic
// write, which costs as much as several plain ones.
const fewRecords = 4

// lastRecord returns the end of history.
func (s *Service) lastRecord(ctx context.Context) (last cursor, err error) {
	err = retry.Do(ctx, s.log, "find the end of history", func(ctx context.Context) error {
		stream, err := s.core.JS.Stream(ctx, streamName)
		if err != nil || stream.CachedInfo().State.LastSeq == 0 {
			return err
		}
		msg, err := stream.GetMsg(ctx, stream.CachedInfo().State.LastSeq)
		if err != nil {
			return err
		}
		if last, err = parseCursor(cursorText(msg)); err != nil {
			return retry.Final(fmt.Errorf("the last record of %s is damaged: %w", streamName, err))
		}
		return nil
	})
	return last, err
}

// write stores the records after last. Those that gather during one write share the next.
func (s *Service) write(ctx context.Context, last cursor, batches <-chan batch) (err error) {
	resume := last.position
	var (
		b       batch    // the last that was taken
		records []record // not yet stored
	)
	for {
		for idle := len(records) == 0; idle || len(batches) > 0 && len(records) < streams.MaxAtomic; idle = false {
			select {
			case b = <-batches:
			case <-ctx.Done():
				return ctx.Err()
			}
			if b.end.Sequence == resume.sequence && shortHash(b.end) != resume.hash {
				return fmt.Errorf("%w: batch %d is not the one that history was written from", journal.ErrDamaged, resume.sequence)
			}
			records = append(records, b.records...)
		}
		if len(records) > 0 {
			n := nextWrite(records)
			if last, err = s.store(ctx, last, records[:n]); err != nil {
				return err
			}
			records = slices.Delete(records, 0, n) // the rest wait to fill the next write
		}
		if len(records) > 0 {
			s.written.Store(records[0].position.sequence - 1)
		} else {
			s.written.Store(b.end.Sequence)
		}
		s.stored.Wake("")
	}
}

// nextWrite returns how many of the records go in one write. The two of one event stay together, since
// writing resumes after an event.
func nextWrite(records []record) int {
	n := min(len(records), streams.MaxAtomic-1)
	if len(records) <= fewRecords {
		n = 1
	}
	if n < len(records) && records[n].position == records[n-1].position {
		n++
	}
	return n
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
			typeHeader: {string(proto.MessageName(r.data))}, positionHeader: {r.position.String()},
		}}
		apps[r.app] = true
	}
	messages[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(last.sequence, 10))
	next := cursor{last.sequence + uint64(len(records)), records[len(records)-1].position}
	err := retry.Do(ctx, s.log, "write history", func(ctx context.Context) (err error) {
		if len(messages) == 1 {
			_, err = s.core.JS.PublishMsg(ctx, messages[0])
		} else {
			_, err = jetstreamext.PublishMsgBatch(ctx, s.core.JS, messages, jetstreamext.BatchFlowControl{AckTimeout: retry.TryTime})
		}
		if !streams.WrongSequence(err) {
			return err
		}
		if end, err := s.lastRecord(ctx); err != nil || end == next { // an earlier try went through
			return err
		}
		return retry.Final(fmt.Errorf("%w: another writer has moved %s", lease.ErrStandDown, streamName))
	})
	for app := range apps {
		s.stored.Wake(app.String())
	}
	return next, err
}
