package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/weft/internal/mpi"
	"github.com/weftrm/weft/services/weft/internal/slurm"
)

const (
	srun slurm.Program = "srun"

	// stepVariable holds the step of a job that srun has made for it.
	stepVariable = "WEFT_SLURM_STEP"

	// stopWait is the time from SIGTERM to SIGKILL when srun itself stops its tasks.
	stopWait = 5 * time.Second
)

// Step is what srun runs. A number that is 0 is left to the job.
type Step struct {
	Command []string
	Dir     string // a full path

	Tasks, Nodes, TasksPerNode     int
	CPUs                           int // of each task
	GPUs, GPUsPerNode, GPUsPerTask int
	Only, Exclude                  []string // names of nodes
	Relative                       int      // how many of the job's nodes to pass over
	Overlap                        bool     // it neither waits for CPUs and GPUs, nor holds them
	Overcommit                     bool     // it may have more tasks than CPUs

	Input         string // a file, a task's number, or none; by default, every task gets all of srun's
	Output, Error string // patterns; by default, srun's own
	Append        bool
	Label         bool
	Terminal      bool // the first task has srun's input and output itself, and the others have none

	MPI         MPIUse
	TimeLimit   time.Duration
	KillOnError bool // the first task to fail stops the others
	Quiet       bool
}

// MPIUse says whether a step's tasks are the ranks of an MPI job.
type MPIUse int

// The uses.
const (
	MPIIfLinked MPIUse = iota
	MPIAlways
	MPINever
)

// AddTo puts the step in the environment of a job, which then runs it in place of a script.
func (s *Step) AddTo(env map[string]string) error {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(s)
	env[stepVariable] = base64.StdEncoding.EncodeToString(encoded.Bytes())
	return err
}

func decodeStep(value string) (s *Step, _ error) {
	if value == "" {
		return s, nil
	}
	if err := gob.NewDecoder(base64.NewDecoder(base64.StdEncoding, strings.NewReader(value))).Decode(&s); err != nil { //nolint:gosec // it is from the user whose job this is
		return nil, fmt.Errorf("%s holds no step: %w", stepVariable, err)
	}
	return s, nil
}

// reads reports whether a task gets the step's input.
func (s *Step) reads(task int) bool {
	if only, err := strconv.Atoi(s.Input); err == nil {
		return task == only
	}
	return !s.Terminal && !strings.EqualFold(s.Input, "none")
}

// Run runs a step with an environment, and returns the status for srun to exit with. Signals to this process go to its tasks.
func (in *Inside) Run(ctx context.Context, s *Step, env []string) (int, error) {
	signals := make(chan os.Signal, waitingSignals)
	for _, number := range []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM} {
		if !signal.Ignored(number) {
			signal.Notify(signals, number)
		}
	}
	defer signal.Stop(signals)
	return s.run(ctx, in.allocation, env, signals)
}

// leader is the srun of a step that has its room.
type leader struct {
	*launch
	job    *allocation
	nodes  []*link
	output *output
	events chan event
	over   chan struct{}

	terminal  *os.Process // the first task, while it has srun's terminal
	status    int
	failures  []string // told at the end, after the output that explains them
	stopping  bool
	cancelled bool // its output says so
	settled   bool // a failure has stopped the other tasks, whose ends do not count
}

// event is a message from the head or a node, or the loss of one.
type event struct {
	message
	err error
}

func (s *Step) run(ctx context.Context, job *allocation, env []string, signals <-chan os.Signal) (int, error) {
	head, err := job.dial(ctx, 0)
	if err != nil {
		return 1, err
	}
	defer head.close()
	l := &leader{
		launch: &launch{Step: s, From: job.Here, Limits: ownLimits(), Skip: s.Terminal},
		job:    job, events: make(chan event), over: make(chan struct{}),
	}
	defer close(l.over)
	l.inherit(env, job.Env)
	head.send(message{Reserve: s})
	headGone := make(chan struct{})
	go func() {
		defer close(headGone)
		l.listen(head, nil)
	}()
	if status, err := l.awaitGrant(signals); l.Grant == nil {
		return status, err
	}
	files := newFiles(s.Dir, s.Append)
	defer files.close()
	var input io.Reader = os.Stdin
	if _, err := strconv.Atoi(s.Input); err != nil && s.Input != "" && !strings.EqualFold(s.Input, "all") {
		if input, err = files.open(job.names(strconv.Itoa(l.Grant.Step), 0, 0).expand(s.Input)); err != nil {
			return 1, err
		}
	}
	if l.output, err = newOutput(job, l.launch, files); err != nil {
		return 1, err
	}
	defer func() {
		for _, node := range l.nodes {
			node.close()
		}
	}()
	if err := l.start(ctx, input); err != nil {
		return 1, err
	}
	err = cmp.Or(l.lead(signals), l.output.flush())
	for _, failure := range l.failures {
		srun.Errorf("%s", failure)
	}
	if err != nil {
		return cmp.Or(l.status, 1), err
	}
	l.release(head, headGone)
	return l.status, nil
}

