package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/keeper"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/results"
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
	errRebooted       = errors.New("lost: its machine was restarted")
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
		m.seeOut(life, c, store.Start{}, exit, m.follow(c))
	}
}

func (m *Manager) start(c *container) (*keeper.Task, store.Start, error) {
	select {
	case <-m.settled:
	case <-c.wanted.Done():
		return nil, store.Start{}, c.wanted.Err()
	}
	spec, err := m.launcher.prepare(c.wanted, c.folder, c.order)
	if err != nil {
		return nil, spec.Start, err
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
	out := m.follow(c)
	m.metrics.running.Inc()
	for unwanted := c.wanted.Done(); ; {
		select {
		case exit := <-task.Ended():
			m.metrics.running.Dec()
			m.seeOut(life, c, start, exit, out)
			return
		case size := <-c.resized:
			task.Resize(m.launcher.limits(size))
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

func (m *Manager) follow(c *container) *output.Output {
	return m.shipper.Follow(c.id, c.folder.Stdout(), c.folder.Stderr())
}

// seeOut keeps the results of a container that has no processes left. It then reports its end and ships
// its output side by side, and removes its folder.
func (m *Manager) seeOut(life context.Context, c *container, start store.Start, exit store.Exit, out *output.Output) {
	m.launcher.gpus.Release(c.id)
	outputBytes := out.End()
	if exit = m.keepResults(life, c, start, exit); life.Err() != nil {
		return
	}
	m.ends.add(c, exit, outputBytes)
	select {
	case <-c.acknowledged:
	case <-life.Done():
		return
	}
	if out.Wait(life) != nil {
		return
	}
	if err := c.folder.Remove(); err != nil {
		m.log.Warn("could not remove a container's folder", zap.Stringer("container", c.id), zap.Error(err))
	}
}

// keepResults fails a container that succeeded if its results cannot be kept, since they are about to be deleted.
func (m *Manager) keepResults(life context.Context, c *container, start store.Start, exit store.Exit) store.Exit {
	if len(start.Outputs) == 0 || exit.Status == status.ExitAborted || exit.Status == status.ExitNodeFault {
		return exit
	}
	// After an order to stop, it is for the cluster to say whether they are still wanted.
	ctx, cancel := context.WithCancelCause(life)
	defer cancel(nil)
	defer context.AfterFunc(c.wanted, func() {
		if cause := context.Cause(c.wanted); !errors.Is(cause, errOrdered) {
			cancel(cause)
		}
	})()
	err := results.Keep(ctx, m.link, c.id, results.Selection{Folder: c.folder, Start: start, Succeeded: exit.Status == status.ExitSuccess})
	if errors.Is(err, apierr.Stale) {
		cancel(errOrdered)
	}
	if cause := context.Cause(ctx); err != nil && cause != nil {
		end := stopped(cause)
		exit.Status, exit.Diagnostics, exit.Stopped = end.Status, end.Diagnostics, end.Stopped
	} else if err != nil {
		if exit.Status == status.ExitSuccess {
			exit.Status = status.ExitResults
		}
		exit.Diagnostics = strings.TrimPrefix(fmt.Sprintf("%s; %s: %v", exit.Diagnostics, status.ResultsNotKept, err), "; ")
	}
	return exit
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
