package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/shared/resource"
)

// v1 is a cgroup in each hierarchy of cgroups v1.
type v1 struct {
	memory, cpu, cpuacct, pids cgroupDir
	dirs                       []string // of those, without repeats: controllers may share a hierarchy
	limits                     Limits
	limitRefused               bool // the kernel refused a limit below what is in use
	oomEvents                  *os.File
	files                      openFiles
	earlierCPU                 time.Duration // of the tasks before this one
}

func newV1(own map[string]cgroup.Place, name string) (backend, error) {
	b := &v1{}
	for controller, g := range map[string]*cgroupDir{"memory": &b.memory, "cpu": &b.cpu, "cpuacct": &b.cpuacct, "pids": &b.pids} {
		place, ok := own[controller]
		if !ok {
			return nil, fmt.Errorf("the %s controller is not mounted", controller)
		}
		*g = cgroupDir(filepath.Join(place.Dir, name))
		b.dirs = append(b.dirs, string(*g))
	}
	slices.Sort(b.dirs)
	b.dirs = slices.Compact(b.dirs)
	for i, dir := range b.dirs {
		if err := os.Mkdir(dir, 0o755); err != nil { //nolint:gosec // runtimes read their own limits
			b.dirs = b.dirs[:i]
			b.close()
			return nil, err
		}
	}
	return b, nil
}

// start moves only the calling thread, forks, and moves it back. To move a process, the kernel takes a
// lock that waits for every core, which costs milliseconds, and the child would have run outside meanwhile.
func (b *v1) start(fork Fork) (pid int, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if syscall.Gettid() == os.Getpid() {
		// The first thread stands for the process: inside, it would bring our memory, and could be killed.
		done := make(chan struct{})
		go func() {
			defer close(done)
			pid, err = b.start(fork)
		}()
		<-done
		return pid, err
	}
	for _, dir := range b.dirs {
		if err := b.files.set(cgroupDir(dir), "tasks", 0); err != nil {
			return 0, err
		}
		defer b.files.set(cgroupDir(filepath.Dir(dir)), "tasks", 0) //nolint:errcheck // it came from there, and newTestedManager has tried it
	}
	return fork(&syscall.SysProcAttr{})
}

func (b *v1) limit(l Limits) error {
	// The limit with swap may never be below the one without.
	files := []string{"memory.limit_in_bytes", "memory.memsw.limit_in_bytes"}
	if was := b.limits.Memory; was != 0 && (l.Memory == 0 || l.Memory > was) {
		slices.Reverse(files)
	}
	for _, file := range files {
		err := b.files.set(b.memory, file, limitValue(l.Memory.Bytes(), "-1"))
		if errors.Is(err, syscall.ENOENT) { // swap is not counted, so it must not be used
			err = b.files.set(b.memory, "memory.swappiness", 0)
		}
		if errors.Is(err, syscall.EBUSY) {
			b.limitRefused = true
			return nil
		}
		if err != nil {
			return err
		}
	}
	b.limits = l
	return errors.Join(b.setWeight(l.Cores), b.files.set(b.pids, "pids.max", limitValue(int64(l.Processes), "max")))
}

func (b *v1) setWeight(cores resource.Cores) error {
	return b.files.set(b.cpu, "cpu.shares", Shares(cores))
}

func (b *v1) signal(s syscall.Signal) bool { return !b.files.isEmpty(b.pids) && b.pids.signal(s) }

func (b *v1) allProcesses() []int { return b.pids.allProcesses() }

// overLimit looks at the peak too, since the count includes kills for want of memory in the whole machine.
func (b *v1) overLimit() bool {
	limit := b.limits.Memory.Bytes()
	return b.limitRefused || limit > 0 && b.files.oomKills(b.memory) > 0 && b.peak() >= limit-limit/8
}

func (b *v1) peak() int64 {
	if peak := b.files.number(b.memory, "memory.memsw.max_usage_in_bytes", ""); peak > 0 {
		return peak
	}
	return b.files.number(b.memory, "memory.max_usage_in_bytes", "")
}

func (b *v1) usage() Usage {
	return Usage{PeakMemory: b.peak(), CPU: time.Duration(b.files.number(b.cpuacct, "cpuacct.usage", "")) - b.earlierCPU}
}

func (b *v1) reset() (Usage, bool) {
	if b.files == nil {
		b.files = openFiles{}
	}
	used := b.usage()
	b.earlierCPU += used.CPU
	nested := slices.ContainsFunc(b.dirs, func(dir string) bool { return len(b.files.children(cgroupDir(dir))) > 0 })
	if nested || !b.files.isEmpty(b.pids) || b.files.number(b.memory, "memory.oom_control", "oom_kill") > 0 {
		return used, false
	}
	// A write sets each peak to what is in use.
	if err := b.files.set(b.memory, "memory.memsw.max_usage_in_bytes", 0); err != nil && !errors.Is(err, syscall.ENOENT) {
		return used, false
	}
	return used, b.files.set(b.memory, "memory.max_usage_in_bytes", 0) == nil && b.files.holdsLittle(b.memory, b.peak(), b.limits)
}

func (b *v1) close() Usage {
	used := b.usage()
	b.files.close()
	if b.oomEvents != nil {
		_ = b.oomEvents.Close()
	}
	for _, dir := range b.dirs {
		cgroupDir(dir).remove()
	}
	return used
}

func (b *v1) ref() string { return strings.Join(b.dirs, "\n") }