// release waits for the head to take back the step's room, or the script's next step might be told to wait for it.
func (l *leader) release(head *link, gone <-chan struct{}) {
	head.send(message{Done: true})
	for limit := time.After(stopWait); ; {
		select {
		case <-l.events:
		case <-gone:
			return
		case <-limit:
			return
		}
	}
}

// inherit divides an environment into what the tasks get as it is, and what each gets from its own container.
func (l *launch) inherit(env, container []string) {
	values := map[string]string{}
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		values[name] = entry
	}
	for name, entry := range values {
		if slices.Contains(container, entry) {
			l.Own = append(l.Own, name)
		} else {
			l.Env = append(l.Env, entry)
		}
	}
}

func (l *leader) awaitGrant(signals <-chan os.Signal) (int, error) {
	for waited := false; ; waited = true {
		select {
		case number := <-signals:
			n, _ := number.(syscall.Signal)
			return int(signalled + n), fmt.Errorf("the step was cancelled by signal %d while it waited", n)
		case e := <-l.events:
			switch l.Grant = e.Grant; {
			case e.err != nil:
				return 1, fmt.Errorf("Unable to create step for job %d: %w", l.job.ID, e.err) //nolint:staticcheck // Slurm's words
			case e.Waiting:
				l.notef("Job %d step creation temporarily disabled, retrying (Requested nodes are busy)", l.job.ID)
				continue
			case waited:
				l.notef("Step created for job %d", l.job.ID)
			}
			return 0, nil
		}
	}
}

func (l *leader) notef(format string, args ...any) {
	if !l.Step.Quiet {
		fmt.Fprintf(os.Stderr, "srun: "+format+"\n", args...)
	}
}

// listen writes output itself, so that a reader who is slow holds up no signal. taken is told whether a node wants more input.
func (l *leader) listen(from *link, taken chan<- bool) {
	for {
		m, err := from.receive()
		switch {
		case m.Output != nil:
			if err = l.output.write(m.Output); err == nil {
				continue
			}
		case m.InputTaken || m.Input != nil:
			taken <- m.InputTaken
			continue
		}
		if (err != nil || m.Done) && taken != nil {
			close(taken)
		}
		select {
		case l.events <- event{m, err}:
		case <-l.over:
			return
		}
		if err != nil || m.Done {
			return
		}
	}
}

func (l *leader) start(ctx context.Context, input io.Reader) error {
	s := l.Step
	program := findProgram(s.Command[0], cmp.Or(lookup(l.Env, "PATH"), lookup(l.job.Env, "PATH")), s.Dir)
	if !strings.HasPrefix(program, "/") {
		program = s.Dir + "/" + program
	}
	if !s.Terminal && (s.MPI == MPIAlways || s.MPI == MPIIfLinked && mpi.LinkedWith(program) != "") {
		l.MPIKey = rand.Text()
	}
	if s.Terminal && l.Grant.Shares[0].Node != l.job.Here {
		return fmt.Errorf("--pty needs the step's first task on this node, %s; from outside the job, use weft exec", l.job.Nodes[l.job.Here].Name)
	}
	readers := map[*link]chan bool{}
	for place, share := range l.Grant.Shares {
		node, err := l.job.dial(ctx, share.Node)
		if err != nil {
			return err
		}
		l.nodes = append(l.nodes, node)
		own := *l.launch
		own.Place, own.Skip = place, l.Skip && place == 0
		reply, err := node.call(message{Launch: &own})
		if err != nil {
			return err
		}
		l.MPIPort, readers[node] = reply.Launch.MPIPort, make(chan bool, 1)
		go l.listen(node, readers[node])
	}
	if s.Terminal {
		return l.startOnTerminal()
	}
	if !strings.EqualFold(s.Input, "none") {
		go sendInput(input, readers) // nothing can interrupt its read, so it is not waited for
	}
	return nil
}

