package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/retry"
	"github.com/weftrm/weft/services/internal/streams"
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
	var frees []func() error
	var bytes int64
	err := s.readLevel1(ctx, func(r *record, free func() error) error {
		var moved bool
		if s.look(func(c *catalog) { moved = c.hasRecord(r) }); !moved {
			if err := to.Add(ctx, r); err != nil {
				return err
			}
		}
		if frees, bytes = append(frees, free), bytes+r.GetPiece().GetLength()+leastOverhead; bytes < freeEvery {
			return nil
		}
		err := to.Flush(ctx)
		for _, free := range slices.Backward(frees) {
			if err == nil {
				err = free()
			}
		}
		frees, bytes = nil, 0
		return err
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

// readLevel1 passes on a record for all that the old streams hold, if there are any, and how to free its room there.
func (s *Store) readLevel1(ctx context.Context, add func(r *record, free func() error) error) error {
	for name, read := range map[string]func(context.Context, jetstream.Stream, func(*record, func() error) error) error{
		level1Files: s.readLevel1Files, level1Logs: s.readLevel1Logs,
	} {
		stream, err := s.js.Stream(ctx, name)
		if err == nil && stream.CachedInfo().State.Msgs > 0 {
			err = read(ctx, stream, add)
		}
		if err != nil && (stream != nil || !errors.Is(err, jetstream.ErrStreamNotFound)) {
			return fmt.Errorf("read %s: %w", name, err)
		}
	}
	return nil
}

func (s *Store) readLevel1Files(ctx context.Context, stream jetstream.Stream, add func(*record, func() error) error) error {
	bucket, err := s.js.ObjectStore(ctx, level1Bucket)
	if err != nil {
		return err
	}
	objects, err := bucket.List(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return err
	}
	var old Level1
	for _, object := range objects {
		if old.NeedsList(object.Name) {
			data, there, err := s.level1Content(ctx, object)
			if there {
				err = old.NoteList(object.Name, data)
			}
			if err != nil {
				return err
			}
		}
	}
	for _, object := range objects {
		data, there, err := s.level1Content(ctx, object)
		var r *record
		if there {
			r, err = old.File(object.Name, data, object.ModTime)
		}
		if err == nil && r != nil {
			err = add(r, func() error {
				if k := r.GetPiece().GetKind(); k == journalpb.Piece_KEPT_FILES || len(data) <= inlineNATS { // lists stay to the end, for a later try
					return nil
				}
				return stream.Purge(ctx, jetstream.WithPurgeSubject(level1Subject(object)))
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func level1Subject(object *jetstream.ObjectInfo) string { return "$O." + level1Bucket + ".C." + object.NUID }

// level1Content returns an object's one message, unless that has been moved or removed.
func (s *Store) level1Content(ctx context.Context, object *jetstream.ObjectInfo) (data []byte, there bool, err error) {
	if object.Size == 0 {
		return nil, true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	msg, err := streams.LeaderNext(ctx, s.js.Conn(), level1Files, level1Subject(object), 0)
	if msg == nil || err != nil {
		return nil, false, err
	}
	return msg.Data, true, nil
}

func (s *Store) readLevel1Logs(ctx context.Context, stream jetstream.Stream, add func(*record, func() error) error) error {
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(8 << 20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	var purged uint64
	for end := stream.CachedInfo().State.LastSeq; ; {
		msg, err := messages.Next(jetstream.NextMaxWait(5 * retry.TryTime))
		if err != nil {
			return err
		}
		at, err := msg.Metadata()
		if err != nil {
			return err
		}
		r, err := new(Level1).Log(msg.Subject(), msg.Data(), at.Timestamp)
		if err != nil {
			return err
		}
		sequence := at.Sequence.Stream
		err = add(r, func() error {
			if sequence <= purged {
				return nil
			}
			purged = sequence
			return stream.Purge(ctx, jetstream.WithPurgeSequence(sequence+1))
		})
		if err != nil || at.NumPending == 0 || sequence >= end {
			return err
		}
	}
}
