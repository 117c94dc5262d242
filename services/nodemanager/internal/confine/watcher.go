package confine

import (
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/ids"
)

// markVariable tells which container an orphan belongs to, if it left its session before it was ever seen.
const markVariable = "WEFT_CONTAINER_ID"

// maxPasses bounds how often one scan starts again because processes ended under it.
const maxPasses = 4

// undecidedTimeout bounds how long a tree that seems empty waits to learn which container an orphan belongs to.
const undecidedTimeout = time.Second

// watcher sorts the machine's processes into trees. A process is in a tree if it was before, if its
// parent or its session is, or if it is an orphan that carries the tree's mark.
type watcher struct {
	scans atomic.Int64 // how many have begun

	mu             sync.Mutex
	trees          map[string]*tree // by mark
	made           int              // how many trees there have been
	unrelated      map[int]bool     // processes of no container; they are skipped until the next poll, which keeps the end of a short task cheap
	unrelatedSince time.Time
	strays         map[int]stray
	undecided      bool // the last scan met an orphan whose mark could not be read just then
}

// A stray is an orphan of some container that shows no sign of which one. It is killed once all
// that it could belong to have ended.
type stray struct {
	birth int64
	made  int // the watcher's when it was first seen
}

// Watch returns a Manager that uses no cgroups, for the reason given. It enforces only memory, and only as
// often as it polls. On Linux the process should be a subreaper, and have no other Manager.
func Watch(why string) *Manager {
	w := &watcher{trees: map[string]*tree{}, unrelated: map[int]bool{}}
	refresh := func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.trees) > 0 { // or a poll that outlasts the last one would take any child of this process for a stray
			w.scan()
		}
	}
	return &Manager{method: "watching the process tree (" + why + ")", newBackend: w.newTree, refresh: refresh, groups: map[*Group]bool{}}
}

func (w *watcher) newTree(id ids.Container) (backend, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.made++
	t := &tree{watcher: w, mark: id.String(), number: w.made}
	w.trees[t.mark] = t
	return t, nil
}

// readProcesses reads every process but the unrelated ones. One that ends before it is read may have left a child
// that the list lacks, so the list is then taken again.
func (w *watcher) readProcesses() map[int]proc.Info {
	if time.Since(w.unrelatedSince) > pollInterval { // before their pids can come round again
		clear(w.unrelated)
		w.unrelatedSince = time.Now()
	}
	all := map[int]proc.Info{}
	for pass, again := 0, true; again && pass < maxPasses; pass++ {
		again = false
		for _, pid := range proc.All() {
			if _, read := all[pid]; read || w.unrelated[pid] {
				continue
			}
			p, ok := proc.Read(pid)
			if ok {
				all[pid] = p
			}
			again = again || !ok || p.Zombie
		}
	}
	return all
}

func (w *watcher) scan() {
	w.scans.Add(1)
	w.undecided = false
	s := scanState{watcher: w, all: w.readProcesses(), owners: map[int]*tree{}, sessions: map[int]*tree{}, found: map[int]stray{}}
	for _, t := range w.trees {
		s.keepMembers(t)
	}
	members := map[*tree]map[int]proc.Info{}
	for pid, p := range s.all {
		if t := s.owner(pid); t != nil {
			if members[t] == nil {
				members[t] = map[int]proc.Info{}
			}
			members[t][pid] = p
		}
	}
	for _, t := range w.trees {
		t.update(members[t])
	}
	w.strays = s.found
	w.killStrays()
}

// scanState is the work of one scan.
type scanState struct {
	*watcher
	all      map[int]proc.Info
	owners   map[int]*tree // nil for a process that is known to have none
	sessions map[int]*tree
	found    map[int]stray
}

// keepMembers takes in what the last scan knew of a tree.
func (s *scanState) keepMembers(t *tree) {
	if t.session != 0 {
		s.sessions[t.session] = t
	}
	for _, session := range t.joined {
		s.sessions[session] = t
	}
	for pid, was := range t.members {
		if p, ok := s.all[pid]; ok && p.StartTime == was.StartTime {
			s.owners[pid] = t
		}
	}
}

func (s *scanState) owner(pid int) *tree {
	p, ok := s.all[pid]
	if t, known := s.owners[pid]; known || !ok {
		return t
	}
	s.owners[pid] = nil // the list is not of one instant, so it may hold a cycle
	t := s.sessions[p.Session]
	if t == nil {
		t = s.owner(p.Parent)
	}
	if t == nil {
		t = s.adopt(p)
	}
	s.owners[pid] = t
	return t
}

// adopt decides on a process whose parent is in no tree.
func (s *scanState) adopt(p proc.Info) *tree {
	if _, ok := s.all[p.Parent]; !ok && p.Parent != 0 && !s.unrelated[p.Parent] {
		p, _ = proc.Read(p.PID) // its parent ended while the list was read
	}
	_, parentStrays := s.found[p.Parent]
	ours := p.Parent == os.Getpid() || parentStrays
	if ours || p.Parent == proc.OrphanReaper {
		if t := s.trees[variable(p.PID, markVariable)]; t != nil {
			return t
		}
	}
	if own, _ := unix.Getsid(0); ours && p.Session != own {
		// A process shows no environment during an exec or an exit.
		if now, _ := proc.Read(p.PID); !p.Zombie && (now.Program == 0 || now.Program != p.Program) {
			s.undecided = true
		}
		s.found[p.PID] = s.strays[p.PID]
		if s.found[p.PID].birth != p.StartTime {
			s.found[p.PID] = stray{p.StartTime, s.made}
		}
	} else if !ours && (p.Parent == 0 || s.unrelated[p.Parent]) {
		s.unrelated[p.PID] = true
	}
	return nil
}

func (w *watcher) killStrays() {
	oldest := w.made + 1
	for _, t := range w.trees {
		oldest = min(oldest, t.number)
	}
	var victims []int
	for pid, stray := range w.strays {
		if p, ok := proc.Read(pid); stray.made < oldest && ok && p.StartTime == stray.birth {
			victims = append(victims, pid)
		}
	}
	signalAll(victims, syscall.SIGKILL)
}

func variable(pid int, name string) string {
	_, rest, _ := strings.Cut("\x00"+proc.Environment(pid), "\x00"+name+"=")
	value, _, _ := strings.Cut(rest, "\x00")
	return value
}
