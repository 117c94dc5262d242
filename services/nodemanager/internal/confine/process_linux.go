package confine

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// orphanage is no process: orphans come to this one, which is a subreaper.
const orphanage = -1

// tick is the unit of times in /proc, on every architecture that Go supports.
const tick = 10 * time.Millisecond

func readProcess(pid int) (process, bool) {
	line := readProc(pid, "stat")
	fields := strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
	if len(fields) < 25 {
		return process{}, false
	}
	field := func(n int) int64 { // numbered as in proc_pid_stat(5)
		value, _ := strconv.ParseInt(fields[n-3], 10, 64)
		return value
	}
	return process{
		pid: pid, parent: int(field(4)), session: int(field(6)), birth: field(22), program: field(27),
		ended: fields[0] == "Z" && field(20) <= 1, // one whose first thread has exited shows as a zombie too
		size:  field(23), resident: field(24) * int64(os.Getpagesize()),
		cpu: time.Duration(field(14)+field(15)+field(16)+field(17)) * tick,
	}, true
}

// share returns the process's part of the memory that the kernel cannot simply drop.
func share(p process) int64 {
	if bytes, ok := sumKiB(readProc(p.pid, "smaps_rollup"), "Pss_Anon:", "Pss_Shmem:", "SwapPss:"); ok {
		return bytes
	}
	bytes, _ := sumKiB(readProc(p.pid, "status"), "RssAnon:", "RssShmem:", "VmSwap:") // anyone may read these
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
	return readSmall("/proc/" + strconv.Itoa(pid) + "/" + file)
}

// readSmall takes half the system calls of os.ReadFile. It is empty for what is gone or forbidden.
func readSmall(path string) string {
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
