package proc

import (
	"slices"
	"strings"
	"syscall"
	"time"
)

// killTimeout bounds the wait for a process that is stuck in the kernel.
const killTimeout = 10 * time.Second

// Identity names one process for good, though its id may be used again. The zero value names none.
type Identity struct {
	PID   int    `json:"pid"`
	Birth string `json:"birth"` // when it started, in a form that no reboot or change of the clock repeats
}

// Identity must be called before [Process.Wait].
func (p *Process) Identity() Identity { return Identity{p.pid, birth(p.pid)} }

// KillOrphans kills the process groups of a dead keeper's containers: those whose first process is one of
// leaders, and those with a process whose environment gives the variable one of the values.
//
// A recorded id proves nothing once its process is gone, since a stranger may have led a group under
// it since. The variable finds what is left of such a group, and a process that was never recorded.
func KillOrphans(leaders []Identity, variable string, values []string) {
	births, marks := map[int]string{}, map[string]bool{}
	for _, leader := range leaders {
		births[leader.PID] = leader.Birth
	}
	for _, value := range values {
		marks[variable+"="+value] = true
	}
	ours := func(pid int) bool {
		if recorded := births[pid]; recorded != "" && recorded == birth(pid) {
			return true
		}
		for entry := range strings.SplitSeq(Environment(pid), "\x00") {
			if marks[entry] {
				return true
			}
		}
		return false
	}
	// To kill(2), the groups 0 and 1 mean the caller's own and every process.
	spared := []int{0, 1, syscall.Getpgrp()}
	killed := map[int]bool{}
	for end := time.Now().Add(killTimeout); time.Now().Before(end); time.Sleep(time.Millisecond) {
		left := map[int]bool{}
		var groups []int // in the order of the process table, which on Linux mostly has parents first
		for _, pid := range All() {
			group, err := syscall.Getpgid(pid)
			if err == nil && !left[group] && !slices.Contains(spared, group) && (killed[group] || ours(pid)) && running(pid) {
				left[group], groups = true, append(groups, group)
			}
		}
		// All are suspended first, or a script could see another group end, and go on to its next step.
		for _, group := range groups {
			_ = syscall.Kill(-group, syscall.SIGSTOP) // it may have just ended
		}
		// The kernel wakes a suspended group whose parent has died, so children die first.
		for _, group := range slices.Backward(groups) {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
		killed = left
		if len(left) == 0 {
			return
		}
	}
}
