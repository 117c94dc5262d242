package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/store/blobs"
	"github.com/weftrm/weft/shared/apierr"
)

// pendingLife is how long a part that never arrived is charged: longer than its URL works.
const pendingLife = 10 * time.Minute

var errExpired = apierr.New(apierr.Conflict, "part.key", "was not given out for this file, or has expired; send the part again")

// PutPart takes either of the two requests for a part that goes straight to S3.
func (s *Store) PutPart(ctx context.Context, o Object, offset int64, part *weftv1.Part) (*weftv1.PutReply, error) {
	if s.S3 == nil {
		return nil, apierr.New(apierr.Conflict, "part", "the cluster has no S3 store; send chunks")
	}
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	if part.GetKey() != "" {
		return new(weftv1.PutReply), s.commitPart(ctx, o, blobs.Key(part.GetKey()))
	}
	return s.signPart(ctx, o, offset, part.GetLength())
}

func (s *Store) signPart(ctx context.Context, o Object, offset, length int64) (_ *weftv1.PutReply, err error) {
	if s.look(func(c *catalog) { err = c.checkNotRemoved(o) }); err != nil {
		return nil, err
	}
	release, err := s.admit(ctx, o.user, length)
	if err != nil {
		return nil, err
	}
	defer release()
	key := s.newKey()
	signing, cancel := context.WithTimeout(ctx, s3Time)
	defer cancel()
	url, err := s.S3.SignPut(signing, key, length)
	if err != nil {
		return nil, refusedByS3(err)
	}
	pending := &journalpb.Piece{Offset: offset, Length: length, Blob: string(key), S3: true, Pending: true}
	return &weftv1.PutReply{Url: url, Key: string(key)}, s.append(ctx, o.entry(pending))
}

// commitPart believes only a key that it gave out for this object, and only S3's word that the part is there.
func (s *Store) commitPart(ctx context.Context, o Object, key blobs.Key) error {
	var p *piece
	var sealed bool
	err := s.lookFor(ctx, func(c *catalog) bool {
		p, sealed = c.find(o).withBlob(key), c.find(o).sealed()
		return p != nil
	})
	switch {
	case err != nil || sealed || p != nil && !p.pending:
		return err
	case p == nil:
		return errExpired
	}
	asking, cancel := context.WithTimeout(ctx, s3Time)
	defer cancel()
	switch size, err := s.S3.Size(asking, key); {
	case errors.Is(err, blobs.ErrNotFound) || err == nil && size != int64(p.length):
		return apierr.New(apierr.Conflict, "part.key", "S3 does not have the %d bytes of this part; send it again", p.length)
	case err != nil:
		return refusedByS3(err)
	}
	if err := s.append(ctx, o.entry(&journalpb.Piece{Offset: p.offset, Length: int64(p.length), Blob: string(key), S3: true})); err != nil {
		return err
	}
	var drops []entry
	s.look(func(c *catalog) {
		if late := c.find(o).withBlob(key); p.dropped && late != nil { // it was given up meanwhile, and its blob is being deleted
			drops = s.dropPieces([]*piece{late})
		}
	})
	if len(drops) > 0 {
		return cmp.Or(s.append(ctx, drops...), errExpired)
	}
	return nil
}

// withBlob may be called on no object.
func (o *object) withBlob(key blobs.Key) *piece {
	if o == nil {
		return nil
	}
	for _, p := range slices.Backward(o.pieces) {
		if p.blob == key {
			return p
		}
	}
	return nil
}
