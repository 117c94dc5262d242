package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"go.uber.org/zap"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Why a container is stopped. Each is its diagnostics.
var (
	errOrdered        = errors.New("stopped by order")
	errManagerStopped = errors.New("lost: its node manager was stopped")
	errManagerDied    = errors.New("lost: its node manager died, and was started again")
	errGivenUp        = errors.New("lost: its node was silent for too long")
)

// container is one that the node holds, or whose output it still ships.
type container struct {
	id       ids.Container
	start    *weftv1.Start // nil unless this manager is to run it
	folder   *store.Folder // nil if its start was never recorded
	stopping bool          // it was told to stop; only the loop uses this

	wanted       context.Context //nolint:containedctx // it is the life of the processes, and its cause is why they are stopped
	cancel       context.CancelCauseFunc
	gone         chan struct{} // closed when it has no processes left
	acknowledged chan struct{} // closed when the cluster has its end
}

// live runs a container whose start is on disk, and sees it out.
func (m *Manager) live(life context.Context, c *container) {
	out := m.follow(c)
	exit := m.execute(c)
	if globs := c.start.GetLaunch().GetOutputs(); len(globs) > 0 && exit.Status != status.ExitNotPrepared {
		if err := m.launcher.keepOutputs(life, c.id, account.Self(), cmp.Or(c.start.GetLaunch().GetCwd(), c.folder.Work()), "", globs); err != nil {
			exit.Diagnostics = strings.TrimPrefix(exit.Diagnostics+"; its results: "+err.Error(), "; ")
		}
	}
	m.record(c, store.Record{Exit: &exit})
	m.seeOut(life, c, exit, out)
}

// bury sees out a container that has a folder, and that this manager did not run.
func (m *Manager) bury(life context.Context, c *container, exit store.Exit) {
	m.seeOut(life, c, exit, m.follow(c))
}

func (m *Manager) follow(c *container) *output.Output {
	return m.shipper.Follow(c.id, c.folder.Stdout(), c.folder.Stderr())
}

func (m *Manager) execute(c *container) store.Exit {
	process, capture, err := m.launcher.start(c.wanted, c.folder, c.start)
	if err != nil {
		if cause := context.Cause(c.wanted); cause != nil {
			return notStarted(cause)
		}
		if errors.Is(err, apierr.Stale) { // a master whose attempt has ended, so its order to stop is on the way
			return notStarted(errOrdered)
		}
		m.metrics.failed.Inc()
		return failed(err)
	}
	m.metrics.started.Inc()
	m.metrics.running.Inc()
	defer m.metrics.running.Dec()
	m.record(c, store.Record{Process: process.Identity()})
	result := process.Wait(c.wanted, m.cfg.Node.KillGrace)
	exit := store.Exit{Status: result.Status, Diagnostics: result.Diagnostics, PeakMemory: result.PeakMemory, CPUMillis: result.CPU.Milliseconds()}
	if result.Stopped {
		cause := context.Cause(c.wanted)
		if exit.Stopped = errors.Is(cause, errOrdered); !exit.Stopped {
			exit.Status, exit.Diagnostics = status.ExitAborted, cause.Error()
		}
	}
	if err := capture.End(); err != nil {
		m.log.Warn("could not keep all of a container's output", zap.Stringer("container", c.id), zap.Error(err))
		exit.Diagnostics = strings.TrimPrefix(exit.Diagnostics+"; "+err.Error(), "; ")
	}
	return exit
}

// record only warns: the record is of use to nobody but the manager after a crash.
func (m *Manager) record(c *container, r store.Record) {
	if err := c.folder.Append(r); err != nil {
		m.log.Warn("could not add to a container's record", zap.Stringer("container", c.id), zap.Error(err))
	}
}

// seeOut reports a container's end and ships its output side by side, and then removes its folder.
func (m *Manager) seeOut(life context.Context, c *container, exit store.Exit, out *output.Output) {
	m.ends.add(c, exit, out.End())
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

// notStarted is the end of a container that was stopped before it had a process.
func notStarted(cause error) store.Exit {
	return store.Exit{Status: status.ExitAborted, Diagnostics: cause.Error(), Stopped: errors.Is(cause, errOrdered)}
}

// failed is the end of a container that could not be started.
func failed(err error) store.Exit {
	if program, ok := errors.AsType[*proc.ProgramError](err); ok {
		return store.Exit{Status: program.Status, Diagnostics: err.Error()}
	}
	return store.Exit{Status: status.ExitNotPrepared, Diagnostics: err.Error()}
}
