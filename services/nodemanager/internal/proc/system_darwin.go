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

// All returns the ids of the processes that can be listed.
func All() []int {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // what it could read is the best there is
	pids := make([]int, len(all))
	for i := range all {
		pids[i] = int(all[i].Proc.P_pid)
	}
	return pids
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

// Environment returns a process's variables, each ended by a NUL. Here its arguments come first, in the same form.
func Environment(pid int) string {
	data, _ := unix.SysctlRaw("kern.procargs2", pid) // fails for a process that is gone, or is another user's
	return string(data)
}

// Name returns the name of a process's program, or nothing if it is gone.
func Name(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return unix.ByteSliceToString(info.Proc.P_comm[:])
}
