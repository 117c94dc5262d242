package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
)

// grant is a step's number, and its share of each node that it runs on.
type grant struct {
	Step   int
	CPUs   int // of each task
	Shares []share
}

type share struct {
	Node  int
	First int // the number of its first task
	Tasks int
	GPUs  []string // none for a step that asks for none, which sees all of the job's
}

func (g *grant) tasks() int {
	last := g.Shares[len(g.Shares)-1]
	return last.First + last.Tasks
}

// room is what no step holds of a node.
type room struct {
	cpus int
	gpus []string
}

// slots hands out a job's CPUs and GPUs to its steps. One that does not fit waits for others to end.
type slots struct {
	job *allocation

	mu      sync.Mutex
	free    []room
	next    int
	waiting []*claim // in the order in which they came
	running map[*claim]bool
	closed  bool
	idle    chan struct{} // closed once slots is closed and no step is running
}

type claim struct {
	link  *link
	step  *Step
	grant *grant
}

func newSlots(job *allocation) *slots {
	return &slots{job: job, free: job.rooms(), running: map[*claim]bool{}, idle: make(chan struct{})}
}

func (a *allocation) rooms() (all []room) {
	for _, n := range a.Nodes {
		all = append(all, room{a.cpusPerNode(), slices.Clone(n.GPUs)})
	}
	return all
}

const errStopping = "the job is being stopped"

// hold keeps room for a step until its srun is done, or hangs up.
func (s *slots) hold(l *link, step *Step) {
	c := &claim{link: l, step: step}
	if err := s.enqueue(c); err != nil {
		l.send(message{Error: err.Error()})
		return
	}
	_, _ = l.receive() // either way, the step is over
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(other *claim) bool { return other == c })
	if !s.running[c] {
		return
	}
	delete(s.running, c)
	for _, sh := range c.grant.Shares {
		if !step.Overlap {
			s.free[sh.Node].cpus += sh.Tasks * c.grant.CPUs
			s.free[sh.Node].gpus = append(s.free[sh.Node].gpus, sh.GPUs...)
		}
	}
	s.waiting = slices.DeleteFunc(s.waiting, s.start)
	if s.closed && len(s.running) == 0 {
		close(s.idle)
	}
}

func (s *slots) enqueue(c *claim) error {
	if err := c.step.fit(s.job); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New(errStopping)
	}
	if !s.start(c) {
		s.waiting = append(s.waiting, c)
		c.link.send(message{Waiting: true})
	}
	return nil
}

// start grants a step its room, if that is free.
func (s *slots) start(c *claim) bool {
	free := s.free
	if c.step.Overlap {
		free = s.job.rooms()
	}
	shares := c.step.place(s.job, free)
	if shares == nil {
		return false
	}
	for _, sh := range shares {
		free[sh.Node].cpus -= sh.Tasks * c.step.CPUs
		free[sh.Node].gpus = free[sh.Node].gpus[len(sh.GPUs):]
	}
	c.grant, s.running[c] = &grant{Step: s.next, CPUs: c.step.CPUs, Shares: shares}, true
	s.next++
	c.link.send(message{Grant: c.grant})
	return true
}

func (s *slots) runs(step string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.running {
		if step == strconv.Itoa(c.grant.Step) {
			return true
		}
	}
	return false
}

func (s *slots) signal(signal Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.running {
		if signal.Step == "" || signal.Step == strconv.Itoa(c.grant.Step) {
			c.link.send(message{Signal: &signal})
		}
	}
}

// stopAll stops the steps that run, and refuses all others. It is called once.
func (s *slots) stopAll(why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.waiting {
		c.link.send(message{Error: errStopping})
	}
	s.closed, s.waiting = true, nil
	for c := range s.running {
		c.link.send(message{Stop: &stop{Why: why, Grace: killWait}})
	}
	if len(s.running) == 0 {
		close(s.idle)
	}
}

