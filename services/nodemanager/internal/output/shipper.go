package output

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// pollInterval is how often the files of running containers are checked for more.
	pollInterval = 250 * time.Millisecond

	// A request has up to smallsBytes of the streams that have little to send, so that a flood does not hold those
	// up, and up to largeBytes of the others. Each chunk counts chunkOverhead besides its data.
	smallBytes, smallsBytes, largeBytes = 16 << 10, 256 << 10, 512 << 10
	chunkOverhead                       = 128

	// requestsAtOnce are in flight only for large pieces. Small ones wait, and share the next request.
	requestsAtOnce = 4

	// patientGap is the least time between two requests that have only what may wait. Each costs the cluster a sync.
	patientGap = 50 * time.Millisecond

	// What was refused is offered again after a quarter of the time for which it has been, but at least this often.
	longestRetry = 5 * time.Second
)

// Shipper sends the output of all a node's containers. Each stream has one piece in flight, so it is stored in order.
type Shipper struct {
	link     *rpc.Conn
	roomWait time.Duration
	log      *zap.Logger
	wake     chan struct{}

	mu       sync.Mutex
	watched  map[*stream]struct{}  // those that are not yet shipped
	retryAt  map[ids.App]time.Time // before then, none of its streams that were refused is offered again
	queue    []*stream
	inFlight int
	sentAt   time.Time
	later    *time.Timer // wakes it for what has waited
}

// NewShipper returns a shipper that sends nothing until it is run. An output fails when the cluster's refusals have
// held its container up for roomWait.
func NewShipper(link *rpc.Conn, roomWait time.Duration, log *zap.Logger) *Shipper {
	s := &Shipper{link: link, roomWait: roomWait, log: log, wake: make(chan struct{}, 1), watched: map[*stream]struct{}{}, retryAt: map[ids.App]time.Time{}}
	s.later = time.AfterFunc(0, s.signal)
	return s
}

// Run ships until ctx ends.
func (s *Shipper) Run(ctx context.Context) {
	var requests sync.WaitGroup
	defer requests.Wait()
	var poll <-chan time.Time // nil while there is nothing to look at
	for {
		if poll == nil && s.watching() {
			poll = time.After(pollInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-poll:
			poll = nil
			s.pollSizes()
		case <-s.wake:
			for pieces := s.nextRequest(); len(pieces) > 0; pieces = s.nextRequest() {
				requests.Go(func() {
					s.ship(ctx, pieces)
					s.mu.Lock()
					defer s.mu.Unlock()
					s.inFlight--
					s.signal()
				})
			}
		}
	}
}

func (s *Shipper) watching() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.watched) > 0
}

func (s *Shipper) pollSizes() {
	s.mu.Lock()
	streams := slices.Collect(maps.Keys(s.watched))
	maps.DeleteFunc(s.retryAt, func(_ ids.App, at time.Time) bool { return time.Now().After(at) })
	s.mu.Unlock()
	for _, st := range streams {
		s.measure(st)
	}
}

// measure notes a stream's size, and schedules it. A size never falls, though a task can truncate its file.
func (s *Shipper) measure(st *stream) {
	held := extentOf(st.path)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !st.ended {
		st.size, st.wrapped = max(st.size, held.to), held.capacity > 0
	}
	s.schedule(st)
}

// schedule queues a stream that has something to send, and finishes one that never will again. The lock must be held.
func (s *Shipper) schedule(st *stream) {
	if st.refusal != nil && st.ended {
		closeOnce(st.offered)
	}
	if st.refusal != nil && st.whole && (st.ended || st.size-st.offset >= st.output.room) {
		if st.blockedAt.IsZero() {
			st.blockedAt = time.Now()
		} else if time.Since(st.blockedAt) >= s.roomWait {
			st.output.fail(fmt.Errorf("it waited for %v: %w", s.roomWait, st.refusal))
		}
	}
	switch app := st.output.id.App(); {
	case st.busy:
	case st.pending() && st.refusal != nil && !s.retryAt[app].IsZero():
	case st.pending():
		st.busy = true
		if st.refusal != nil { // one at a time finds out, for all of its application
			s.retryAt[app] = time.Now().Add(longestRetry)
		}
		s.queue = append(s.queue, st)
		if st.hurried() || len(s.queue) == 1 {
			s.signal()
		}
	case st.ended:
		delete(s.watched, st)
		closeOnce(st.offered)
		closeOnce(st.shipped)
	}
}

func closeOnce(c chan struct{}) {
	select {
	case <-c:
	default:
		close(c)
	}
}

