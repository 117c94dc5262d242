package nodemanager

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/nodemanager/internal/keeper"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// diskWait is the longest that a task waits for room on the node's own disk. Another node may well have some.
const diskWait = 30 * time.Second

// Why a container is stopped or lost. Each is its diagnostics.
var (
	errOrdered        = errors.New("stopped by order")
	errManagerStopped = errors.New("lost: its node manager was stopped")
	errRebooted       = errors.New(check.Rebooted)
	errExpired        = errors.New("lost: its node was silent for too long")
)

// container is one that the node holds, or whose output it still ships. If the manager's lifetime ends first,
// its goroutine returns from wherever it is, and the next manager goes on from what is on disk.
type container struct {
	id       ids.Container
	order    *weftv1.Start // nil unless this manager is to start it
	folder   *store.Folder // nil if its start was never recorded
	stopping bool          // it was told to stop; only the loop uses this
	endedAt  time.Time     // when its last process was gone

	succession
	slot slot

	releases []func() // of its ports and shared memory

	ctx          context.Context //nolint:containedctx // it is cancelled to stop the processes, and its cause says why
	cancel       context.CancelCauseFunc
	resized      chan resource.Size // the latest that its keeper has not been told
	everResized  atomic.Bool
	exited       chan struct{} // closed when its exit is queued for the reporter, so it has no processes left
	acknowledged chan struct{} // closed when the cluster has its exit
}

// runContainer runs a container whose start is in the log, and finalizes it.
func (m *Manager) runContainer(lifetime context.Context, c *container) {
	task, start, err := m.start(c)
	switch {
	case err == nil:
		m.metrics.started.Inc()
		m.supervise(lifetime, c, task, start)
	case lifetime.Err() == nil:
		exit := m.unstartedExit(c, err)
		if err := c.folder.RecordExit(exit); err != nil { // it is of use only to the next manager
			m.log.Warn("could not record a container's end", zap.Stringer("container", c.id), zap.Error(err))
		}
		m.finalize(lifetime, c, store.Start{}, exit, m.shipOutput(c, store.Start{}))
	}
}

// start prepares a container, and hands it to the keeper.
func (m *Manager) start(c *container) (*keeper.Task, store.Start, error) {
	select {
	case <-m.mayStart:
	case <-c.ctx.Done():
		return nil, store.Start{}, c.ctx.Err()
	}
	network, err := m.openNetwork(c)
	if err != nil {
		return nil, store.Start{}, err
	}
	user, launch := ids.User(c.order.GetUser()), c.order.GetLaunch()
	if launch.GetKeepStdout() || len(launch.GetOutputs()) > 0 {
		if err := m.retained.check(c.ctx, user, m.cfg.Node.Dir); err != nil {
			return nil, store.Start{}, err
		}
	}
	spec, err := m.launcher.prepare(c.ctx, &c.slot, c.folder, c.order, network)
	if err != nil {
		return nil, spec.Start, err
	}
	spec.Start.User = user
	if launch.GetKeepStdout() {
		spec.Start.StdoutLimit, spec.DiskWait = spec.LogLimit, min(m.cfg.Node.RoomWait, diskWait)
	}
	task, err := m.keepers.Start(c.ctx, spec, c.slot.last)
	if err != nil {
		return nil, spec.Start, nodeFault{err}
	}
	c.slot.last = nil
	return task, spec.Start, nil
}

// unstartedExit is the exit of a container that never reached a keeper.
func (m *Manager) unstartedExit(c *container, err error) store.Exit {
	if cause := context.Cause(c.ctx); cause != nil {
		return abortedExit(cause)
	}
	if errors.Is(err, apierr.Stale) { // a master whose attempt has ended, so its order to stop is on the way
		return abortedExit(errOrdered)
	}
	m.metrics.failed.Inc()
	return failedExit(err)
}

// supervise passes resizes and stops on to a container's keeper until it exits, and then finalizes it.
func (m *Manager) supervise(lifetime context.Context, c *container, task *keeper.Task, start store.Start) {
	out := m.shipOutput(c, start)
	m.metrics.running.Inc()
	for cancelled, outputFailed := c.ctx.Done(), out.Failed(); ; {
		select {
		case exit := <-task.Ended():
			m.metrics.running.Dec()
			c.ran = true
			if task.Vacancy().Open {
				c.slot.last = task
			}
			m.finalize(lifetime, c, start, exit, out)
			return
		case size := <-c.resized:
			task.Resize(m.launcher.limits(size))
		case <-outputFailed:
			outputFailed = nil
			task.StopForOutput(out.Failure())
		case <-lifetime.Done():
			return
		case <-cancelled:
			cancelled = nil
			if cause := context.Cause(c.ctx); errors.Is(cause, errOrdered) {
				task.Stop()
			} else if lifetime.Err() == nil {
				task.StopAsLost(cause)
			}
		}
	}
}

// shipOutput starts to send a container's output to the cluster.
func (m *Manager) shipOutput(c *container, start store.Start) *output.Output {
	return m.shipper.Follow(c.id, output.Files{
		Stdout: c.folder.Stdout(), Stderr: c.folder.Stderr(), Limit: start.StdoutLimit, Whole: start.StdoutLimit > 0, Fresh: c.order != nil,
	})
}

// abortedExit is the exit of a container that had no process when it was stopped.
func abortedExit(cause error) store.Exit {
	return store.Exit{Status: status.ExitAborted, Diagnostics: cause.Error(), Stopped: errors.Is(cause, errOrdered)}
}

// failedExit is the exit of a container that could not be started.
func failedExit(err error) store.Exit {
	if errors.As(err, new(nodeFault)) {
		return store.Exit{Status: status.ExitNodeFault, Diagnostics: err.Error()}
	}
	return store.Exit{Status: proc.StatusOf(err), Diagnostics: err.Error()}
}
