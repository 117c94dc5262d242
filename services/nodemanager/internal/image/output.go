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
	mostChunks = 512 // several times what the engine's buffers hold

	// enginePatience is the longest that output can safely go unread after the exit.
	enginePatience = time.Second
)

// relay copies what the engine sends of a container's two streams.
type relay struct {
	done   chan struct{}
	err    error     // once done
	heldUp time.Time // once done: when it last had to leave output unread, although it was to read ahead
}

// startRelay reads ahead once ahead is closed.
func startRelay(from io.Reader, stdout, stderr io.Writer, ahead <-chan struct{}) *relay {
	r := &relay{done: make(chan struct{})}
	q := &queue{chunks: make(chan []byte, mostChunks), taken: make(chan struct{}, 1)}
	var readErr error
	go func() {
		defer close(q.chunks)
		for buffer := make([]byte, chunkBytes); readErr == nil; {
			var n int
			n, readErr = from.Read(buffer)
			full := len(q.chunks) == mostChunks
			if q.chunks <- bytes.Clone(buffer[:n]); full {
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
		_, r.err = stdcopy.StdCopy(stdout, stderr, q)
		if _, _ = io.Copy(io.Discard, q); r.err == nil && !errors.Is(readErr, io.EOF) {
			r.err = readErr
		}
	}()
	return r
}

// wait returns when all is copied, or with why some of it may not have been.
func (r *relay) wait(exited time.Time) error {
	if <-r.done; r.err == nil && r.heldUp.After(exited.Add(enginePatience)) {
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
		if q.rest, open = <-q.chunks; !open {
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
