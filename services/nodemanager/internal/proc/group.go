package proc

import (
	"errors"
	"slices"
	"syscall"
	"time"
)

// Group is a process group.
type Group int

// Stop sends the group SIGTERM, and SIGKILL after the grace period. It returns when the group is gone.
func (g Group) Stop(grace time.Duration) { g.stop(grace, func() {}) }

// stop calls awaitLeader before it looks for other members, so that a group of one is never polled.
func (g Group) stop(grace time.Duration, awaitLeader func()) {
	if !g.signal(syscall.SIGTERM) {
		awaitLeader()
		return
	}
	g.signal(syscall.SIGCONT) // a suspended process cannot act on SIGTERM
	kill := time.AfterFunc(grace, func() { g.signal(syscall.SIGKILL) })
	defer kill.Stop()
	awaitLeader()
	// The kernel tells nobody but their parents when the others exit.
	for pause := time.Millisecond; g.signal(0); pause = min(2*pause, 100*time.Millisecond) {
		if g.onlyZombies() {
			g.signal(syscall.SIGKILL) // for a child that was forked during the search
			return
		}
		time.Sleep(pause)
	}
}

// signal reports whether the group has members, zombies included.
func (g Group) signal(s syscall.Signal) bool {
	return !errors.Is(syscall.Kill(-int(g), s), syscall.ESRCH)
}

// onlyZombies matters where process 1 reaps no orphans, as in many Docker containers.
func (g Group) onlyZombies() bool {
	pids, err := allProcesses()
	return err == nil && !slices.ContainsFunc(pids, func(pid int) bool {
		group, err := syscall.Getpgid(pid)
		return err == nil && Group(group) == g && running(pid)
	})
}
