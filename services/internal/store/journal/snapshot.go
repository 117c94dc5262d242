package journal

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
)

const (
	snapshotSubjects = "weft.snapshots.*"
	chunkSubject     = "weft.snapshots.chunk"
	manifestSubject  = "weft.snapshots.manifest"

	// One chunk is in flight at a time, so that a snapshot does not slow the journal.
	chunkBytes = 512 << 10
)

// Causes for which a snapshot is not stored.
var (
	ErrSuperseded = errors.New("a later snapshot has been stored")
	ErrNoRoom     = errors.New(snapshotStream + " has no room; raise storage.journal")
)

// Snapshot is the state after one batch, encoded.
type Snapshot struct {
	Head *journalpb.SnapshotHead
	Data []byte
}

// NewSnapshot encodes the state at a position, up to which the journal has given this many records of history.
func NewSnapshot(s *state.State, at Position, historyRecords uint64) (*Snapshot, error) {
	data, err := proto.Marshal(s.Save())
	return &Snapshot{Data: data, Head: &journalpb.SnapshotHead{
		Format: Format, Sequence: at.Sequence, Hash: at.Hash[:],
		NextCommandSequence: at.Commands.Sequence, NextCommandIndex: at.Commands.Index, HistoryRecords: historyRecords,
	}}, err
}

// AddLedger puts the history writer's totals in the snapshot. [Observer.Ledger] gets them back.
func (s *Snapshot) AddLedger(ledger []byte) (err error) {
	s.Data, err = proto.MarshalOptions{}.MarshalAppend(s.Data, &journalpb.SavedState{Ledger: ledger}) // messages that are joined merge
	return err
}

// Open reverses [NewSnapshot].
func (s *Snapshot) Open() (*state.State, Position, error) { return s.open(new(journalpb.SavedState)) }

func (s *Snapshot) open(saved *journalpb.SavedState) (*state.State, Position, error) {
	head := s.Head
	at := Position{Sequence: head.GetSequence(), Commands: CommandPosition{head.GetNextCommandSequence(), head.GetNextCommandIndex()}}
	copy(at.Hash[:], head.GetHash())
	if err := checkFormat(head.GetFormat(), "the snapshot at batch", at.Sequence); err != nil {
		return nil, at, err
	}
	var loaded *state.State
	err := proto.Unmarshal(s.Data, saved)
	if err == nil {
		loaded, err = state.Load(saved)
	}
	if err != nil {
		return nil, at, fmt.Errorf("%w: the snapshot at batch %d: %w", ErrDamaged, at.Sequence, err)
	}
	return loaded, at, nil
}

func (s *Snapshot) checksum() []byte {
	sum := sha256.New()
	h := s.Head
	fmt.Fprintf(sum, "%d %d %x %d %d %d\n", h.GetFormat(), h.GetSequence(), h.GetHash(), h.GetNextCommandSequence(), h.GetNextCommandIndex(), h.GetHistoryRecords())
	sum.Write(s.Data)
	return sum.Sum(nil)
}

// PutSnapshot stores a snapshot that is later than the last.
//
// Its manifest is fenced by the one that was last before its first chunk. So each snapshot lies wholly after
// the one before, whoever wrote them, and a purge behind one takes nothing from a later one.
func (j *Journal) PutSnapshot(ctx context.Context, s *Snapshot) error {
	last, previous, err := j.manifest(ctx, 0)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	if last.GetHead().GetSequence() >= s.Head.GetSequence() {
		return ErrSuperseded
	}
	manifest := &journalpb.SnapshotManifest{Head: s.Head, Sha256: s.checksum(), Previous: previous}
	for chunk := range slices.Chunk(s.Data, chunkBytes) {
		sequence, err := j.publish(ctx, chunkSubject, chunk) // one that is stored twice is named once
		if errors.Is(err, ErrNoRoom) {
			return cmp.Or(j.discard(ctx, manifest.GetChunks()), err)
		}
		if err != nil {
			return err
		}
		manifest.Chunks = append(manifest.Chunks, sequence)
	}
	data, err := proto.Marshal(manifest)
	if err == nil {
		_, err = j.publish(ctx, manifestSubject, data, jetstream.WithExpectLastSequencePerSubject(previous))
	}
	return err
}

