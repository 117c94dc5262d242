package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/weft/internal/mpi"
	"github.com/weftrm/weft/services/weft/internal/slurm"
)

const (
	chunkSize = 32 << 10
	// inputBacklog is how many chunks one task may leave unread before the others wait for it. Often only the first reads.
	inputBacklog = 128
	// largestPipe is the most that Linux lets a user's pipe hold.
	largestPipe = 1 << 20
)

// launch is what a step runs on one node.
type launch struct {
	Step    *Step
	Grant   *grant
	Place   int      // of this node, among the step's
	From    int      // the node of its srun
	Env     []string // of its srun
	Own     []string // the names of variables that srun has from its container, and a task gets from its own
	Limits  limits
	Skip    bool   // its first task is on srun's terminal
	MPIPort string // on its first node, which chooses that
	MPIKey  string // set for an MPI job
}

// tasks are the processes of a launch.
type tasks struct {
	*launch
	link *link
	mark string

	mu      sync.Mutex
	running map[int]*os.Process // by task
	inputs  []*os.File
	outputs []*os.File
	copying sync.WaitGroup
}

// runTasks runs a step's tasks on this node, until they have ended, its srun has gone, or ctx ends.
func (a *agent) runTasks(ctx context.Context, l *link, spec *launch) {
	a.launches.RLock()
	defer a.launches.RUnlock()
	if spec.MPIKey != "" && spec.MPIPort == "" {
		free, port, err := listenForPeers(ctx, "0")
		if err != nil {
			l.send(message{Error: "find a port for MPI: " + err.Error()})
			return
		}
		spec.MPIPort, _ = port, free.Close()
	}
	l.send(message{Launch: &launch{MPIPort: spec.MPIPort}})
	t := &tasks{launch: spec, link: l, mark: rand.Text(), running: map[int]*os.Process{}}
	share := spec.Grant.Shares[spec.Place]
	ended := make(chan ending, share.Tasks)
	left := 0
	for task := share.First; task < share.First+share.Tasks; task++ {
		if task > 0 || !spec.Skip {
			t.start(&a.allocation, task, ended)
			left++
		}
	}
	defer context.AfterFunc(ctx, func() {
		l.close()
		t.signal(syscall.SIGKILL)
	})()
	over := make(chan struct{})
	go t.obey(a, over)
	var last *os.Process
	for range left {
		end := <-ended
		t.mu.Lock()
		last = t.running[end.Task]
		delete(t.running, end.Task)
		t.mu.Unlock()
		l.send(message{Ended: &end})
	}
	if !a.stopsWithin(0) { // or else the node gives what is left its time
		t.killLeftovers(last)
	}
	t.copying.Wait()
	for _, input := range t.inputs {
		_ = input.Close() // it may be closed
	}
	l.send(message{Done: true})
	<-over // to close a connection with unread input might drop the last of the output
}

func (t *tasks) killLeftovers(last *os.Process) {
	if last != nil { // the number of an earlier group may be another's by now
		_ = syscall.Kill(-last.Pid, syscall.SIGKILL) // it is most often empty
	}
	killMarked(t.mark)
	for _, output := range t.outputs { // a process that was not found must not keep the step alive
		_ = output.SetReadDeadline(time.Now()) // it may be closed
	}
}

// obey does as srun says, and kills the tasks when that has gone.
func (t *tasks) obey(a *agent, over chan<- struct{}) {
	defer close(over)
	defer t.signal(syscall.SIGKILL)
	input := make(chan []byte, 1) // srun sends the next when this is taken, so a signal never waits behind input
	defer close(input)
	go t.feed(input)
	for stopping := false; ; {
		m, err := t.link.receive()
		switch {
		case err != nil:
			return
		case m.Input != nil:
			input <- m.Input.Data
		case m.Signal != nil:
			t.signal(m.Signal.Number)
		case m.Stop != nil && !stopping:
			stopping = true
			if !a.stopsWithin(signalLag / 5) { // or else they have had it
				t.signal(syscall.SIGTERM)
			}
			defer time.AfterFunc(m.Stop.Grace, func() { t.signal(syscall.SIGKILL) }).Stop()
		}
	}
}

