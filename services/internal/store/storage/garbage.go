package storage

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/blobs"
	"github.com/weftrm/weft/shared/ids"
)

const (
	mostListed    = 10_000 // which keeps a drop to a small message
	deletesAtOnce = 64

	// authorTime is how long a drop is left to the process that wrote it. The others then carry it out too, in case that has died.
	authorTime = 30 * time.Second
)

// garbage is what a drop leaves to be deleted.
type garbage struct {
	drop     *record
	sequence uint64
	due      time.Time
	nats, s3 []blobs.Key

	collected bool
}

func (s *Store) dropEntry(user ids.User, group string, d *journalpb.Drop) entry {
	d.Author = s.name
	return entry{dropSubject, &record{User: string(user), Group: group, Kind: &journalpb.CatalogRecord_Drop{Drop: d}}}
}

// dropPieces returns the drops of some pieces of one object, which are in order.
func (s *Store) dropPieces(pieces []*piece) (drops []entry) {
	for part := range slices.Chunk(pieces, mostListed) {
		o := part[0].object
		d := &journalpb.Drop{Kind: o.kind, Container: o.containerID(), Through: part[len(part)-1].sequence}
		for _, p := range part {
			d.Sequences = append(d.Sequences, p.sequence)
		}
		drops = append(drops, s.dropEntry(o.group.user, o.group.name, d))
	}
	return drops
}

// discard notes what a drop has left. The lock must be held.
func (s *Store) discard(sequence uint64, drop *record, pieces []*piece) {
	g := &garbage{drop: drop, sequence: sequence}
	select {
	case <-s.loaded: // one that the first reading meets is old, and still has pieces
		if drop.GetDrop().GetAuthor() != s.name {
			g.due = time.Now().Add(authorTime)
		}
	default:
	}
	for _, p := range pieces {
		if p.s3 {
			g.s3 = append(g.s3, p.blob)
		} else if p.blob != "" {
			g.nats = append(g.nats, p.blob)
		}
	}
	s.garbage = append(s.garbage, g)
	signal(s.dirty)
}

// oldestGarbage returns the sequence of the first drop that this process has yet to carry out.
func (s *Store) oldestGarbage() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.garbage) == 0 {
		return math.MaxUint64
	}
	return s.garbage[0].sequence
}

func (s *Store) collectGarbage(ctx context.Context) {
	for {
		var due []*garbage
		var later <-chan time.Time
		s.look(func(*catalog) {
			s.garbage = slices.DeleteFunc(s.garbage, func(g *garbage) bool { return g.collected })
			for _, g := range s.garbage {
				if wait := time.Until(g.due); wait <= 0 {
					due = append(due, g)
				} else if later == nil {
					later = time.After(wait)
				}
			}
		})
		for _, g := range due {
			g.collected = s.collect(ctx, g) == nil
			if !g.collected {
				return
			}
		}
		if len(due) > 0 {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-s.dirty:
		case <-later:
		}
	}
}

// collect fails only if ctx ends.
func (s *Store) collect(ctx context.Context, g *garbage) error {
	// Nothing else is in flight meanwhile. NATS holds each block that it notes a deletion in for ten seconds, so
	// deletions that were spread among the writes of a flood would keep all of those in memory.
	for keys := range slices.Chunk(g.nats, deletesAtOnce) {
		err := retry.Do(ctx, s.log, "delete blobs", func(ctx context.Context) error {
			return s.useBlobs(ctx, false, inFlightNATS, func(ctx context.Context, store blobs.Store) error { return store.Delete(ctx, keys) })
		})
		if err != nil {
			return err
		}
	}
	for keys := range slices.Chunk(g.s3, 1000) {
		err := s.useBlobs(ctx, true, 0, func(ctx context.Context, store blobs.Store) error { return store.Delete(ctx, keys) })
		if err != nil && ctx.Err() == nil {
			s.log.Warn("could not delete blobs from S3; a later sweep will", zap.Error(err))
			break
		}
	}
	return s.purge(ctx, g.drop)
}

// purge deletes the records of the pieces that a drop has removed. It fails only if ctx ends.
func (s *Store) purge(ctx context.Context, r *record) error {
	d := r.GetDrop()
	filter := d.GetSubject()
	if len(d.GetSequences()) == 0 {
		filter = subject(ids.User(r.GetUser()), r.GetGroup(), class(d.GetClass()), "")
	}
	if filter != "" {
		return retry.Do(ctx, s.log, "purge "+catalogStream, func(ctx context.Context) error {
			return s.stream.Purge(ctx, jetstream.WithPurgeSubject(filter), jetstream.WithPurgeSequence(d.GetThrough()+1))
		})
	}
	for _, sequence := range d.GetSequences() {
		err := retry.Do(ctx, s.log, "delete from "+catalogStream, func(ctx context.Context) error {
			err := s.stream.DeleteMsg(ctx, sequence)
			if err != nil {
				if _, absent := s.recordOf(ctx, &piece{sequence: sequence}); errors.Is(absent, errGone) {
					return nil
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
