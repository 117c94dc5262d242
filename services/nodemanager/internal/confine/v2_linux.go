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

	limits     Limits
	files      openFiles
	peakReset  bool          // only the file through which that was done shows the new peak
	earlierCPU time.Duration // of the tasks before this one
	killed     bool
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
	b.limits = l
	// Swap has a limit of its own here, so the only way to bound the sum is to allow none.
	if l.Memory != 0 {
		if err := b.files.set(b.cgroupDir, "memory.swap.max", 0); err != nil && !errors.Is(err, syscall.ENOENT) {
			return err
		}
		// If the kernel killed only the largest process, a script would go on to its next step.
		if err := b.files.set(b.cgroupDir, "memory.oom.group", 1); err != nil {
			return err
		}
	}
	return errors.Join(
		b.files.set(b.cgroupDir, "memory.max", limitValue(l.Memory.Bytes(), "max")),
		b.setWeight(l.Cores),
		b.files.set(b.cgroupDir, "pids.max", limitValue(int64(l.Processes), "max")))
}

func (b *v2) setWeight(cores resource.Cores) error {
	return b.files.set(b.cgroupDir, "cpu.weight", Weight(cores))
}

func (b *v2) signal(s syscall.Signal) bool {
	found := !b.files.isEmpty(b.cgroupDir) && b.cgroupDir.signal(s)
	if found && s == syscall.SIGKILL {
		b.killed = true
		_ = b.files.set(b.cgroupDir, "cgroup.kill", 1) // no fork outruns it, but kernels before 5.14 lack it
	}
	return found
}

// overLimit needs both counts: oom_kill alone includes kills for want of memory in the whole machine.
// Only the local count of oom leaves out the limits of cgroups that a task has made beneath its group.
func (b *v2) overLimit() bool {
	b.peakSeen = max(b.peakSeen, b.files.number(b.cgroupDir, "memory.current", ""))
	return b.files.number(b.cgroupDir, "memory.events", "oom_kill") > 0 && b.files.number(b.cgroupDir, "memory.events.local", "oom") > 0
}

func (b *v2) close() Usage {
	defer b.remove()
	defer b.files.close()
	return b.usage()
}

func (b *v2) peakFile() openFile {
	if b.peakReset {
		return openFile{b.cgroupDir, "memory.peak", unix.O_RDWR}
	}
	return openFile{b.cgroupDir, "memory.peak", unix.O_RDONLY}
}

func (b *v2) usage() Usage {
	peak, _ := b.files.read(b.peakFile(), "")
	return Usage{
		PeakMemory: max(b.peakSeen, peak),
		CPU:        time.Duration(b.files.number(b.cgroupDir, "cpu.stat", "usage_usec"))*time.Microsecond - b.earlierCPU,
	}
}

// reset fails before Linux 6.12, where memory.peak cannot be written.
func (b *v2) reset() (Usage, bool) {
	if b.files == nil {
		b.files = openFiles{}
	}
	used := b.usage()
	b.earlierCPU += used.CPU
	// Some kernels kill whatever is cloned into a cgroup whose cgroup.kill was ever written.
	if b.killed || len(b.files.children(b.cgroupDir)) > 0 || !b.files.isEmpty(b.cgroupDir) ||
		b.files.number(b.cgroupDir, "memory.events", "oom")+b.files.number(b.cgroupDir, "memory.events", "oom_kill") > 0 {
		return used, false
	}
	b.peakSeen, b.peakReset = 0, true
	if b.files.write(b.peakFile(), "reset") != nil {
		return used, false
	}
	left, _ := b.files.read(b.peakFile(), "")
	return used, b.files.holdsLittle(b.cgroupDir, left, b.limits)
}

func (b *v2) ref() string { return string(b.cgroupDir) }
