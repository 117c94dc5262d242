package storage

import (
	"context"
	"errors"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/launch"
)

// markEvery is how stale a group's time of use may be. Sweeps allow for that.
func (s *Store) markEvery() time.Duration { return s.Limits.FilesAge / 10 }

// HasUpload reports whether all of an upload is stored, and counts that as a use. If it is not, it refuses one
// that would not fit.
func (s *Store) HasUpload(ctx context.Context, o Object, size int64) (stored bool, err error) {
	if err := s.fresh(ctx); err != nil {
		return false, err
	}
	var marks []entry
	s.look(func(c *catalog) {
		if g := c.groups[groupKey(o.user, o.group)]; g != nil && time.Since(g.used) > s.markEvery() {
			marks = append(marks, g.mark(journalpb.Piece_USE))
		} else if g == nil && size > launch.ChunkSize && s.checkRoom(c, o.user, c.lacking(nil, size)) == nil {
			marks = append(marks, Object{user: o.user, group: o.group, kind: journalpb.Piece_USE}.entry(&journalpb.Piece{Offset: size}))
		}
	})
	// The mark comes first, so that a sweep has either removed the upload by now, or will not.
	if err := s.append(ctx, marks...); err != nil {
		return false, err
	}
	s.look(func(c *catalog) {
		found := c.find(o)
		stored = found.has(size)
		if !stored {
			err = s.checkRoom(c, o.user, c.lacking(found, size))
		}
	})
	return stored, err
}

// lacking returns the charge for the rest of a file, of which an object, or none, has some chunks.
func (c *catalog) lacking(o *object, size int64) int64 {
	size = min(size, 1<<60) // so that the sum does not overflow
	chunks := (size + launch.ChunkSize - 1) / launch.ChunkSize
	if o != nil {
		for offset := int64(0); o.chunkAt(offset) != nil && size > 0; offset += launch.ChunkSize {
			size, chunks = size-launch.ChunkSize, chunks-1
		}
	}
	return size + chunks*c.fileOverhead
}

// PutChunk stores a chunk of an upload or of results. The last of results has the SHA-256 of them all.
func (s *Store) PutChunk(ctx context.Context, o Object, offset int64, data []byte, sha256 string) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	unlock, err := s.writing.lock(ctx, o, offset)
	if err != nil {
		return err
	}
	defer unlock()
	p := newPiece(offset, data)
	p.Sha256, p.Last = sha256, sha256 != ""
	if p.GetLast() && offset > 0 {
		if err := s.sync(ctx); err != nil { // other copies may have taken the rest
			return err
		}
	}
	var done bool
	s.look(func(c *catalog) {
		found := c.find(o)
		done = found.sealed() || !p.GetLast() && found.chunkAt(offset).is(p)
		if !done {
			err = c.checkNotRemoved(o)
		}
		if !done && err == nil && p.GetLast() && !found.has(offset) {
			err = errHole
		}
	})
	if done || err != nil {
		return err
	}
	release, err := s.admit(ctx, o.user, p.GetLength())
	if err != nil {
		return err
	}
	defer release()
	if err := s.put(ctx, o, p); err != nil || !p.GetLast() {
		return err
	}
	s.look(func(c *catalog) { done = c.find(o).sealed() })
	if !done {
		return errHole
	}
	return nil
}

var errHole = apierr.New(apierr.Conflict, "offset", "not all the chunks before this one are stored; send the results again")

func (c *catalog) checkNotRemoved(o Object) error {
	if c.groups[o.group].only(journalpb.Piece_REMOVAL) != nil {
		return apierr.New(apierr.Stale, "", "the files of %s have been removed", o.group)
	}
	return nil
}

// BeginResults frees the room of results that were cut short, and refuses unless so many bytes would fit.
func (s *Store) BeginResults(ctx context.Context, o Object, size int64) (err error) {
	if err := s.fresh(ctx); err != nil {
		return err
	}
	var drops []entry
	var sealed bool
	s.look(func(c *catalog) {
		found := c.find(o)
		sealed = found.sealed()
		if found != nil && !sealed {
			drops = s.dropPieces(found.pieces)
		}
	})
	if err := s.append(ctx, drops...); err != nil || sealed {
		return err
	}
	s.look(func(c *catalog) {
		if err = c.checkNotRemoved(o); err == nil {
			err = s.checkRoom(c, o.user, c.lacking(nil, size))
		}
	})
	return err
}

// ResultsFile returns a container's results as a list of one file, or of none if its outputs matched nothing.
func (s *Store) ResultsFile(ctx context.Context, o Object) (files []*weftv1.File, stored bool, err error) {
	err = s.lookFor(ctx, func(c *catalog) bool {
		found := c.find(o)
		stored = found.sealed()
		if stored && found.file.seal.end() > 0 {
			files = []*weftv1.File{launch.File{Name: "results", SHA256: found.file.sha256, Size: found.file.seal.end(), Archive: true}.Proto()}
		}
		return stored
	})
	return files, stored, err
}

// lookFor calls find, and if that finds nothing, again once the catalog is fresh.
func (s *Store) lookFor(ctx context.Context, find func(*catalog) bool) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	var found bool
	s.look(func(c *catalog) { found = find(c) })
	if found {
		return nil
	}
	if err := s.sync(ctx); err != nil {
		return err
	}
	s.look(func(c *catalog) { find(c) })
	return nil
}

// ReadChunk returns the chunk at an offset, or nothing if there is none. With direct, one that is in S3 is
// returned as a URL.
func (s *Store) ReadChunk(ctx context.Context, o Object, offset int64, direct bool) ([]byte, *weftv1.SignedRange, error) {
	var p *piece
	err := s.lookFor(ctx, func(c *catalog) bool {
		p = c.find(o).chunkAt(offset)
		return p != nil
	})
	if err != nil || p == nil {
		return nil, nil, err
	}
	within, length := offset-p.offset, min(launch.ChunkSize, p.end()-offset)
	if direct && p.s3 && s.S3 != nil {
		if url, err := s.S3.SignGet(ctx, p.blob); err == nil { // or else the read says what is wrong
			return nil, &weftv1.SignedRange{Url: url, Offset: within, Length: length}, nil
		}
	}
	data, err := s.read(ctx, p, within, length)
	if !errors.Is(err, errGone) {
		return data, nil, err
	}
	if o.kind == journalpb.Piece_UPLOAD { // or it would count as stored, and could never be sent again
		return nil, nil, s.append(ctx, s.dropPieces([]*piece{p})...)
	}
	if err = s.sync(ctx); err == nil {
		s.look(func(*catalog) {
			if !p.dropped { // not NotFound, which callers take for results that never were
				err = apierr.New(apierr.Internal, "", "the stored results are damaged: the store has lost or changed their bytes at offset %d", offset)
			}
		})
	}
	return nil, nil, err
}
