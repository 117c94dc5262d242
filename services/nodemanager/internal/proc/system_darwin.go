package proc

import (
	"syscall"
)

func (*Process) askForFD(*syscall.SysProcAttr) {}

// awaitExit leaves the waiting to wait4.
func (*Process) awaitExit() {}

func peakMemory(usage *syscall.Rusage) (bytes int64, own bool) { return usage.Maxrss, true }
