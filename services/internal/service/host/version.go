package host

import (
	"runtime/debug"
	"sync"
)

// Version returns the version of this binary, which is from its tag or its commit, or else (devel).
var Version = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "unknown"
})
