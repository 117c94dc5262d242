package clientapi

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/launch"
)

// An object is one message of content, and then one that names it.
const (
	fileStream    = "OBJ_" + fileBucket
	contentPrefix = "$O." + fileBucket + ".C."

	// ownerHeader, on content, is the subject of the message that was to name it.
	ownerHeader = "Weft-Object"
)

func metaSubject(name string) string {
	return "$O." + fileBucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

func (s *Service) putObject(ctx context.Context, name string, data []byte) error {
	var failure error
	err := s.bulk.do(ctx, len(data), func(ctx context.Context) error {
		failure = s.writeObject(ctx, name, data)
		return failure
	})
	if streams.Full(failure) {
		return s.full("data", int64(len(data)))
	}
	return err
}

// writeObject writes what the store's own Put would. That does not wait for the content before it sends the name,
// so a store with room only for the name is left with an object that can never be read, in place of a good one.
func (s *Service) writeObject(ctx context.Context, name string, data []byte) error {
	old, err := s.files.GetInfo(ctx, name)
	if err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
		return err
	}
	hash := sha256.New()
	hash.Write(data)
	object := jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: name}, Bucket: fileBucket, NUID: uuid.NewString(),
		Size: uint64(len(data)), Digest: jetstream.GetObjectDigestValue(hash),
	}
	if len(data) > 0 {
		object.Chunks = 1
		content := &nats.Msg{Subject: contentPrefix + object.NUID, Header: nats.Header{ownerHeader: {metaSubject(name)}}, Data: data}
		if _, err := s.core.JS.PublishMsg(ctx, content); err != nil {
			return err
		}
	}
	meta := &nats.Msg{Subject: metaSubject(name), Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
	if meta.Data, err = json.Marshal(object); err != nil {
		return err
	}
	if _, err := s.core.JS.PublishMsg(ctx, meta); err != nil || old == nil || old.Size == 0 {
		return err
	}
	stream, err := s.core.JS.Stream(ctx, fileStream)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(contentPrefix+old.NUID))
}

// getObject returns no bytes if there is no such object.
func (s *Service) getObject(ctx context.Context, name string) (data []byte, err error) {
	var object *jetstream.ObjectInfo
	err = s.bulk.do(ctx, 0, func(ctx context.Context) (err error) {
		if object, err = s.files.GetInfo(ctx, name); errors.Is(err, jetstream.ErrObjectNotFound) {
			return s.confirmMissing(ctx, name)
		}
		return err
	})
	if err != nil || object == nil || object.Size == 0 {
		return nil, err
	}
	// The store's own Get would make a consumer for this one message.
	err = s.bulk.do(ctx, int(min(object.Size, launch.ChunkSize)), func(ctx context.Context) error {
		content, err := s.contents.GetLastMsgForSubject(ctx, contentPrefix+object.NUID)
		if err == nil {
			data = content.Data
		}
		return err
	})
	return data, err
}

// confirmMissing fails if the leader has an object, and the replica that answered was only behind.
func (s *Service) confirmMissing(ctx context.Context, name string) error {
	meta, err := streams.LeaderNext(ctx, s.core.Conn, fileStream, metaSubject(name), 0)
	if meta != nil {
		return errors.New("a replica is behind")
	}
	return err
}

// writtenAt returns the zero time if there is no such object.
func (s *Service) writtenAt(ctx context.Context, name string) (time.Time, error) {
	info, err := s.files.GetInfo(ctx, name)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, streams.Unavailable(err)
	}
	return info.ModTime, nil
}

// purgeObject does not use the store's Delete, which leaves a marker for ever, and which a full store refuses.
// The name goes first, so that no object is ever left without its content.
func purgeObject(ctx context.Context, stream jetstream.Stream, object *jetstream.ObjectInfo, before uint64) error {
	for _, subject := range []string{metaSubject(object.Name), contentPrefix + object.NUID} {
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(before)); err != nil {
			return err
		}
	}
	return nil
}
