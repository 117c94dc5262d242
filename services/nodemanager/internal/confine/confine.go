// Package confine holds the processes of each container together, limits them and measures them: with
// cgroups where it has the rights, and otherwise by watching the process tree. It starts and reaps no
// process itself, and makes cgroups only beneath its own.
//
// Memory and the number of processes are caps. Cores are a weight, so idle cores are never wasted, and a
// small container that mostly waits, such as a master, is never throttled.
package confine

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Memory is polled this often, or less on a machine where that would take a twentieth of a core.
const (
	pollInterval  = 100 * time.Millisecond
	pollCostRatio = 20
)

// MaxInherited is the most memory that is still charged to a group when it is used again, and so counts in the next peak.
const MaxInherited = 4 << 20

// Limits bound a container. One that is zero does not.
type Limits struct {
	Memory    resource.Memory // swap included
	Cores     resource.Cores
	Processes int // threads included
}

// Usage is what a container used.
type Usage struct {
	PeakMemory int64 // in bytes
	CPU        time.Duration
	OverLimit  bool
}

// A Fork starts a process in a session of its own. It adds to attr whatever else it needs.
type Fork = func(attr *syscall.SysProcAttr) (pid int, err error)

// A backend confines one container by one method: cgroups v2, cgroups v1 or the watcher. Its Group makes one call at a time.
type backend interface {
	start(Fork) (pid int, err error)
	limit(Limits) error
	setWeight(resource.Cores) error // a part of limit
	signal(syscall.Signal) (found bool)
	allProcesses() []int // as of the last signal
	overLimit() bool
	close() Usage
	ref() string
}

// A resetter is a backend that may be able to measure afresh. What it returns of the last task is right either way.
type resetter interface{ reset() (_ Usage, ok bool) }

// An oomNotifier is a backend that need not wait for the next poll to learn that it is out of memory.
type oomNotifier interface{ onOOM(over func() bool) }

// Manager makes a [Group] for each container of a keeper, and polls their memory.
type Manager struct {
	method     string
	newBackend func(ids.Container) (backend, error)
	refresh    func() // comes before each poll

	guardsDevices bool

	mu      sync.Mutex
	groups  map[*Group]bool
	polling bool
}

// Open returns a Manager that uses cgroups v2, or else v1, or else the watcher. The name sets its cgroups
// apart from those of other Managers. A Manager with no open group holds nothing, so it needs no closing.
func Open(name string) *Manager {
	manager, err := openCgroups(name)
	if err != nil {
		return Watch(err.Error())
	}
	return manager
}

// Method says how the Manager confines, and why if it is not with cgroups.
func (m *Manager) Method() string { return m.method }

// Cores returns the sum of its groups' cores.
func (m *Manager) Cores() (sum resource.Cores) {
	m.mu.Lock()
	groups := slices.Collect(maps.Keys(m.groups))
	m.mu.Unlock()
	for _, g := range groups {
		g.mu.Lock()
		sum += g.cores
		g.mu.Unlock()
	}
	return sum
}

// New makes an empty group, which the caller must close.
func (m *Manager) New(id ids.Container, l Limits) (*Group, error) {
	b, err := m.newBackend(id)
	if err != nil {
		return nil, fmt.Errorf("make its cgroup: %w", err)
	}
	return m.newGroup(b, l)
}

