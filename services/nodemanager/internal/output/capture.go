package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/shared/status"
)

const (
	bufferBytes = 64 << 10

	// lastBytes is far more than a pipe holds. It bounds the last copy against a writer that goes on.
	lastBytes = 16 << 20

	// longestPause is between two checks for room.
	longestPause = 50 * time.Millisecond
)

// buffers are taken only for a read that does not wait, so an idle task has none.
var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

// Files are where a container's two streams are kept on its node.
type Files struct {
	Stdout, Stderr string
	Limit          int64 // for the two together

	// Whole makes standard output data. Its file then holds what the cluster has yet to take, and the task waits
	// while that is full. Otherwise a file holds the beginning and the end of its stream.
	Whole bool

	// Fresh says that none of the output has been shipped by an earlier manager.
	Fresh bool
}

// Written is how many bytes a container wrote to standard output and to standard error, whether or not they were kept.
type Written [2]int64

// Capture copies a task's two streams from pipes into files. The task cannot be given the files
// themselves: on Linux `> /dev/stderr` opens the file anew, and truncates it.
type Capture struct {
	// Stdout and Stderr are the task's ends. The caller closes them once the task has its own.
	Stdout, Stderr *os.File

	ctx     context.Context //nolint:containedctx // it ends waits for room
	pipes   [2]*pipe
	started bool
	open    atomic.Int32
	closed  chan struct{}
}

// NewCapture makes the pipes. Each file is made when there is something to put in it. Standard output
// that is data waits for room until ctx ends, but only for diskWait if it is the disk that has none.
func NewCapture(ctx context.Context, to Files, diskWait time.Duration) (*Capture, error) {
	outReader, outWriter, err := newPipe()
	if err != nil {
		return nil, err
	}
	errReader, errWriter, err := newPipe()
	if err != nil {
		return nil, errors.Join(err, syscall.Close(outReader), outWriter.Close())
	}
	return &Capture{Stdout: outWriter, Stderr: errWriter, ctx: ctx, closed: make(chan struct{}), pipes: [2]*pipe{
		{fd: outReader, to: newRingWriter(to.Stdout, to.Limit, to.Whole), diskWait: diskWait, failed: make(chan struct{})},
		{fd: errReader, to: newRingWriter(to.Stderr, to.Limit, false)},
	}}, nil
}

// newPipe leaves both ends out of the runtime's poller. Its reader never waits.
func newPipe() (reader int, writer *os.File, _ error) {
	var fds [2]int
	if err := rawPipe(fds[:]); err != nil {
		return 0, nil, err
	}
	writer = os.NewFile(uintptr(fds[1]), "pipe")
	if _, err := unix.FcntlInt(uintptr(fds[0]), unix.F_SETFL, unix.O_NONBLOCK); err != nil {
		return 0, nil, errors.Join(err, syscall.Close(fds[0]), writer.Close())
	}
	return fds[0], writer, nil
}

// Start copies until [Capture.End], and may be repeated. Until it is called, the task can write only what a pipe holds.
func (c *Capture) Start() {
	if c.started {
		return
	}
	c.started = true
	c.open.Store(int32(len(c.pipes)))
	for _, p := range c.pipes {
		p.from = os.NewFile(uintptr(p.fd), "pipe")
		go func() {
			p.copy(c.ctx)
			if c.open.Add(-1) == 0 {
				close(c.closed)
			}
		}()
	}
}

// Closed is closed when no process holds either pipe any more, and all that they wrote is copied.
func (c *Capture) Closed() <-chan struct{} { return c.closed }

// Failed is closed when standard output is data, and some of it could not be kept.
func (c *Capture) Failed() <-chan struct{} { return c.pipes[0].failed }

// Progress returns how much standard output has been kept if that is data, and whether the task has been made to
// wait for room since the last call.
func (c *Capture) Progress() (bytes int64, stalled bool) {
	return c.pipes[0].kept.Load(), c.pipes[0].stalled.Swap(false)
}

