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

// leafName is the cgroup of the node's own processes, beside its groups. systemd's DelegateSubgroup can make it.
const leafName = "weft-node"

// unitCgroup returns the cgroup that a process in own was started in, before any move into the leaf.
func unitCgroup(own string) cgroupDir { return cgroupDir(strings.TrimSuffix(own, "/"+leafName)) }

// delegate returns the cgroup beneath which groups get their controllers. Such a cgroup may hold no
// process, so this one and its parent, the manager, move into a leaf. Nobody else's process is moved.
func delegate(own string) (string, error) {
	if own == "" {
		return "", errors.New("they are not mounted")
	}
	base := unitCgroup(own)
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
	cgroupDir
	peakSeen int64 // the most memory at any poll, for kernels before 5.19, which keep no peak
}

func newV2(dir string) (backend, error) {
	return &v2{cgroupDir: cgroupDir(dir)}, os.Mkdir(dir, 0o755) //nolint:gosec // runtimes read their own limits
}

func (b *v2) start(fork Fork) (int, error) {
	fd, err := unix.Open(string(b.cgroupDir), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("open %s: %w", b.cgroupDir, err)
	}
	defer unix.Close(fd)
	return fork(&syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: fd})
}

func (b *v2) limit(l Limits) error {
	// Swap has a limit of its own here, so the only way to bound the sum is to allow none.
	if l.Memory != 0 {
		if err := b.set("memory.swap.max", 0); err != nil && !errors.Is(err, syscall.ENOENT) {
			return err
		}
		// If the kernel killed only the largest process, a script would go on to its next step.
		if err := b.set("memory.oom.group", 1); err != nil {
			return err
		}
	}
	return errors.Join(
		b.set("memory.max", limitValue(l.Memory.Bytes(), "max")),
		b.setWeight(l.Cores),
		b.set("pids.max", limitValue(int64(l.Processes), "max")))
}

func (b *v2) setWeight(cores resource.Cores) error { return b.set("cpu.weight", Weight(cores)) }

func (b *v2) signal(s syscall.Signal) bool {
	found := b.cgroupDir.signal(s)
	if found && s == syscall.SIGKILL {
		_ = b.set("cgroup.kill", 1) // no fork outruns it, but kernels before 5.14 lack it
	}
	return found
}

// overLimit needs both counts: oom_kill alone includes kills for want of memory in the whole machine.
// Only the local count of oom leaves out the limits of cgroups that a task has made beneath its group.
func (b *v2) overLimit() bool {
	b.peakSeen = max(b.peakSeen, b.number("memory.current", ""))
	return b.number("memory.events", "oom_kill") > 0 && b.number("memory.events.local", "oom") > 0
}

func (b *v2) close() Usage {
	defer b.remove()
	return b.usage()
}

func (b *v2) usage() Usage {
	return Usage{
		PeakMemory: max(b.peakSeen, b.number("memory.peak", "")),
		CPU:        time.Duration(b.number("cpu.stat", "usage_usec")) * time.Microsecond,
	}
}

func (b *v2) ref() string { return string(b.cgroupDir) }