func (s *Shipper) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// nextRequest returns the next request's worth of the queue, if one is to be sent now.
func (s *Shipper) nextRequest() (pieces []piece) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 || s.inFlight == requestsAtOnce || s.inFlight > 0 && !slices.ContainsFunc(s.queue, (*stream).large) {
		return nil
	}
	if wait := patientGap - time.Since(s.sentAt); wait > 0 && !slices.ContainsFunc(s.queue, (*stream).hurried) {
		s.later.Reset(wait)
		return nil
	}
	s.sentAt = time.Now()
	smallsRoom, largeRoom := int64(smallsBytes), int64(largeBytes)
	s.queue = slices.DeleteFunc(s.queue, func(st *stream) bool {
		room, p := &smallsRoom, st.next(largeBytes)
		if st.large() {
			room = &largeRoom
		}
		if p.length > *room {
			return false
		}
		*room -= p.length + chunkOverhead
		pieces = append(pieces, p)
		return true
	})
	if len(pieces) > 0 {
		s.inFlight++
	}
	return pieces
}

func (s *Shipper) ship(ctx context.Context, pieces []piece) {
	var request weftv1.PutLogRequest
	pieces = slices.DeleteFunc(pieces, func(p piece) bool {
		chunk, err := p.read()
		if err == nil {
			request.Chunks = append(request.Chunks, chunk)
		} else {
			s.unreadable(p, err)
		}
		return err != nil
	})
	if len(pieces) == 0 {
		return
	}
	var reply weftv1.PutLogReply
	err := s.link.Call(ctx, "log-put", &request, &reply)
	if ctx.Err() != nil {
		return
	}
	for i, p := range pieces {
		if refusal := errors.Join(err, apierr.FromProto(reply.GetRefused()[int32(i)])); refusal != nil {
			s.refused(p.stream, refusal, errors.Is(refusal, apierr.Limit) || errors.Is(refusal, apierr.Unavailable))
		} else {
			s.advance(p, request.GetChunks()[i])
		}
	}
}

// unreadable passes over bytes that are gone. Readers see a gap there, and never anything in their place.
func (s *Shipper) unreadable(p piece, cause error) {
	st := p.stream
	if !errors.Is(cause, errUnreadable) {
		s.refused(st, cause, true)
		return
	}
	s.log.Warn("some of a container's output cannot be read", zap.Stringer("container", st.output.id), zap.Error(cause))
	s.mu.Lock()
	defer s.mu.Unlock()
	st.offset, st.lengthUnsent, st.busy = st.size, st.ended, false
	if st.whole {
		st.output.fail(cause)
	}
	st.gap = true
	s.schedule(st)
}

// refused notes why a piece was not stored, and whether that is transient.
func (s *Shipper) refused(st *stream, cause error, transient bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if st.refusal == nil {
		st.refusedAt = time.Now()
	}
	st.refusal, st.busy = cause, false
	s.retryAt[st.output.id.App()] = time.Now().Add(min(time.Since(st.refusedAt)/4, longestRetry))
	if !transient {
		s.log.Warn("the cluster refused a container's output", zap.Stringer("container", st.output.id), zap.Error(cause))
		st.givenUp = true
		if st.whole {
			st.output.fail(cause)
		}
	}
	s.schedule(st)
}

// retryAll offers every stream of an application that has found room again. The lock must be held.
func (s *Shipper) retryAll(app ids.App) {
	delete(s.retryAt, app)
	for st := range s.watched {
		if st.output.id.App() == app && st.refusal != nil && !st.busy && st.pending() {
			st.busy, s.queue = true, append(s.queue, st)
		}
	}
	s.signal()
}

func (s *Shipper) advance(p piece, sent *weftv1.LogChunk) {
	st, offset := p.stream, min(sent.GetOffset()+int64(len(sent.GetData())), p.size)
	// This spares the next manager from sending it all again, and lets the keeper reuse the room of data.
	if !p.ended || offset < p.size {
		if err := storeOffset(st.path+shippedSuffix, offset); err != nil && st.whole && offset-loadOffset(st.path+shippedSuffix) >= st.output.room {
			s.refused(st, fmt.Errorf("its node could not note how much the cluster has: %w", err), true)
			return
		}
	}
	st.trimmed = max(st.trimmed, sent.GetKeepFrom())
	s.mu.Lock()
	if st.refusal != nil {
		s.retryAll(st.output.id.App())
	}
	st.offset, st.lengthUnsent, st.refusal, st.blockedAt, st.busy = offset, st.lengthUnsent && !sent.GetLast(), nil, time.Time{}, false
	flood := st.wrapped && !st.whole && !st.ended // it waits for the next poll, which bounds its rate
	if !flood {
		s.schedule(st)
	}
	caughtUp := !st.busy && !st.ended
	s.mu.Unlock()
	if st.whole && caughtUp && p.length > smallBytes { // its task may be waiting
		s.measure(st)
	}
}
