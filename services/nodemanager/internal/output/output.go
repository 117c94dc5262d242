// Package output owns containers' standard output and standard error: it copies them into files, and
// ships those to the cluster.
package output

import (
	"context"
	"errors"
	"fmt"

	"github.com/weftrm/weft/shared/ids"
)

// Output is the two streams of one container, on their way to the cluster.
type Output struct {
	shipper *Shipper
	id      ids.Container
	streams [2]*stream
	room    int64 // how far standard output that is data can get ahead of the cluster before its task waits

	failed  chan struct{}
	failure error // set before failed is closed
}

// Follow ships two files as they grow, from where an earlier manager left off. They need not exist yet.
// The caller must call [Output.Close].
func (s *Shipper) Follow(id ids.Container, files Files) *Output {
	o := &Output{shipper: s, id: id, failed: make(chan struct{}), room: newRingWriter("", files.Limit, true).capacity - 2*bufferBytes}
	o.streams = [2]*stream{newStream(o, files.Stdout, false, files.Whole, files.Fresh), newStream(o, files.Stderr, true, false, files.Fresh)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.watched) == 0 {
		s.signal() // for it to start polling
	}
	for _, st := range o.streams {
		s.watched[st] = struct{}{}
	}
	return o
}

// Ending is how a container's output has ended.
type Ending struct {
	Written Written
	Exact   bool // its keeper has counted Written, so a stream with nothing has no file
	Patient bool // a little output may wait for that of others
}

// End fixes the length of the output, returns it, and has the rest shipped.
func (o *Output) End(end Ending) (bytes int64) {
	var held [2]extent
	for i, st := range o.streams {
		if !end.Exact || end.Written[i] > 0 {
			held[i] = extentOf(st.path)
		}
	}
	o.shipper.mu.Lock()
	defer o.shipper.mu.Unlock()
	for i, st := range o.streams {
		st.size = max(st.size, held[i].to)
		st.ended, st.length, st.patient = true, max(st.size, end.Written[i]), end.Patient
		bytes += st.length
	}
	for _, st := range o.streams {
		// A reader learns from the end of standard output that it has all of that, whatever has become of the log beside it.
		st.lengthUnsent = st.gap || st.length > st.size || st.whole && bytes > 0
		if st.whole && st.length > st.size {
			o.fail(fmt.Errorf("%d bytes of it are missing from its file on the node", st.length-st.size))
		}
		o.shipper.schedule(st)
	}
	return bytes
}

// fail needs the shipper's lock.
func (o *Output) fail(cause error) {
	if o.failure == nil {
		o.failure = cause
		close(o.failed)
	}
}

// Failed is closed when standard output is data and cannot be kept, or has held its container up for too long.
func (o *Output) Failed() <-chan struct{} { return o.failed }

// Failure says why, once [Output.Failed] is closed.
func (o *Output) Failure() error { return o.failure }

// WaitStored returns nil when the cluster has all of a standard output that is data, up to [Output.End], and has
// been offered the standard error. If it is a log, it returns at once.
func (o *Output) WaitStored(ctx context.Context) error {
	if !o.streams[0].whole {
		return nil
	}
	for _, done := range []chan struct{}{o.streams[1].offered, o.streams[0].shipped} {
		select {
		case <-done:
		case <-o.failed:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), o.Refusal())
		}
	}
	select {
	case <-o.failed:
		return o.failure
	default:
		return nil
	}
}

// Refusal says why the cluster did not take standard output when it was last offered some, if it did not.
func (o *Output) Refusal() error {
	o.shipper.mu.Lock()
	defer o.shipper.mu.Unlock()
	return o.streams[0].refusal
}

// GiveUpIfRefused offers standard output no more, if the cluster has refused it.
func (o *Output) GiveUpIfRefused() {
	o.shipper.mu.Lock()
	defer o.shipper.mu.Unlock()
	if st := o.streams[0]; st.whole && st.refusal != nil {
		st.givenUp, st.refusal = true, nil
		o.shipper.schedule(st)
	}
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

// Close gives up whatever has not been shipped.
func (o *Output) Close() {
	o.shipper.mu.Lock()
	defer o.shipper.mu.Unlock()
	for _, st := range o.streams {
		st.givenUp = true
		delete(o.shipper.watched, st)
	}
}
