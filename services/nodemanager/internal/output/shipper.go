// Package output owns containers' standard output and standard error: it copies them into files, and
// ships those to the cluster.
package output

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/uplink"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// lookEvery is how often the files of running containers are checked for more.
	lookEvery = 250 * time.Millisecond

	// requestBytes bounds a request, in which each chunk counts chunkOverhead besides its data.
	requestBytes  = 512 << 10
	chunkOverhead = 128

	// leastShare keeps chunks worth their overhead when many streams wait.
	leastShare = 16 << 10

	// trimSteps is how often, in the length of a full file, the cluster is told to drop what that no longer holds.
	trimSteps = 8
)

// Shipper sends one request at a time, in which the streams that have something to send take turns.
type Shipper struct {
	link *uplink.Link
	log  *zap.Logger
	wake chan struct{}

	mu      sync.Mutex
	running map[*stream]struct{}
	queue   []*stream
}

// Output is the two streams of one container.
type Output struct {
	shipper *Shipper
	streams [2]*stream
}

// NewShipper returns a shipper that sends nothing until it is run.
func NewShipper(link *uplink.Link, log *zap.Logger) *Shipper {
	return &Shipper{link: link, log: log, wake: make(chan struct{}, 1), running: map[*stream]struct{}{}}
}

// Follow ships two files as they grow, from where an earlier manager left off. They need not exist yet.
func (s *Shipper) Follow(id ids.Container, stdout, stderr string) *Output {
	o := &Output{s, [2]*stream{newStream(id, stdout, false), newStream(id, stderr, true)}}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, st := range o.streams {
		s.running[st] = struct{}{}
	}
	return o
}

// End fixes the length of the output, returns it, and has the rest shipped at once.
func (o *Output) End() (bytes int64) {
	for _, st := range o.streams {
		held := extentOf(st.path)
		o.shipper.mu.Lock()
		delete(o.shipper.running, st)
		st.ended = true
		o.shipper.grow(st, held)
		bytes += st.size
		o.shipper.mu.Unlock()
	}
	return bytes
}

// Wait returns when the cluster has all the output up to [Output.End], or has refused it for good.
// It fails if ctx ends.
func (o *Output) Wait(ctx context.Context) error {
	for _, st := range o.streams {
		select {
		case <-st.shipped:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Run ships until ctx ends.
func (s *Shipper) Run(ctx context.Context) {
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.look()
		case <-s.wake:
			s.ship(ctx, s.take())
		}
	}
}

func (s *Shipper) look() {
	s.mu.Lock()
	streams := slices.Collect(maps.Keys(s.running))
	s.mu.Unlock()
	for _, st := range streams {
		held := extentOf(st.path)
		s.mu.Lock()
		if !st.ended {
			s.grow(st, held)
		}
		s.mu.Unlock()
	}
}

// grow notes a stream's size, and moves it on. A size never falls, though a task can truncate its
// file: readers may have been promised that much. The lock must be held.
func (s *Shipper) grow(st *stream, held extent) {
	st.size, st.held = max(st.size, held.to), held
	switch {
	case st.busy:
	case st.offset < st.size && !st.refused:
		st.busy = true
		s.queue = append(s.queue, st)
		s.signal()
	case st.ended:
		close(st.shipped)
	}
}

func (s *Shipper) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// take returns the next request's worth of the queue.
func (s *Shipper) take() (pieces []piece) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for room := int64(requestBytes); len(s.queue) > 0; s.queue = s.queue[1:] {
		st := s.queue[0]
		share := max(room/int64(len(s.queue))-chunkOverhead, leastShare)
		p := st.next(share)
		if room -= p.length + chunkOverhead; room < 0 {
			s.signal()
			break
		}
		pieces = append(pieces, p)
	}
	return pieces
}

func (s *Shipper) ship(ctx context.Context, pieces []piece) {
	if len(pieces) == 0 {
		return
	}
	var request weftv1.PutLogRequest
	for _, p := range pieces {
		chunk, err := p.read()
		if err != nil {
			s.log.Warn("some of a container's output cannot be read", zap.Stringer("container", p.stream.id), zap.Error(err))
		}
		request.Chunks = append(request.Chunks, chunk)
	}
	err := s.link.Call(ctx, "log-put", &request, &weftv1.Reply{})
	switch {
	case ctx.Err() != nil:
	case err != nil && len(pieces) > 1:
		// The refusal may be about one container only.
		s.ship(ctx, pieces[:len(pieces)/2])
		s.ship(ctx, pieces[len(pieces)/2:])
	default:
		if err != nil {
			s.log.Warn("the cluster refused a container's output", zap.Stringer("container", pieces[0].stream.id), zap.Error(err))
		}
		for _, p := range pieces {
			s.advance(p, err != nil)
		}
	}
}

func (s *Shipper) advance(p piece, refused bool) {
	st, offset := p.stream, p.offset+p.length
	s.mu.Lock()
	last := st.ended && offset == st.size
	s.mu.Unlock()
	if !last && !refused {
		st.saveOffset(offset)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	st.offset, st.trimmed, st.refused, st.busy = offset, max(st.trimmed, p.keepFrom), refused, false
	if st.ended || st.held.capacity == 0 { // one that has filled its file waits for the next look, which bounds a flood
		s.grow(st, st.held)
	}
}
