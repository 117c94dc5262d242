package proc

import (
	"strconv"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// OrphanReaper is launchd, since macOS has no subreapers.
const OrphanReaper = 1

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

// Read returns false for a process that is gone.
func Read(pid int) (Info, bool) {
	const zombie = 5 // SZOMB in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Info{}, false
	}
	p := Info{PID: pid, Parent: int(info.Eproc.Ppid), StartTime: info.Proc.P_starttime.Nano(), Zombie: info.Proc.P_stat == zombie}
	p.Session, _ = unix.Getsid(pid) // a zombie has none
	details := ps.Process{Pid: int32(pid)}
	if memory, err := details.MemoryInfo(); err == nil {
		p.Size, p.Resident = int64(memory.VMS), int64(memory.RSS)
	}
	if times, err := details.Times(); err == nil {
		p.CPU = time.Duration((times.User + times.System) * float64(time.Second))
	}
	return p, true
}

// ProportionalMemory cannot tell shared pages from others here.
func (p Info) ProportionalMemory() int64 { return p.Resident }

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
