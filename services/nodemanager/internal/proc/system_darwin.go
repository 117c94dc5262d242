package proc

import (
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A session is a group that also has no terminal, from which a task could read or be signalled.
func (*Process) sysAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// awaitExit leaves the waiting to wait4.
func (*Process) awaitExit() {}

func peakMemory(usage *syscall.Rusage) int64 { return usage.Maxrss }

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
