package account

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// firstRegularID is the least id of a person's account, as login.defs has it.
const firstRegularID = 1000

// sameID leaves an id as it is.
const sameID = ^uintptr(0)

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

func (a Account) borrowThread(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if unix.Gettid() == os.Getpid() { // the first thread stands for the process
		return a.impersonate(f)
	}
	var result error
	if err := a.OnThisThread(func() { result = f() }); err != nil {
		return err
	}
	return result
}

// OnThisThread calls f with no more rights to files than the account has, and then takes back root's. It is for a goroutine
// that is locked to a thread that must not end.
func (a Account) OnThisThread(f func()) error {
	own := Account{UID: uint32(unix.Geteuid()), GID: uint32(unix.Getegid())}
	groups, err := unix.Getgroups()
	if err != nil {
		return err
	}
	defer func() {
		_, _, uidErr := unix.RawSyscall(unix.SYS_SETRESUID, sameID, uintptr(own.UID), sameID)
		_, _, gidErr := unix.RawSyscall(unix.SYS_SETRESGID, sameID, uintptr(own.GID), sameID)
		if uidErr != 0 || gidErr != 0 { // the kernel always allows a return to the saved ids
			panic("a thread could not take back its rights")
		}
		_ = unix.Setgroups(groups) // it fails only where it has failed to change them
	}()
	if err := a.become(); err != nil {
		return fmt.Errorf("take the rights of %s: %w", a.Name, err)
	}
	f()
	return nil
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
	_, _, _ = unix.RawSyscall(unix.SYS_SETRESGID, sameID, uintptr(a.GID), sameID)
	_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, sameID, uintptr(a.UID), sameID)
	if unix.Getegid() != int(a.GID) || unix.Geteuid() != int(a.UID) {
		return unix.EPERM
	}
	return nil
}
