package keeper

import (
	"cmp"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/stream"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/bridge"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// A stream's end is in the keeper, and its manager only passes frames on. So a restart of that loses only some frames.

const (
	// maxStreams bounds those of one user, each of which may hold two windows.
	maxStreams = 64

	// recentExecs is how many of a container's execs are remembered: well over the number for which the cluster takes a
	// request to be a repeat, and does not record it.
	recentExecs = 256

	// A container that has no process left waits this long for its streams to deliver the rest, or the second if it is to stop.
	// But for that, the stream of its first process may take as long as its client does.
	streamsTime, streamsTimeIfStopped = 5 * time.Second, time.Second
)

// Why a stream cannot be had. The first may pass.
var (
	errNotStarted = apierr.New(apierr.Unavailable, "", "the container is being prepared, or is ending")
	errEnded      = apierr.New(apierr.NotFound, "", "the container has ended")
	errNoStream   = apierr.New(apierr.NotFound, "", "its node has ended the stream")
)

// taskStreams is the streams of one container.
type taskStreams struct {
	ends    map[uint64]*stream.End // the keeper's lock guards this, execs and closed
	execs   []uint64               // the ids of the latest
	closed  bool
	serving sync.WaitGroup // those that have begun

	running chan struct{} // closed once its first process has started
	ending  chan struct{} // closed when its processes are told to stop, or it has none
	over    chan struct{} // closed once it has none
	cause   string        // why it ends, once ending is closed

	// Whoever reaches into the container holds this for reading, and sees first that it is still open.
	gate    sync.RWMutex
	entered group // nil unless it is open
}

// restoreSignals keeps containers from inheriting that a signal is ignored, as they would under nohup. Ctrl-C and Ctrl-Z would then do nothing.
func restoreSignals() {
	caught := []os.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU}
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			caught = append(caught, s)
		}
	}
	signal.Notify(make(chan os.Signal, 1), caught...)
}

// handlePush takes a [weftv1.StreamPush]. It does not wait for the manager, which may be waiting to send another.
func (k *keeper) handlePush(id ids.Container, body []byte) {
	push := new(weftv1.StreamPush)
	if proto.Unmarshal(body, push) != nil {
		return
	}
	k.mu.Lock()
	err := k.routePush(k.tasks[id], push)
	k.mu.Unlock()
	if err == nil {
		return
	}
	select {
	case k.refusals <- stream.Refusal(push, err):
	default: // the client sends again
	}
}

// routePush needs the lock.
func (k *keeper) routePush(t *task, push *weftv1.StreamPush) error {
	open := push.GetOpen()
	switch {
	case open == nil && (t == nil || t.streams.ends[push.GetFrame().GetStream()] == nil):
		return errNoStream
	case open == nil:
		t.streams.ends[push.GetFrame().GetStream()].Deliver(push.GetFrame())
		return nil
	case t == nil || t.streams.closed:
		return errNotStarted
	case t.streams.ends[open.GetStream()] != nil: // it repeats its first frame by itself
		return nil
	}
	return k.openStream(t, open)
}

// openStream needs the lock.
func (k *keeper) openStream(t *task, open *weftv1.OpenStreamRequest) error {
	config := stream.Config{
		Container: open.GetContainerId(), Stream: open.GetStream(), Key: rand.Uint64() | 1, Peer: "its client", Send: k.sendFrame,
		Patience: cmp.Or(time.Duration(open.GetPatienceMs())*time.Millisecond, stream.Patience),
	}
	_, isPort := open.GetTarget().(*weftv1.OpenStreamRequest_Port)
	if isPort {
		config.Port = cmp.Or(open.GetPort(), int32(t.Start.Network.Port))
	}
	user := t.Start.User
	switch {
	case isPort && config.Port == 0:
		return apierr.New(apierr.Conflict, "", "the container has no WEFT_PORT; name a port, or start it with --port")
	case open.GetAttach() != nil && !t.Attached:
		return apierr.New(apierr.Conflict, "", "the container's launch is not attached, so its first process has no stream")
	case open.GetExec() != nil && slices.Contains(t.streams.execs, config.Stream):
		return apierr.New(apierr.Conflict, "stream", "has had its command already; choose a new number for each")
	case k.streamsOf[user] >= maxStreams:
		return apierr.New(apierr.Limit, "", "%s has %d streams on this node, which is the limit; close some", user, maxStreams)
	}
	if execs := t.streams.execs; open.GetExec() != nil {
		t.streams.execs = slices.Concat(execs[max(0, len(execs)-recentExecs+1):], []uint64{config.Stream})
	}
	end := stream.Start(config)
	if t.streams.ends == nil {
		t.streams.ends = map[uint64]*stream.End{}
	}
	t.streams.ends[config.Stream] = end
	k.streamsOf[user]++
	go func() {
		k.serveStream(t, end, open, config.Port)
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(t.streams.ends, config.Stream)
		k.streamsOf[user]--
	}()
	return nil
}

