package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/results"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/status"
)

const (
	// stoppedWait is how long the exit of a container that was stopped waits for its last output.
	stoppedWait = 2 * time.Second

	// littleOutput is the most that is stored while a container's successor already runs.
	littleOutput = 64 << 10

	// Results that were refused are sent again this often: while their container's exit waits for them, and afterwards.
	retryEvery, retryLaterEvery = time.Second, 5 * time.Second
)

// finalizer is a container that has no processes left, on its way out of the node.
type finalizer struct {
	m *Manager
	c *container

	start    store.Start
	recorded store.Exit // as its keeper saw it
	exit     store.Exit // as it is reported: a task that succeeded fails if its data is not stored

	out         *output.Output
	outputBytes int64
	onlyOutput  bool // its own folder has nothing else, and is not there unless its exit counts some
	results     *results.Sender
	refusal     error // why the cluster has not taken the results, if the node is to keep them
}

// finalize takes a container from its recorded exit to the removal of its folder. The exit is reported only after the
// container's data is stored or has failed to be, so whoever hears of a success can read all of it.
//
// If the manager stops midway, the folder stays, and the next manager takes these steps again.
func (m *Manager) finalize(lifetime context.Context, c *container, start store.Start, exit store.Exit, out *output.Output) {
	defer out.Close()
	m.launcher.gpus.Release(c.id)
	for _, release := range c.releases {
		release()
	}
	f := &finalizer{
		m: m, c: c, start: start, recorded: exit, exit: exit, out: out,
		results: results.NewSender(m.link, &m.route, m.launcher.cache, results.Selection{Folder: c.folder, Start: start, Succeeded: exit.Status == status.ExitSuccess}),
	}

	if c.endedAt.IsZero() {
		c.endedAt = time.Now()
	}
	// A successor need not wait for a little output. More than that keeps the room, or tasks could outrun the cluster.
	little := len(start.Outputs) == 0 && (start.StdoutLimit == 0 || exit.Written[0] <= littleOutput)
	counted := c.ran && c.order != nil && exit.Status != status.ExitAborted // an earlier manager's keeper may be too old to count
	f.onlyOutput = c.folder.Slot != "" && counted
	if little {
		m.handOver(lifetime, c, exit)
	}
	f.outputBytes = out.End(output.Ending{Written: exit.Written, Exact: counted, Patient: c.unhurried})
	f.uploadResults(lifetime)
	f.awaitStdout(lifetime)
	if !little {
		m.handOver(lifetime, c, f.exit)
	}
	if f.reportExit(lifetime) != nil {
		return
	}
	if err := c.folder.RemoveSlot(); err != nil {
		m.log.Warn("could not remove a slot's folder", zap.Stringer("container", c.id), zap.Error(err))
	}
	if f.deliverRest(lifetime) != nil {
		return
	}
	f.removeFolder()
}

// uploadResults sends the files that the launch names as outputs. If the cluster has no room, it tries for node.room_wait.
func (f *finalizer) uploadResults(lifetime context.Context) {
	if len(f.start.Outputs) == 0 || f.exit.Status == status.ExitAborted || f.exit.Status == status.ExitNodeFault {
		return
	}
	// After an order to stop, it is for the cluster to say whether they are still wanted.
	ctx, cancel := context.WithCancelCause(lifetime)
	defer cancel(nil)
	defer context.AfterFunc(f.c.ctx, func() {
		if cause := context.Cause(f.c.ctx); !errors.Is(cause, errOrdered) {
			cancel(cause)
		}
	})()

	err := f.results.Send(ctx)
	for first := time.Now(); results.IsTransient(err) && time.Since(first) < f.m.cfg.Node.RoomWait && retry.Pause(f.c.ctx, retryEvery) == nil; {
		err = f.results.Send(ctx)
	}
	if errors.Is(err, apierr.Stale) {
		cancel(errOrdered)
	}
	if results.IsTransient(err) || errors.Is(err, apierr.Forbidden) {
		f.refusal = err
	}
	switch cause := context.Cause(ctx); {
	case err == nil:
	case cause != nil:
		f.markAborted(cause)
	case f.refusal != nil:
		f.markFailed(fmt.Sprintf("%s: %v; its node offers them again for %v", status.ResultsNotKept, err, f.m.cfg.Node.KeepAge))
	default:
		f.markFailed(fmt.Sprintf("%s: %v", status.ResultsNotKept, err))
	}
}

