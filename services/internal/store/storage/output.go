package storage

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/store/blobs"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// A task that prints a line now and then makes pieces that are far smaller than their overhead. Once its
	// stream has firstMergeable pieces, each run of mergeCount small ones is written again as one.
	firstMergeable = 4
	mergeCount     = 64

	// A page of output takes no further piece once it has this many bytes, or pieces.
	pageBytes, pagePieces = 1 << 20, 2000
	readsAtOnce           = 16
)

// Output is a chunk that a node has sent, and whose it is.
type Output struct {
	User      ids.User
	Container ids.Container
	*weftv1.LogChunk
}

func (o Output) object() Object {
	object := Object{o.User, o.Container.App().String(), journalpb.Piece_STDOUT_LOG, o.Container}
	if o.GetStderr() {
		object.kind = journalpb.Piece_STDERR_LOG
	} else if o.GetWhole() {
		object.kind = journalpb.Piece_STDOUT
	}
	return object
}

// PutOutput stores the chunks that have no refusal yet, and fills in why it refuses any. A log never lacks room.
func (s *Store) PutOutput(ctx context.Context, chunks []Output, refusals []error) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	entries, releases := make([][]entry, len(chunks)), make([]func(), len(chunks))
	var preparing sync.WaitGroup
	for i, chunk := range chunks {
		releases[i] = func() {}
		if refusals[i] == nil {
			preparing.Go(func() { entries[i], releases[i], refusals[i] = s.prepareOutput(ctx, chunk) })
		}
	}
	preparing.Wait()
	err := s.append(ctx, slices.Concat(entries...)...)
	for _, release := range releases {
		release()
	}
	if err != nil {
		return err
	}
	return s.evict(ctx, s.logsToDrop)
}

// prepareOutput writes a chunk's blob, and returns its records. Release is to be called once those are written.
func (s *Store) prepareOutput(ctx context.Context, chunk Output) (entries []entry, release func(), err error) {
	o, p := chunk.object(), newPiece(chunk.GetOffset(), chunk.GetData())
	p.Last, release = chunk.GetLast(), func() {}
	var (
		run      []*piece
		trims    []entry
		repeated bool
	)
	s.look(func(c *catalog) {
		if found := c.find(o); found != nil {
			repeated, run, trims = found.newest().is(p), found.runBefore(p.GetOffset()), s.dropPieces(found.between(chunk.GetKeepUntil(), chunk.GetKeepFrom()))
			p.Mergeable = s.inline(p.GetLength()) && !p.GetLast() && len(found.pieces) >= firstMergeable
		}
		err = c.checkNotRemoved(o)
	})
	if repeated || err != nil {
		return nil, release, err
	}
	if o.kind == journalpb.Piece_STDOUT && p.GetLength() > 0 { // to say where it ends needs no room
		admitted, err := s.admit(ctx, o.user, p.GetLength())
		if err != nil {
			return nil, release, err
		}
		release = admitted
	}
	e := o.entry(p)
	if p.GetMergeable() {
		start := p.GetOffset()
		if len(run) > 0 {
			start = run[0].offset
		}
		e.subject = subject(o.user, o.group, classOf(o.kind), fmt.Sprintf("%d-%d-%d", o.container.Number, o.kind, start))
	}
	entries = []entry{e}
	if p.GetMergeable() && len(run) >= mergeCount {
		if merged, err := s.merge(ctx, run, p); err == nil { // or else the next piece tries again
			drops := s.dropPieces(run)
			drops[0].GetDrop().Subject = e.subject
			p, entries = merged, append([]entry{o.entry(merged)}, drops...)
		}
	}
	data := p.GetData()
	if err := s.putBlob(ctx, p); err != nil {
		return nil, release, err
	} else if p.GetBlob() != "" {
		s.recent.add(blobs.Key(p.GetBlob()), data)
	}
	return append(entries, trims...), release, nil
}

// runBefore returns the mergeable pieces that end the object, if they lead without a gap to an offset.
func (o *object) runBefore(offset int64) []*piece {
	first := len(o.pieces)
	for ; first > 0 && o.pieces[first-1].mergeable && o.pieces[first-1].end() == offset && len(o.pieces)-first < 2*mergeCount; first-- {
		offset = o.pieces[first-1].offset
	}
	return slices.Clone(o.pieces[first:])
}

// between returns the pieces that lie wholly between two offsets.
func (o *object) between(from, to int64) (pieces []*piece) {
	for _, p := range o.pieces {
		if p.end() > to {
			break
		} else if p.offset >= from && p.length > 0 {
			pieces = append(pieces, p)
		}
	}
	return pieces
}