// sendInput gives every node a chunk, and waits until each has passed it on. It ends when no task reads any more.
func sendInput(input io.Reader, readers map[*link]chan bool) {
	for buffer := make([]byte, chunkSize); len(readers) > 0; {
		n, _ := input.Read(buffer) // for a task, an error is the end
		for node := range readers {
			node.send(message{Input: &chunk{Data: buffer[:n]}})
		}
		for node, taken := range readers {
			if !<-taken {
				delete(readers, node)
			}
		}
	}
}

// startOnTerminal starts the first task in this process's group, which is the one that the terminal belongs to.
func (l *leader) startOnTerminal() error {
	mark := rand.Text()
	cmd := l.command(l.job, 0, mark)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	end := func(e ending) {
		for _, m := range []message{{Ended: &e}, {Done: true}} {
			select {
			case l.events <- event{message: m}:
			case <-l.over:
			}
		}
	}
	if err := cmd.Start(); err != nil {
		fmt.Fprint(os.Stderr, l.cannotStart(err))
		go end(ending{Code: errno(err)})
		return nil
	}
	l.terminal = cmd.Process
	go func() {
		e := wait(cmd)
		killMarked(mark)
		end(e)
	}()
	return nil
}

// lead returns when every task has ended, and its output has been written.
func (l *leader) lead(signals <-chan os.Signal) error {
	var limit <-chan time.Time
	if l.Step.TimeLimit > 0 {
		limit = time.After(l.Step.TimeLimit)
	}
	left := len(l.nodes)
	if l.Step.Terminal {
		left++
	}
	for left > 0 {
		select {
		case <-limit:
			l.cancel(stop{" DUE TO TIME LIMIT", killWait})
		case number := <-signals:
			l.pass(number)
		case e := <-l.events:
			switch {
			case e.err != nil:
				return e.err
			case e.Done:
				left--
			case e.Ended != nil:
				l.ended(*e.Ended)
			case e.Stop != nil:
				l.cancel(*e.Stop)
			case e.Signal != nil:
				l.signal(e.Signal.Number)
			}
		}
	}
	l.awaitCause()
	return nil
}

// awaitCause is for tasks that the node has ended, which may be heard of before the head says why.
func (l *leader) awaitCause() {
	if l.cancelled || l.settled || l.status != int(signalled+syscall.SIGTERM) {
		return
	}
	select {
	case e := <-l.events:
		if e.Stop != nil {
			l.cancel(*e.Stop)
		}
	case <-time.After(signalLag):
	}
}

// pass hands on a signal to this process. A terminal sends its own to the task that has it.
func (l *leader) pass(number os.Signal) {
	switch n, _ := number.(syscall.Signal); {
	case n == syscall.SIGTERM:
		l.stop(stop{Grace: killWait})
	case !l.Step.Terminal || n != syscall.SIGINT && n != syscall.SIGQUIT:
		l.signal(n)
	}
}

func (l *leader) signal(number syscall.Signal) {
	for _, node := range l.nodes {
		node.send(message{Signal: &Signal{Number: number}})
	}
	if l.terminal != nil {
		_ = l.terminal.Signal(number) // it may have ended
	}
}

// cancel stops the step, and says so in its output.
func (l *leader) cancel(how stop) {
	l.cancelled = true
	l.stop(how)
	line := cancellation(fmt.Sprintf("STEP %d.%d", l.job.ID, l.Grant.Step), l.job.Nodes[l.Grant.Shares[0].Node].Name, how.Why)
	_ = l.output.write(&chunk{Stderr: true, Data: []byte(line)}) // the tasks' own output finds what is wrong
}

func (l *leader) stop(how stop) {
	if l.stopping {
		return
	}
	l.stopping = true
	for _, node := range l.nodes {
		node.send(message{Stop: &how})
	}
	if task := l.terminal; task != nil {
		_ = task.Signal(syscall.SIGHUP) // a shell takes no notice of SIGTERM
		time.AfterFunc(how.Grace, func() { _ = task.Kill() })
	}
}

func (l *leader) ended(end ending) {
	if end.status() == 0 || l.settled {
		return
	}
	l.status = max(l.status, end.status())
	place := slices.IndexFunc(l.Grant.Shares, func(s share) bool { return end.Task < s.First+s.Tasks })
	how := fmt.Sprint("Exited with exit code ", end.Code)
	if end.Signal != 0 {
		how = capitalized(end.Signal.String())
	}
	l.failures = append(l.failures, fmt.Sprintf("%s: task %d: %s", l.job.Nodes[l.Grant.Shares[place].Node].Name, end.Task, how))
	if l.Step.KillOnError || l.MPIKey != "" {
		l.settled = true
		l.stop(stop{Grace: stopWait})
	}
}
