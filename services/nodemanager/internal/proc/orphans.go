package proc

import (
	"fmt"
	"strings"
	"syscall"
)

// Identity names one process for good, though its id may be used again. The zero value names none.
type Identity struct {
	PID   int    `json:"pid"`
	Birth string `json:"birth"` // when it started, in a form that no reboot or change of the clock repeats
}

// Identity must be called before [Process.Wait].
func (p *Process) Identity() Identity { return Identity{p.pid, birth(p.pid)} }

// Orphans returns the groups of an earlier manager's containers: those whose first process is one of
// leaders, and those with a process whose environment gives the variable one of the values.
//
// A recorded id proves nothing once its process is gone, since a stranger may have led a group under
// it since. The variable finds what is left of such a group, and a process that was never recorded.
func Orphans(leaders []Identity, variable string, values []string) ([]Group, error) {
	pids, err := allProcesses()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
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
		for entry := range strings.SplitSeq(environment(pid), "\x00") {
			if marks[entry] {
				return true
			}
		}
		return false
	}
	var groups []Group
	// To kill(2), the groups 0 and 1 mean the caller's own and every process.
	skip := map[int]bool{0: true, 1: true, syscall.Getpgrp(): true}
	for _, pid := range pids {
		if group, err := syscall.Getpgid(pid); err == nil && !skip[group] && ours(pid) {
			skip[group] = true
			groups = append(groups, Group(group))
		}
	}
	return groups, nil
}
