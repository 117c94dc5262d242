package store

import "syscall"

// syncDisk syncs every file system, since macOS has no call for one.
func syncDisk(string) error { return syscall.Sync() }
