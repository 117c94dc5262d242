package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/shared/resource"
)

// leafName is the cgroup of the node's own processes, beside its boxes. systemd's DelegateSubgroup can make it.
const leafName = "weft-node"

// unitGroup returns the cgroup that a process in own was started in, before any move into the leaf.
func unitGroup(own string) group { return group(strings.TrimSuffix(own, "/"+leafName)) }

// delegate returns the cgroup beneath which boxes get their controllers. Such a cgroup may hold no
// process, so this one and its parent, the manager, move into a leaf. Nobody else's process is moved.
func delegate(own string) (string, error) {
	if own == "" {
		return "", errors.New("they are not mounted")
	}
	base := unitGroup(own)
	for _, controller := range []string{"memory", "cpu", "pids"} {
		if !slices.Contains(base.words("cgroup.controllers"), controller) {
			return "", fmt.Errorf("%s is not given the %s controller", base, controller)
		}
	}
	enable := func() error { return base.set("cgroup.subtree_control", "+memory +cpu +pids") }
	if err := enable(); !errors.Is(err, syscall.EBUSY) {
		return string(base), err
	}
	others := base.processes()
	if slices.ContainsFunc(others, func(pid int) bool { return pid != os.Getppid() }) {
		return "", fmt.Errorf("other programs share %s; give the node a cgroup of its own, as systemd does with Delegate=yes", base)
	}
	leaf := base + "/" + leafName
	if err := os.Mkdir(string(leaf), 0o755); err != nil && !errors.Is(err, fs.ErrExist) { //nolint:gosec // runtimes read their own limits
		return "", err
	}
	for _, pid := range append(others, os.Getpid()) {
		if err := leaf.set("cgroup.procs", pid); err != nil {
			return "", err
		}
	}
	return string(base), enable()
}

// v2 is a cgroup of the unified hierarchy.
type v2 struct {
	group
	seen int64 // the most memory at any look, for kernels before 5.19, which keep no peak
}

func newV2(dir string) (fence, error) {
	return &v2{group: group(dir)}, os.Mkdir(dir, 0o755) //nolint:gosec // runtimes read their own limits
}

func (f *v2) start(fork Fork) (int, error) {
	fd, err := unix.Open(string(f.group), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("open %s: %w", f.group, err)
	}
	defer unix.Close(fd)
	return fork(&syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: fd})
}

func (f *v2) limit(l Limits) error {
	// Swap has a limit of its own here, so the only way to bound the sum is to allow none.
	if l.Memory != 0 {
		if err := f.set("memory.swap.max", 0); err != nil && !errors.Is(err, syscall.ENOENT) {
			return err
		}
		// If the kernel killed only the largest process, a script would go on to its next step.
		if err := f.set("memory.oom.group", 1); err != nil {
			return err
		}
	}
	return errors.Join(
		f.set("memory.max", orElse(l.Memory.Bytes(), "max")),
		f.weigh(l.Cores),
		f.set("pids.max", orElse(int64(l.Processes), "max")))
}

func (f *v2) weigh(cores resource.Cores) error { return f.set("cpu.weight", Weight(cores)) }

func (f *v2) signal(s syscall.Signal) bool {
	found := f.group.signal(s)
	if found && s == syscall.SIGKILL {
		_ = f.set("cgroup.kill", 1) // no fork outruns it, but kernels before 5.14 lack it
	}
	return found
}

// overLimit needs both counts: oom_kill alone includes kills for want of memory in the whole machine.
// Only the local count of oom leaves out the limits of cgroups that a task has made beneath its box.
func (f *v2) overLimit() bool {
	f.seen = max(f.seen, f.number("memory.current", ""))
	return f.number("memory.events", "oom_kill") > 0 && f.number("memory.events.local", "oom") > 0
}

func (f *v2) close() Usage {
	defer f.remove()
	return f.usage()
}

func (f *v2) usage() Usage {
	return Usage{
		PeakMemory: max(f.seen, f.number("memory.peak", "")),
		CPU:        time.Duration(f.number("cpu.stat", "usage_usec")) * time.Microsecond,
	}
}

func (f *v2) ref() string { return string(f.group) }
