package keeper

import (
	"context"
	"log"
	"syscall"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/image"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/status"
)

// group is a [confine.Group], or an [image.Container].
type group interface {
	Resize(confine.Limits) error
	Signal(syscall.Signal) bool
	Processes() []int
	OverLimit() <-chan struct{}
	Close() confine.Usage
	Ref() string
}

// task is one container, in its keeper.
type task struct {
	Spec
	ctx     context.Context //nolint:containedctx // it is cancelled to stop the processes, and its cause says why
	stop    context.CancelCauseFunc
	resized chan confine.Limits // the latest
	capture *output.Capture
}

func newTask(ctx context.Context, spec Spec) *task {
	t := &task{Spec: spec, resized: make(chan confine.Limits, 1)}
	t.ctx, t.stop = context.WithCancelCause(ctx)
	return t
}

// resize has one caller at a time.
func (t *task) resize(l confine.Limits) {
	select {
	case <-t.resized:
	default:
	}
	t.resized <- l
}

// run starts the container, and returns when none of its processes is left. It calls recorded once the start is in the record, or never will be.
func (t *task) run(groups *confine.Manager, recorded func()) store.Exit {
	defer t.stop(nil)
	defer recorded()
	g, start, err := t.newGroup(groups)
	if err != nil {
		return store.Exit{Status: status.ExitNodeFault, Diagnostics: err.Error()}
	}
	defer g.Close()
	t.Start.Box = g.Ref()
	if err := t.Folder.Append(store.Record{Start: &t.Start}); err != nil {
		return store.Exit{Status: status.ExitNodeFault, Diagnostics: "record its start: " + err.Error()}
	}
	recorded()
	files := output.Files{Stdout: t.Folder.Stdout(), Stderr: t.Folder.Stderr(), Limit: t.LogLimit, Whole: t.Start.StdoutLimit > 0}
	if t.capture, err = output.NewCapture(t.ctx, files, t.DiskWait); err != nil {
		return store.Exit{Status: status.ExitNodeFault, Diagnostics: "make pipes for its output: " + err.Error()}
	}
	var exit store.Exit
	if wait, err := start(); err != nil {
		exit = store.Exit{Status: proc.StatusOf(err), Diagnostics: err.Error()}
	} else {
		exit = t.supervise(g, wait)
	}
	return t.closeOutput(exit)
}

// A starter starts a task in its group, once it has pipes for its output.
type starter func() (waitForFirstProcess func() proc.Result, _ error)

func (t *task) newGroup(groups *confine.Manager) (group, starter, error) {
	if t.Image != nil {
		g, err := image.NewContainer(groups, t.Folder.ID, t.Start.Docker, t.Image, t.Limits)
		return g, func() (func() proc.Result, error) {
			g.Start(t.capture.Stdout, t.capture.Stderr)
			return g.Wait, nil
		}, err
	}
	g, err := groups.New(t.Folder.ID, t.Limits)
	if err != nil {
		return nil, nil, err
	}
	if err := g.Deny(t.Denied); err != nil {
		g.Close()
		return nil, nil, err
	}
	return g, func() (func() proc.Result, error) { return t.startProcess(g) }, nil
}

func (t *task) startProcess(g *confine.Group) (wait func() proc.Result, _ error) {
	process, err := proc.Start(t.Command, g.Start, t.capture.Stdout, t.capture.Stderr)
	if err != nil {
		return nil, err
	}
	if err := t.Folder.Append(store.Record{Process: process.Identity()}); err != nil {
		log.Print(err) // it is of use only if the keeper dies
	}
	return process.Wait, nil
}
