package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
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
	var parent int64
	_, rest, _ := strings.Cut(readProc("self/status"), "VmHWM:")
	_, err := fmt.Sscan(rest, &parent)
	peak := int64(usage.Maxrss)                             //nolint:unconvert // it has 32 bits on some machines
	return peak << 10, err == nil && peak > parent+parent/8 // the kernel's counters are approximate
}

// All returns the ids of the processes that can be listed.
func All() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // what it could read is the best there is
	for _, name := range names {
		if name[0] <= '9' {
			pid, _ := strconv.Atoi(name)
			pids = append(pids, pid)
		}
	}
	return pids
}

// Fields of /proc/PID/stat, counted from the one after the program's name.
const (
	statState   = 0
	statThreads = 17
	statStart   = 19
)

func stat(pid int) (fields []string, ok bool) {
	line := readProc(strconv.Itoa(pid) + "/stat")
	fields = strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
	return fields, len(fields) > statStart
}

// running looks at threads too: a process whose first thread has exited shows as a zombie.
func running(pid int) bool {
	fields, ok := stat(pid)
	return ok && (fields[statState] != "Z" || fields[statThreads] != "1")
}

// Boot returns what sets this start of the machine apart from every other.
var Boot = sync.OnceValue(func() string { return strings.TrimSpace(readProc("sys/kernel/random/boot_id")) })

func birth(pid int) string {
	fields, ok := stat(pid)
	if !ok {
		return ""
	}
	return Boot() + "+" + fields[statStart]
}

// Environment returns a process's variables, each ended by a NUL.
func Environment(pid int) string { return readProc(strconv.Itoa(pid) + "/environ") }

// readProc returns nothing for a process that is gone, or is another user's.
func readProc(name string) string {
	data, _ := os.ReadFile("/proc/" + name)
	return string(data)
}

// Name returns the name of a process's program, or nothing if it is gone.
func Name(pid int) string { return strings.TrimSuffix(readProc(strconv.Itoa(pid)+"/comm"), "\n") }
