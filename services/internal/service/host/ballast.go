package host

import "sync"

// ballast is never touched, so it takes no memory itself. It only lets that much more garbage gather between collections.
var ballast, bulkBallast []byte //nolint:unused // to be reachable is their use

// expectTraffic is for a service. Its state may be small, though every request and batch leaves garbage.
var expectTraffic = sync.OnceFunc(func() { ballast = make([]byte, 8<<20) })

// ExpectBulk is for a process that moves users' bytes. With a heap of a few megabytes, it would otherwise collect
// garbage after every few chunks, and spend a third of its time on that.
var ExpectBulk = sync.OnceFunc(func() { bulkBallast = make([]byte, 32<<20) })