// feed gives each task the input at its own pace, and tells srun whether any wants more.
func (t *tasks) feed(input <-chan []byte) {
	var readers atomic.Int64
	queues := make([]chan []byte, len(t.inputs))
	for i, pipe := range t.inputs {
		queues[i] = make(chan []byte, inputBacklog)
		readers.Add(1)
		go func() {
			defer pipe.Close()
			reading := true
			for data := range queues[i] {
				if !reading {
					continue
				}
				if _, err := pipe.Write(data); err != nil {
					reading = false
					readers.Add(-1)
				}
			}
		}()
	}
	for data := range input {
		if len(data) == 0 || readers.Load() == 0 {
			t.link.send(message{Input: &chunk{}})
			break
		}
		for _, queue := range queues {
			queue <- data
		}
		t.link.send(message{InputTaken: true})
	}
	for _, queue := range queues {
		close(queue)
	}
}

func (t *tasks) signal(number syscall.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, process := range t.running {
		_ = syscall.Kill(-process.Pid, number) // it may just have ended
	}
}

// start sees to it that ended hears of the task, even if that cannot be started.
func (t *tasks) start(a *allocation, task int, ended chan<- ending) {
	cmd := t.command(a, task, t.mark)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	theirs, err := t.connect(cmd, task)
	if err == nil {
		err = t.Limits.start(cmd)
	}
	for _, file := range theirs {
		_ = file.Close()
	}
	if err != nil {
		t.link.send(message{Output: &chunk{task, true, []byte(t.cannotStart(err))}})
		ended <- ending{Task: task, Code: errno(err)}
		return
	}
	t.running[task] = cmd.Process
	go func() {
		end := wait(cmd)
		end.Task = task
		ended <- end
	}()
}

func (l *launch) cannotStart(err error) string {
	if !exists(l.Step.Dir) {
		return fmt.Sprintf("%sthe folder %s is not on %s\n", stepd, l.Step.Dir, os.Getenv("WEFT_NODE"))
	}
	return fmt.Sprintf("%sexecve(): %s: %s\n", stepd, l.Step.Command[0], reason(err))
}

// connect gives a task its input and output, and returns the files that are only for it.
func (t *tasks) connect(cmd *exec.Cmd, task int) (theirs []*os.File, _ error) {
	for _, stderr := range []bool{false, true} {
		r, w, err := os.Pipe()
		if err != nil {
			return theirs, err
		}
		if stderr {
			cmd.Stderr = w
		} else {
			cmd.Stdout = w
		}
		theirs, t.outputs = append(theirs, w), append(t.outputs, r)
		t.copying.Go(func() { t.copy(r, chunk{Task: task, Stderr: stderr}) })
	}
	if !t.Step.reads(task) {
		return theirs, nil
	}
	r, w, err := os.Pipe()
	if err == nil {
		cmd.Stdin, theirs, t.inputs = r, append(theirs, r), append(t.inputs, w)
	}
	return theirs, err
}

// copy sends a pipe's output until its end. Once its deadline has passed, it sends only what the pipe holds.
func (t *tasks) copy(pipe *os.File, c chunk) {
	defer pipe.Close()
	buffer := make([]byte, chunkSize)
	send := func(n int) {
		c.Data = buffer[:n]
		t.link.send(message{Output: &c})
	}
	for n, err := pipe.Read(buffer); err == nil; n, err = pipe.Read(buffer) {
		send(n)
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for range largestPipe / chunkSize {
			n, _ := syscall.Read(int(fd), buffer) // which does not wait
			if n <= 0 {
				return
			}
			send(n)
		}
	})
}

