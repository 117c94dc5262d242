package storage

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/ids"
)

// The stores of format level 1.
const (
	level1Bucket = "WEFT_FILES"
	level1Files  = "OBJ_" + level1Bucket
	level1Logs   = "WEFT_LOGS"
)

// freeEvery is how much is moved between two purges of what has been, so the move needs only that much more disk.
const freeEvery = 32 << 20

// migrate moves what format level 1 stored into the catalog, and deletes its streams. It can be cut short at any
// point, and several copies can do it at once.
func (s *Store) migrate(ctx context.Context) error {
	return retry.Do(ctx, s.log, "move the files and output that an earlier version stored", func(context.Context) error {
		old, err := s.closeLevel1(ctx)
		if err != nil || len(old) == 0 {
			return err
		}
		s.log.Info("moving the files and output that an earlier version stored", zap.Strings("from", old))
		if err := s.moveLevel1(ctx); err != nil {
			return err
		}
		for _, name := range old {
			if err := s.js.DeleteStream(ctx, name); err != nil {
				return err
			}
		}
		return nil
	})
}

// closeLevel1 returns the old streams that exist. It makes them fail every request of an older clientapi, whose
// callers then try again and reach a newer one, and gives back the room that NATS set aside for them.
func (s *Store) closeLevel1(ctx context.Context) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	for _, name := range []string{level1Files, level1Logs} {
		stream, err := s.js.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		config := stream.CachedInfo().Config
		config.MaxMsgSize, config.AllowDirect, config.MaxBytes = 1, false, -1
		if _, err := s.js.UpdateStream(ctx, config); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func (s *Store) moveLevel1(ctx context.Context) error {
	if err := s.sync(ctx); err != nil {
		return err
	}
	to := s.Importer()
	var bytes int64
	err := s.readLevel1(ctx, func(r *record, from origin) error {
		var moved bool
		s.look(func(c *catalog) { moved = c.hasRecord(r) })
		if !moved {
			if err := to.Add(ctx, r); err != nil {
				return err
			}
		}
		bytes += r.GetPiece().GetLength() + leastOverhead
		if bytes < freeEvery || from.sequence == 0 {
			return nil
		}
		if err := to.Flush(ctx); err != nil {
			return err
		}
		bytes = 0
		return from.stream.Purge(ctx, jetstream.WithPurgeSequence(from.sequence+1))
	})
	if err != nil {
		return err
	}
	return to.Flush(ctx)
}

// hasRecord reports whether an earlier try, or another copy, has moved a piece.
func (c *catalog) hasRecord(r *record) bool {
	p := r.GetPiece()
	key, _ := parseKey(p.GetKind(), p.GetContainer()) // it was made from an id
	o := c.groups[groupKey(ids.User(r.GetUser()), r.GetGroup())].object(key)
	switch {
	case o == nil:
		return false
	case classOf(o.kind) == logClass:
		return o.newest().end() >= p.GetOffset()+p.GetLength()
	case p.GetLength() > 0:
		return o.chunkAt(p.GetOffset()).is(p)
	}
	return o.sealed()
}

// origin is a message of an old stream. All that the stream has up to it has been passed on.
type origin struct {
	stream   jetstream.Stream
	sequence uint64
}

// readLevel1 passes on a record for all that the old streams hold, if there are any.
func (s *Store) readLevel1(ctx context.Context, add func(*record, origin) error) error {
	for _, name := range []string{level1Files, level1Logs} {
		stream, err := s.js.Stream(ctx, name)
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
			continue
		case err != nil || stream.CachedInfo().State.Msgs == 0:
		case name == level1Files:
			err = s.readLevel1Files(ctx, stream, add)
		default:
			err = scan(ctx, stream, func(msg jetstream.Msg, at *jetstream.MsgMetadata) error {
				r, err := new(Level1).Log(msg.Subject(), msg.Data(), at.Timestamp)
				if err != nil {
					return err
				}
				return add(r, origin{stream, at.Sequence.Stream})
			})
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
	}
	return nil
}

// readLevel1Files reads a store of objects, each of which is one message of content, and then one that names it.
func (s *Store) readLevel1Files(ctx context.Context, stream jetstream.Stream, add func(*record, origin) error) error {
	bucket, err := s.js.ObjectStore(ctx, level1Bucket)
	if err != nil {
		return err
	}
	objects, err := bucket.List(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return err
	}
	var old Level1
	bySubject := map[string]*jetstream.ObjectInfo{}
	for _, object := range objects {
		subject := "$O." + level1Bucket + ".C." + object.NUID
		bySubject[subject] = object
		if old.NeedsList(object.Name) {
			limited, cancel := context.WithTimeout(ctx, retry.TryTime)
			list, err := streams.LeaderNext(limited, s.js.Conn(), level1Files, subject, 0)
			cancel()
			if list != nil {
				err = old.NoteList(object.Name, list.Data)
			}
			if err != nil {
				return err
			}
		}
	}
	pass := func(object *jetstream.ObjectInfo, data []byte, sequence uint64) error {
		r, err := old.File(object.Name, data, object.ModTime)
		if err != nil || r == nil {
			return err
		}
		return add(r, origin{stream, sequence})
	}
	for _, object := range objects {
		if object.Size == 0 {
			if err := pass(object, nil, 0); err != nil {
				return err
			}
		}
	}
	return scan(ctx, stream, func(msg jetstream.Msg, at *jetstream.MsgMetadata) error {
		if object := bySubject[msg.Subject()]; object != nil {
			return pass(object, msg.Data(), at.Sequence.Stream)
		}
		return nil
	})
}

// scan gives take each message that a stream, which is not empty, had when its handle was made.
func scan(ctx context.Context, stream jetstream.Stream, take func(jetstream.Msg, *jetstream.MsgMetadata) error) error {
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(8 << 20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for end := stream.CachedInfo().State.LastSeq; ctx.Err() == nil; {
		msg, err := messages.Next(jetstream.NextMaxWait(5 * retry.TryTime))
		if err != nil {
			return err
		}
		at, err := msg.Metadata()
		if err == nil {
			err = take(msg, at)
		}
		if err != nil || at.NumPending == 0 || at.Sequence.Stream >= end {
			return err
		}
	}
	return ctx.Err()
}
