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

// Memory is looked at this often, or less on a machine where that would take a twentieth of a core.
const (
	patrolPause = 100 * time.Millisecond
	patrolShare = 20
)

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

// A fence is one method's hold on one container. Its Box makes one call at a time.
type fence interface {
	start(Fork) (pid int, err error)
	limit(Limits) error
	weigh(resource.Cores) error // a part of limit
	signal(syscall.Signal) (found bool)
	allProcesses() []int // as of the last signal
	overLimit() bool
	close() Usage
	ref() string
}

// An oomNotifier is a fence that need not wait for the next look to learn that it is out of memory.
type oomNotifier interface{ onOOM(over func() bool) }

// Pen makes the boxes of one process.
type Pen struct {
	method   string
	newFence func(ids.Container) (fence, error)
	look     func() // comes before each round of overLimit

	guardsDevices bool

	mu         sync.Mutex
	boxes      map[*Box]bool
	patrolling bool
}

// Open returns a pen that uses cgroups v2, or else v1, or else the watcher. The name sets its cgroups
// apart from those of other pens. A pen with no open box holds nothing, so it needs no closing.
func Open(name string) *Pen {
	pen, err := openCgroups(name)
	if err != nil {
		return Watch(err.Error())
	}
	return pen
}

// Method says how the pen confines, and why if it is not with cgroups.
func (p *Pen) Method() string { return p.method }

// Cores returns the sum of its boxes' cores.
func (p *Pen) Cores() (sum resource.Cores) {
	p.mu.Lock()
	boxes := slices.Collect(maps.Keys(p.boxes))
	p.mu.Unlock()
	for _, b := range boxes {
		b.mu.Lock()
		sum += b.cores
		b.mu.Unlock()
	}
	return sum
}

// New makes an empty box, which the caller must close.
func (p *Pen) New(id ids.Container, l Limits) (*Box, error) {
	f, err := p.newFence(id)
	if err != nil {
		return nil, fmt.Errorf("make its cgroup: %w", err)
	}
	return p.newBox(f, l)
}

func (p *Pen) newBox(f fence, l Limits) (*Box, error) {
	b := &Box{pen: p, fence: f, over: make(chan struct{})}
	if err := b.Resize(l); err != nil {
		f.close()
		return nil, err
	}
	if notifier, ok := f.(oomNotifier); ok && l.Memory != 0 {
		notifier.onOOM(b.check)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.boxes[b] = true
	if !p.patrolling {
		p.patrolling = true
		go p.patrol()
	}
	return b, nil
}

// patrol runs for as long as there are boxes.
func (p *Pen) patrol() {
	for pause := patrolPause; ; {
		time.Sleep(pause)
		p.mu.Lock()
		boxes := slices.Collect(maps.Keys(p.boxes))
		p.patrolling = len(boxes) > 0
		p.mu.Unlock()
		if len(boxes) == 0 {
			return
		}
		began := time.Now()
		p.look()
		for _, b := range boxes {
			b.check()
		}
		pause = min(max(patrolPause, patrolShare*time.Since(began)), 10*patrolPause)
	}
}

// Box holds the processes of one container. Several goroutines may use it at once.
type Box struct {
	pen  *Pen
	over chan struct{}

	mu     sync.Mutex
	fence  fence
	cores  resource.Cores
	closed bool
	usage  Usage
}

// Start calls fork, whose process is inside from its first instruction. Fork must not leave its
// goroutine, which need not be the caller's.
func (b *Box) Start(fork Fork) (pid int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cores > 0 && b.cores < resource.Core {
		// Until exec the child holds up this whole process, which a small weight would starve on a busy machine.
		if err := b.fence.weigh(resource.Core); err != nil {
			return 0, err
		}
		defer b.fence.weigh(b.cores) //nolint:errcheck // the same write has just worked
	}
	return b.fence.start(fork)
}

// Resize changes the limits. A box that cannot give up enough memory is then over its limit.
func (b *Box) Resize(l Limits) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	b.cores = l.Cores
	if err := b.fence.limit(l); err != nil {
		return fmt.Errorf("set its limits: %w", err)
	}
	return nil
}

// Signal sends s to every process of the box, waking any that is suspended, and reports whether there was one.
// Zombies do not count, and 0 only asks. A process that is forked meanwhile may be missed, so repeat SIGKILL
// until there is none.
func (b *Box) Signal(s syscall.Signal) (found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.closed && b.fence.signal(s)
}

// Processes returns the ids of those that [Box.Signal] has just found.
func (b *Box) Processes() []int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fence.allProcesses()
}

// OverLimit is closed once the box has passed its memory limit. The caller then kills what is left.
func (b *Box) OverLimit() <-chan struct{} { return b.over }

// check kills a box that has passed its memory limit, and reports whether there is no more to look for.
func (b *Box) check() (done bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed && !b.usage.OverLimit && b.fence.overLimit() {
		b.usage.OverLimit = true
		close(b.over)
		b.fence.signal(syscall.SIGKILL)
	}
	return b.closed || b.usage.OverLimit
}

// Close removes the box, which must be empty, and returns what it used.
func (b *Box) Close() Usage {
	b.check()
	b.pen.mu.Lock()
	delete(b.pen.boxes, b)
	b.pen.mu.Unlock()

	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.closed = true
		used := b.fence.close()
		b.usage.PeakMemory, b.usage.CPU = used.PeakMemory, used.CPU
	}
	return b.usage
}

// Ref names the box to [Kill]. It is empty under the watcher, whose knowledge ends with its process.
func (b *Box) Ref() string { return b.fence.ref() }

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
