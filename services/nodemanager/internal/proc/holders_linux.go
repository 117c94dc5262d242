package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// mostHolders keeps their list to a line.
const mostHolders = 10

// Holders names the other processes that have any of some pipes open.
func Holders(pipes []os.FileInfo) (names []string) {
	var links []string
	for _, pipe := range pipes {
		if stat, ok := pipe.Sys().(*syscall.Stat_t); ok {
			links = append(links, fmt.Sprintf("pipe:[%d]", stat.Ino))
		}
	}
	for _, pid := range All() {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is well formed
		holds := func(file string) bool {
			target, _ := os.Readlink(file) // which, unlike a stat, cannot hang on a dead mount
			return slices.Contains(links, target)
		}
		if pid != os.Getpid() && slices.ContainsFunc(files, holds) {
			names = append(names, fmt.Sprintf("%q (pid %d)", strings.TrimSuffix(readProc(fmt.Sprint(pid, "/comm")), "\n"), pid))
		}
	}
	if len(names) > mostHolders {
		return append(names[:mostHolders], fmt.Sprintf("and %d more", len(names)-mostHolders))
	}
	return names
}
