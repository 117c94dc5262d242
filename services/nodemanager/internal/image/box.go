package image

import (
	"context"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/moby/moby/client"

	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/ids"
)

// Box is like a [confine.Box], for a task in Docker, whose processes are the engine's children and not ours.
//
// If it can, it has the engine put them beneath a confine.Box, which then limits and measures them like any others.
// Otherwise the engine limits them, and they are measured while they run.
type Box struct {
	task   *Task
	name   string
	docker *client.Client

	parent     *confine.Box // or nil
	parentPath string
	slice      string // the folder of the slice that it is put in, where the engine's cgroups are systemd's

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

// NewBox asks nothing of the engine yet. The caller must close the result.
func NewBox(pen *confine.Pen, id ids.Container, name string, task *Task, l confine.Limits) (b *Box, err error) {
	b = &Box{
		task: task, name: name, limits: withLeastMemory(l),
		signals: make(chan syscall.Signal, 1), resized: make(chan struct{}, 1), over: make(chan struct{}), done: make(chan struct{}),
	}
	if b.docker, err = connect(); err != nil {
		return nil, err
	}
	switch task.Engine.CgroupDriver {
	case "cgroupfs":
		b.parent, b.parentPath, err = pen.NewParent(id, b.limits)
	case "systemd":
		b.slice = task.Engine.slice(cgroup.Own())
	}
	return b, err
}

// Start returns at once, and closes the two pipes when the task has ended. A failure to start is an end like any other.
func (b *Box) Start(stdout, stderr *os.File) {
	pulling, stop := context.WithCancel(context.Background())
	b.stopPull = stop
	go func() {
		defer close(b.done)
		defer stop()
		defer stdout.Close()
		defer stderr.Close()
		b.result = b.run(pulling, stdout, stderr)
	}()
}

// Wait returns once the task has ended, and all its output is in the pipes.
func (b *Box) Wait() proc.Result {
	<-b.done
	return b.result
}

// Signal has the engine signal the first process, or gives up the start. It reports whether the task has yet to end, and 0 only asks.
func (b *Box) Signal(s syscall.Signal) (found bool) {
	select {
	case <-b.done:
		return false
	default:
	}
	if s == 0 {
		return true
	}
	b.stopPull()
	select {
	case b.signals <- s:
	default: // one is waiting, and SIGKILL is sent again until it works
	}
	return true
}

// Processes returns none, since they all end with the first.
func (b *Box) Processes() []int { return nil }

// Resize takes effect at once if the box has a parent, and otherwise shortly, or once the container runs.
func (b *Box) Resize(l confine.Limits) error {
	l = withLeastMemory(l)
	b.mu.Lock()
	b.limits = l
	b.mu.Unlock()
	select {
	case b.resized <- struct{}{}:
	default:
	}
	if b.parent != nil {
		return b.parent.Resize(l)
	}
	return nil
}

func (b *Box) wanted() confine.Limits {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.limits
}

// OverLimit is closed once the container has passed its memory limit.
func (b *Box) OverLimit() <-chan struct{} { return b.over }

func (b *Box) note(seen confine.Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.usage.PeakMemory, b.usage.CPU = max(b.usage.PeakMemory, seen.PeakMemory), max(b.usage.CPU, seen.CPU)
	if seen.OverLimit && !b.usage.OverLimit {
		b.usage.OverLimit = true
		close(b.over)
	}
}

// Ref names its parent to [confine.Kill].
func (b *Box) Ref() string {
	if b.parent == nil {
		return ""
	}
	return b.parent.Ref()
}

// Close removes the Docker container, and returns what it used. It must not come between Start and the end of the task.
func (b *Box) Close() confine.Usage {
	b.closing.Do(func() {
		if b.parent != nil {
			// Some are left only if the engine has failed.
			for end := time.Now().Add(requestTime); b.parent.Signal(syscall.SIGKILL) && time.Now().Before(end); {
				time.Sleep(time.Millisecond)
			}
		}
		if b.created {
			Remove(b.name)
		}
		if b.parent != nil {
			b.note(b.parent.Close())
		}
	})
	return b.usage
}
