package image

import (
	"context"
	"maps"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/moby/moby/client"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/ids"
)

// Container is like a [confine.Group], for a task in Docker, whose processes are the engine's children and not ours.
//
// If it can, it has the engine put them beneath a confine.Group, which then limits and measures them like any others.
// Otherwise the engine limits them, and they are measured while they run.
type Container struct {
	task   *Task
	name   string
	docker *client.Client

	parent     *confine.Group // or nil
	parentPath string
	slice      string // the folder of the slice that it is put in, where the engine's cgroups are systemd's

	stdin    *os.File             // nil for an empty input
	terminal *weftv1.TerminalSize // nil for none
	running  chan struct{}        // closed once the engine has started it
	stopPull context.CancelFunc
	signals  chan syscall.Signal
	resized  chan struct{}
	over     chan struct{}
	done     chan struct{} // closed when result is set
	result   proc.Result
	created  bool // or it may have been; only once done
	closing  sync.Once

	mu     sync.Mutex
	limits confine.Limits
	usage  confine.Usage
}

// NewContainer asks nothing of the engine yet. The caller must close the result.
func NewContainer(groups *confine.Manager, id ids.Container, name string, task *Task, l confine.Limits) (c *Container, err error) {
	c = &Container{
		task: task, name: name, limits: withMinMemory(l), running: make(chan struct{}),
		signals: make(chan syscall.Signal, 1), resized: make(chan struct{}, 1), over: make(chan struct{}), done: make(chan struct{}),
	}
	if c.docker, err = connect(); err != nil {
		return nil, err
	}
	switch task.Engine.CgroupDriver {
	case "cgroupfs":
		c.parent, c.parentPath, err = groups.NewParent(id, c.limits)
	case "systemd":
		c.slice = task.Engine.slice(cgroup.Own())
	}
	return c, err
}

// AddVariables gives the task more variables. It must come before [Container.Start].
func (c *Container) AddVariables(env map[string]string) {
	task := *c.task
	task.Env = maps.Clone(task.Env)
	maps.Copy(task.Env, env)
	c.task = &task
}

// Start returns at once, and closes the pipes when the task has ended. A failure to start is an end like any other.
// With a size, the task has a terminal, and all that it shows goes to the pipe for standard output.
func (c *Container) Start(pipes proc.Stdio, terminal *weftv1.TerminalSize) {
	c.stdin, c.terminal = pipes.In, terminal
	pulling, stop := context.WithCancel(context.Background())
	c.stopPull = stop
	go func() {
		defer close(c.done)
		defer stop()
		defer pipes.Close()
		c.result = c.run(pulling, pipes.Out, pipes.Err)
	}()
}

// Wait returns once the task has ended, and all its output is in the pipes.
func (c *Container) Wait() proc.Result {
	<-c.done
	return c.result
}

// Signal has the engine signal the first process, or gives up the start. It reports whether the task has yet to end, and 0 only asks.
func (c *Container) Signal(s syscall.Signal) (found bool) {
	select {
	case <-c.done:
		return false
	default:
	}
	if s == 0 {
		return true
	}
	c.stopPull()
	select {
	case c.signals <- s:
	default: // one is waiting, and SIGKILL is sent again until it works
	}
	return true
}

// Processes returns none, since they all end with the first.
func (c *Container) Processes() []int { return nil }

// Resize takes effect at once if the container has a parent, and otherwise shortly, or once the container runs.
func (c *Container) Resize(l confine.Limits) error {
	l = withMinMemory(l)
	c.mu.Lock()
	c.limits = l
	c.mu.Unlock()
	select {
	case c.resized <- struct{}{}:
	default:
	}
	if c.parent != nil {
		return c.parent.Resize(l)
	}
	return nil
}

func (c *Container) currentLimits() confine.Limits {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.limits
}

// OverLimit is closed once the container has passed its memory limit.
func (c *Container) OverLimit() <-chan struct{} { return c.over }

func (c *Container) noteUsage(seen confine.Usage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usage.PeakMemory, c.usage.CPU = max(c.usage.PeakMemory, seen.PeakMemory), max(c.usage.CPU, seen.CPU)
	if seen.OverLimit && !c.usage.OverLimit {
		c.usage.OverLimit = true
		close(c.over)
	}
}

// Ref names its parent to [confine.Kill].
func (c *Container) Ref() string {
	if c.parent == nil {
		return ""
	}
	return c.parent.Ref()
}

// Close removes the Docker container, and returns what it used. It must not come between Start and the end of the task.
func (c *Container) Close() confine.Usage {
	c.closing.Do(func() {
		if c.parent != nil {
			// Some are left only if the engine has failed.
			for end := time.Now().Add(requestTime); c.parent.Signal(syscall.SIGKILL) && time.Now().Before(end); {
				time.Sleep(time.Millisecond)
			}
		}
		if c.created {
			Remove(c.name)
		}
		if c.parent != nil {
			c.noteUsage(c.parent.Close())
		}
	})
	return c.usage
}
