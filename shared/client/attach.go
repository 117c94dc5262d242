package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// mostAhead bounds the containers whose output is taken before their start has been heard of.
const mostAhead = 2048

// Attachment takes an application's output as it is written, and holds each container's until that has ended: a
// little in memory, and the rest in temporary files. The cluster may drop what its owner has taken, so a launch
// with KeepStdout can print more than the cluster has room for.
//
// Tell it of each container that starts, in any order. It is safe for concurrent use.
type Attachment struct {
	client *Client
	app    ids.App
	stop   context.CancelFunc
	done   chan struct{}
	wanted chan struct{} // has a value if more may be read ahead

	mu      sync.Mutex
	cursor  string
	spools  map[ids.ContainerNumber]*spool
	ahead   int                            // how many of those it has yet to be told of
	over    map[ids.ContainerNumber]uint64 // a bit for each container whose output was had or skipped, by its number over 64
	memory  int64                          // held by all spools
	failure error                          // the first in writing one; after that, nothing more counts as taken
	any     bool                           // there has been output
}

// Attach starts taking an application's output. The caller must call [Attachment.Close].
func (c *Client) Attach(ctx context.Context, app ids.App) *Attachment {
	a := &Attachment{
		client: c, app: app, done: make(chan struct{}), wanted: make(chan struct{}, 1),
		spools: map[ids.ContainerNumber]*spool{}, over: map[ids.ContainerNumber]uint64{},
	}
	ctx, a.stop = context.WithCancel(ctx)
	go a.run(ctx)
	return a
}

func (a *Attachment) run(ctx context.Context) {
	defer close(a.done)
	var poll rpc.Poll
	for owner, busy := true, true; ctx.Err() == nil; {
		a.mu.Lock()
		request := &weftv1.ReadLogRequest{Id: a.app.String(), Cursor: a.cursor, WaitMs: rpc.Millis(poll.Wait(busy)), Taken: owner && a.failure == nil}
		paused := a.ahead > mostAhead
		a.mu.Unlock()
		if paused {
			select {
			case <-a.wanted:
			case <-ctx.Done():
			}
			continue
		}
		reply, err := a.read(ctx, request)
		switch {
		case err == nil:
			a.mu.Lock()
			a.cursor, busy = reply.GetCursor(), len(reply.GetChunks()) > 0
			a.mu.Unlock()
		case errors.Is(err, apierr.Forbidden) && owner:
			owner = false
		default: // [Attachment.Output] meets the error too, and reports it
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	}
}

// read spools a page of output.
func (a *Attachment) read(ctx context.Context, request *weftv1.ReadLogRequest) (*weftv1.ReadLogReply, error) {
	var reply weftv1.ReadLogReply
	if err := a.client.conn.Call(ctx, "log-read", request, &reply); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, chunk := range reply.GetChunks() {
		id, err := ids.ParseContainer(chunk.GetContainerId())
		if err != nil {
			return nil, badReply(err)
		}
		a.any = true
		if a.spools[id.Number] == nil && !a.isOver(id) {
			a.spools[id.Number] = &spool{ahead: true}
			a.ahead++
		}
		if s := a.spools[id.Number]; s != nil {
			if err := s.add(chunk, &a.memory); a.failure == nil {
				a.failure = err
			}
		}
	}
	return &reply, nil
}

func (a *Attachment) isOver(id ids.Container) bool {
	return a.over[id.Number/64]&(1<<(id.Number%64)) != 0
}

// Want says that a container has started, whose output will be asked for or skipped.
func (a *Attachment) Want(id ids.Container) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.spools[id.Number]; s != nil {
		a.catchUp(s)
	} else if !a.isOver(id) {
		a.spools[id.Number] = new(spool)
	}
}

// catchUp notes that a spool is no longer ahead of its container's start. The lock must be held.
func (a *Attachment) catchUp(s *spool) {
	if !s.ahead {
		return
	}
	s.ahead = false
	a.ahead--
	select {
	case a.wanted <- struct{}{}:
	default:
	}
}

// Skip throws away the output of a container.
func (a *Attachment) Skip(id ids.Container) {
	if s := a.remove(id); s != nil {
		a.discard(s)
	}
}

func (a *Attachment) remove(id ids.Container) *spool {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.spools[id.Number]
	if s != nil {
		a.catchUp(s)
	}
	delete(a.spools, id.Number)
	a.over[id.Number/64] |= 1 << (id.Number % 64)
	return s
}

