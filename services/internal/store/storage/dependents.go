package storage

import (
	"context"
	"errors"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// Dependents returns the applications that keep files, and that depend on one or rerun it. They must not be changed.
func (s *Store) Dependents(ctx context.Context, app ids.App) (found []*weftv1.Dependent, _ error) {
	if err := s.fresh(ctx); err != nil {
		return nil, err
	}
	id := app.String()
	names := func(d *weftv1.Dependency) bool { return d.GetApplicationId() == id }
	s.look(func(c *catalog) {
		for _, g := range c.groups {
			if d := g.dependent; d.GetRerunOf() == id || slices.ContainsFunc(d.GetDependencies(), names) {
				found = append(found, d)
			}
		}
	})
	return found, nil
}

// Dependent returns what an application depends on and reruns, which is nil if that is nothing, and whether it keeps files.
func (s *Store) Dependent(ctx context.Context, app ids.App) (d *weftv1.Dependent, kept bool, err error) {
	err = s.lookFor(ctx, func(c *catalog) bool {
		g := c.groups[app.String()]
		kept = g.only(journalpb.Piece_KEPT_FILES) != nil
		if kept {
			d = g.dependent
		}
		return kept
	})
	return d, kept, err
}

// Use reports whether an application keeps files, and counts that as a use of them. So they do not expire before a sweep can
// know of the submission that needs them.
func (s *Store) Use(ctx context.Context, app ids.App) (kept bool, _ error) {
	if err := s.fresh(ctx); err != nil {
		return false, err
	}
	var marks []entry
	s.look(func(c *catalog) {
		if g := c.groups[app.String()]; g.only(journalpb.Piece_KEPT_FILES) != nil && time.Since(g.used) > s.markEvery() {
			marks = append(marks, g.mark(journalpb.Piece_USE))
		}
	})
	if err := s.append(ctx, marks...); err != nil {
		return false, err
	}
	_, kept, err := s.Dependent(ctx, app)
	return kept, err
}

// ArchivedFinish returns the last record in an application's archive, or nil if that is not its finish.
func (s *Store) ArchivedFinish(ctx context.Context, app ids.App) (*weftv1.ApplicationFinishData, error) {
	var p *piece
	err := s.lookFor(ctx, func(c *catalog) bool {
		if o := c.groups[app.String()].only(journalpb.Piece_HISTORY); o != nil && o.newest().last {
			p = o.pieces[slices.IndexFunc(o.pieces, func(p *piece) bool { return p.last })]
		}
		return p != nil
	})
	var last *weftv1.HistoryRecord
	if err == nil && p != nil {
		var page []*weftv1.HistoryRecord
		if page, err = s.readArchived(ctx, p); err == nil {
			last = page[len(page)-1]
		} else if errors.Is(err, errGone) {
			err = nil
		}
	}
	return last.GetApplicationFinish(), err
}
