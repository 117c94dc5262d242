package files

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// openPlain opens a file by its ordinary path. A thread with an account's rights to files is still the manager to
// /proc, whose links would lead it past closed folders, to whatever the manager or any task has open. So links are
// followed only as text, and the kernel follows none.
func openPlain(name string) (*os.File, error) {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, err
	}
	fd, parts := unix.AT_FDCWD, strings.Split(name, "/")
	parts[0] = "/"
	for i, part := range parts {
		flags := unix.O_PATH | unix.O_DIRECTORY
		if i == len(parts)-1 {
			flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
		}
		next, err := unix.Openat(fd, part, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if i > 0 {
			_ = unix.Close(fd) // nothing was written
		}
		fd = next
		if err != nil {
			return nil, err
		}
	}
	file := os.NewFile(uintptr(fd), name)
	var system unix.Statfs_t
	if err = unix.Fstatfs(fd, &system); err == nil && (system.Type == unix.PROC_SUPER_MAGIC || system.Type == unix.SYSFS_MAGIC) {
		err = errors.New("it is one of the kernel's files; let the task read it itself")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// ChangeTime returns when a file was last changed in any way, in nanoseconds. No program can set it.
func ChangeTime(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }
