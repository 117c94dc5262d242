package confine

import (
	"time"

	ps "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// orphanage is launchd, since macOS has no subreapers.
const orphanage = 1

func readProcess(pid int) (process, bool) {
	const zombie = 5 // SZOMB in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	p := process{pid: pid, parent: int(info.Eproc.Ppid), birth: info.Proc.P_starttime.Nano(), ended: info.Proc.P_stat == zombie}
	p.session, _ = unix.Getsid(pid) // a zombie has none
	details := ps.Process{Pid: int32(pid)}
	if memory, err := details.MemoryInfo(); err == nil {
		p.size, p.resident = int64(memory.VMS), int64(memory.RSS)
	}
	if times, err := details.Times(); err == nil {
		p.cpu = time.Duration((times.User + times.System) * float64(time.Second))
	}
	return p, true
}

// share cannot tell shared pages from others here.
func share(p process) int64 { return p.resident }
