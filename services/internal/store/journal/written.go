package journal

import (
	"context"
	"strconv"

	"github.com/nats-io/nats.go"
)

// writtenSubject is in no stream. What is said on it is only for metrics, and is soon said again.
const writtenSubject = "weft.written"

// AnnounceWritten says that history holds every record up to the end of a batch.
func AnnounceWritten(conn *nats.Conn, batch uint64) {
	_ = conn.Publish(writtenSubject, strconv.AppendUint(nil, batch, 10))
}

// HearWritten passes on what [AnnounceWritten] says, until ctx ends.
func HearWritten(ctx context.Context, conn *nats.Conn, hear func(batch uint64)) error {
	sub, err := conn.Subscribe(writtenSubject, func(msg *nats.Msg) {
		if batch, err := strconv.ParseUint(string(msg.Data), 10, 64); err == nil {
			hear(batch)
		}
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	_ = sub.Unsubscribe() // fails only on a closed connection
	return ctx.Err()
}
