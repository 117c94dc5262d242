package keeper

import (
	"context"
	"log"
	"sync/atomic"
	"syscall"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/image"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/ports"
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
	began   time.Time

	manager  *managerConn // the one that started it: only that one knows of its slot
	slot     *slot
	recycled bool // the slot is fit for a successor

	streams         taskStreams
	streamsDeadline time.Time // for the last of them, once it is to stop
	attachments     chan *attachment
	attached        *attachment // the stream of its first process, if that has one
	hadExec         atomic.Bool
}

func newTask(ctx context.Context, spec Spec, m *managerConn, s *slot) *task {
	t := &task{Spec: spec, manager: m, slot: s, resized: make(chan confine.Limits, 1)}
	t.streams.running, t.streams.ending, t.streams.over = make(chan struct{}), make(chan struct{}), make(chan struct{})
	if spec.Attached {
		t.attachments = make(chan *attachment)
	}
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
	defer recorded()
	defer ports.Keep(t.Start.Network.Port)()
	defer ports.Keep(t.Start.Network.GangPort)()
	g, start, err := t.newGroup(groups)
	if err != nil {
		return store.Exit{Status: status.ExitNodeFault, Diagnostics: err.Error()}
	}
	t.Start.Box = g.Ref()
	if err := t.Folder.Append(store.Record{Start: &t.Start, Slot: t.Folder.Slot}); err != nil {
		g.Close()
		return store.Exit{Status: status.ExitNodeFault, Diagnostics: "record its start: " + err.Error()}
	}
	recorded()
	if t.Attached {
		if failure := t.awaitAttachment(); failure != nil {
			g.Close()
			return *failure
		}
	}
	files := output.Files{Stdout: t.Folder.Stdout(), Stderr: t.Folder.Stderr(), Limit: t.LogLimit, Whole: t.Start.StdoutLimit > 0}
	if t.capture, err = output.NewCapture(t.ctx, files, t.DiskWait); err != nil {
		g.Close()
		return store.Exit{Status: status.ExitNodeFault, Diagnostics: "make pipes for its output: " + err.Error()}
	}
	var exit store.Exit
	if wait, exited, err := start(); err != nil {
		g.Close()
		exit = store.Exit{Status: proc.StatusOf(err), Diagnostics: err.Error()}
	} else {
		exit = t.supervise(g, wait, exited)
	}
	return t.closeOutput(exit)
}

// A starter starts a task in its group, once it has pipes for its output.
type starter func() (waitForFirstProcess func() proc.Result, exited bool, _ error)

func (t *task) newGroup(groups *confine.Manager) (group, starter, error) {
	if t.Image == nil {
		err := t.slot.openGroup(groups, &t.Spec)
		return t.slot.group, t.startProcess, err
	}
	t.slot.close()
	g, err := image.NewContainer(groups, t.Folder.ID, t.Start.Docker, t.Image, t.Limits)
	return g, func() (func() proc.Result, bool, error) {
		t.began = time.Now()
		t.capture.Start()
		var terminal *weftv1.TerminalSize
		if a := t.attached; a != nil {
			terminal, a.wires.Resize = a.wanted.GetTerminal(), g.ResizeTerminal
			g.AddVariables(a.wanted.GetEnv())
			t.copyAttached()
		}
		g.Start(t.stdio(), terminal)
		return g.Wait, false, nil
	}, err
}

// briefTime is how long a task that is likely to be short and quiet runs before anything watches it, which would cost
// a third as much as the task. Meanwhile its pipes hold its output, and an order to stop it waits.
const briefTime = 20 * time.Millisecond

func (t *task) startProcess() (wait func() proc.Result, exited bool, _ error) {
	command := t.Command
	if t.attached != nil {
		command.Env = withVariables(command.Env, t.attached.wanted.GetEnv())
		t.copyAttached()
	}
	if err := t.slot.openFolder(&t.Spec); err != nil {
		t.stdio().Close()
		return nil, false, err
	}
	process, err := proc.Start(command, t.slot.fork, t.stdio())
	if err != nil {
		return nil, false, err
	}
	t.began = time.Now()
	recordProcess := func() {
		if err := t.Folder.Append(store.Record{Process: process.Identity()}); err != nil {
			log.Print(err) // it is of use only if the keeper dies
		}
	}
	watched := t.Start.Box == "" // so no cgroup would lead to it
	if watched {
		recordProcess()
	}
	if t.slot.quiet && (t.Timeout == 0 || t.Timeout > briefTime) && process.ExitsWithin(briefTime) {
		return process.Wait, true, nil
	}
	t.capture.Start()
	if !watched {
		recordProcess()
	}
	return process.Wait, false, nil
}
