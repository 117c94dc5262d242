package nodemanager

import (
	"context"
	"errors"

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

// Why a container is stopped or lost. Each is its diagnostics.
var (
	errOrdered        = errors.New("stopped by order")
	errManagerStopped = errors.New("lost: its node manager was stopped")
	errRebooted       = errors.New(check.Rebooted)
	errGivenUp        = errors.New("lost: its node was silent for too long")
)

// container is one that the node holds, or whose output it still ships. If the manager's life ends first,
// its goroutine returns from wherever it is, and the next manager goes on from what is on disk.
type container struct {
	id       ids.Container
	order    *weftv1.Start // nil unless this manager is to start it
	folder   *store.Folder // nil if its start was never recorded
	stopping bool          // it was told to stop; only the loop uses this

	wanted       context.Context //nolint:containedctx // it is the life of the processes, and its cause is why they are stopped
	cancel       context.CancelCauseFunc
	resized      chan resource.Size // the latest that its keeper has not been told
	gone         chan struct{}      // closed when it has no processes left
	acknowledged chan struct{}      // closed when the cluster has its end
}

// live runs a container whose folder is on disk, and sees it out.
func (m *Manager) live(life context.Context, c *container) {
	task, start, err := m.start(c)
	switch {
	case err == nil:
		m.metrics.started.Inc()
		m.accompany(life, c, task, start)
	case life.Err() == nil:
		exit := m.unstarted(c, err)
		if err := c.folder.End(exit); err != nil { // it is of use only to the next manager
			m.log.Warn("could not record a container's end", zap.Stringer("container", c.id), zap.Error(err))
		}
		m.seeOut(life, c, store.Start{}, exit, m.follow(c, store.Start{}))
	}
}

func (m *Manager) start(c *container) (*keeper.Task, store.Start, error) {
	select {
	case <-m.settled:
	case <-c.wanted.Done():
		return nil, store.Start{}, c.wanted.Err()
	}
	user, launch := ids.User(c.order.GetUser()), c.order.GetLaunch()
	if launch.GetKeepStdout() || len(launch.GetOutputs()) > 0 {
		if err := m.kept.check(c.wanted, user, c.folder.Path); err != nil {
			return nil, store.Start{}, err
		}
	}
	spec, err := m.launcher.prepare(c.wanted, c.folder, c.order)
	if err != nil {
		return nil, spec.Start, err
	}
	if spec.Start.User = user; launch.GetKeepStdout() {
		spec.Start.StdoutLimit, spec.DiskWait = spec.LogLimit, min(m.cfg.Node.RoomWait, diskWait)
	}
	task, err := m.keepers.Start(c.wanted, spec)
	if err != nil {
		return nil, spec.Start, nodeFault{err}
	}
	return task, spec.Start, nil
}

// unstarted is the end of a container that never reached a keeper.
func (m *Manager) unstarted(c *container, err error) store.Exit {
	if cause := context.Cause(c.wanted); cause != nil {
		return stopped(cause)
	}
	if errors.Is(err, apierr.Stale) { // a master whose attempt has ended, so its order to stop is on the way
		return stopped(errOrdered)
	}
	m.metrics.failed.Inc()
	return failed(err)
}

// accompany tells a container's keeper what is wanted of it, and sees it out.
func (m *Manager) accompany(life context.Context, c *container, task *keeper.Task, start store.Start) {
	out := m.follow(c, start)
	m.metrics.running.Inc()
	for unwanted, unkept := c.wanted.Done(), out.Failed(); ; {
		select {
		case exit := <-task.Ended():
			m.metrics.running.Dec()
			m.seeOut(life, c, start, exit, out)
			return
		case size := <-c.resized:
			task.Resize(m.launcher.limits(size))
		case <-unkept:
			unkept = nil
			task.Fail(out.Failure())
		case <-life.Done():
			return
		case <-unwanted:
			unwanted = nil
			if cause := context.Cause(c.wanted); errors.Is(cause, errOrdered) {
				task.Stop()
			} else if life.Err() == nil {
				task.Lose(cause)
			}
		}
	}
}

func (m *Manager) follow(c *container, start store.Start) *output.Output {
	return m.shipper.Follow(c.id, output.Files{Stdout: c.folder.Stdout(), Stderr: c.folder.Stderr(), Limit: start.StdoutLimit, Whole: start.StdoutLimit > 0})
}

// stopped is the end of a container that had no process when it was stopped.
func stopped(cause error) store.Exit {
	return store.Exit{Status: status.ExitAborted, Diagnostics: cause.Error(), Stopped: errors.Is(cause, errOrdered)}
}

// failed is the end of a container that could not be started.
func failed(err error) store.Exit {
	if errors.As(err, new(nodeFault)) {
		return store.Exit{Status: status.ExitNodeFault, Diagnostics: err.Error()}
	}
	return store.Exit{Status: proc.StatusOf(err), Diagnostics: err.Error()}
}