func (m *Manager) newGroup(b backend, l Limits) (*Group, error) {
	g := &Group{manager: m, backend: b, over: make(chan struct{})}
	if err := g.Resize(l); err != nil {
		b.close()
		return nil, err
	}
	if notifier, ok := b.(oomNotifier); ok && l.Memory != 0 {
		notifier.onOOM(g.check)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.groups[g] = true
	if !m.polling {
		m.polling = true
		go m.pollMemory()
	}
	return g, nil
}

// pollMemory runs for as long as there are groups.
func (m *Manager) pollMemory() {
	for pause := pollInterval; ; {
		time.Sleep(pause)
		m.mu.Lock()
		groups := slices.Collect(maps.Keys(m.groups))
		m.polling = len(groups) > 0
		m.mu.Unlock()
		if len(groups) == 0 {
			return
		}
		began := time.Now()
		m.refresh()
		for _, g := range groups {
			g.check()
		}
		pause = min(max(pollInterval, pollCostRatio*time.Since(began)), 10*pollInterval)
	}
}

// Group holds the processes of one container. Several goroutines may use it at once.
type Group struct {
	manager *Manager
	over    chan struct{}

	mu      sync.Mutex
	backend backend
	cores   resource.Cores
	closed  bool
	usage   Usage
}

// Start calls fork, whose process is inside from its first instruction. Fork must not leave its
// goroutine, which need not be the caller's.
func (g *Group) Start(fork Fork) (pid int, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cores > 0 && g.cores < resource.Core {
		// Until exec the child holds up this whole process, which a small weight would starve on a busy machine.
		if err := g.backend.setWeight(resource.Core); err != nil {
			return 0, err
		}
		defer g.backend.setWeight(g.cores) //nolint:errcheck // the same write has just worked
	}
	return g.backend.start(fork)
}

// Resize changes the limits. A group that cannot give up enough memory is then over its limit.
func (g *Group) Resize(l Limits) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil
	}
	g.cores = l.Cores
	if err := g.backend.limit(l); err != nil {
		return fmt.Errorf("set its limits: %w", err)
	}
	return nil
}

// Signal sends s to every process of the group, waking any that is suspended, and reports whether there was one.
// Zombies do not count, and 0 only asks. A process that is forked meanwhile may be missed, so repeat SIGKILL
// until there is none.
func (g *Group) Signal(s syscall.Signal) (found bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.closed && g.backend.signal(s)
}

// Processes returns the ids of those that [Group.Signal] has just found.
func (g *Group) Processes() []int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.backend.allProcesses()
}

// OverLimit is closed once the group has passed its memory limit. The caller then kills what is left.
func (g *Group) OverLimit() <-chan struct{} { return g.over }

// check kills a group that has passed its memory limit, and reports whether it needs no more checks.
func (g *Group) check() (done bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed && !g.usage.OverLimit && g.backend.overLimit() {
		g.usage.OverLimit = true
		close(g.over)
		g.backend.signal(syscall.SIGKILL)
	}
	return g.closed || g.usage.OverLimit
}

// Close removes the group, which must be empty, and returns what it used.
func (g *Group) Close() Usage {
	g.check()
	g.manager.mu.Lock()
	delete(g.manager.groups, g)
	g.manager.mu.Unlock()

	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.closed = true
		used := g.backend.close()
		g.usage.PeakMemory, g.usage.CPU = used.PeakMemory, used.CPU
	}
	return g.usage
}

// Recycle returns what the group has used, and readies it for another task. If anything is left in it, or the kernel cannot
// start its figures again, it closes the group instead.
func (g *Group) Recycle() (used Usage, kept bool) {
	r, ok := g.backend.(resetter)
	if !ok || g.check() {
		return g.Close(), false
	}
	g.mu.Lock()
	used, kept = r.reset()
	g.mu.Unlock()
	if !kept {
		g.Close()
	}
	return used, kept
}

// Ref names the group's cgroups, for [Kill] in another process. It is empty under the watcher.
func (g *Group) Ref() string { return g.backend.ref() }

// Shares returns the weight of so many cores as cgroups v1 and Docker count it.
func Shares(cores resource.Cores) int64 { return weight(cores, 1024, 2, 1<<18) }

// Weight returns the weight of so many cores as cgroups v2 and systemd count it.
func Weight(cores resource.Cores) int64 { return weight(cores, 100, 1, 10_000) }

// weight gives a core the kernel's default weight, which is that of one busy process outside.
func weight(cores resource.Cores, standard, least, most int64) int64 {
	if cores == 0 {
		return standard
	}
	return min(max(int64(cores.Float()*float64(standard)), least), most)
}
