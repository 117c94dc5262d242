package proc

import (
	"syscall"
	"time"
)

func (*Process) askForFD(*syscall.SysProcAttr) {}

// awaitExit leaves the waiting to wait4.
func (*Process) awaitExit(time.Time) bool { return false }

func peakMemory(usage *syscall.Rusage) int64 { return usage.Maxrss }

// OwnPeak is true, since PeakMemory is never the parent's.
func (Result) OwnPeak() bool { return true }

// HasOrphans is true, since macOS cannot rule them out.
func HasOrphans() bool { return true }
