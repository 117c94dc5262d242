// Package storage owns users' bytes: uploads, results and output, and who may keep how many of them.
//
// The bytes are blobs, and the stream WEFT_CATALOG says what they are. Each of its records is a piece of an
// object, or drops some pieces. Objects are in groups: one for each upload, and one for each application. Every
// copy of clientapi folds the catalog into memory and appends to it, with no leader and no lock. So all that
// is written may be written twice, and a piece is never changed, only dropped.
//
// A blob is written before its record, and deleted after the record that drops it.
//
// A piece of a few bytes is in its record, and has no blob. Since a drop is a record too, all copies apply it at the
// same place. A drop for age does nothing if its group was used meanwhile.
//
// A blob's key starts with a name that each restore makes anew. [Store.SweepOrphans] searches only under the present
// name, so it leaves alone the blobs from before a restore.
package storage

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/service/wake"
	"github.com/weftrm/weft/services/internal/store/blobs"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/apierr"
)

const (
	catalogStream = "WEFT_CATALOG"

	// changedSubject tells the other copies to read the catalog. If that is lost, a poll only lasts longer.
	changedSubject = "weft.catalog-changed"

	// folderKey, in the stream's metadata, is the start of the keys of its blobs. A restore makes another.
	folderKey = "weft.folder"
)

type record = journalpb.CatalogRecord

// Options are what a [Store] needs besides NATS. A backup and a restore set only Replicas.
type Options struct {
	Replicas int
	Limits   config.Storage
	S3       *blobs.S3  // nil unless new blobs go there
	Users    func() int // how many the cluster has, or 0 if that is not known
}

// Store is one process's view of what is stored. It is safe for concurrent use.
type Store struct {
	Options
	js     jetstream.JetStream
	stream jetstream.Stream
	nats   *blobs.NATS
	folder string
	name   string // of this process, in its drops
	log    *zap.Logger

	loaded   chan struct{} // closed once the catalog has been read to its end
	changed  wake.Set[string]
	inFlight *semaphore.Weighted
	evicting *semaphore.Weighted
	writing  objectLocks
	waits    waits
	recent   recent

	syncing    *semaphore.Weighted
	syncsBegun atomic.Uint64
	syncsDone  uint64 // guarded by syncing

	mu      sync.Mutex
	catalog *catalog
	garbage []*garbage
	dirty   chan struct{} // has a value if there may be garbage
}

// Open makes the streams if they are missing. It waits for NATS.
func Open(ctx context.Context, js jetstream.JetStream, o Options, log *zap.Logger) (*Store, error) {
	s := &Store{
		Options: o, js: js, name: rand.Text(), log: log, catalog: newCatalog(o.Limits),
		loaded: make(chan struct{}), dirty: make(chan struct{}, 1),
		inFlight: semaphore.NewWeighted(inFlightNATS), evicting: semaphore.NewWeighted(1), syncing: semaphore.NewWeighted(1),
	}
	if o.S3 != nil {
		s.inFlight = semaphore.NewWeighted(inFlightS3)
	}
	cfg := streams.Paged(catalogStream, subjectPrefix, o.Replicas)
	cfg.AllowRollup, cfg.Metadata = true, map[string]string{folderKey: strings.ToLower(rand.Text()[:10])}
	// A cursor in output is a bare sequence. These start above any that a reader can have from before a
	// restore or an upgrade, so that it reads again, which readers allow for, and misses nothing.
	cfg.FirstSeq = uint64(time.Now().UnixMicro())
	var err error
	if s.stream, err = streams.Ensure(ctx, js, cfg, log); err != nil {
		return nil, err
	}
	s.folder = s.stream.CachedInfo().Config.Metadata[folderKey]
	s.nats, err = blobs.OpenNATS(ctx, js, o.Replicas, log)
	return s, err
}

// Run reads the catalog, which the other methods wait for, and keeps up with it until ctx ends.
func (s *Store) Run(ctx context.Context) error {
	notices := make(chan struct{}, 1)
	for subject, hear := range map[string]nats.MsgHandler{
		waitSubject: s.waits.hear,
		changedSubject: func(msg *nats.Msg) {
			if string(msg.Data) != s.name {
				signal(notices)
			}
		},
	} {
		sub, err := s.js.Conn().Subscribe(subject, hear)
		if err != nil {
			return err
		}
		defer sub.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	}
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if err := streams.Limit(ctx, s.js, blobs.Stream, s.reserved(), 0, s.log); err != nil {
		return err
	}
	if err := s.insistOnSync(ctx); err != nil {
		return err
	}
	close(s.loaded)
	var collector sync.WaitGroup
	defer collector.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	collector.Go(func() { s.collectGarbage(ctx) })
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-notices:
			if err := s.insistOnSync(ctx); err != nil {
				return err
			}
		}
	}
}

