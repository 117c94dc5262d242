// This file is added to package time in the programs that the fault tests build.

package time

import (
	"sync/atomic"
	"syscall"
	"unsafe"
)

// shiftFolder is set by the linker. It has a file for each process id, with the seconds to add to
// that process's wall clock.
var shiftFolder string

var shift = mapShift()

func mapShift() *atomic.Int64 {
	fd, err := syscall.Open(shiftFolder+"/"+string(appendInt(nil, syscall.Getpid(), 0)), syscall.O_RDWR|syscall.O_CREAT, 0o600)
	if err != nil {
		panic(err)
	}
	defer syscall.Close(fd)
	if err := syscall.Ftruncate(fd, 8); err != nil {
		panic(err)
	}
	page, err := syscall.Mmap(fd, 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	return (*atomic.Int64)(unsafe.Pointer(&page[0]))
}
