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
	// These two never fail. They return the id that was in force, so a second call tells whether the first worked.
	var gid, uid int
	for range 2 {
		gid, _ = unix.SetfsgidRetGid(int(a.GID))
		uid, _ = unix.SetfsuidRetUid(int(a.UID))
	}
	if gid != int(a.GID) || uid != int(a.UID) {
		return unix.EPERM
	}
	return nil
}
