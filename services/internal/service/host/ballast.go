package host

import "sync"

// ballast is never touched, so it takes no memory itself. It only lets that much more garbage gather between collections.
var ballast []byte //nolint:unused // to be reachable is its use

// ExpectBulk is for a process that moves users' bytes. With a heap of a few megabytes, it would otherwise collect
// garbage after every few chunks, and spend a third of its time on that.
var ExpectBulk = sync.OnceFunc(func() { ballast = make([]byte, 32<<20) })
