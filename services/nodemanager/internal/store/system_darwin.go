package store

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// syncDisk syncs every file system, since macOS has no call for one.
func syncDisk(string) error { return syscall.Sync() }

// fileFlags returns what chflags sets.
func fileFlags(_ int, stat *unix.Stat_t) uint32 { return stat.Flags }
