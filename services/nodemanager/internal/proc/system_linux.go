package proc

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func (p *Process) askForFD(sys *syscall.SysProcAttr) { sys.PidFD = &p.pidfd }

// awaitExit waits in the runtime's poller, where wait4 would hold a thread for each task. If the
// kernel is too old for that it returns early, and wait4 does the waiting.
func (p *Process) awaitExit(deadline time.Time) bool {
	if p.pidfd < 0 {
		return false
	}
	if p.exit == nil {
		_, _ = unix.FcntlInt(uintptr(p.pidfd), unix.F_SETFL, unix.O_NONBLOCK)
		p.exit = os.NewFile(uintptr(p.pidfd), "pidfd")
	}
	if conn, err := p.exit.SyscallConn(); err == nil && p.exit.SetReadDeadline(deadline) == nil {
		_ = conn.Read(func(fd uintptr) bool {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			p.exited = ready > 0
			return p.exited || err != nil
		})
	}
	return p.exited
}

func peakMemory(usage *syscall.Rusage) int64 {
	return int64(usage.Maxrss) << 10 //nolint:unconvert // it has 32 bits on some machines
}

// OwnPeak is false if PeakMemory may be this process's, and is only a bound. A child shares its parent's memory
// until exec, and the kernel counts the peak of that memory as the child's.
func (r Result) OwnPeak() bool {
	parent, ok := sumKiB(ReadFile("/proc/self/status"), "VmHWM:")
	return ok && r.PeakMemory > parent+parent/8 // the kernel's counters are approximate
}

// HasOrphans is false only if the first thread, to which the kernel gives a subreaper's orphans, surely has no child.
func HasOrphans() bool {
	fd, err := unix.Open("/proc/self/task/"+strconv.Itoa(os.Getpid())+"/children", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return true
	}
	defer unix.Close(fd)
	var first [1]byte
	n, _ := unix.Read(fd, first[:])
	return n != 0
}
