package cluster

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"
)

const (
	raceReport = "WARNING: DATA RACE"
	logTail    = 60 // lines of each log that a failed test prints
)

// process is one run of a part of the cluster.
type process struct {
	cmd      *exec.Cmd
	doomed   atomic.Bool // the test has told it to end
	finished chan struct{}
}

func (p *process) running() bool {
	select {
	case <-p.finished:
		return false
	default:
		return true
	}
}

func (c *Cluster) spawn(name string) {
	c.t.Helper()
	line, ok := c.lines[name]
	if !ok {
		c.t.Fatalf("the cluster has no process called %q", name)
	}
	log, err := os.OpenFile(c.logPath(name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	c.check(err)
	defer log.Close()
	p := &process{cmd: exec.Command(line[0], line[1:]...), finished: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = c.env, log, log, DiesWithParent()
	c.check(p.cmd.Start())
	c.processes[name] = p
	go func() {
		defer close(p.finished)
		if err := p.cmd.Wait(); !p.doomed.Load() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.crashes = append(c.crashes, name)
			if !c.options.MayCrash {
				c.t.Errorf("%s exited by itself: %v", name, err)
			}
		}
	}()
}

// Crashes returns the names of the processes that have exited by themselves.
func (c *Cluster) Crashes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.crashes)
}

var leading = regexp.MustCompile(`(?m) leading \{"term": (\d+)`)

// Leader returns the copy of a service that has logged the highest term, or the first if none has.
func (c *Cluster) Leader(service string) string {
	leader, highest := service, 0
	for _, name := range c.Copies(service) {
		for _, match := range leading.FindAllStringSubmatch(c.Log(name), -1) {
			if term, _ := strconv.Atoi(match[1]); term > highest {
				leader, highest = name, term
			}
		}
	}
	return leader
}

// Kill ends processes with SIGKILL, and waits until they are gone. A node's containers go on.
func (c *Cluster) Kill(names ...string) {
	c.t.Helper()
	c.orphans = append(c.orphans, c.end(syscall.SIGKILL, names)...)
}

// Terminate is [Cluster.Kill] with SIGTERM, for a node manager that is to leave its containers running.
func (c *Cluster) Terminate(names ...string) {
	c.t.Helper()
	c.orphans = append(c.orphans, c.end(syscall.SIGTERM, names)...)
}

// Stop ends processes with SIGTERM. The test fails unless each exits with status 0 and leaves no child.
func (c *Cluster) Stop(names ...string) {
	c.t.Helper()
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !c.Running(name) })
	for _, child := range c.end(syscall.SIGTERM, names) {
		if alive(child) {
			line, _ := child.Cmdline()
			c.t.Errorf("%v stopped, and left process %d behind: %s", names, child.Pid, line)
			c.orphans = append(c.orphans, child)
		}
	}
	for _, name := range names {
		if state := c.processes[name].cmd.ProcessState; !state.Success() {
			c.t.Errorf("%s did not stop cleanly: %v", name, state)
		}
	}
}

// end signals all the processes before it waits for any, and returns the keepers and containers that they had.
func (c *Cluster) end(signal syscall.Signal, names []string) (children []*ps.Process) {
	c.t.Helper()
	for _, name := range names {
		if c.Running(name) && (name == Dev || slices.Contains(c.Nodes, name)) {
			for _, keeper := range childrenOf(c.Pid(name)) {
				children = append(append(children, keeper), childrenOf(int(keeper.Pid))...)
			}
		}
	}
	for _, name := range names {
		if c.Running(name) {
			c.processes[name].doomed.Store(true)
			c.Signal(name, signal)
			c.Signal(name, syscall.SIGCONT)
		}
	}
	for _, name := range names {
		select {
		case <-c.process(name).finished:
		case <-time.After(Patience):
			c.Signal(name, syscall.SIGQUIT) // which puts its goroutines in its log
			<-c.process(name).finished
		}
	}
	return children
}

