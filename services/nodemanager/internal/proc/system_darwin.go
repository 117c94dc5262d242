package proc

import (
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func (*Process) askForFD(*syscall.SysProcAttr) {}

// awaitExit leaves the waiting to wait4.
func (*Process) awaitExit() {}

func peakMemory(usage *syscall.Rusage) (bytes int64, own bool) { return usage.Maxrss, true }

// Boot returns what sets this start of the machine apart from every other.
func Boot() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // if it is empty, every start counts as another
	return id
}

func allProcesses() ([]int, error) {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	pids := make([]int, len(all))
	for i := range all {
		pids[i] = int(all[i].Proc.P_pid)
	}
	return pids, err
}

func running(pid int) bool {
	const zombie = 5 // SZOMB in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_stat != zombie
}

func birth(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return strconv.FormatInt(info.Proc.P_starttime.Nano(), 10)
}

// environment returns the arguments too, each ended by a NUL as the variables are.
func environment(pid int) string {
	data, _ := unix.SysctlRaw("kern.procargs2", pid) // fails for a process that is gone, or is another user's
	return string(data)
}
