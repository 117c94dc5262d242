package image

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
)

// A task whose output is not taken waits, as it should. But once it has exited, the engine waits only 2 s more for the
// output to be taken, and then drops the rest without a word. So from then on it is read ahead, into memory.
const (
	chunkBytes = 32 << 10
	maxChunks  = 512 // several times what the engine's buffers hold

	// maxUnreadTime is the longest that output can safely go unread after the exit.
	maxUnreadTime = time.Second
)

// relay copies what the engine sends of a container's two streams.
type relay struct {
	done   chan struct{}
	err    error     // once done
	heldUp time.Time // once done: when it last had to leave output unread, although it was to read ahead
}

// startRelay reads ahead once ahead is closed. What a terminal shows comes as it is, with no headers.
func startRelay(from io.Reader, stdout, stderr io.Writer, terminal bool, ahead <-chan struct{}) *relay {
	r := &relay{done: make(chan struct{})}
	q := &queue{chunks: make(chan []byte, maxChunks), taken: make(chan struct{}, 1)}
	var readErr error
	go func() {
		defer close(q.chunks)
		for buffer := make([]byte, chunkBytes); readErr == nil; {
			var n int
			n, readErr = from.Read(buffer)
			full := len(q.chunks) == maxChunks
			q.chunks <- bytes.Clone(buffer[:n])
			if full {
				r.heldUp = time.Now()
			}
			select {
			case <-q.taken:
			case <-ahead:
			}
		}
	}()
	go func() {
		defer close(r.done)
		if terminal {
			_, r.err = io.Copy(stdout, q)
		} else {
			_, r.err = stdcopy.StdCopy(stdout, stderr, q)
		}
		_, _ = io.Copy(io.Discard, q)
		if r.err == nil && !errors.Is(readErr, io.EOF) {
			r.err = readErr
		}
	}()
	return r
}

// wait returns when all is copied, or with why some of it may not have been.
func (r *relay) wait(exited time.Time) error {
	<-r.done
	if r.err == nil && r.heldUp.After(exited.Add(maxUnreadTime)) {
		return errors.New("it ended while its output waited for room, which Docker does not wait for")
	}
	return r.err
}

// queue is a reader of chunks.
type queue struct {
	chunks chan []byte
	taken  chan struct{} // gets a value for each, if it has none
	rest   []byte
}

func (q *queue) Read(p []byte) (int, error) {
	for len(q.rest) == 0 {
		var open bool
		q.rest, open = <-q.chunks
		if !open {
			return 0, io.EOF
		}
		select {
		case q.taken <- struct{}{}:
		default:
		}
	}
	n := copy(p, q.rest)
	q.rest = q.rest[n:]
	return n, nil
}
