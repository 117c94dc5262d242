package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/status"
)

// run takes a task from the pull of its image to the last of its output. The end of pulling gives up the start.
func (c *Container) run(pulling context.Context, stdout, stderr io.Writer) proc.Result {
	unstarted := func(err error) proc.Result {
		if pulling.Err() != nil {
			return proc.Result{Status: status.ExitAborted, Diagnostics: "it was stopped before it started"}
		}
		fmt.Fprintln(stderr, "docker:", err)
		return proc.Result{Status: status.ExitNotPrepared, Diagnostics: fmt.Sprintf("Docker could not start it: %.1000s", err)}
	}
	m := &monitor{Container: c, exited: make(chan struct{})}
	if err := m.create(pulling, stderr); err != nil {
		return unstarted(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	attach := client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true}
	if c.stdin != nil {
		attach.Stdin, attach.DetachKeys = true, detachKeys
	}
	stream, err := call(startTime, c.docker.ContainerAttach, m.id, attach)
	if err != nil {
		return unstarted(err)
	}
	output := startRelay(stream.Reader, stdout, stderr, c.terminal != nil, m.exited)
	defer func() {
		stream.Close()
		<-output.done
	}()
	if err := pulling.Err(); err != nil {
		return unstarted(err)
	}
	if err := m.start(); err != nil {
		return unstarted(err)
	}
	close(c.running)
	if c.stdin != nil {
		go copyInput(&stream.HijackedResponse, c.stdin, c.terminal != nil)
	}
	var watching sync.WaitGroup
	watching.Go(func() { m.measure(ctx) })
	watching.Go(func() { m.limit(ctx) })
	state, err := c.await(ctx, m.id)
	cancel()
	watching.Wait()
	if err != nil {
		return proc.Result{Status: status.ExitAborted, Diagnostics: fmt.Sprintf("lost: Docker's engine failed while it ran: %v", err)}
	}
	// An engine that hangs now must not keep a task from being stopped.
	defer context.AfterFunc(pulling, func() { _ = stream.Conn.SetReadDeadline(time.Now().Add(requestTime)) })()
	m.checkOOMKill(state)
	result := proc.Result{Status: status.Exit(state.ExitCode)}
	exited, _ := time.Parse(time.RFC3339Nano, state.FinishedAt) // without it, any wait casts doubt
	if err := output.wait(exited); err != nil {
		result.Status, result.Diagnostics = cmp.Or(result.Status, status.ExitResults), fmt.Sprintf("%s: %v", status.OutputNotKept, err)
	}
	return result
}

// call makes a request about a container. Nothing cancels it, since the engine might carry it out all the same.
func call[O, R any](limit time.Duration, method func(context.Context, string, O) (R, error), id string, options O) (R, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return method(ctx, id, options)
}

// create pulls the image if the engine lacks it.
func (m *monitor) create(pulling context.Context, stderr io.Writer) error {
	settings := config.LoadDefaultConfigFile(stderr)
	resources := container.Resources{CgroupParent: m.parentPath}
	if m.parent == nil {
		m.applied = m.task.Engine.resources(m.currentLimits())
		resources = m.applied
	}
	if m.slice != "" {
		resources.CgroupParent = filepath.Base(m.slice)
	}
	options := client.ContainerCreateOptions{
		Name: m.name, Config: m.task.config(settings.ParseProxyConfig(m.docker.DaemonHost(), nil)), HostConfig: m.task.hostConfig(resources),
	}
	if config := options.Config; m.stdin != nil {
		config.OpenStdin, config.AttachStdin, config.StdinOnce, config.Tty = true, true, true, m.terminal != nil
		options.HostConfig.ConsoleSize = [2]uint{uint(m.terminal.GetRows()), uint(m.terminal.GetColumns())}
	}
	try := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), startTime)
		defer cancel()
		reply, err := m.docker.ContainerCreate(ctx, options)
		m.id, m.created = reply.ID, !errdefs.IsNotFound(err) && !client.IsErrConnectionFailed(err)
		return err
	}
	if err := try(); !errdefs.IsNotFound(err) {
		return err
	}
	fmt.Fprintf(stderr, "weft: pulling the image %s\n", m.task.Image)
	if err := pull(pulling, m.docker, settings, m.task.Image, stderr); err != nil {
		return err
	}
	return try()
}

// await passes signals on until the container has exited.
func (c *Container) await(ctx context.Context, id string) (*container.State, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	var signalling sync.WaitGroup
	defer signalling.Wait()
	defer giveUp(nil)
	signalling.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case s := <-c.signals:
				// Any other error is of a container that has just ended, or of an engine whose failure ends the wait too.
				_, err := call(requestTime, c.docker.ContainerKill, id, client.ContainerKillOptions{Signal: strconv.Itoa(int(s))})
				if s == syscall.SIGKILL && errors.Is(err, context.DeadlineExceeded) {
					giveUp(fmt.Errorf("kill it: %w", err))
				}
			}
		}
	})
	waiting := c.docker.ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
	select {
	case err := <-waiting.Error:
		return nil, cmp.Or(context.Cause(ctx), err)
	case exit := <-waiting.Result:
		if exit.Error != nil {
			return nil, errors.New(exit.Error.Message)
		}
		state := c.inspect(id)
		state.ExitCode = int(exit.StatusCode)
		return state, nil
	}
}

// inspect is empty if the engine has failed, which the wait tells too, or if the container was removed by hand.
func (c *Container) inspect(id string) *container.State {
	reply, _ := call(requestTime, c.docker.ContainerInspect, id, client.ContainerInspectOptions{})
	return cmp.Or(reply.Container.State, &container.State{})
}
