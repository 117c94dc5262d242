package storage

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// CheckKeep refuses a submission whose user has no room for what it keeps.
func (s *Store) CheckKeep(ctx context.Context, user ids.User, files []*weftv1.File, batch *journalpb.BatchAdded) (err error) {
	if err := s.ready(ctx); err != nil {
		return err
	}
	s.look(func(c *catalog) {
		err = s.checkRoom(c, user, c.cost(journalpb.Piece_KEPT_FILES, int64(proto.Size(&journalpb.KeptFiles{Files: files, Batch: batch}))))
	})
	return err
}

// Keep notes the uploads that an application keeps, its batch if it is one, and what it waits for.
// It needs no room, since the application exists by now.
func (s *Store) Keep(ctx context.Context, user ids.User, app ids.App, files []*weftv1.File, batch *journalpb.BatchAdded, after ...*weftv1.Dependency) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	var removed bool
	s.look(func(c *catalog) { removed = c.groups[app.String()].only(journalpb.Piece_REMOVAL) != nil })
	if removed { // its submission has been repeated since
		return nil
	}
	data, err := proto.Marshal(&journalpb.KeptFiles{User: string(user), Files: files, Batch: batch})
	if err != nil {
		return err
	}
	p := newPiece(0, data)
	if rerunOf := batch.GetBatch().GetRerunOf(); rerunOf != "" || len(after) > 0 {
		p.Dependent = &weftv1.Dependent{ApplicationId: app.String(), User: string(user), Dependencies: after, RerunOf: rerunOf}
	}
	// It stays in its record however long it is, so that a submission never waits for S3.
	return s.append(ctx, Object{user: user, group: app.String(), kind: journalpb.Piece_KEPT_FILES}.entry(p))
}

// Owner returns the user of an application that has anything stored, and whether its files were removed.
func (s *Store) Owner(ctx context.Context, app ids.App) (user ids.User, removed bool, err error) {
	err = s.lookFor(ctx, func(c *catalog) bool {
		g := c.groups[app.String()]
		if g != nil {
			user, removed = g.user, g.only(journalpb.Piece_REMOVAL) != nil
		}
		return g != nil
	})
	return user, removed, err
}

// Kept returns what an application keeps, or nil.
func (s *Store) Kept(ctx context.Context, app ids.App) (*journalpb.KeptFiles, error) {
	var p *piece
	err := s.lookFor(ctx, func(c *catalog) bool {
		p = c.groups[app.String()].only(journalpb.Piece_KEPT_FILES).newest()
		return p != nil
	})
	if err != nil || p == nil {
		return nil, err
	}
	return s.readKept(ctx, p)
}

// KeptUploads is [Store.Kept] for only the files, which are read just once.
func (s *Store) KeptUploads(ctx context.Context, app ids.App) ([]*weftv1.File, error) {
	var g *group
	err := s.lookFor(ctx, func(c *catalog) bool {
		g = c.groups[app.String()]
		return g.only(journalpb.Piece_KEPT_FILES) != nil
	})
	if err != nil || g == nil {
		return nil, err
	}
	return s.keptBy(ctx, g)
}

func (s *Store) keptBy(ctx context.Context, g *group) (files []*weftv1.File, err error) {
	var p *piece
	s.look(func(*catalog) { files, p = g.kept, g.only(journalpb.Piece_KEPT_FILES).newest() })
	if files != nil || p == nil {
		return files, nil
	}
	list, err := s.readKept(ctx, p)
	if list == nil {
		return nil, err
	}
	files = append([]*weftv1.File{}, list.GetFiles()...) // not nil, even for a batch that has none
	s.look(func(*catalog) {
		if !p.dropped {
			g.kept = files
		}
	})
	return files, nil
}

// readKept returns nil if the piece is gone.
func (s *Store) readKept(ctx context.Context, p *piece) (list *journalpb.KeptFiles, err error) {
	data, err := s.readAll(ctx, p)
	if errors.Is(err, errGone) {
		return list, nil
	} else if err != nil {
		return nil, err
	}
	list = new(journalpb.KeptFiles)
	if err := proto.Unmarshal(data, list); err != nil {
		return nil, err
	}
	return list, nil
}
