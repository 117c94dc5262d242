package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	duplex "github.com/weftrm/weft/internal/stream"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Process describes the process at the other end of a stream.
type Process struct {
	Env      map[string]string // on top of the container's, such as TERM; no name may start with WEFT_
	Terminal *TerminalSize     // nil for pipes
	Stderr   io.Writer         // where [Stream.Read] puts its standard error, unless it has a terminal; nil drops that

	// Patience is how long either end waits for a word from the other before it ends the stream: from a second to an
	// hour, and by default 2 minutes.
	Patience time.Duration
}

// TerminalSize is the size of a window, in characters.
type TerminalSize struct{ Rows, Columns uint16 }

func (s TerminalSize) proto() *weftv1.TerminalSize {
	return &weftv1.TerminalSize{Rows: new(uint32(s.Rows)), Columns: new(uint32(s.Columns))}
}

func (p Process) proto(command []string) *weftv1.StreamProcess {
	sent := &weftv1.StreamProcess{Command: command, Env: p.Env}
	if p.Terminal != nil {
		sent.Terminal = p.Terminal.proto()
	}
	return sent
}

// Stream is a two-way stream to a process or a port in a container. No byte is lost or repeated, through restarts of
// NATS, the services and the node's manager. One goroutine may read while others write. The caller must close it.
type Stream struct {
	end    *duplex.End
	stop   func()
	stderr io.Writer

	rest []byte // of the item that is being read
	eof  bool
	exit *weftv1.StreamExit
}

// Exec runs a command in a running container of the user's own: under its account and limits, in its folder, and with its
// variables. History records that. It waits while the container is being prepared. The context is for that alone.
func (c *Client) Exec(ctx context.Context, id ids.Container, command []string, p Process) (*Stream, error) {
	return c.openStream(ctx, id, &weftv1.OpenStreamRequest{Target: &weftv1.OpenStreamRequest_Exec{Exec: p.proto(command)}}, p)
}

// AttachProcess is [Client.Exec] for the first process of a container whose launch is Attached. That can be done once. If
// the stream ends before the process does, the container fails.
func (c *Client) AttachProcess(ctx context.Context, id ids.Container, p Process) (*Stream, error) {
	return c.openStream(ctx, id, &weftv1.OpenStreamRequest{Target: &weftv1.OpenStreamRequest_Attach{Attach: p.proto(nil)}}, p)
}

// DialPort connects to a TCP port that a container of the user's own listens on. Port 0 is its WEFT_PORT.
// If it does not listen there, the first read fails.
func (c *Client) DialPort(ctx context.Context, id ids.Container, port int) (*Stream, error) {
	return c.openStream(ctx, id, &weftv1.OpenStreamRequest{Target: &weftv1.OpenStreamRequest_Port{Port: *clamp(port)}}, Process{})
}

// Port returns the WEFT_PORT of a running container of the user's own. It waits while the container is being prepared.
func (c *Client) Port(ctx context.Context, id ids.Container) (int, error) {
	first, stop, err := c.greet(ctx, id, &weftv1.OpenStreamRequest{Target: &weftv1.OpenStreamRequest_Port{}}, duplex.Patience, new(atomic.Pointer[duplex.End]))
	if err != nil {
		return 0, err
	}
	defer stop()
	_ = c.conn.Publish("stream-send", duplex.Refusal(&weftv1.StreamPush{Frame: first}, duplex.ErrClosed)) // or else the node gives it up in time
	return int(first.GetPort()), nil
}

func (c *Client) openStream(ctx context.Context, id ids.Container, request *weftv1.OpenStreamRequest, p Process) (*Stream, error) {
	var end atomic.Pointer[duplex.End]
	patience := cmp.Or(p.Patience, duplex.Patience)
	first, stop, err := c.greet(ctx, id, request, patience, &end)
	if err != nil {
		return nil, err
	}
	s := &Stream{stderr: cmp.Or[io.Writer](p.Stderr, io.Discard), stop: sync.OnceFunc(stop)}
	ready := make(chan struct{}) // or the answer to the first frame could find no end
	defer close(ready)
	s.end = duplex.Start(duplex.Config{
		Container: request.GetContainerId(), Stream: request.GetStream(), Key: first.GetKey(), Patience: patience, Peer: "its node",
		Send: func(frame *weftv1.StreamFrame) {
			<-ready
			_ = c.conn.Publish("stream-send", frame) // what is lost is sent again
			if c.conn.Closed() {
				s.end.Close(apierr.New(apierr.Stale, "", "the connection to the cluster is closed"))
			}
		},
	})
	end.Store(s.end)
	s.end.Deliver(first)
	return s, nil
}

