package confine

import (
	"slices"
	"syscall"

	"github.com/weftrm/weft/services/nodemanager/internal/proc"
)

// signalAll reports whether there was anything to signal. It suspends every process first: a script that
// saw its child or its input end before it had the signal itself would go on to its next step.
func signalAll(pids []int, s syscall.Signal) bool {
	if s == 0 {
		return len(pids) > 0
	}
	// A shell with job control also goes on when it sees its child suspended, so parents stop first and wake last.
	pids = parentsFirst(pids)
	send := func(s syscall.Signal) {
		for _, pid := range pids {
			_ = syscall.Kill(pid, s) // it may have just ended
		}
	}
	send(syscall.SIGSTOP)
	slices.Reverse(pids)
	send(s)
	if s != syscall.SIGKILL {
		send(syscall.SIGCONT)
	}
	return len(pids) > 0
}

func parentsFirst(pids []int) (ordered []int) {
	left := map[int]bool{}
	for _, pid := range pids {
		left[pid] = true
	}
	var add func(pid int)
	add = func(pid int) {
		if !left[pid] {
			return
		}
		delete(left, pid)
		if p, ok := proc.Read(pid); ok {
			add(p.Parent)
		}
		ordered = append(ordered, pid)
	}
	for _, pid := range pids {
		add(pid)
	}
	return ordered
}