// command returns a task's process, with no input or output.
func (l *launch) command(a *allocation, task int, mark string) *exec.Cmd {
	env := slices.DeleteFunc(slices.Clone(l.Env), ofTheContainer)
	for _, entry := range a.Env {
		if name, _, _ := strings.Cut(entry, "="); ofTheContainer(entry) || slices.Contains(l.Own, name) {
			env = append(env, entry)
		}
	}
	env = slices.Concat(env, l.variables(a, task), []string{markVariable + "=" + mark, "PWD=" + l.Step.Dir})
	args := l.Step.Command
	cmd := &exec.Cmd{Path: findProgram(args[0], lookup(env, "PATH"), l.Step.Dir), Args: args, Dir: l.Step.Dir, Env: env}
	if l.MPIKey == "" {
		return cmd
	}
	host := "localhost"
	if address := a.Nodes[l.Grant.Shares[0].Node].Address; address != "" {
		host, _, _ = net.SplitHostPort(address)
	}
	cmd.Path, cmd.Args = ownFolder()+"/weft", slices.Concat([]string{"weft", batchmaster.MPICommand, cmd.Path}, args[1:])
	cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%d %d %s %s %s", mpi.MemberVariable, task, l.Grant.tasks(), host, l.MPIPort, l.MPIKey))
	return cmd
}

// variables returns those that tell a task its place.
func (l *launch) variables(a *allocation, task int) []string {
	g, share := l.Grant, l.Grant.Shares[l.Place]
	var nodes, tasks []int
	for _, each := range g.Shares {
		nodes, tasks = append(nodes, each.Node), append(tasks, each.Tasks)
	}
	local := make([]string, share.Tasks)
	for i := range local {
		local[i] = strconv.Itoa(share.First + i)
	}
	values := map[string]any{
		"STEP_ID": g.Step, "STEPID": g.Step, "STEP_NODELIST": a.nodeList(nodes), "STEP_NUM_NODES": len(nodes), "STEP_NUM_TASKS": g.tasks(),
		"STEP_TASKS_PER_NODE": counts(tasks), "TASKS_PER_NODE": counts(tasks), "NTASKS": g.tasks(), "NPROCS": g.tasks(), "NNODES": len(nodes),
		"PROCID": task, "LOCALID": task - share.First, "NODEID": l.Place, "GTIDS": strings.Join(local, ","),
	}
	if l.Step.CPUs > 0 {
		values["CPUS_PER_TASK"], values["CPUS_ON_NODE"] = g.CPUs, share.Tasks*g.CPUs
	}
	env := append(prefixed(values), "SLURMD_NODENAME="+a.Nodes[share.Node].Name)
	if slices.Contains(l.Own, "OMP_NUM_THREADS") && lookup(a.Env, "OMP_NUM_THREADS") == strconv.Itoa(a.cpusPerNode()) {
		threads := strconv.Itoa(l.threads(a)) // the node's default is for the whole container
		env = append(env, "OMP_NUM_THREADS="+threads, slurm.ThreadsVariable+"="+threads)
	}
	gpus := share.GPUs
	if each := l.Step.GPUsPerTask; each > 0 {
		gpus = gpus[(task-share.First)*each:][:each]
	}
	switch {
	case len(gpus) > 0:
		env = append(env, gpuVariable+"="+strings.Join(gpus, ","), "SLURM_GPUS_ON_NODE="+strconv.Itoa(len(share.GPUs)))
	case share.Node != l.From: // srun's would name the GPUs of another container
		env = append(env, gpuVariable+"="+lookup(a.Env, gpuVariable))
	}
	return env
}

// threads returns how many a task should run. Unless a number of CPUs was given, the tasks share all that --exclusive has taken.
func (l *launch) threads(a *allocation) int {
	if l.Step.CPUs > 0 || a.Job.Asked["SLURM_CPUS_PER_TASK"] != "" {
		return l.Grant.CPUs
	}
	return max(l.Grant.CPUs, a.cpusPerNode()/max(l.Grant.Shares[l.Place].Tasks, a.Job.TasksOn(0)))
}