// Restart starts processes again as they were first started, and does not wait for them to be ready.
// Any that is running is killed first.
func (c *Cluster) Restart(names ...string) {
	c.t.Helper()
	c.Kill(names...)
	for _, name := range names {
		if name == Dev {
			c.check(os.RemoveAll(c.Config)) // or WaitReady could read the one of the last run
		}
		c.spawn(name)
	}
}

// Signal sends a signal, such as SIGSTOP or SIGCONT, to a process if it is running.
func (c *Cluster) Signal(name string, signal syscall.Signal) {
	c.t.Helper()
	_ = c.process(name).cmd.Process.Signal(signal) // fails only if it is not
}

// Running says whether a process is.
func (c *Cluster) Running(name string) bool {
	p := c.processes[name]
	return p != nil && p.running()
}

// Pid returns the id of a process's latest run.
func (c *Cluster) Pid(name string) int {
	c.t.Helper()
	return c.process(name).cmd.Process.Pid
}

// Pids returns the processes of the cluster, and the keepers of its nodes.
func (c *Cluster) Pids() (pids []int) {
	for name := range c.processes {
		pids = append(pids, c.Pid(name))
		for _, keeper := range childrenOf(c.Pid(name)) {
			pids = append(pids, int(keeper.Pid))
		}
	}
	return pids
}

func (c *Cluster) process(name string) *process {
	c.t.Helper()
	p := c.processes[name]
	if p == nil {
		c.t.Fatalf("the cluster has no process called %q", name)
	}
	return p
}

// Log returns all that a process has printed, in all its runs.
func (c *Cluster) Log(name string) string {
	text, _ := os.ReadFile(c.logPath(name)) // one that never started has printed nothing
	return string(text)
}

func (c *Cluster) logPath(name string) string { return filepath.Join(c.logs, name+".log") }

// Close stops every process, as the end of the test would.
func (c *Cluster) Close() {
	for _, link := range c.links {
		link.Mend()
	}
	c.Stop(c.Nodes...)
	services := []string{Web, Yarn}
	for _, service := range Services {
		services = append(services, c.Copies(service)...)
	}
	c.Stop(services...)
	c.Stop(append([]string{Dev}, c.Servers...)...)
	for _, listener := range c.listeners {
		_ = listener.Close() // it fails the second time
	}
}

func (c *Cluster) cleanup() {
	c.Close()
	for _, orphan := range c.orphans {
		if isKeeper(orphan) {
			_ = orphan.Terminate() // which ends its containers
			defer Eventually(c.t, "a keeper to exit", func() bool { return !alive(orphan) })
		} else if alive(orphan) {
			_ = syscall.Kill(-int(orphan.Pid), syscall.SIGKILL) // a container leads its own group
		}
	}
	if !c.t.Failed() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.lines)) {
		c.printLog(name)
	}
}

func (c *Cluster) printLog(name string) {
	text := c.Log(name)
	if lines := strings.Split(text, "\n"); !strings.Contains(text, "goroutine ") && !strings.Contains(text, raceReport) {
		text = strings.Join(lines[max(0, len(lines)-logTail):], "\n")
	}
	c.t.Logf("log of %s:\n%s", name, text)
}

// Containers returns the children of the nodes' keepers, including keepers that outlived their manager.
func (c *Cluster) Containers() (containers []*ps.Process) {
	keepers := slices.DeleteFunc(slices.Clone(c.orphans), func(p *ps.Process) bool { return !isKeeper(p) })
	for _, node := range c.Nodes {
		if c.Running(node) {
			keepers = append(keepers, childrenOf(c.Pid(node))...)
		}
	}
	for _, keeper := range keepers {
		containers = append(containers, childrenOf(int(keeper.Pid))...)
	}
	return containers
}

func isKeeper(p *ps.Process) bool {
	name, _ := p.Name() // one that has ended has none
	return alive(p) && name == "weft-keeper"
}

// alive is not fooled by a zombie, or by a new process with the same id.
func alive(p *ps.Process) bool {
	same, _ := p.IsRunning()
	status, _ := p.Status()
	return same && !slices.Contains(status, ps.Zombie)
}