// reserved is the limit of WEFT_BLOBS, which NATS sets aside. The catalog has none of its own, so that a drop can
// always be written. The charges for pieces keep the two together within this.
func (s *Store) reserved() int64 {
	if s.S3 != nil {
		return s.Limits.Logs.Bytes()
	}
	return s.Limits.Files.Bytes() + s.Limits.Logs.Bytes()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// ready waits for the first reading of the catalog.
func (s *Store) ready(ctx context.Context) error {
	select {
	case <-s.loaded:
		return nil
	case <-ctx.Done():
		return apierr.New(apierr.Unavailable, "", "clientapi has just started, and is still reading its list of stored files")
	}
}

// fresh returns when the catalog in memory has all that any copy had written.
func (s *Store) fresh(ctx context.Context) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	return s.sync(ctx)
}

func (s *Store) insistOnSync(ctx context.Context) error {
	return retry.Do(ctx, s.log, "read "+catalogStream, func(context.Context) error { return s.sync(ctx) }) // each page has its own time
}

// sync reads the catalog to its end. Callers that come during one reading share the next.
func (s *Store) sync(ctx context.Context) error {
	earlier := s.syncsBegun.Load()
	if err := s.syncing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.syncing.Release(1)
	if s.syncsDone > earlier {
		return nil
	}
	this := s.syncsBegun.Add(1)
	for more := true; more; {
		var page []*jetstream.RawStreamMsg
		var err error
		if page, more, err = streams.Page(ctx, s.js, catalogStream, ">", s.position()); err != nil {
			return err
		}
		for _, msg := range page {
			r := new(record)
			if err = proto.Unmarshal(msg.Data, r); err == nil {
				err = s.apply(msg.Sequence, r)
			}
			if err != nil {
				return retry.Final(fmt.Errorf("message %d of %s: %w", msg.Sequence, catalogStream, err))
			}
		}
	}
	s.syncsDone = this
	return nil
}

func (s *Store) position() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog.position
}

func (s *Store) apply(sequence uint64, r *record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	dropped, err := s.catalog.apply(sequence, r)
	if len(dropped) > 0 {
		s.discard(sequence, r, dropped)
	}
	if r.GetPiece() != nil {
		s.changed.Wake(r.GetGroup())
	}
	return err
}

// look calls f with the catalog in memory.
func (s *Store) look(f func(*catalog)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(s.catalog)
}

// entry is a record, and the subject that it goes to.
type entry struct {
	subject string
	*record
}

// append stores records in order, and returns when the catalog in memory has them.
func (s *Store) append(ctx context.Context, entries ...entry) error {
	for part := range slices.Chunk(entries, streams.MaxAtomic) {
		last, err := s.publish(ctx, part)
		if err != nil {
			return streams.Unavailable(err)
		}
		_ = s.js.Conn().Publish(changedSubject, []byte(s.name))
		if applied, err := s.applyOwn(ctx, last, part); err != nil {
			return err
		} else if !applied {
			if err := s.sync(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// applyOwn spares reading back records that this process has written, unless others have come before them.
func (s *Store) applyOwn(ctx context.Context, last uint64, entries []entry) (applied bool, err error) {
	if err := s.syncing.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer s.syncing.Release(1)
	position := s.position()
	if position+uint64(len(entries)) != last {
		return position >= last, nil
	}
	for i, e := range entries {
		if err := s.apply(position+1+uint64(i), e.record); err != nil {
			return false, err
		}
	}
	return true, nil
}

// publish stores records in one write, and returns the sequence of the last.
func (s *Store) publish(ctx context.Context, entries []entry) (last uint64, err error) {
	messages := make([]*nats.Msg, len(entries))
	for i, e := range entries {
		messages[i] = nats.NewMsg(e.subject)
		if messages[i].Data, err = proto.Marshal(e.record); err != nil {
			return 0, err
		}
		if _, isQuota := e.GetKind().(*journalpb.CatalogRecord_Quota); isQuota {
			messages[i].Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	if len(messages) == 1 {
		ack, err := s.js.PublishMsg(ctx, messages[0])
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	ack, err := jetstreamext.PublishMsgBatch(ctx, s.js, messages, jetstreamext.BatchFlowControl{AckTimeout: retry.TryTime})
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}