// awaitSteps follows stopAll.
func (s *slots) awaitSteps(most time.Duration) {
	select {
	case <-s.idle:
	case <-time.After(most):
	}
}

// fit fills in what a step leaves to its job, and says why the job can never hold it, if so.
func (s *Step) fit(a *allocation) error {
	job := a.Job
	for _, name := range s.Only {
		if !slices.ContainsFunc(a.Nodes, func(n node) bool { return n.Name == name }) {
			return fmt.Errorf("Requested node configuration is not available: %s is not one of the job's nodes", name) //nolint:staticcheck // Slurm's words
		}
	}
	if s.Nodes > job.Nodes {
		return fmt.Errorf("Only allocated %d nodes asked for %d", job.Nodes, s.Nodes) //nolint:staticcheck // Slurm's words
	}
	eligible := len(s.eligible(a))
	nodes := cmp.Or(s.Nodes, eligible)
	switch {
	case s.Tasks > 0:
	case s.TasksPerNode > 0:
		s.Tasks = s.TasksPerNode * nodes
	case job.Asked["SLURM_NTASKS"] == "" && job.Asked["SLURM_NTASKS_PER_NODE"] == "":
		s.Tasks = nodes
	default: // as many on each node as the job has
		s.Tasks = min(job.Tasks, nodes*job.TasksOn(0))
	}
	s.Nodes = min(nodes, s.Tasks)
	if s.TasksPerNode > 0 && s.Nodes > 0 && nodes == eligible {
		s.Nodes = min(s.Nodes, (s.Tasks+s.TasksPerNode-1)/s.TasksPerNode)
	}
	if s.Nodes == 0 || s.Nodes > eligible {
		return errors.New("Requested node configuration is not available: too few of the job's nodes are left") //nolint:staticcheck // Slurm's words
	}
	most := (s.Tasks + s.Nodes - 1) / s.Nodes
	s.CPUs = cmp.Or(s.CPUs, max(1, min(job.CPUsPerTask, a.cpusPerNode()/most)))
	s.GPUsPerNode = max(s.GPUsPerNode, (s.GPUs+s.Nodes-1)/s.Nodes)
	if s.Overcommit {
		s.Overlap = true
	}
	switch {
	case s.TasksPerNode > 0 && most > s.TasksPerNode:
		return fmt.Errorf("%d tasks do not fit on %d nodes with --ntasks-per-node=%d", s.Tasks, s.Nodes, s.TasksPerNode)
	case !s.Overcommit && most*s.CPUs > a.cpusPerNode():
		return errors.New("More processors requested than permitted") //nolint:staticcheck // Slurm's words
	case s.place(a, a.rooms()) == nil:
		return fmt.Errorf("Invalid generic resource (gres) specification: the job has %d GPUs on a node", len(a.Nodes[0].GPUs)) //nolint:staticcheck // Slurm's words
	}
	return nil
}

// eligible returns the nodes that a step may use.
func (s *Step) eligible(a *allocation) (nodes []int) {
	for i, n := range a.Nodes {
		if i >= s.Relative && !slices.Contains(s.Exclude, n.Name) && (len(s.Only) == 0 || slices.Contains(s.Only, n.Name)) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// place gives the tasks, in blocks, to the first nodes that have room. It returns nil if too few have.
func (s *Step) place(a *allocation, free []room) (shares []share) {
	first := 0
	for _, n := range s.eligible(a) {
		left := s.Nodes - len(shares)
		tasks := (s.Tasks - first + left - 1) / left
		gpus := max(s.GPUsPerNode, tasks*s.GPUsPerTask)
		if (tasks*s.CPUs > free[n].cpus && !s.Overcommit) || gpus > len(free[n].gpus) {
			continue
		}
		shares, first = append(shares, share{n, first, tasks, slices.Clone(free[n].gpus[:gpus])}), first+tasks
		if len(shares) == s.Nodes {
			return shares
		}
	}
	return nil
}
