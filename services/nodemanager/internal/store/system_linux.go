package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncDisk syncs the whole file system of a folder, which is one call however many files that has.
func syncDisk(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Syncfs(int(folder.Fd()))
}

// fileFlags returns what chattr sets, which is nothing on some file systems.
func fileFlags(fd int, _ *unix.Stat_t) uint32 {
	flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
	return flags
}