func (a *Attachment) discard(s *spool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s.close(&a.memory)
}

// Err says why output cannot be held on this machine, if it cannot. It then stays in the cluster until it is asked for.
func (a *Attachment) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.failure
}

// Output yields, once, all that a wanted container wrote. It ends with [ErrOutputMissing] unless the standard output
// is whole. Standard error is a log: what is missing of that is only marked, by [Chunk.Cut].
func (a *Attachment) Output(ctx context.Context, end *history.ContainerFinishData) iter.Seq2[Chunk, error] {
	return a.client.readLog(end.ID.String(), func(r *logReader) error {
		err := a.fill(ctx, end)
		s := a.remove(end.ID)
		if s == nil {
			return fmt.Errorf("the output of %s was never wanted, or has been had already", end.ID)
		}
		defer a.discard(s)
		if err != nil {
			return err
		}
		if err := s.replay(end.ID, r.yield); err != nil {
			return err
		}
		switch missing := end.OutputBytes - s.length(); {
		case s.failed:
			r.offsets[stream{end.ID, false}], r.offsets[stream{end.ID, true}], r.skipped = s.stdout.length, s.stderr.length, s.stdout.cut
			return r.drain(ctx, map[ids.Container]int64{end.ID: end.OutputBytes}, a.patience(end))
		case end.OutputBytes < 0:
			return lostOutput([]ids.Container{end.ID})
		case s.stdout.cut > 0:
			return fmt.Errorf("%w: %d bytes of the standard output of %s could not be kept, or are no longer", ErrOutputMissing, s.stdout.cut, end.ID)
		case missing > 0 && !s.stdout.ended:
			a.client.missedOutput.Store(true)
			return fmt.Errorf("%w: %d bytes of %s never reached the cluster, or are no longer kept", ErrOutputMissing, missing, end.ID)
		case missing > 0:
			r.yield(Chunk{Container: end.ID, Stderr: true, Cut: missing}, nil)
		}
		return nil
	})
}

// patience is how long the last of a container's output may take to come.
func (a *Attachment) patience(end *history.ContainerFinishData) time.Duration {
	if end.OutputBytes < 0 || strings.Contains(end.Diagnostics, status.OutputNotKept) {
		return 0
	}
	return patienceAfter(end.FinishedAt, a.client.missedOutput.Load())
}

// fill reads what a container's spool still lacks. A node stores standard output that is data, and says where that
// ends, before it reports the container's end. Only other output has to be waited for.
func (a *Attachment) fill(ctx context.Context, end *history.ContainerFinishData) error {
	patience := a.patience(end)
	a.mu.Lock()
	s, request := a.spools[end.ID.Number], &weftv1.ReadLogRequest{Id: end.ID.String(), Cursor: a.cursor}
	a.mu.Unlock()
	for atEnd := false; s != nil; {
		a.mu.Lock()
		done := s.failed || end.OutputBytes >= 0 && s.length() >= end.OutputBytes || atEnd && (s.stdout.ended || patience <= 0)
		a.mu.Unlock()
		if done {
			break
		} else if atEnd {
			request.WaitMs = rpc.Millis(time.Second)
		}
		reply, err := a.read(ctx, request)
		if err != nil {
			return err
		}
		request.Cursor, atEnd = reply.GetCursor(), !reply.GetMore()
		if len(reply.GetChunks()) == 0 { // only answered polls count, so an outage is not taken for a loss
			patience -= time.Duration(request.GetWaitMs()) * time.Millisecond
		}
	}
	return nil
}

// Release tells the cluster that its owner has all that it wants of the application's standard output, which may
// from now on be dropped when room is short. For anyone else it does nothing.
func (a *Attachment) Release(ctx context.Context) error {
	a.mu.Lock()
	needed := a.any
	a.mu.Unlock()
	if !needed {
		return nil
	}
	err := a.client.conn.Call(ctx, "log-read", &weftv1.ReadLogRequest{Id: a.app.String(), Release: true}, new(weftv1.ReadLogReply))
	if errors.Is(err, apierr.Forbidden) {
		return nil
	}
	return err
}

// Close throws away what is held. No other call may be in progress.
func (a *Attachment) Close() {
	a.stop()
	<-a.done
	for _, s := range a.spools {
		a.discard(s)
	}
}
