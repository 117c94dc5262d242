package backup

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	journalpb "github.com/weftrm/weft/schemas/journal"
)

const (
	// writeBytes is the size at which an atomic write takes no further message.
	writeBytes = 4 << 20
	// writeTime bounds a write. One that fails is not repeated: the whole restore is.
	writeTime = time.Minute
)

// appender fills a stream that nobody else writes.
type appender struct {
	js      jetstream.JetStream
	stream  string
	most    int    // messages in a write
	last    uint64 // stored
	waiting []*nats.Msg
	bytes   int
}

func (a *appender) add(ctx context.Context, m *journalpb.BackupMessage) error {
	msg := nats.NewMsg(m.GetSubject())
	msg.Data = m.GetData()
	for name, value := range m.GetHeaders() {
		msg.Header.Set(name, value)
	}
	a.waiting, a.bytes = append(a.waiting, msg), a.bytes+msg.Size()
	if len(a.waiting) < a.most && a.bytes < writeBytes {
		return nil
	}
	return a.flush(ctx)
}

// moveTo makes the stream end at a sequence. If that is ahead of it, it drops all that it has.
func (a *appender) moveTo(ctx context.Context, last uint64) error {
	if last == a.last+uint64(len(a.waiting)) {
		return nil
	}
	a.last, a.waiting, a.bytes = last, nil, 0
	stream, err := a.js.Stream(ctx, a.stream)
	if err == nil {
		err = stream.Purge(ctx, jetstream.WithPurgeSequence(last+1))
	}
	if err != nil {
		return fmt.Errorf("start %s after sequence %d: %w", a.stream, last, err)
	}
	return nil
}

func (a *appender) flush(ctx context.Context) (err error) {
	if len(a.waiting) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	a.waiting[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(a.last, 10))
	if len(a.waiting) == 1 {
		_, err = a.js.PublishMsg(ctx, a.waiting[0])
	} else {
		_, err = jetstreamext.PublishMsgBatch(ctx, a.js, a.waiting, jetstreamext.BatchFlowControl{AckTimeout: writeTime})
	}
	if err != nil {
		return fmt.Errorf("write to %s: %w", a.stream, err)
	}
	a.last, a.waiting, a.bytes = a.last+uint64(len(a.waiting)), nil, 0
	return nil
}
