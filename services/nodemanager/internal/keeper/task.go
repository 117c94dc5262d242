package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/image"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Why a container is stopped, if it is not lost.
var (
	errOrdered       = errors.New("stopped by order")
	errTimeout       = errors.New("timeout")
	errMemory        = errors.New("memory limit")
	errOutputNotKept = errors.New(status.OutputNotKept)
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

// run returns when no process of the container is left. It calls recorded once the start is in the record, or never will be.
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

// closeOutput fails a container that has succeeded, if its standard output is data and is not whole.
func (t *task) closeOutput(exit store.Exit) store.Exit {
	written, err := t.capture.End()
	if cause := context.Cause(t.ctx); errors.Is(cause, errOutputNotKept) {
		exit.Status, err = cmp.Or(exit.Status, status.ExitResults), cause
	}
	exit.Written = written
	if err != nil {
		exit.Note(err.Error())
	}
	select {
	case <-t.capture.Failed():
		exit.Status = cmp.Or(exit.Status, status.ExitResults)
	default:
	}
	return exit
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

func (t *task) supervise(g group, wait func() proc.Result) store.Exit {
	var result proc.Result
	reaped := make(chan struct{})
	go func() {
		defer close(reaped)
		result = wait()
	}()
	if t.Timeout > 0 {
		defer time.AfterFunc(t.Timeout, func() { t.stop(errTimeout) }).Stop()
	}
	var leftovers string
	cause := t.await(g, reaped, nil)
	if cause == nil {
		leftovers, cause = t.awaitLeftovers(g)
	}
	grace := t.Grace
	if errors.Is(cause, errMemory) {
		grace = 0
	}
	if cause != nil || leftovers != "" {
		terminate(g, grace, reaped)
	}

	used := g.Close()
	used.CPU = max(used.CPU, result.CPU)
	if g.Ref() == "" && (used.PeakMemory == 0 || result.OwnPeak) { // the watcher misses what is brief
		used.PeakMemory = max(used.PeakMemory, result.PeakMemory)
	}
	exit := store.Exit{Status: result.Status, Diagnostics: result.Diagnostics, PeakMemory: used.PeakMemory, CPUMillis: used.CPU.Milliseconds()}
	switch {
	case errors.Is(cause, errOrdered):
		exit.Stopped = true
	case errors.Is(cause, errTimeout):
		exit.Status, exit.Diagnostics = status.ExitTimeout, fmt.Sprintf("timeout: it was stopped after running for %v", t.Timeout)
	case errors.Is(cause, errMemory), cause == nil && used.OverLimit:
		exit.Status = status.ExitMemory
		exit.Diagnostics = fmt.Sprintf("memory limit: it was killed for needing more than its %v; its peak was %v",
			t.Limits.Memory, resource.Memory((used.PeakMemory+1<<19)>>20))
	case errors.Is(cause, errOutputNotKept):
		exit.Status, exit.Diagnostics = status.ExitResults, ""
	case cause != nil:
		exit.Status, exit.Diagnostics = status.ExitAborted, cause.Error()
	case leftovers != "":
		exit.Note(leftovers + " outlived its first process, and had to be killed")
	}
	return exit
}

// await returns why the container is to be stopped, or nil once its first process has been reaped or some time has passed.
func (t *task) await(g group, reaped <-chan struct{}, passed <-chan time.Time) error {
	for {
		select {
		case <-reaped:
			return nil
		case <-passed:
			return nil
		case <-t.capture.Failed():
			return cmp.Or(context.Cause(t.ctx), errOutputNotKept)
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		case <-g.OverLimit():
			return errMemory
		case t.Limits = <-t.resized:
			if err := g.Resize(t.Limits); err != nil {
				log.Printf("%s: %v", t.Folder.ID, err)
			}
		}
	}
}

// terminate sends every process SIGTERM, and SIGKILL after the grace period or past the memory limit.
func terminate(g group, grace time.Duration, reaped <-chan struct{}) {
	defer func() { <-reaped }()
	if !g.Signal(syscall.SIGTERM) {
		return
	}
	signal, first, over, deadline := syscall.Signal(0), reaped, g.OverLimit(), time.After(grace)
	// The kernel tells nobody but their parents when the others exit.
	for pause := time.Millisecond; g.Signal(signal); pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-first:
			first, pause = nil, time.Millisecond
		case <-deadline:
			signal, pause = syscall.SIGKILL, time.Millisecond
		case <-over:
			signal, over = syscall.SIGKILL, nil
		case <-time.After(pause):
		}
	}
}
