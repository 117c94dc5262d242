package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// An application that keeps files keeps a copy of its history beside them: its archive. So which of a batch's
// tasks failed, and which container has each one's results, is known for as long as there are results.

// These fail only for a wrong option.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(64<<10))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return d
	})
)

// Unarchived returns the applications that keep files, and whose archive lacks their finish record.
func (s *Store) Unarchived() (apps []ids.App) {
	s.look(func(c *catalog) {
		for g := range c.unarchived {
			app, _ := ids.ParseApp(g.name) // only applications keep files
			apps = append(apps, app)
		}
	})
	return apps
}

// AwaitUnarchived returns once [Store.Unarchived] has any, or with the error of ctx. It is for one caller at a time.
func (s *Store) AwaitUnarchived(ctx context.Context) error {
	for {
		var added <-chan struct{}
		s.look(func(c *catalog) {
			if len(c.unarchived) == 0 {
				added = c.toArchive
			}
		})
		if added == nil {
			return nil
		}
		select {
		case <-added:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Archive copies what history has of an application, and its archive has not.
func (s *Store) Archive(ctx context.Context, app ids.App) error {
	if err := s.fresh(ctx); err != nil {
		return err
	}
	o := Object{group: app.String(), kind: journalpb.Piece_HISTORY}
	unlock, err := s.writing.lock(ctx, o, 0)
	if err != nil {
		return err
	}
	defer unlock()
	for more := true; more; {
		var end int64
		s.look(func(c *catalog) {
			g := c.groups[o.group]
			more = c.unarchived[g]
			if more {
				o.user = g.user
			}
			if last := c.find(o).newest(); last != nil {
				end = last.offset
			}
		})
		if !more {
			return nil
		}
		var p *journalpb.Piece
		if p, more, err = s.historyAfter(ctx, app, uint64(end)); err != nil || p == nil {
			return err
		}
		if err := s.put(ctx, o, p); err != nil {
			return err
		}
	}
	return nil
}

// historyAfter returns a page of an application's history as a piece, or nil if there is none.
func (s *Store) historyAfter(ctx context.Context, app ids.App, sequence uint64) (p *journalpb.Piece, more bool, err error) {
	messages, more, err := streams.Page(ctx, s.js, streams.History, streams.HistoryPrefix+app.String()+".>", sequence)
	if err != nil || len(messages) == 0 {
		return nil, false, err
	}
	var page weftv1.ReadHistoryReply
	for _, msg := range messages {
		r, err := streams.HistoryRecord(msg)
		if err != nil {
			return nil, false, err
		}
		page.Records = append(page.Records, r)
	}
	data, err := proto.Marshal(&page)
	p = newPiece(int64(messages[len(messages)-1].Sequence), encoder().EncodeAll(data, nil))
	p.Last = page.GetRecords()[len(messages)-1].GetApplicationFinish() != nil
	return p, more, err
}

// ReadArchive returns a page of an application's records after a sequence of history.
func (s *Store) ReadArchive(ctx context.Context, app ids.App, sequence uint64) (records []*weftv1.HistoryRecord, more bool, err error) {
	var p *piece
	var known, whole bool
	find := func(c *catalog) {
		g := c.groups[app.String()]
		known = g.only(journalpb.Piece_KEPT_FILES) != nil
		if o := g.only(journalpb.Piece_HISTORY); o != nil {
			whole = o.newest().last
			if i := sort.Search(len(o.pieces), func(i int) bool { return uint64(o.pieces[i].offset) > sequence }); i < len(o.pieces) {
				p, more = o.pieces[i], !o.pieces[i].last
			}
		}
	}
	s.look(find)
	if p == nil && !whole {
		if err := s.Archive(ctx, app); err != nil {
			return nil, false, err
		}
		s.look(find)
	}
	if !known {
		return nil, false, apierr.New(apierr.NotFound, "application_id", "%s keeps no files, and so no history beside them", app)
	} else if p == nil {
		return nil, false, nil
	}
	page, err := s.readArchived(ctx, p)
	if errors.Is(err, errGone) {
		err = apierr.New(apierr.NotFound, "application_id", "the history that %s kept is no longer stored", app)
	}
	return slices.DeleteFunc(page, func(r *weftv1.HistoryRecord) bool {
		at, _ := streams.HistorySequence(r.GetCursor()) // it was made from one
		return at <= sequence
	}), more, err
}

func (s *Store) readArchived(ctx context.Context, p *piece) ([]*weftv1.HistoryRecord, error) {
	packed, err := s.readAll(ctx, p)
	if err != nil {
		return nil, err
	}
	var page weftv1.ReadHistoryReply
	data, err := decoder().DecodeAll(packed, nil)
	if err = errors.Join(err, proto.Unmarshal(data, &page)); err != nil {
		return nil, fmt.Errorf("read the history that %s kept: %w", p.object.group.name, err)
	}
	return page.GetRecords(), nil
}