// End copies what the pipes hold and closes them, after which the files do not grow. It waits for no
// writer, since one that has left the task's group may never close. An error says how much was lost.
func (c *Capture) End() (Written, error) {
	for _, p := range c.pipes {
		if c.started {
			_ = p.from.SetReadDeadline(time.Now()) // fails only on a pipe that has ended
			continue
		}
		p.copyLast(c.ctx, uintptr(p.fd))
		p.to.close()
		_ = syscall.Close(p.fd)
	}
	if c.started {
		<-c.closed
	}
	out, errs := c.pipes[0], c.pipes[1]
	written := Written{out.to.length + out.dropped, errs.to.length + errs.dropped}
	switch err := cmp.Or(out.err, errs.err); {
	case out.err != nil && out.to.whole:
		return written, fmt.Errorf("%s: %w", status.OutputNotKept, err)
	case err != nil:
		return written, fmt.Errorf("%d bytes of its output were dropped: %w", out.dropped+errs.dropped, err)
	}
	return written, nil
}

// pipe is the keeper's side of one stream.
type pipe struct {
	fd      int
	from    *os.File // the same, once it is watched
	to      ringWriter
	dropped int64
	err     error // the first cause of that

	diskWait time.Duration
	kept     atomic.Int64
	stalled  atomic.Bool
	failed   chan struct{}
}

func (p *pipe) copy(ctx context.Context) {
	defer p.from.Close()
	defer p.to.close()
	conn, err := p.from.SyscallConn()
	if err != nil {
		p.drop(0, err)
		return
	}
	// Read waits in the runtime's poller, with no thread, and fails once End has set the deadline.
	var readErr error
	step := func(fd uintptr) bool {
		_, readErr = p.copyOnce(ctx, fd)
		return !errors.Is(readErr, syscall.EAGAIN)
	}
	for conn.Read(step) == nil {
		if readErr != nil {
			return
		}
	}
	_ = conn.Control(func(fd uintptr) { p.copyLast(ctx, fd) }) // fails only on a closed file
}

// copyLast copies what the pipe holds.
func (p *pipe) copyLast(ctx context.Context, fd uintptr) {
	for moved := 0; moved < lastBytes; {
		n, err := p.copyOnce(ctx, fd)
		if err != nil {
			return
		}
		moved += n
	}
}

// copyOnce copies one buffer, and never waits for the task. What the disk refuses of a log is dropped, so that the task goes on.
func (p *pipe) copyOnce(ctx context.Context, fd uintptr) (int, error) {
	buffer := buffers.Get().(*[bufferBytes]byte)
	defer buffers.Put(buffer)
	n, err := syscall.Read(int(fd), buffer[:])
	switch {
	case errors.Is(err, syscall.EINTR):
		return 0, nil
	case n <= 0:
		return 0, cmp.Or(err, io.EOF)
	case p.to.whole && p.err != nil: // what followed a hole would be taken for what belongs in it
		p.drop(n, p.err)
	case p.to.whole:
		p.drop(p.writeAll(ctx, buffer[:n]))
	default:
		written, err := p.to.write(buffer[:n])
		p.drop(n-written, err)
	}
	return n, nil
}

// writeAll writes all of data, or returns how much of it is left when it gives up.
func (p *pipe) writeAll(ctx context.Context, data []byte) (left int, _ error) {
	var refused time.Time // since when the disk has taken nothing
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		written, err := p.to.write(data)
		p.kept.Add(int64(written))
		data = data[written:]
		if err == nil {
			return 0, nil
		}
		if written > 0 || refused.IsZero() || errors.Is(err, errRingFull) {
			refused = time.Now()
		}
		if !errors.Is(err, errRingFull) && time.Since(refused) >= p.diskWait {
			return len(data), fmt.Errorf("its node's disk took none of it for %v: %w", p.diskWait, err)
		}
		p.stalled.Store(true)
		if retry.Pause(ctx, pause) != nil {
			return len(data), fmt.Errorf("it was stopped while that waited for room: %w", err)
		}
	}
}

func (p *pipe) drop(bytes int, cause error) {
	p.dropped += int64(bytes)
	if cause != nil && p.err == nil {
		p.err = cause
		if p.to.whole {
			close(p.failed)
		}
	}
}
