package proc

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func (p *Process) askForFD(sys *syscall.SysProcAttr) { sys.PidFD = &p.pidfd }

// awaitExit waits in the runtime's poller, where wait4 would hold a thread for each task. If the
// kernel is too old for that it returns early, and wait4 does the waiting.
func (p *Process) awaitExit() {
	if p.pidfd < 0 {
		return
	}
	_ = syscall.SetNonblock(p.pidfd, true)
	file := os.NewFile(uintptr(p.pidfd), "pidfd")
	defer file.Close()
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Read(func(fd uintptr) bool {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready > 0 || err != nil
		})
	}
}

// peakMemory cannot tell a small figure from this process's own. A child shares its parent's memory
// until exec, and the kernel counts the peak of that memory as the child's.
func peakMemory(usage *syscall.Rusage) (bytes int64, own bool) {
	parent, ok := sumKiB(ReadFile("/proc/self/status"), "VmHWM:")
	peak := int64(usage.Maxrss) << 10         //nolint:unconvert // it has 32 bits on some machines
	return peak, ok && peak > parent+parent/8 // the kernel's counters are approximate
}
