package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/ids"
)

// Export passes on all that is stored, for a backup, in records that name no sequence. A piece has its bytes,
// unless they are in S3. Archives are cut at a sequence of history. It needs no [Store.Run].
func (s *Store) Export(ctx context.Context, historyEnd uint64, add func(*journalpb.CatalogRecord) error) error {
	if err := s.readLevel1(ctx, func(r *record, _ origin) error { return add(r) }); err != nil {
		return err
	}
	// A merge moves bytes to a later piece. So if one has taken some away, what has been written since is taken too.
	for done, merged := uint64(0), true; merged; {
		if err := s.insistOnSync(ctx); err != nil {
			return err
		}
		pieces := s.catalog.pieces()
		slices.SortFunc(pieces, bySequence)
		pieces, done = after(pieces, done), s.catalog.position
		var err error
		if merged, err = s.exportPieces(ctx, pieces, historyEnd, add); err != nil {
			return err
		}
	}
	for user, a := range s.catalog.accounts {
		if a.quota > 0 {
			if err := add(quotaEntry(user, a.quota).record); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) exportPieces(ctx context.Context, pieces []*piece, historyEnd uint64, add func(*record) error) (merged bool, _ error) {
	lastTaken := map[*group]*piece{}
	for _, p := range pieces {
		if g := p.object.group; p.object.kind == journalpb.Piece_STDOUT && p.sequence <= g.takenThrough {
			lastTaken[g] = p
		}
	}
	for _, p := range pieces {
		g := p.object.group
		if p.pending || p.object.kind == journalpb.Piece_HISTORY && uint64(p.offset) > historyEnd {
			continue
		}
		stored, err := s.exportPiece(ctx, p)
		merged = merged || stored == nil && p.mergeable
		if err == nil && stored != nil {
			err = add(&record{User: string(g.user), Group: g.name, Kind: &journalpb.CatalogRecord_Piece{Piece: stored}})
		}
		if err == nil && lastTaken[g] == p {
			err = add(takenEntry(g, 0).record)
		}
		if err != nil {
			return false, err
		}
	}
	return merged, nil
}

// exportPiece returns nil for one that has been dropped since.
func (s *Store) exportPiece(ctx context.Context, p *piece) (stored *journalpb.Piece, err error) {
	err = retry.Do(ctx, s.log, "read "+catalogStream, func(ctx context.Context) (err error) {
		if stored, err = s.recordOf(ctx, p); err == nil && p.blob != "" && !p.s3 {
			stored.Data, err = s.readAll(ctx, p)
			stored.Blob = ""
		}
		if errors.Is(err, errGone) {
			return retry.Final(err)
		}
		return err
	})
	if !errors.Is(err, errGone) {
		return stored, err
	}
	if err := s.insistOnSync(ctx); err != nil || p.dropped {
		return nil, err
	}
	return nil, fmt.Errorf("the store is damaged: it lacks the bytes at offset %d of %s; `weft files rm %[2]s` gives them up", p.offset, p.object.group.name)
}

// importBytes is the size at which an [Importer] writes the records that it has.
const importBytes = 4 << 20

// Importer stores exported records, in order and whether or not there is room.
type Importer struct {
	store   *Store
	waiting []entry
	bytes   int64
}

// Importer needs no [Store.Run].
func (s *Store) Importer() *Importer { return &Importer{store: s} }

// Add takes the record as its own.
func (m *Importer) Add(ctx context.Context, r *journalpb.CatalogRecord) error {
	user := ids.User(r.GetUser())
	switch kind := r.GetKind().(type) {
	case *journalpb.CatalogRecord_Piece:
		p := kind.Piece
		p.Mergeable = false
		if p.GetKind() != journalpb.Piece_KEPT_FILES {
			if err := m.store.putBlob(ctx, p); err != nil {
				return err
			}
		}
		m.waiting, m.bytes = append(m.waiting, Object{user: user, group: r.GetGroup(), kind: p.GetKind()}.entry(p)), m.bytes+p.GetLength()
	case *journalpb.CatalogRecord_Taken: // all of its group so far
		if err := m.Flush(ctx); err != nil {
			return err
		}
		m.waiting = append(m.waiting, takenEntry(&group{user: user, name: r.GetGroup()}, m.store.position()))
	case *journalpb.CatalogRecord_Quota:
		m.waiting = append(m.waiting, quotaEntry(user, kind.Quota))
	default:
		return errUnknownRecord
	}
	if len(m.waiting) < streams.MaxAtomic && m.bytes < importBytes {
		return nil
	}
	return m.Flush(ctx)
}

// Flush returns when all that was added is stored.
func (m *Importer) Flush(ctx context.Context) error {
	entries := m.waiting
	m.waiting, m.bytes = nil, 0
	return m.store.append(ctx, entries...)
}