// serveStream starts nothing until the client has answered. A request that comes again after its stream has ended gets no answer,
// since its key is new, and so nothing is done twice.
func (k *keeper) serveStream(t *task, end *stream.End, open *weftv1.OpenStreamRequest, port int32) {
	select {
	case <-end.Heard():
	case <-end.Failed():
		return
	}
	k.mu.Lock()
	closed := t.streams.closed
	if !closed {
		t.streams.serving.Add(1)
		defer t.streams.serving.Done()
	}
	k.mu.Unlock()
	var err error
	switch {
	case closed:
		err = errEnded
	case open.GetAttach() != nil:
		err = t.offerAttachment(end, open.GetAttach())
	case open.GetExec() != nil:
		err = t.exec(end, open.GetExec())
	default:
		err = t.forward(end, port)
	}
	_ = end.Flush() // what came before an error is of use too
	end.Close(cmp.Or(err, stream.ErrClosed))
	<-end.Done()
}

func (k *keeper) sendFrame(frame *weftv1.StreamFrame) {
	k.mu.Lock()
	m := k.manager
	k.mu.Unlock()
	if body, err := proto.Marshal(frame); err == nil && m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		_ = m.out.Encode(notice{Frame: body}) // what is lost is sent again
	}
}

func (k *keeper) sendRefusals() {
	for refusal := range k.refusals {
		if refusal != nil {
			k.sendFrame(refusal)
		}
	}
}

// closeStreams gives the streams of a container that has no process left some time, and ends them.
func (k *keeper) closeStreams(t *task) {
	k.mu.Lock()
	t.streams.closed = true
	none := len(t.streams.ends) == 0
	k.mu.Unlock()
	if none {
		return
	}
	served := make(chan struct{})
	go func() {
		t.streams.serving.Wait()
		close(served)
	}()
	t.awaitUnlessStopped(served, time.After(streamsTime))
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, end := range t.streams.ends {
		end.Close(errEnded)
	}
}

// awaitUnlessStopped does not keep room for long from whoever is to have it next.
func (t *task) awaitUnlessStopped(done <-chan struct{}, limit <-chan time.Time) {
	select {
	case <-done:
	case <-limit:
	case <-t.ctx.Done():
		if t.streamsDeadline.IsZero() {
			t.streamsDeadline = time.Now().Add(streamsTimeIfStopped)
		}
		select {
		case <-done:
		case <-time.After(time.Until(t.streamsDeadline)):
		}
	}
}

// setEnding keeps the first cause. Only the container's goroutine calls it.
func (s *taskStreams) setEnding(cause string) {
	if s.cause == "" {
		s.cause = cmp.Or(cause, errExited.Error())
		close(s.ending)
	}
}

// setEntered lets streams reach into the container's group or, with nil, waits for those that are doing so and lets no more.
func (s *taskStreams) setEntered(g group) {
	s.gate.Lock()
	defer s.gate.Unlock()
	s.entered = g
}

// enter calls f while the container runs. It waits for that to begin.
func (t *task) enter(end *stream.End, f func(group) error) error {
	select {
	case <-t.streams.running:
	case <-t.streams.over:
	case <-end.Failed():
		return end.Err()
	}
	t.streams.gate.RLock()
	defer t.streams.gate.RUnlock()
	if t.streams.entered == nil {
		return errEnded
	}
	return f(t.streams.entered)
}

func (t *task) forward(end *stream.End, port int32) error {
	owner := bridge.Owner{Account: t.Start.Account}
	err := t.enter(end, func(g group) error {
		if t.Image == nil && g.Signal(0) {
			owner.Processes = g.Processes()
		}
		return nil
	})
	if err != nil {
		return err
	}
	owner.AnyProcess = t.Image != nil // the engine's children cannot always be seen from here
	conn, err := bridge.Dial(t.ctx, owner, port)
	if err != nil {
		return err
	}
	if err := bridge.CopyPort(end, conn, t.streams.over); err != nil {
		return err
	}
	return sendExit(end, proc.Result{})
}

func sendExit(end *stream.End, result proc.Result) error {
	return end.Send(&weftv1.StreamItem{Kind: &weftv1.StreamItem_Exit{Exit: &weftv1.StreamExit{
		ExitStatus: new(int32(result.Status)), Diagnostics: &result.Diagnostics,
	}}})
}
