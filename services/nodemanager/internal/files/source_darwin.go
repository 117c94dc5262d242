package files

import (
	"os"
	"syscall"
)

// openPlain needs no care, since on macOS every task has the manager's own rights.
func openPlain(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
}

// ChangeTime returns when a file was last changed in any way, in nanoseconds. No program can set it.
func ChangeTime(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }
