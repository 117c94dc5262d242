package output

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	bufferBytes = 64 << 10

	// lastBytes is far more than a pipe holds. It bounds the last copy against a writer that goes on.
	lastBytes = 16 << 20
)

// buffers are taken only for a read that does not wait, so an idle task has none.
var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

// Capture copies a task's two streams from pipes into files. The task cannot be given the files
// themselves: on Linux `> /dev/stderr` opens the file anew, and truncates it.
type Capture struct {
	// Stdout and Stderr are the task's ends. The caller closes them once the task has its own.
	Stdout, Stderr *os.File

	pipes   [2]*pipe
	copying sync.WaitGroup
}

// NewCapture copies until [Capture.End]. Each file is made when there is something to put in it, and
// holds the end of its stream in half of limit bytes.
func NewCapture(stdout, stderr string, limit int64) (*Capture, error) {
	outReader, outWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	errReader, errWriter, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, outReader.Close(), outWriter.Close())
	}
	capacity := max(limit, minLimit) / 2
	c := &Capture{Stdout: outWriter, Stderr: errWriter, pipes: [2]*pipe{
		{from: outReader, to: ringWriter{path: stdout, capacity: capacity}}, {from: errReader, to: ringWriter{path: stderr, capacity: capacity}},
	}}
	for _, p := range c.pipes {
		c.copying.Go(p.copy)
	}
	return c, nil
}

// End copies what the pipes hold and closes them, after which the files do not grow. It waits for no
// writer, since one that has left the task's group may never close. An error says how much was lost.
func (c *Capture) End() error {
	for _, p := range c.pipes {
		_ = p.from.SetReadDeadline(time.Now()) // fails only on a pipe that has ended
	}
	c.copying.Wait()
	out, errs := c.pipes[0], c.pipes[1]
	if err := cmp.Or(out.err, errs.err); err != nil {
		return fmt.Errorf("%d bytes of its output were dropped: %w", out.dropped+errs.dropped, err)
	}
	return nil
}

// pipe is the manager's side of one stream.
type pipe struct {
	from    *os.File
	to      ringWriter
	dropped int64
	err     error // the first cause of that
}

func (p *pipe) copy() {
	defer p.from.Close()
	defer p.to.close()
	conn, err := p.from.SyscallConn()
	if err != nil {
		p.err = err
		return
	}
	// Read waits in the runtime's poller, with no thread, and fails once End has set the deadline.
	var readErr error
	step := func(fd uintptr) bool {
		_, readErr = p.move(fd)
		return !errors.Is(readErr, syscall.EAGAIN)
	}
	for conn.Read(step) == nil {
		if readErr != nil {
			return
		}
	}
	_ = conn.Control(func(fd uintptr) { // fails only on a closed file
		for moved := 0; moved < lastBytes; {
			n, err := p.move(fd)
			if err != nil {
				return
			}
			moved += n
		}
	})
}

// move copies one buffer, and never waits for the task. What the disk refuses is dropped, so that the
// task goes on.
func (p *pipe) move(fd uintptr) (int, error) {
	buffer := buffers.Get().(*[bufferBytes]byte)
	defer buffers.Put(buffer)
	n, err := syscall.Read(int(fd), buffer[:])
	if n <= 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	if written, err := p.to.write(buffer[:n]); err != nil {
		p.dropped, p.err = p.dropped+int64(n-written), cmp.Or(p.err, err)
	}
	return n, nil
}
