package confine

import (
	"errors"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/resource"
)

// tree is the processes of one container. Its watcher's lock guards it.
type tree struct {
	*watcher
	mark      string
	number    int
	session   int // that of its first process, until it is empty and the id is free for others
	started   bool
	joined    []int // the same of those that were started in it later; nil if none ever was
	limits    Limits
	members   map[int]proc.Info
	exitedCPU time.Duration // the CPU time of those that no member reaped
	cpu       time.Duration
	peak      int64
	emptied   time.Time // since when its signals have found no process
}

func (t *tree) update(members map[int]proc.Info) {
	for pid, was := range t.members {
		if _, reapedWithin := t.members[was.Parent]; members[pid].StartTime != was.StartTime && !reapedWithin {
			t.exitedCPU += was.CPU
		}
	}
	t.members = members
	cpu, inSession := t.exitedCPU, false
	for _, p := range members {
		cpu += p.CPU
		inSession = inSession || p.Session == t.session
	}
	t.cpu = max(t.cpu, cpu)
	if !inSession {
		t.session = 0
	}
	t.joined = slices.DeleteFunc(t.joined, func(session int) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(members)), func(p proc.Info) bool { return p.Session == session })
	})
}

func (t *tree) start(fork Fork) (int, error) {
	pid, err := fork(&syscall.SysProcAttr{})
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.started {
			t.joined = append(t.joined, pid)
		} else {
			t.started, t.session = true, pid
		}
		delete(t.unrelated, pid)
	}
	return pid, err
}

func (t *tree) limit(l Limits) error {
	t.limits = l
	return nil
}

func (t *tree) setWeight(resource.Cores) error { return nil }

func (t *tree) allProcesses() []int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.living()
}

// living needs the lock.
func (t *tree) living() (pids []int) {
	for pid, p := range t.members {
		if !p.Zombie {
			pids = append(pids, pid)
		}
	}
	return pids
}

// signal reuses any scan that began after its call, so trees that end together do not each read every process.
func (t *tree) signal(s syscall.Signal) bool {
	before := t.scans.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	// Once the first process has been reaped, whatever it left hangs from an orphan. Mostly there is none, and so no need to look.
	if t.session != 0 && t.joined == nil && errors.Is(syscall.Kill(-t.session, 0), syscall.ESRCH) && !proc.HasOrphans() {
		t.update(nil)
		return false
	}
	if t.scans.Load() == before {
		t.scan()
	}
	if signalAll(t.living(), s) {
		t.emptied = time.Time{}
		return true
	}
	if t.emptied.IsZero() {
		t.emptied = time.Now()
	}
	return t.undecided && time.Since(t.emptied) < undecidedTimeout
}

func (t *tree) overLimit() bool {
	t.mu.Lock()
	members := t.members // a scan replaces the map, and never changes it
	t.mu.Unlock()
	var memory int64
	own := slices.DeleteFunc(slices.Collect(maps.Values(members)), func(p proc.Info) bool {
		parent := members[p.Parent]
		return p.Size == parent.Size && p.Resident == parent.Resident // between vfork and exec, it is its parent's
	})
	for _, p := range own {
		memory += p.Resident
	}
	// That sum counts shared pages many times, and files too. The true figure is slow to read, so it is taken only if it matters.
	limit := t.limits.Memory.Bytes()
	if limit > 0 && memory > limit || len(own) > 1 && memory > t.peak {
		memory = 0
		for _, p := range own {
			memory += p.ProportionalMemory()
		}
	}
	t.peak = max(t.peak, memory)
	return limit > 0 && memory > limit
}

func (t *tree) close() Usage {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.trees, t.mark)
	t.killStrays()
	return Usage{PeakMemory: t.peak, CPU: t.cpu}
}

func (t *tree) ref() string { return "" }
