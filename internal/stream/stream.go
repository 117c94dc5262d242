// Package stream owns one end of a two-way stream: it makes items arrive in order, each once, over frames that may be
// lost, repeated or overtaken, and holds a sender back while the other end does not read. The client and a node's
// keeper each have one. What lies between them keeps nothing, so any of that may restart.
//
// An item is sent again only when it is known to be lost: the other end lacks it, and has had a later frame. Until then
// only small pings go out, so a slow link is never filled with copies.
package stream

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

const (
	// Window is how many items may be sent beyond those that the other end has used.
	Window = 32

	// MaxData is the most bytes in one item.
	MaxData = 64 << 10

	// Patience is how long an end waits for a word from the other, unless it is told otherwise.
	Patience = 2 * time.Minute

	// An end that has sent nothing for this long pings: while it waits for something, and at any time.
	pingBusy, pingIdle = 200 * time.Millisecond, 2 * time.Second

	// An acknowledgement waits this long for an item to travel with, or until this many are due.
	ackDelay = 20 * time.Millisecond
	ackEvery = Window / 4

	// overtakeTime is how long a frame that was overtaken may still come.
	overtakeTime = 100 * time.Millisecond
)

// ErrClosed is the cause at both ends of a stream that one has simply closed.
var ErrClosed = apierr.New(apierr.Stale, "", "the stream is closed")

// Inbox returns where the user with this inbox prefix hears the frames of a stream.
func Inbox(prefix string, stream uint64) string {
	return prefix + ".stream." + strconv.FormatUint(stream, 10)
}

// Config describes an end.
type Config struct {
	Container string
	Stream    uint64
	Key       uint64
	Port      int32 // for a node to tell
	Patience  time.Duration
	Peer      string // what errors call the other end

	// Send may block, and may lose the frame. It has one caller at a time.
	Send func(*weftv1.StreamFrame)
}

// End is one end of a stream. It is safe for concurrent use.
type End struct {
	config Config
	wake   chan struct{} // has a value if there may be something to send
	heard  chan struct{} // closed at the first frame
	failed chan struct{} // closed when err is set
	done   chan struct{} // closed when nothing more will be sent

	mu      sync.Mutex
	changed *sync.Cond
	err     error
	tell    bool // the other end does not know of err

	serial, echo     uint64
	sentAt, heardAt  time.Time
	ackAt            time.Time // when an acknowledgement is due, if one is
	unreceived       []outgoing
	sent             uint64
	sentBytes        int64
	peerEcho         uint64
	peerConsumed     uint64
	inbox            [Window]*weftv1.StreamItem // by number, round and round
	received         uint64
	consumed, unsaid uint64 // the second is how many were consumed since the last frame
	complete         bool   // the exit has been received
}

// outgoing is an item that the other end is not known to have.
type outgoing struct {
	item   *weftv1.StreamItem
	serial uint64 // of the last frame that had it; 0 before the first
	at     time.Time
}

// Start returns an end that sends its first frame at once. The caller must close it.
func Start(config Config) *End {
	e := &End{
		config: config, wake: make(chan struct{}, 1), heard: make(chan struct{}), failed: make(chan struct{}), done: make(chan struct{}),
		heardAt: time.Now(),
	}
	e.changed = sync.NewCond(&e.mu)
	go e.run()
	return e
}

// Heard is closed once the other end has sent a frame.
func (e *End) Heard() <-chan struct{} { return e.heard }

// Failed is closed once the stream has broken or been closed.
func (e *End) Failed() <-chan struct{} { return e.failed }

// Done is closed once the end has sent its last frame.
func (e *End) Done() <-chan struct{} { return e.done }

// Err says why the stream has failed, if it has.
func (e *End) Err() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}

// Close gives the stream up, and tells the other end the cause. It does not wait, and may be repeated.
func (e *End) Close(cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fail(cause, true)
}

func (e *End) fail(cause error, tell bool) {
	if e.err == nil {
		e.err, e.tell = cause, tell
		close(e.failed)
		e.changed.Broadcast()
		e.kick()
	}
}

func (e *End) kick() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// Send takes an item, which the caller must not use again, and waits while the window is full.
func (e *End) Send(item *weftv1.StreamItem) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.err == nil && e.full() {
		e.changed.Wait()
	}
	if e.err != nil {
		return e.err
	}
	e.sent++
	e.sentBytes += int64(dataIn(item))
	item.Number = new(e.sent)
	e.unreceived = append(e.unreceived, outgoing{item: item})
	e.kick()
	return nil
}

func dataIn(item *weftv1.StreamItem) int { return len(item.GetData()) + len(item.GetStderr()) }

func (e *End) full() bool { return e.sent-e.peerConsumed >= Window }

// Progress returns how many bytes have been sent, and whether [End.Send] would wait.
func (e *End) Progress() (bytes int64, stalled bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.sentBytes, e.err == nil && e.full()
}

// Flush waits until the other end has all that was sent.
func (e *End) Flush() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.unreceived) > 0 {
		if e.err != nil {
			return e.err
		}
		e.changed.Wait()
	}
	return nil
}

// Receive waits for the next item. Those that had arrived when the stream failed come before its error.
func (e *End) Receive() (*weftv1.StreamItem, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.consumed == e.received {
		if e.err != nil {
			return nil, e.err
		}
		e.changed.Wait()
	}
	e.consumed++
	e.unsaid++
	item := e.inbox[e.consumed%Window]
	e.inbox[e.consumed%Window] = nil
	e.acknowledge(e.unsaid >= ackEvery)
	return item, nil
}

