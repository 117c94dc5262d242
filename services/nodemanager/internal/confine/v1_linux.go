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
	memory, cpu, cpuacct, pids group
	dirs                       []string // of those, without repeats: controllers may share a hierarchy
	limits                     Limits
	squeezed                   bool // the kernel refused a limit below what is in use
	oomEvents                  *os.File
}

func newV1(own map[string]cgroup.Place, name string) (fence, error) {
	f := &v1{}
	for controller, g := range map[string]*group{"memory": &f.memory, "cpu": &f.cpu, "cpuacct": &f.cpuacct, "pids": &f.pids} {
		place, ok := own[controller]
		if !ok {
			return nil, fmt.Errorf("the %s controller is not mounted", controller)
		}
		*g = group(filepath.Join(place.Dir, name))
		f.dirs = append(f.dirs, string(*g))
	}
	slices.Sort(f.dirs)
	f.dirs = slices.Compact(f.dirs)
	for i, dir := range f.dirs {
		if err := os.Mkdir(dir, 0o755); err != nil { //nolint:gosec // runtimes read their own limits
			f.dirs = f.dirs[:i]
			f.close()
			return nil, err
		}
	}
	return f, nil
}

// start moves only the calling thread, forks, and moves it back. To move a process, the kernel takes a
// lock that waits for every core, which costs milliseconds, and the child would have run outside meanwhile.
func (f *v1) start(fork Fork) (pid int, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if syscall.Gettid() == os.Getpid() {
		// The first thread stands for the process: inside, it would bring our memory, and could be killed.
		done := make(chan struct{})
		go func() {
			defer close(done)
			pid, err = f.start(fork)
		}()
		<-done
		return pid, err
	}
	for _, dir := range f.dirs {
		if err := group(dir).set("tasks", 0); err != nil {
			return 0, err
		}
		defer group(filepath.Dir(dir)).set("tasks", 0) //nolint:errcheck // it came from there, and tryPen has made the trip
	}
	return fork(&syscall.SysProcAttr{})
}

func (f *v1) limit(l Limits) error {
	// The limit with swap may never be below the one without.
	files := []string{"memory.limit_in_bytes", "memory.memsw.limit_in_bytes"}
	if was := f.limits.Memory; was != 0 && (l.Memory == 0 || l.Memory > was) {
		slices.Reverse(files)
	}
	for _, file := range files {
		err := f.memory.set(file, orElse(l.Memory.Bytes(), "-1"))
		if errors.Is(err, syscall.ENOENT) { // swap is not counted, so it must not be used
			err = f.memory.set("memory.swappiness", 0)
		}
		if errors.Is(err, syscall.EBUSY) {
			f.squeezed = true
			return nil
		}
		if err != nil {
			return err
		}
	}
	f.limits = l
	return errors.Join(f.weigh(l.Cores), f.pids.set("pids.max", orElse(int64(l.Processes), "max")))
}

func (f *v1) weigh(cores resource.Cores) error { return f.cpu.set("cpu.shares", Shares(cores)) }

func (f *v1) signal(s syscall.Signal) bool { return f.pids.signal(s) }

func (f *v1) allProcesses() []int { return f.pids.allProcesses() }

// overLimit looks at the peak too, since the count includes kills for want of memory in the whole machine.
func (f *v1) overLimit() bool {
	limit := f.limits.Memory.Bytes()
	return f.squeezed || limit > 0 && f.memory.oomKills() > 0 && f.peak() >= limit-limit/8
}

func (f *v1) peak() int64 {
	if peak := f.memory.number("memory.memsw.max_usage_in_bytes", ""); peak > 0 {
		return peak
	}
	return f.memory.number("memory.max_usage_in_bytes", "")
}

func (f *v1) usage() Usage {
	return Usage{PeakMemory: f.peak(), CPU: time.Duration(f.cpuacct.number("cpuacct.usage", ""))}
}

func (f *v1) close() Usage {
	used := f.usage()
	if f.oomEvents != nil {
		_ = f.oomEvents.Close()
	}
	for _, dir := range f.dirs {
		group(dir).remove()
	}
	return used
}

func (f *v1) ref() string { return strings.Join(f.dirs, "\n") }
