package slurm

import (
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxSignal is the highest that Linux has.
const maxSignal = 64

// ParseSignal reads a signal's number, or its name with or without SIG.
func ParseSignal(text string) (_ syscall.Signal, ok bool) {
	if n, err := strconv.ParseUint(text, 10, 8); err == nil {
		return syscall.Signal(n), n > 0 && n <= maxSignal
	}
	signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG"))
	return signal, signal != 0
}
