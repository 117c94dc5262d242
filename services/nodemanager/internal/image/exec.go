package image

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/status"
)

// detachKeys stand in for the engine's own, Ctrl-P and Ctrl-Q, which cannot be turned off. It holds the first back until the next key.
const detachKeys = "ctrl-^,ctrl-],ctrl-_,ctrl-^,ctrl-_,ctrl-],ctrl-@,ctrl-^"

// copyInput ends when from does, or when the engine takes no more.
func copyInput(to *client.HijackedResponse, from io.Reader, terminal bool) {
	if _, err := io.Copy(to.Conn, from); err == nil && !terminal {
		_ = to.CloseWrite() // the process may have ended
	}
}

// ResizeTerminal changes the size of the first process's terminal, once that runs.
func (c *Container) ResizeTerminal(size *weftv1.TerminalSize) {
	if c.awaitRunning() {
		_, _ = call(requestTime, c.docker.ContainerResize, c.name, client.ContainerResizeOptions{Height: uint(size.GetRows()), Width: uint(size.GetColumns())}) // it may have ended
	}
}

func (c *Container) awaitRunning() bool {
	select {
	case <-c.running:
		return true
	case <-c.done:
		return false
	}
}

// Exec is a further process in a container. The engine gives it the container's account, limits, folder and variables.
type Exec struct {
	container *Container
	id        string // once started is closed; "" if it could not be
	started   chan struct{}
	hungUp    atomic.Bool
	result    chan proc.Result
}

// Exec returns at once, and closes the pipes when the process has ended. With no size it has no terminal.
func (c *Container) Exec(args, env []string, pipes proc.Stdio, size *weftv1.TerminalSize) *Exec {
	e := &Exec{container: c, started: make(chan struct{}), result: make(chan proc.Result, 1)}
	options := client.ExecCreateOptions{Cmd: args, Env: env, AttachStdin: true, AttachStdout: true, AttachStderr: true, DetachKeys: detachKeys}
	if size != nil {
		options.TTY, options.ConsoleSize = true, client.ConsoleSize{Height: uint(size.GetRows()), Width: uint(size.GetColumns())}
	}
	go func() {
		defer pipes.Close()
		e.result <- e.run(options, pipes)
	}()
	return e
}

func (e *Exec) run(options client.ExecCreateOptions, pipes proc.Stdio) proc.Result {
	link, err := e.start(options)
	if err != nil {
		return proc.Result{Status: status.ExitNotPrepared, Diagnostics: fmt.Sprintf("Docker could not start it: %.1000s", err)}
	}
	defer link.Close()
	go copyInput(&link.HijackedResponse, pipes.In, options.TTY)
	if options.TTY {
		_, err = io.Copy(pipes.Out, link.Reader)
	} else {
		_, err = stdcopy.StdCopy(pipes.Out, pipes.Err, link.Reader)
	}
	for pause := time.Millisecond; err == nil; pause = min(2*pause, pollInterval) {
		var state client.ExecInspectResult
		state, err = e.inspect()
		if err == nil && !state.Running {
			return proc.Result{Status: status.Exit(state.ExitCode)}
		}
		time.Sleep(pause)
	}
	return proc.Result{Status: status.ExitAborted, Diagnostics: fmt.Sprintf("lost: Docker did not say how it ended: %v", err)}
}

func (e *Exec) start(options client.ExecCreateOptions) (link client.ExecAttachResult, _ error) {
	defer close(e.started)
	c := e.container
	if !c.awaitRunning() || e.hungUp.Load() {
		return link, errors.New("the container has ended")
	}
	if err := (&Task{Args: slices.Concat(options.Env, options.Cmd)}).Check(); err != nil {
		return link, err
	}
	created, err := call(requestTime, c.docker.ExecCreate, c.name, options)
	if err != nil {
		return link, err
	}
	e.id = created.ID
	return call(startTime, c.docker.ExecAttach, e.id, client.ExecAttachOptions{TTY: options.TTY, ConsoleSize: options.ConsoleSize})
}

func (e *Exec) inspect() (client.ExecInspectResult, error) {
	return call(requestTime, e.container.docker.ExecInspect, e.id, client.ExecInspectOptions{})
}

// Wait returns once the process has ended, and all its output is in the pipes.
func (e *Exec) Wait() proc.Result { return <-e.result }

// Resize changes the size of its terminal.
func (e *Exec) Resize(size *weftv1.TerminalSize) {
	<-e.started
	_, _ = call(requestTime, e.container.docker.ExecResize, e.id, client.ExecResizeOptions{Height: uint(size.GetRows()), Width: uint(size.GetColumns())}) // it may have ended
}

// HangUp sends its process group SIGHUP. The engine has no request for that, so it works only where its processes can be
// seen and signalled from here. Otherwise the process ends with its container.
func (e *Exec) HangUp() {
	e.hungUp.Store(true)
	select {
	case <-e.started:
	case <-time.After(time.Second): // the image is still being pulled
		return
	}
	if state, err := e.inspect(); err == nil && state.Running && state.PID > 1 && confine.ForeignOf(state.PID, state.ContainerID) != (confine.Foreign{}) {
		_ = syscall.Kill(-state.PID, syscall.SIGHUP)
	}
}
