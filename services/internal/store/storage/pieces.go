package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/blobs"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// Bytes up to these go in their record, which saves a write.
	inlineNATS, inlineS3 = 2 << 10, 512

	// These bound the bytes on their way to and from the blobs. NATS shares its disk and its server with the journal.
	inFlightNATS, inFlightS3 = 2 << 20, 32 << 20
	// leastWeight is what a small piece counts as, which bounds their number too.
	leastWeight = 64 << 10

	// s3Time leaves a request the time to say that S3 did not answer.
	s3Time = 8 * time.Second
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// errGone is for a piece that was dropped while it was read, or whose bytes the store has lost.
var errGone = errors.New("its bytes are no longer stored")

// Object names an upload, or something of an application's.
type Object struct {
	user      ids.User
	group     string
	kind      kind
	container ids.Container
}

// Upload names content that a user has uploaded.
func Upload(user ids.User, sha256 string) Object {
	return Object{user: user, group: sha256, kind: journalpb.Piece_UPLOAD}
}

// Results names the results of a user's container.
func Results(user ids.User, id ids.Container) Object {
	return Object{user, id.App().String(), journalpb.Piece_RESULTS, id}
}

func (c *catalog) find(o Object) *object {
	return c.groups[groupKey(o.user, o.group)].object(keyOf(o.kind, o.container))
}

// entry returns the record of a piece of the object.
func (o Object) entry(p *journalpb.Piece) entry {
	p.Kind = o.kind
	if o.container.Number != 0 {
		p.Container = o.container.String()
	}
	if p.GetWrittenMs() == 0 {
		p.WrittenMs = time.Now().UnixMilli()
	}
	return entry{subject(o.user, o.group, classOf(o.kind), noRun), &record{User: string(o.user), Group: o.group, Kind: &journalpb.CatalogRecord_Piece{Piece: p}}}
}

func (g *group) mark(k kind) entry {
	return Object{user: g.user, group: g.name, kind: k}.entry(new(journalpb.Piece))
}

func newPiece(offset int64, data []byte) *journalpb.Piece {
	return &journalpb.Piece{Offset: offset, Length: int64(len(data)), Data: data, Crc: new(crc32.Checksum(data, castagnoli))}
}

// is reports whether a stored piece, or none, is the one that is about to be written.
func (p *piece) is(other *journalpb.Piece) bool {
	return p != nil && p.offset == other.GetOffset() && int64(p.length) == other.GetLength() && p.hasCRC && p.crc == other.GetCrc() && p.last == other.GetLast()
}

func (s *Store) inline(length int64) bool {
	return length <= inlineS3 || s.S3 == nil && length <= inlineNATS
}

func (s *Store) newKey() blobs.Key { return blobs.Key(s.folder + "/" + strings.ToLower(rand.Text())) }

// putBlob moves a piece's bytes from its record to a blob, unless they are few.
func (s *Store) putBlob(ctx context.Context, p *journalpb.Piece) error {
	if s.inline(int64(len(p.GetData()))) {
		return nil
	}
	key := s.newKey()
	err := s.useBlobs(ctx, s.S3 != nil, p.GetLength(), func(ctx context.Context, store blobs.Store) error { return store.Put(ctx, key, p.GetData()) })
	switch {
	case err == nil:
		p.Data, p.Blob, p.S3 = nil, string(key), s.S3 != nil
		return nil
	case s.S3 != nil:
		return refusedByS3(err)
	}
	return streams.Unavailable(err) // if it is full, that is of garbage that is about to be deleted
}

// refusedByS3 is not marked to be sent again, since the caller is to decide how long that is worth it, as with a lack of room.
func refusedByS3(err error) error {
	return &apierr.Error{Code: apierr.Unavailable, Message: fmt.Sprintf("the cluster's S3 store takes nothing: %v", err)}
}

func (s *Store) useBlobs(ctx context.Context, s3 bool, bytes int64, use func(context.Context, blobs.Store) error) error {
	var store blobs.Store = s.nats
	if s3 {
		if s.S3 == nil {
			return apierr.New(apierr.NotFound, "", "the bytes are in an S3 store, and the cluster's storage.blobs no longer names it")
		}
		limited, cancel := context.WithTimeout(ctx, s3Time)
		defer cancel()
		ctx, store = limited, s.S3
	}
	weight := min(max(bytes, leastWeight), inFlightNATS)
	if err := s.inFlight.Acquire(ctx, weight); err != nil {
		return fmt.Errorf("earlier requests to it are still unanswered: %w", err)
	}
	defer s.inFlight.Release(weight)
	return use(ctx, store)
}

// put stores one piece, and charges its user whether or not there is room.
func (s *Store) put(ctx context.Context, o Object, p *journalpb.Piece) error {
	if err := s.putBlob(ctx, p); err != nil {
		return err
	}
	return s.append(ctx, o.entry(p))
}

// read returns bytes from an offset in a piece.
func (s *Store) read(ctx context.Context, p *piece, offset, length int64) (data []byte, err error) {
	switch {
	case length == 0:
		return nil, nil
	case p.blob == "":
		var stored *journalpb.Piece
		stored, err = s.recordOf(ctx, p)
		data = stored.GetData()
	default:
		err = s.useBlobs(ctx, p.s3, length, func(ctx context.Context, store blobs.Store) (err error) {
			data, err = store.Read(ctx, p.blob, offset, length)
			return err
		})
	}
	switch {
	case errors.Is(err, blobs.ErrNotFound) || errors.Is(err, errGone):
		return nil, errGone
	case errors.Is(err, apierr.NotFound):
		return nil, err
	case err != nil && p.s3:
		return nil, apierr.New(apierr.Unavailable, "", "the cluster's S3 store cannot be read: %v", err)
	case err != nil:
		return nil, streams.Unavailable(err)
	case p.hasCRC && crc32.Checksum(data, castagnoli) != p.crc: // such a piece is never more than one chunk, and is read whole
		s.log.Error("a stored piece is damaged", zap.String("of", p.object.group.name), zap.String("blob", string(p.blob)), zap.Int64("offset", p.offset))
		return nil, errGone
	}
	return data, nil
}

func (s *Store) readAll(ctx context.Context, p *piece) ([]byte, error) {
	return s.read(ctx, p, 0, int64(p.length))
}

func (s *Store) recordOf(ctx context.Context, p *piece) (*journalpb.Piece, error) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	msg, err := s.stream.GetMsg(ctx, p.sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) { // the replica that answered may be behind
		msg, err = streams.LeaderNext(ctx, s.js.Conn(), catalogStream, ">", p.sequence-1)
	}
	if err != nil {
		return nil, err
	} else if msg == nil || msg.Sequence != p.sequence {
		return nil, errGone
	}
	r := new(record)
	err = proto.Unmarshal(msg.Data, r)
	return r.GetPiece(), err
}

// objectLocks makes a request that is sent again, because the store is slow, wait for the first and then write nothing.
type objectLocks struct{ held sync.Map }

type place struct {
	Object
	offset int64
}

func (l *objectLocks) lock(ctx context.Context, o Object, offset int64) (unlock func(), err error) {
	at, mine := place{o, offset}, make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(at, mine)
		if !taken {
			return func() { l.held.Delete(at); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
