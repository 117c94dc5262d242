package keeper

import (
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/weftrm/weft/internal/stream"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/bridge"
	"github.com/weftrm/weft/services/nodemanager/internal/image"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/status"
)

// The kernel kills for want of memory before the keeper knows. So a command that was killed waits this long for its container to follow.
const exitKilled, killedTime = status.Exit(128 + syscall.SIGKILL), time.Second

// execProcess is a [proc.Process], or an [image.Exec].
type execProcess interface {
	Wait() proc.Result
	HangUp()
}

// exec runs a further process in the container. As with ssh, its stream ends when it has exited and, if it has pipes, when
// nothing holds them any more.
func (t *task) exec(end *stream.End, wanted *weftv1.StreamProcess) error {
	wires, err := t.newWires(wanted)
	if err != nil {
		return err
	}
	defer wires.Close()
	defer wires.Child.Close() // if nothing was started
	var (
		process  execProcess
		startErr error
	)
	err = t.enter(end, func(g group) error {
		t.hadExec.Store(true)
		process, startErr = t.startExec(g, wanted, wires)
		return nil
	})
	if err != nil {
		return err
	} else if startErr != nil {
		return sendExit(end, proc.Result{Status: proc.StatusOf(startErr), Diagnostics: startErr.Error()})
	}
	wires.Copy(end)
	exited := make(chan proc.Result, 1)
	go func() { exited <- process.Wait() }()

	var result proc.Result
	for copied, ending, over := wires.Copied(), t.streams.ending, t.streams.over; exited != nil || copied != nil; {
		select {
		case result = <-exited:
			exited, result = nil, t.withCause(result)
			if wires.Child.Terminal {
				wires.Drain()
			}
		case <-copied:
			copied = nil
		case <-ending:
			ending = nil
			if wanted.GetTerminal() != nil { // a shell takes no notice of SIGTERM
				process.HangUp()
			}
		case <-over:
			over = nil
			if t.Image == nil { // whose output is still on its way from the engine
				wires.Drain()
			}
		case <-end.Failed():
			process.HangUp()
			return end.Err()
		}
	}
	return sendExit(end, result)
}

// withCause says why a command has failed, if its container is ending. A signal's number alone would not.
func (t *task) withCause(result proc.Result) proc.Result {
	if result.Status == exitKilled {
		select {
		case <-t.streams.ending:
		case <-time.After(killedTime):
		}
	}
	select {
	case <-t.streams.ending:
		if result.Status != status.ExitSuccess {
			result.Diagnostics = strings.TrimPrefix(result.Diagnostics+"; its container is ending: "+t.streams.cause, "; ")
		}
	default:
	}
	return result
}

// newWires makes only pipes for an image, whose terminal is the engine's.
func (t *task) newWires(wanted *weftv1.StreamProcess) (*bridge.Wires, error) {
	if wanted.GetTerminal() != nil && t.Image == nil {
		return bridge.NewTerminal(wanted.GetTerminal())
	}
	return bridge.NewPipes()
}

func (t *task) startExec(g group, wanted *weftv1.StreamProcess, wires *bridge.Wires) (execProcess, error) {
	if container, ok := g.(*image.Container); ok {
		process := container.Exec(wanted.GetCommand(), withVariables(nil, wanted.GetEnv()), wires.Child, wanted.GetTerminal())
		wires.Resize = process.Resize
		return process, nil
	}
	c := t.Command
	c.Args, c.Env = wanted.GetCommand(), withVariables(c.Env, wanted.GetEnv())
	err := t.slot.inside(func() error { // the program may be in its own /tmp
		return t.Start.Account.DoBriefly(func() (err error) {
			c.Path, err = proc.Find(c.Args[0], variable(c.Env, "PATH"), c.Dir)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return proc.Start(c, t.slot.fork, wires.Child)
}

func withVariables(env []string, more map[string]string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := more[name]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(more)) {
		env = append(env, name+"="+more[name])
	}
	return env
}

func variable(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