// discard removes chunks that no manifest will name. No purge reaches past the last snapshot, so they would
// keep out every later one.
func (j *Journal) discard(ctx context.Context, chunks []uint64) error {
	for _, sequence := range chunks {
		_, err := j.get(ctx, snapshotStream, func(ctx context.Context, stream jetstream.Stream) (*jetstream.RawStreamMsg, error) {
			if _, err := stream.GetMsg(ctx, sequence); err != nil { // the error of a second delete has no name
				return nil, err
			}
			return nil, stream.DeleteMsg(ctx, sequence)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) (sequence uint64, err error) {
	err = retry.Do(ctx, j.log, "store a snapshot", func(ctx context.Context) error {
		switch ack, err := j.js.Publish(ctx, subject, data, options...); {
		case streams.WrongSequence(err): // perhaps by an earlier try of this one
			return retry.Final(ErrSuperseded)
		case streams.Full(err):
			return retry.Final(ErrNoRoom)
		case err != nil:
			return err
		default:
			sequence = ack.Sequence
			return nil
		}
	})
	return sequence, err
}

// LastSnapshot returns the newest snapshot that is whole, or nil.
func (j *Journal) LastSnapshot(ctx context.Context) (*Snapshot, error) {
	snapshot, _, err := j.lastSnapshot(ctx)
	return snapshot, err
}

// lastSnapshot also returns the sequence of the first chunk.
func (j *Journal) lastSnapshot(ctx context.Context) (*Snapshot, uint64, error) {
	var next, newest uint64
	for {
		manifest, sequence, err := j.manifest(ctx, next)
		if next == 0 {
			newest = sequence
		}
		if manifest != nil {
			var snapshot *Snapshot
			if snapshot, err = j.assemble(ctx, manifest); err == nil {
				return snapshot, manifest.GetChunks()[0], nil
			}
		}
		if !errors.Is(err, ErrDamaged) {
			return nil, 0, err
		}
		if _, now, _ := j.manifest(ctx, 0); now != newest { // it was purged while it was read
			next = 0
			continue
		}
		j.log.Error("passed over a snapshot, for the one before it and more of the journal", zap.Error(err))
		next = manifest.GetPrevious()
		if next == 0 {
			return nil, 0, nil
		}
	}
}

// manifest reads the one with this sequence, or with 0 the last. It is nil if there is none.
func (j *Journal) manifest(ctx context.Context, sequence uint64) (*journalpb.SnapshotManifest, uint64, error) {
	msg, err := j.get(ctx, snapshotStream, func(ctx context.Context, stream jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		if sequence == 0 {
			return stream.GetLastMsgForSubject(ctx, manifestSubject)
		}
		return stream.GetMsg(ctx, sequence)
	})
	if msg == nil {
		return nil, 0, err
	}
	manifest := new(journalpb.SnapshotManifest)
	if proto.Unmarshal(msg.Data, manifest) != nil || len(manifest.GetChunks()) == 0 || manifest.GetPrevious() >= msg.Sequence {
		return nil, msg.Sequence, fmt.Errorf("%w: message %d of %s is no manifest", ErrDamaged, msg.Sequence, snapshotStream)
	}
	return manifest, msg.Sequence, nil
}

func (j *Journal) assemble(ctx context.Context, manifest *journalpb.SnapshotManifest) (*Snapshot, error) {
	s := &Snapshot{Head: manifest.GetHead()}
	if err := checkFormat(s.Head.GetFormat(), "the snapshot at batch", s.Head.GetSequence()); err != nil {
		return nil, err
	}
	for _, sequence := range manifest.GetChunks() {
		msg, err := j.message(ctx, snapshotStream, sequence)
		if err != nil {
			return nil, err
		}
		if msg != nil {
			s.Data = append(s.Data, msg.Data...)
		}
	}
	if !bytes.Equal(s.checksum(), manifest.GetSha256()) {
		return nil, fmt.Errorf("%w: the snapshot at batch %d does not match its checksum", ErrDamaged, s.Head.GetSequence())
	}
	return s, nil
}
