package proc

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The watcher reads every process of the machine ten times a second, and again whenever a task ends. That is why
// this file parses /proc itself: for each process, prometheus/procfs takes twice the CPU time, and gopsutil ten times.

// OrphanReaper is no process: orphans come to the keeper, which is a subreaper.
const OrphanReaper = -1

// tick is the unit of times in /proc, on every architecture that Go supports.
const tick = 10 * time.Millisecond

// Boot returns what sets this start of the machine apart from every other.
var Boot = sync.OnceValue(func() string { return strings.TrimSpace(ReadFile("/proc/sys/kernel/random/boot_id")) })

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

// Read returns false for a process that is gone.
func Read(pid int) (Info, bool) {
	line := readProc(pid, "stat")
	fields := strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
	if len(fields) < 25 {
		return Info{}, false
	}
	field := func(n int) int64 { // numbered as in proc_pid_stat(5)
		value, _ := strconv.ParseInt(fields[n-3], 10, 64)
		return value
	}
	return Info{
		PID: pid, Parent: int(field(4)), Session: int(field(6)), StartTime: field(22), Program: field(27),
		Zombie: fields[0] == "Z" && field(20) <= 1, // one whose first thread has exited shows as a zombie too
		Size:   field(23), Resident: field(24) * int64(os.Getpagesize()),
		CPU: time.Duration(field(14)+field(15)+field(16)+field(17)) * tick,
	}, true
}

func birth(pid int) string {
	info, ok := Read(pid)
	if !ok {
		return ""
	}
	return Boot() + "+" + strconv.FormatInt(info.StartTime, 10)
}

// Environment returns a process's variables, each ended by a NUL.
func Environment(pid int) string { return readProc(pid, "environ") }

// Name returns the name of a process's program, or nothing if it is gone.
func Name(pid int) string { return strings.TrimSuffix(readProc(pid, "comm"), "\n") }

// ProportionalMemory returns the process's part of the memory that the kernel cannot simply drop.
func (p Info) ProportionalMemory() int64 {
	if bytes, ok := sumKiB(readProc(p.PID, "smaps_rollup"), "Pss_Anon:", "Pss_Shmem:", "SwapPss:"); ok {
		return bytes
	}
	bytes, _ := sumKiB(readProc(p.PID, "status"), "RssAnon:", "RssShmem:", "VmSwap:") // anyone may read these
	return bytes
}

func sumKiB(text string, keys ...string) (bytes int64, ok bool) {
	for _, key := range keys {
		_, rest, _ := strings.Cut(text, "\n"+key)
		value, _, _ := strings.Cut(rest, "kB")
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		if err != nil {
			return 0, false
		}
		bytes += n << 10
	}
	return bytes, true
}

func readProc(pid int, file string) string {
	return ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
}

// ReadFile reads a small file of the kernel, in half the system calls of os.ReadFile. It is empty for what is gone or forbidden.
func ReadFile(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text []byte
	for buffer := make([]byte, 1024); ; {
		n, _ := unix.Read(fd, buffer)
		if n <= 0 {
			return string(text)
		}
		text = append(text, buffer[:n]...)
	}
}