func (e *End) acknowledge(now bool) {
	if now {
		e.ackAt = time.Now()
		e.kick()
	} else if e.ackAt.IsZero() {
		e.ackAt = time.Now().Add(ackDelay)
		e.kick()
	}
}

// Deliver takes a frame from the other end, or a refusal from the relay. It never waits.
func (e *End) Deliver(frame *weftv1.StreamFrame) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if frame.GetKey() != e.config.Key || e.err != nil {
		return
	}
	e.heardAt, e.echo, e.peerEcho = time.Now(), max(e.echo, frame.GetSerial()), max(e.peerEcho, frame.GetEcho())
	e.peerConsumed = max(e.peerConsumed, min(frame.GetConsumed(), frame.GetReceived(), e.sent))
	for len(e.unreceived) > 0 && e.unreceived[0].item.GetNumber() <= frame.GetReceived() {
		e.unreceived[0], e.unreceived = outgoing{}, e.unreceived[1:]
	}
	if item := frame.GetItem(); item != nil {
		e.accept(item)
	}
	if frame.GetError() != nil {
		e.fail(apierr.FromProto(frame.GetError()), false)
		return
	}
	if frame.GetPing() {
		e.acknowledge(true)
	} else if len(e.unreceived) > 0 && e.isLost(e.unreceived[0], e.heardAt) {
		e.kick()
	}
	select {
	case <-e.heard:
	default:
		close(e.heard)
	}
	e.changed.Broadcast()
}

func (e *End) accept(item *weftv1.StreamItem) {
	if n := item.GetNumber(); n > e.received && n <= e.consumed+Window && dataIn(item) <= MaxData {
		e.inbox[n%Window] = item
	}
	for e.received < e.consumed+Window && e.inbox[(e.received+1)%Window] != nil {
		e.received++
		e.complete = e.complete || e.inbox[e.received%Window].GetExit() != nil
	}
	e.acknowledge(e.complete) // for which a container's end may wait
}

func (e *End) isLost(o outgoing, now time.Time) bool {
	return o.serial != 0 && o.serial <= e.peerEcho && now.Sub(o.at) >= overtakeTime
}

func (e *End) run() {
	defer close(e.done)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		frames, next := e.due(time.Now())
		for _, frame := range frames {
			e.config.Send(frame)
		}
		if next.IsZero() {
			return
		}
		timer.Reset(time.Until(next))
		select {
		case <-e.wake:
		case <-timer.C:
		}
	}
}

// due returns the frames to send now, and when to look again, which is zero once the stream has failed.
func (e *End) due(now time.Time) (frames []*weftv1.StreamFrame, next time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if now.Sub(e.heardAt) > e.config.Patience {
		e.fail(Silent(e.config.Peer, e.config.Patience), true)
	}
	if e.err != nil {
		if e.tell {
			frames = append(frames, e.frame(now))
			frames[0].Error = apierr.Proto(e.err)
		}
		return frames, time.Time{}
	}
	for i := range e.unreceived {
		if o := &e.unreceived[i]; o.serial == 0 || e.isLost(*o, now) {
			frame := e.frame(now)
			frame.Item, o.serial, o.at = o.item, frame.GetSerial(), now
			frames = append(frames, frame)
		}
	}
	pause, waits := min(pingIdle, e.config.Patience/5), len(e.unreceived) > 0 || e.full() || e.echo == 0
	if waits {
		pause = pingBusy
	}
	if ping := now.Sub(e.sentAt) >= pause; ping || !e.ackAt.IsZero() && !now.Before(e.ackAt) {
		frame := e.frame(now)
		frame.Ping = new(ping && waits)
		frames = append(frames, frame)
	}
	if !e.ackAt.IsZero() {
		return frames, e.ackAt
	}
	return frames, e.sentAt.Add(pause)
}

// frame returns the next, which acknowledges all that is due.
func (e *End) frame(now time.Time) *weftv1.StreamFrame {
	e.serial++
	e.sentAt, e.ackAt, e.unsaid = now, time.Time{}, 0
	frame := &weftv1.StreamFrame{
		ContainerId: &e.config.Container, Stream: &e.config.Stream, Key: &e.config.Key,
		Serial: new(e.serial), Echo: new(e.echo), Received: new(e.received), Consumed: new(e.consumed),
	}
	if e.config.Port != 0 {
		frame.Port = &e.config.Port
	}
	return frame
}

// Silent is the error of a stream whose other end has said nothing for too long.
func Silent(peer string, patience time.Duration) error {
	return &apierr.Error{Code: apierr.Unavailable, Message: fmt.Sprintf("nothing was heard of %s for %v", peer, patience)}
}

// Refusal returns the frame that answers a push with an error, or nil for a frame that is itself the last of its stream.
func Refusal(push *weftv1.StreamPush, cause error) *weftv1.StreamFrame {
	refusal := &weftv1.StreamFrame{Error: apierr.Proto(cause)}
	switch open, frame := push.GetOpen(), push.GetFrame(); {
	case open != nil:
		refusal.ContainerId, refusal.Stream = open.ContainerId, open.Stream
	case frame == nil || frame.GetError() != nil:
		return nil
	default:
		refusal.ContainerId, refusal.Stream, refusal.Key = frame.ContainerId, frame.Stream, frame.Key
	}
	return refusal
}
