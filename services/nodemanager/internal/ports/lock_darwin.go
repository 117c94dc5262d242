package ports

import (
	"fmt"
	"sync"
	"syscall"
)

var locks sync.Map

// lock reaches only the managers of one process, as those of `weft dev` are, since macOS has no abstract sockets.
func lock(port Port, holder string) (release func(), _ error) {
	name := fmt.Sprint(port, holder)
	if _, held := locks.LoadOrStore(name, true); held {
		return nil, syscall.EADDRINUSE
	}
	return func() { locks.Delete(name) }, nil
}
