package blobs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
)

// Stream has a message for each blob.
const Stream = "WEFT_BLOBS"

const subjectPrefix = "weft.blobs."

// NATS is the back end that needs no set-up. It has as many replicas as the journal.
type NATS struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// OpenNATS makes the stream if it is missing. It waits for NATS.
func OpenNATS(ctx context.Context, js jetstream.JetStream, replicas int, log *zap.Logger) (*NATS, error) {
	stream, err := streams.Ensure(ctx, js, jetstream.StreamConfig{
		Name: Stream, Subjects: []string{subjectPrefix + ">"}, Replicas: replicas, AllowDirect: true, Discard: jetstream.DiscardNew,
	}, log)
	return &NATS{js, stream}, err
}

// Put returns when the blob is on disk.
func (n *NATS) Put(ctx context.Context, key Key, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	_, err := n.js.Publish(ctx, subjectPrefix+string(key), data)
	if streams.Full(err) {
		return fmt.Errorf("%s: %w", Stream, ErrFull)
	}
	return err
}

func (n *NATS) Read(ctx context.Context, key Key, offset, length int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	msg, err := n.stream.GetLastMsgForSubject(ctx, subjectPrefix+string(key))
	if errors.Is(err, jetstream.ErrMsgNotFound) { // the replica that answered may be behind
		msg, err = streams.LeaderNext(ctx, n.js.Conn(), Stream, subjectPrefix+string(key), 0)
	}
	switch {
	case err != nil:
		return nil, err
	case msg == nil || offset+length > int64(len(msg.Data)):
		return nil, ErrNotFound
	}
	return msg.Data[offset : offset+length], nil
}

// Delete leaves no marker, and works when the stream is full.
func (n *NATS) Delete(ctx context.Context, keys []Key) error {
	for _, key := range keys {
		limited, cancel := context.WithTimeout(ctx, retry.TryTime)
		err := n.stream.Purge(limited, jetstream.WithPurgeSubject(subjectPrefix+string(key)))
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// List reads no blob.
func (n *NATS) List(ctx context.Context) iter.Seq2[Key, error] {
	return func(yield func(Key, error) bool) {
		stream, err := n.js.Stream(ctx, Stream) // Info writes to its handle
		var info *jetstream.StreamInfo
		if err == nil {
			info, err = stream.Info(ctx, jetstream.WithSubjectFilter(subjectPrefix+">"))
		}
		if err != nil {
			yield("", err)
			return
		}
		for subject := range info.State.Subjects {
			if !yield(Key(strings.TrimPrefix(subject, subjectPrefix)), nil) {
				return
			}
		}
	}
}
