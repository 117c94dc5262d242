package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/weftrm/weft/internal/stream"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/bridge"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/status"
)

// exitHungUp is the status of a process that SIGHUP has ended.
const exitHungUp = status.Exit(128 + syscall.SIGHUP)

// errHungUp stops a container whose first process has lost its stream.
var errHungUp = errors.New("hung up")

// attachment is the stream of a container's first process.
type attachment struct {
	end    *stream.End
	wanted *weftv1.StreamProcess
	wires  *bridge.Wires
	done   chan struct{} // closed when the container has no more use for it
}

// offerAttachment hands a stream to the container's goroutine, and returns when that is done with it.
func (t *task) offerAttachment(end *stream.End, wanted *weftv1.StreamProcess) error {
	a := &attachment{end: end, wanted: wanted, done: make(chan struct{})}
	select {
	case t.attachments <- a:
	case <-t.streams.running:
		return apierr.New(apierr.Conflict, "", "the container's first process has had its stream already")
	case <-t.streams.over:
		return errEnded
	}
	select {
	case <-end.Failed():
		t.stop(fmt.Errorf("%w: %w", errHungUp, end.Err()))
		<-a.done
	case <-a.done:
	}
	return nil
}

// awaitAttachment returns the exit of a container that is not to start after all.
func (t *task) awaitAttachment() (failure *store.Exit) {
	select {
	case t.attached = <-t.attachments:
	case <-time.After(stream.Patience):
		return &store.Exit{Status: status.ExitNotPrepared, Diagnostics: fmt.Sprintf("no client attached to it within %v", stream.Patience)}
	case <-t.ctx.Done():
		cause := context.Cause(t.ctx)
		return &store.Exit{Status: status.ExitAborted, Diagnostics: cause.Error(), Stopped: errors.Is(cause, errOrdered)}
	}
	var err error
	if t.attached.wires, err = t.newWires(t.attached.wanted); err != nil {
		return &store.Exit{Status: status.ExitNotPrepared, Diagnostics: err.Error()}
	}
	return nil
}

// stdio returns the files of the first process.
func (t *task) stdio() proc.Stdio {
	if t.attached == nil {
		return proc.Stdio{Out: t.capture.Stdout, Err: t.capture.Stderr}
	}
	return t.attached.wires.Child
}

// copyAttached starts to copy. Nothing is written to the capture, but leftovers get more time while that is open.
func (t *task) copyAttached() {
	a, unused := t.attached, proc.Stdio{Out: t.capture.Stdout, Err: t.capture.Stderr}
	a.wires.Copy(a.end)
	go func() {
		if a.wanted.GetTerminal() == nil {
			<-a.wires.Copied()
		}
		unused.Close()
	}()
}

// progress returns how much output that is data has been taken, and whether the container has had to wait for that.
func (t *task) progress() (bytes int64, stalled bool) {
	if t.attached == nil || t.attached.wanted.GetTerminal() != nil {
		return t.capture.Progress()
	}
	return t.attached.end.Progress()
}

// hangsUp reports whether the container's processes get SIGHUP before SIGTERM, of which a shell takes no notice.
func (t *task) hangsUp(cause error) bool {
	return errors.Is(cause, errHungUp) || t.attached != nil && t.attached.wanted.GetTerminal() != nil
}

// closeAttachment sends the last of the output, and the exit. It fails a container that has succeeded, unless the client has all that.
func (t *task) closeAttachment(exit store.Exit) store.Exit {
	a := t.attached
	if a == nil {
		return exit
	}
	defer close(a.done)
	var err error
	delivered := make(chan struct{})
	go func() {
		defer close(delivered)
		if a.wires != nil {
			defer a.wires.Close()
			a.wires.Child.Close() // if nothing was started
			a.wires.Drain()
			if copied := a.wires.Copied(); copied != nil {
				<-copied
			}
		}
		err = cmp.Or(sendExit(a.end, proc.Result{Status: exit.Status, Diagnostics: exit.Diagnostics}), a.end.Flush())
	}()
	t.awaitUnlessStopped(delivered, nil)
	select {
	case <-delivered:
	default:
		a.end.Close(errEnded)
		<-delivered
	}
	if err != nil && exit.Status == status.ExitSuccess {
		exit.Status = status.ExitResults
		exit.Note(fmt.Sprintf("its client did not get all its output: %v", err))
	}
	return exit
}
