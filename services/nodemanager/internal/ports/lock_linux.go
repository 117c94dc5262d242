package ports

import (
	"fmt"
	"syscall"
)

// lock binds an abstract socket. Like a port, that belongs to the network namespace, and goes with its process.
func lock(port Port, holder string) (release func(), _ error) {
	return bind(syscall.AF_UNIX, &syscall.SockaddrUnix{Name: fmt.Sprintf("@weft-port-%d-%s", port, holder)})
}
