package keeper

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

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

// reapOrphans must run on the first thread. The kernel gives orphans to that one, and since it starts no
// process, its children are none that others wait for. No thread of a keeper may end: its children would come here too.
func reapOrphans() {
	exited := make(chan os.Signal, 1)
	signal.Notify(exited, syscall.SIGCHLD)
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG|unix.WNOTHREAD, nil); pid <= 0 {
			<-exited
		}
	}
}