func (s *Store) merge(ctx context.Context, run []*piece, next *journalpb.Piece) (*journalpb.Piece, error) {
	contents, gone, err := s.readEach(ctx, run)
	if err != nil {
		return nil, err
	} else if slices.Contains(gone, true) {
		return nil, errGone
	}
	return newPiece(run[0].offset, slices.Concat(append(contents, next.GetData())...)), nil
}

func (s *Store) readEach(ctx context.Context, pieces []*piece) (contents [][]byte, gone []bool, err error) {
	contents, gone = make([][]byte, len(pieces)), make([]bool, len(pieces))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for i, p := range pieces {
		contents[i] = s.recent.get(p.blob)
		if contents[i] != nil {
			continue
		}
		reads.Go(func() (err error) {
			contents[i], err = s.readAll(ctx, p)
			gone[i] = errors.Is(err, errGone)
			if gone[i] {
				return nil
			}
			return err
		})
	}
	return contents, gone, reads.Wait()
}

// Source chooses output: that of an application, or only of one of its containers.
type Source struct {
	App       ids.App
	Container ids.Container
}

// output returns pieces that come after a sequence, in order, of which some may have been dropped.
func (c *catalog) output(from Source, sequence uint64, most int) []*piece {
	g := c.groups[from.App.String()]
	if g == nil {
		return nil
	} else if from.Container.Number == 0 {
		return after(g.output, sequence)
	}
	var pieces []*piece
	for _, k := range []kind{journalpb.Piece_STDOUT, journalpb.Piece_STDOUT_LOG, journalpb.Piece_STDERR_LOG} {
		if o := g.object(keyOf(k, from.Container)); o != nil {
			rest := after(o.pieces, sequence)
			pieces = append(pieces, rest[:min(len(rest), most)]...)
		}
	}
	slices.SortFunc(pieces, bySequence)
	return pieces
}

// page returns the first page of some pieces, and whether any is left.
func page(pieces iter.Seq2[int, *piece]) (first []*piece, more bool) {
	var bytes int32
	for _, p := range pieces {
		if p.dropped {
			continue
		} else if bytes >= pageBytes || len(first) == pagePieces {
			return first, true
		}
		first, bytes = append(first, p), bytes+p.length
	}
	return first, false
}

// OutputTail returns the cursor after which there is one page of output.
func (s *Store) OutputTail(ctx context.Context, from Source) (cursor uint64, err error) {
	err = s.fresh(ctx)
	s.look(func(c *catalog) {
		last, more := page(slices.Backward(c.output(from, 0, math.MaxInt)))
		if more { // but for its oldest piece, a page is below the limit, so a read forward takes all that is left
			cursor = last[len(last)-1].sequence
		}
	})
	return cursor, err
}

// ReadOutput returns a page of the output after a cursor. If there is none, it waits for some.
func (s *Store) ReadOutput(ctx context.Context, from Source, cursor uint64, wait time.Duration) (chunks []*weftv1.LogChunk, next uint64, more bool, err error) {
	if err := s.fresh(ctx); err != nil {
		return nil, 0, false, err
	}
	next = cursor
	err = s.changed.Until(ctx, from.App.String(), wait, func() (bool, error) {
		var pieces []*piece
		s.look(func(c *catalog) { pieces, more = page(slices.All(c.output(from, cursor, pagePieces+1))) })
		contents, gone, err := s.readEach(ctx, pieces)
		if err != nil || len(pieces) == 0 {
			return false, err
		}
		if slices.Contains(gone, true) {
			// It may have been merged into a later piece. Those after it could then be taken for ones that follow a gap.
			if err := s.sync(ctx); err != nil {
				return false, err
			}
			s.look(func(*catalog) {
				if i := slices.IndexFunc(pieces, func(p *piece) bool { return p.dropped }); i >= 0 {
					pieces, more = pieces[:i], true
				}
			})
		}
		for i, p := range pieces {
			chunk := &weftv1.LogChunk{ContainerId: p.object.containerID(), Stderr: p.object.kind == journalpb.Piece_STDERR_LOG, Offset: p.offset, Data: contents[i], Last: p.last}
			if gone[i] { // a reader sees the gap from the next piece; after the last it would wait for more
				chunk.Offset = p.end()
			}
			next = p.sequence
			if !gone[i] || p.last {
				chunks = append(chunks, chunk)
			}
		}
		return true, nil
	})
	return chunks, next, more, err
}