// greet returns the first frame of a new stream. Later ones go to end, once that is set, until stop is called.
func (c *Client) greet(
	ctx context.Context, id ids.Container, request *weftv1.OpenStreamRequest, patience time.Duration, end *atomic.Pointer[duplex.End],
) (first *weftv1.StreamFrame, stop func(), err error) {
	request.ContainerId, request.Stream, request.PatienceMs = new(id.String()), new(rand.Uint64()|1), clamp(int(patience.Milliseconds()))
	answers := make(chan *weftv1.StreamFrame, 1)
	stop, err = c.conn.Listen(func(inbox string) string { return duplex.Inbox(inbox, request.GetStream()) }, func(body []byte) {
		frame := new(weftv1.StreamFrame)
		if proto.Unmarshal(body, frame) != nil || frame.GetContainerId() != request.GetContainerId() {
			return
		}
		if e := end.Load(); e != nil {
			e.Deliver(frame)
			return
		}
		select {
		case answers <- frame:
		default:
		}
	})
	if err != nil {
		return nil, nil, err
	}
	if first, err = c.awaitNode(ctx, request, answers, patience); err != nil {
		stop()
	}
	return first, stop, err
}

// awaitNode asks until the container's node has answered with the stream's first frame.
func (c *Client) awaitNode(ctx context.Context, request *weftv1.OpenStreamRequest, answers <-chan *weftv1.StreamFrame, patience time.Duration) (*weftv1.StreamFrame, error) {
	const firstPause, longestPause = 10 * time.Millisecond, 500 * time.Millisecond
	for pause, heard := firstPause, time.Now(); time.Since(heard) < patience; pause = min(2*pause, longestPause) {
		if err := c.conn.Call(ctx, "stream-open", request, new(weftv1.Reply)); err != nil {
			return nil, err
		}
		for over := time.After(pause); over != nil; {
			select {
			case frame := <-answers:
				if !frame.GetError().GetRetry() {
					return frame, apierr.FromProto(frame.GetError())
				}
				heard = time.Now()
			case <-over:
				over = nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		c.conn.NoteDelay("stream-open", heard, apierr.New(apierr.Unavailable, "", "its node does not answer"))
	}
	return nil, duplex.Silent("its node", patience)
}

// Read returns standard output, or what a terminal shows or a port sends. It gives [io.EOF] only if it has given all of that.
func (s *Stream) Read(p []byte) (int, error) {
	for len(s.rest) == 0 {
		if s.eof {
			return 0, io.EOF
		}
		if err := s.receive(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

func (s *Stream) receive() error {
	item, err := s.end.Receive()
	if err != nil {
		return err
	}
	s.rest, s.exit = item.GetData(), item.GetExit()
	s.eof = s.eof || item.GetEof() || s.exit != nil
	if len(item.GetStderr()) > 0 {
		if _, err := s.stderr.Write(item.GetStderr()); err != nil {
			return fmt.Errorf("write its standard error: %w", err)
		}
	}
	return nil
}

// Wait drops what has not been read, and returns how the process ended, with why if it did not simply exit. For a port it
// returns when both ways are closed, and the node has passed on all that was written. It counts as a read.
func (s *Stream) Wait() (exit status.Exit, diagnostics string, _ error) {
	for s.exit == nil {
		if err := s.receive(); err != nil {
			return 0, "", err
		}
	}
	return status.Exit(s.exit.GetExitStatus()), s.exit.GetDiagnostics(), nil
}

// Write sends input. It waits while the other end does not read.
func (s *Stream) Write(p []byte) (n int, _ error) {
	for piece := range slices.Chunk(p, duplex.MaxData) {
		if err := s.end.Send(&weftv1.StreamItem{Kind: &weftv1.StreamItem_Data{Data: slices.Clone(piece)}}); err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

// CloseWrite ends the input. A terminal takes no notice: there, that is what Ctrl-D does.
func (s *Stream) CloseWrite() error {
	return s.end.Send(&weftv1.StreamItem{Kind: &weftv1.StreamItem_Eof{Eof: true}})
}

// Resize changes the size of the terminal.
func (s *Stream) Resize(size TerminalSize) error {
	return s.end.Send(&weftv1.StreamItem{Kind: &weftv1.StreamItem_Resize{Resize: size.proto()}})
}

// Close ends the stream, and any read or write in progress. A process that still runs gets SIGHUP. It may be repeated.
func (s *Stream) Close() error {
	s.end.Close(duplex.ErrClosed)
	<-s.end.Done()
	s.stop()
	return nil
}