// awaitStdout waits until the cluster has all of a standard output that is data. One that is a log holds nothing up.
func (f *finalizer) awaitStdout(lifetime context.Context) {
	err := f.out.WaitStored(f.c.ctx)
	if errors.Is(err, context.Canceled) && f.out.Refusal() == nil {
		last, cancel := context.WithTimeout(lifetime, stoppedWait)
		defer cancel()
		err = f.out.WaitStored(last)
	}
	switch {
	case err == nil || strings.Contains(f.exit.Diagnostics, status.OutputNotKept):
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		if f.exit.Status == status.ExitSuccess {
			f.markAborted(context.Cause(f.c.ctx))
		}
	default:
		f.markFailed(fmt.Sprintf("%s: %v", status.OutputNotKept, err))
	}
}

// reportExit queues the exit for [Manager.report], and waits until the cluster has it. It fails only if the manager stops.
func (f *finalizer) reportExit(lifetime context.Context) error {
	if before := f.c.predecessor; before != nil { // the cluster learns of this one from that one's exit
		f.c.predecessor = nil
		select {
		case <-before.exited:
		case <-lifetime.Done():
		}
	}
	if err := lifetime.Err(); err != nil {
		return err
	}
	f.m.exits.add(f.c, f.exit, f.outputBytes)
	select {
	case <-f.c.acknowledged:
		return nil
	case <-lifetime.Done():
		return lifetime.Err()
	}
}

// deliverRest waits, for up to node.keep_age, until the cluster has the last of the logs and whatever it had no room for.
// It fails only if the manager stops.
func (f *finalizer) deliverRest(lifetime context.Context) error {
	ctx, cancel := context.WithDeadline(lifetime, f.c.endedAt.Add(f.m.cfg.Node.KeepAge))
	defer cancel()
	if f.exit.Stopped || f.exit.Status == status.ExitAborted { // nobody waits for its output, which would take the next room that is freed
		f.out.GiveUpIfRefused()
	}
	if f.refusal != nil || f.start.StdoutLimit > 0 && f.out.Refusal() != nil { // the node has the only copy
		bytes, err := f.c.folder.Preserve(f.recorded)
		if err != nil {
			f.m.log.Warn("could not sync what a container has left", zap.Stringer("container", f.c.id), zap.Error(err))
		}
		f.recorded.Synced = true
		f.m.retained.add(f.start.User, bytes)
		defer f.m.retained.add(f.start.User, -bytes)
	}
	expired := cmp.Or(f.retryResults(ctx), f.out.Wait(ctx))
	if err := lifetime.Err(); err != nil {
		return err
	}
	if expired != nil {
		f.m.log.Warn("gave up what the cluster has not taken of a container, after node.keep_age", zap.Stringer("container", f.c.id))
	}
	return nil
}

// retryResults returns nil when the cluster has results that it had refused, or no longer wants them. It fails if ctx ends.
func (f *finalizer) retryResults(ctx context.Context) error {
	for results.IsTransient(f.refusal) && retry.Pause(ctx, retryLaterEvery) == nil {
		f.refusal = f.results.Send(ctx)
	}
	if errors.Is(f.refusal, apierr.Forbidden) { // it has forgotten the application, so only an admin can get them, from here
		<-ctx.Done()
	}
	if f.refusal != nil {
		return ctx.Err()
	}
	return nil
}

// removeFolder closes the record first, so that no later manager takes a part of the folder for the whole.
func (f *finalizer) removeFolder() {
	folder := f.c.folder
	var err error
	if f.recorded.Synced {
		err = folder.Unpreserve()
	}
	err = errors.Join(err, f.m.store.Finish(folder))
	if !f.onlyOutput || !folder.RemoveOutput(f.recorded.Written) {
		err = errors.Join(err, folder.Remove())
	}
	if err != nil {
		f.m.log.Warn("could not remove a container's folder", zap.Stringer("container", f.c.id), zap.Error(err))
	}
}

// markFailed is for a container whose data was not stored. One that had failed anyway keeps its own status.
func (f *finalizer) markFailed(why string) {
	f.exit.Status = cmp.Or(f.exit.Status, status.ExitResults)
	f.exit.Note(why)
}

// markAborted is for a container that was stopped or lost before its data was stored.
func (f *finalizer) markAborted(cause error) {
	aborted := abortedExit(cause)
	f.exit.Status, f.exit.Diagnostics, f.exit.Stopped = aborted.Status, aborted.Diagnostics, aborted.Stopped
}
