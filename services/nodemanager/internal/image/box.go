package image

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/internal/retry"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
)

const (
	// requestTime bounds each request to an engine that hangs.
	requestTime = 30 * time.Second

	// lookPause is how often a running container is measured. Its cgroups go when it ends.
	lookPause = 100 * time.Millisecond

	// leastMemory is Docker's own least limit, in bytes.
	leastMemory = 6 << 20
)

// Box is a [confine.Box] for a task in Docker, whose processes are the engine's children and not ours.
type Box struct {
	*confine.Box // holds the client, with no limits
	name         string
	over         chan struct{}
	stop         context.CancelFunc
	watching     sync.WaitGroup
	closing      sync.Once

	mu     sync.Mutex
	limits confine.Limits
	usage  confine.Usage
}

// NewBox takes over an empty box that has no limits. The caller must close the result.
func NewBox(client *confine.Box, name string, l confine.Limits) *Box {
	ctx, stop := context.WithCancel(context.Background())
	b := &Box{Box: client, name: name, over: make(chan struct{}), stop: stop, limits: l}
	b.watching.Go(func() { b.watch(ctx, l) })
	return b
}

// Command completes what [Task.Command] returned.
func (b *Box) Command(args []string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Concat(args[:2], []string{"--name=" + b.name}, limitFlags(b.limits), args[2:])
}

func limitFlags(l confine.Limits) (flags []string) {
	if l.Memory > 0 {
		limit := strconv.FormatInt(max(l.Memory.Bytes(), leastMemory), 10)
		flags = append(flags, "--memory="+limit, "--memory-swap="+limit)
	}
	if l.Processes > 0 {
		flags = append(flags, "--pids-limit="+strconv.Itoa(l.Processes))
	}
	return append(flags, "--cpu-shares="+strconv.FormatInt(confine.Shares(l.Cores), 10))
}

// watch measures the container once its image is pulled and it runs, and keeps its limits up to date.
func (b *Box) watch(ctx context.Context, applied confine.Limits) {
	for pid, pause := 0, lookPause; retry.Pause(ctx, pause) == nil; {
		if pid == 0 {
			if pid, _ = strconv.Atoi(b.inspect("Pid")); pid == 0 {
				pause = min(pause+lookPause, 10*lookPause)
				continue
			}
			pause = lookPause
		}
		b.mu.Lock()
		wanted := b.limits
		b.mu.Unlock()
		if wanted != applied {
			if _, err := docker(slices.Concat([]string{"update"}, limitFlags(wanted), []string{b.name})...); err == nil {
				applied = wanted
			} else if pause = 10 * lookPause; confine.Measure(pid, applied.Memory).PeakMemory > wanted.Memory.Bytes() && wanted.Memory < applied.Memory {
				b.note(confine.Usage{OverLimit: true}) // the kernel refuses a limit below what is in use
			}
		}
		b.note(confine.Measure(pid, applied.Memory))
	}
}

func (b *Box) note(seen confine.Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.usage.PeakMemory, b.usage.CPU = max(b.usage.PeakMemory, seen.PeakMemory), max(b.usage.CPU, seen.CPU)
	if seen.OverLimit && !b.usage.OverLimit {
		b.usage.OverLimit = true
		close(b.over)
	}
}

// inspect is empty for a container that does not exist.
func (b *Box) inspect(field string) string {
	value, _ := docker("container", "inspect", "--format={{.State."+field+"}}", b.name)
	return value
}

// Resize takes effect shortly, or once the container runs.
func (b *Box) Resize(l confine.Limits) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limits = l
	return nil
}

// Signal signals the client, which passes on all but SIGKILL.
func (b *Box) Signal(s syscall.Signal) (found bool) {
	if s == syscall.SIGKILL && b.Box.Signal(0) {
		_, _ = docker("kill", b.name) // it may not have started, or have ended
	}
	return b.Box.Signal(s)
}

// OverLimit is closed once the container has passed its memory limit.
func (b *Box) OverLimit() <-chan struct{} { return b.over }

// Close removes the Docker container, which ends it if the client has died without it.
func (b *Box) Close() confine.Usage {
	b.closing.Do(b.close)
	return b.usage
}

func (b *Box) close() {
	b.stop()
	b.watching.Wait()
	if b.inspect("OOMKilled") == "true" {
		b.note(confine.Usage{OverLimit: true, PeakMemory: b.limits.Memory.Bytes()})
	}
	Remove(b.name)
	b.Box.Close()
}

// Remove ends and removes a Docker container, if there is one by that name. It asks again for a while
// if the engine does not answer, as when that is being restarted.
func Remove(name string) {
	for end := time.Now().Add(requestTime); time.Now().Before(end); time.Sleep(time.Second) {
		if _, err := docker("rm", "--force", "--volumes", name); err == nil || strings.Contains(err.Error(), "No such container") {
			return
		}
	}
}

// Check reports why this process cannot use Docker, if it cannot.
func Check() error {
	_, err := docker("version")
	return err
}

func docker(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTime)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("docker %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(bytes.TrimSpace(out)), nil
}
