package account

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// firstPlain is the least id of a person's account, as login.defs has it.
const firstPlain = 1000

// impersonate changes the identity of one thread, which then ends. The calls of package unix used here
// act on that thread alone, unlike those of package syscall.
func (a Account) impersonate(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // the first thread never ends, and stands for the process
			defer runtime.UnlockOSThread()
			done <- a.impersonate(f)
			return
		}
		if err := a.become(); err != nil {
			done <- fmt.Errorf("take the rights of %s: %w", a.Name, err)
			return
		}
		done <- f()
	}()
	return <-done
}

func (a Account) become() error {
	groups := make([]int, len(a.Groups))
	for i, group := range a.Groups {
		groups[i] = int(group)
	}
	if err := unix.Setgroups(groups); err != nil {
		return err
	}
	// The ids for files alone would leave it root's other powers, such as to pass a quota or to enter any process's
	// folders in /proc. The real and saved ids stay, so that the account cannot signal it.
	const same = ^uintptr(0)
	_, _, _ = unix.RawSyscall(unix.SYS_SETRESGID, same, uintptr(a.GID), same)
	_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, same, uintptr(a.UID), same)
	if unix.Getegid() != int(a.GID) || unix.Geteuid() != int(a.UID) {
		return unix.EPERM
	}
	return nil
}
