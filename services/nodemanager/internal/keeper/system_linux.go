package keeper

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const descriptorsDir = "/proc/self/fd"

// ownProgram is this very version, even once an upgrade has replaced its file.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

// shortPath fits the address of a socket, however deep the folder is.
func shortPath(dir *os.File, name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)
}

// becomeKeeper makes orphans of containers this process's children, where the watcher finds them.
func becomeKeeper() error {
	_ = os.WriteFile("/proc/self/comm", []byte(programName), 0) // it only names the keeper in process lists
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// reapPause is the least time between two looks for orphans. The end of every task sends the signal, and most leave none.
const reapPause = 20 * time.Millisecond

// reapOrphans must run on the first thread. The kernel gives orphans to that one, and since it starts no
// process, its children are none that others wait for. No thread of a keeper may end: its children would come here too.
func reapOrphans() {
	exited := make(chan os.Signal, 1)
	signal.Notify(exited, syscall.SIGCHLD)
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG|unix.WNOTHREAD, nil); pid <= 0 {
			<-exited
			sleepUnsignalled(reapPause)
		}
	}
}

// sleepUnsignalled has the kernel drop SIGCHLD meanwhile, which is its default. With signal.Stop the runtime would still be
// woken for each, and with signal.Ignore the kernel would drop exit statuses too.
func sleepUnsignalled(d time.Duration) {
	const setBytes = 8
	var standard, runtimes [8]uint64 // room for a struct sigaction, which is the default if it is zero
	swap := func(to, from *[8]uint64) bool {
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGCHLD), uintptr(unsafe.Pointer(to)), uintptr(unsafe.Pointer(from)), setBytes, 0, 0) //nolint:gosec // package unix lacks this call
		return errno == 0
	}
	if swap(&standard, &runtimes) {
		defer swap(&runtimes, nil)
	}
	time.Sleep(d)
}
