// Package agent owns what happens inside the containers of a Slurm job.
//
// The first process of each container is [Run]. On the job's first node, the head, it runs the script, hands out the job's
// CPUs and GPUs to steps (slots.go), and sends signals. On every node it starts the tasks of steps (tasks.go). A step is led
// by its srun (step.go), which has a connection to the head and one to each node that it uses. If that ends, so do its tasks.
//
// Commands find their agent at a socket in the container's own folder, and agents find each other with the gang's key.
// So nothing in a job needs its user's credentials.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
)

const (
	// killWait is the time from SIGTERM to SIGKILL when the agent itself stops something, as in Slurm.
	killWait = 30 * time.Second

	// The node signals all of a container's processes at once, but the agent may hear of a child's end before its own signal.
	signalLag = 500 * time.Millisecond

	// deadlineSlack allows for a limit that counts from the container's grant, a moment before its node set the deadline.
	deadlineSlack = 2 * time.Second

	// stepd is the name under which Slurm writes to a job's output. Programs look for its lines.
	stepd = "slurmstepd: error: "
)

// agent is one container of a job.
type agent struct {
	allocation
	deadline time.Time       // zero with no time limit
	stopped  <-chan struct{} // closed once the node has sent SIGTERM to every process here
	slots    *slots          // only at the head
	requeued chan struct{}   // holds one request
	signals  chan Signal     // for the head to deliver
	members  []*link         // kept, or they would be closed as garbage
	launches sync.RWMutex    // read-locked while a step has tasks here
}

// Run is the first process of a job's container. It returns the status to exit with.
func Run(ctx context.Context) (status int, _ error) {
	// These come from a terminal, and are for the process that has it. To ignore them would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGPIPE)
	stopped, release := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer release()
	a, step, err := fromEnvironment()
	if err != nil {
		return 1, err
	}
	a.stopped = stopped.Done()
	if err := os.Mkdir(ownFolder(), 0o700); err != nil {
		return 1, err
	}
	defer os.RemoveAll(ownFolder())
	if err := provideCommands(); err != nil {
		return 1, fmt.Errorf("provide srun: %w", err)
	}
	a.Env = os.Environ()
	socket, err := listenLocally(ctx)
	if err != nil {
		return 1, fmt.Errorf("listen for the job's commands: %w", err)
	}
	defer socket.Close()
	syscall.Umask(a.Job.Umask)

	ctx, finish := context.WithCancel(ctx)
	defer a.awaitTasks(finish)
	peers, headGone, err := a.assemble(stopped)
	if err != nil {
		return 1, err
	}
	if a.Here == 0 {
		a.slots = newSlots(&a.allocation)
	}
	go a.serve(ctx, socket)
	if peers != nil {
		go a.serve(ctx, peers)
	}
	switch {
	case a.Here > 0:
		select {
		case <-headGone:
		case <-a.stopped:
		}
		return 0, nil
	case step != nil:
		return a.runAlone(ctx, step), nil
	}
	return a.runScript(ctx)
}

// awaitTasks kills the tasks of steps that outlive the script. In a job that is being stopped they have their time to end.
func (a *agent) awaitTasks(kill func()) {
	if !a.stopsWithin(0) {
		kill()
	}
	a.launches.Lock() // for good, so that no more start
	kill()
}

func (a *agent) stopsWithin(wait time.Duration) bool {
	select {
	case <-a.stopped:
	case <-time.After(wait):
	}
	select {
	case <-a.stopped:
		return true
	default:
		return false
	}
}

// runAlone runs the one step of a job that srun has made for it.
func (a *agent) runAlone(ctx context.Context, step *Step) int {
	ended := make(chan int, 1)
	go func() {
		status, err := step.run(ctx, &a.allocation, slices.Concat(a.Env, a.variables()), nil)
		if err != nil {
			srun.Errorf("%v", err)
		}
		ended <- status
	}()
	return a.supervise(nil, ended, io.Discard)
}

func (a *agent) runScript(ctx context.Context) (int, error) {
	job, files := a.Job, newFiles(a.Job.Dir, a.Job.Append)
	defer files.close()
	names := a.names("batch", 0, 0)
	stdout, err := files.create(names.expand(job.Output))
	if err != nil {
		return 1, err
	}
	stderr, err := files.create(names.expand(cmp.Or(job.Error, job.Output)))
	if err != nil {
		fmt.Fprintf(stdout, "%s%v\n", stepd, err)
		return 1, err
	}
	stdin, err := files.open(names.expand(cmp.Or(job.Input, os.DevNull)))
	if err != nil {
		fmt.Fprintf(stderr, "%s%v\n", stepd, err)
		return 1, err
	}
	script := exec.CommandContext(ctx, filepath.Join(os.Getenv(containerDir), slurm.ScriptFile), job.Args...)
	script.Env = slices.Concat(a.Env, a.variables(), []string{"ENVIRONMENT=BATCH", "SLURM_PROCID=0", "SLURM_LOCALID=0", "SLURM_GTIDS=0"})
	script.Stdin, script.Stdout, script.Stderr, script.SysProcAttr = stdin, stdout, stderr, &syscall.SysProcAttr{Setpgid: true}
	if err := script.Start(); err != nil {
		fmt.Fprintf(stderr, "%sexecve(): %s: %s; check its first line\n", stepd, script.Path, reason(err))
		return errno(err), fmt.Errorf("run the script: %w; check its first line", err)
	}
	ended := make(chan int, 1)
	go func() { ended <- wait(script).status() }()
	return a.supervise(script.Process, ended, stderr), nil
}

// supervise is the head's work until the script has ended. A job of srun's has none.
func (a *agent) supervise(script *os.Process, ended <-chan int, log io.Writer) int {
	var warn, kill <-chan time.Time
	warning, stopped := a.Job.Signal, a.stopped
	if warning.Signal != 0 && !a.deadline.IsZero() {
		warn = time.After(max(time.Until(a.deadline)-warning.Before, min(time.Until(a.deadline)/2, earliestWarning)))
	}
	cancelled := false
	cancel := func(why string) {
		if !cancelled {
			cancelled = true
			fmt.Fprint(log, cancellation(fmt.Sprint("JOB ", a.ID), a.Nodes[0].Name, why))
			a.slots.stopAll(why)
		}
	}
	for {
		select {
		case <-warn:
			a.deliver(Signal{Number: warning.Signal, Script: warning.BatchOnly, Steps: !warning.BatchOnly}, script)
		case s := <-a.signals:
			a.deliver(s, script)
		case <-a.requeued:
			cancel(" DUE TO JOB REQUEUE")
			a.deliver(Signal{Number: syscall.SIGTERM, Children: true}, script)
			kill = cmp.Or(kill, time.After(killWait))
		case <-kill:
			a.deliver(Signal{Number: syscall.SIGKILL, Children: true, Steps: true}, script)
		case <-stopped:
			stopped = nil
			cancel(a.whyStopped())
		case status := <-ended:
			if _, err := os.Lstat(os.Getenv(requeueFile)); err == nil {
				cancel(" DUE TO JOB REQUEUE")
				a.slots.awaitSteps(killWait)
			} else if (status == int(signalled+syscall.SIGTERM) || a.whyStopped() != "") && a.stopsWithin(signalLag) || a.stopsWithin(0) {
				cancel(a.whyStopped())
			}
			return status
		}
	}
}

// earliestWarning is for a signal that is due as soon as its job starts, which would end a program that has yet to set its
// handler. Slurm looks at its jobs' limits this often, so programs are used to some time. No more than half the limit is waited.
const earliestWarning = 30 * time.Second

func (a *agent) whyStopped() string {
	if !a.deadline.IsZero() && time.Until(a.deadline) < deadlineSlack {
		return " DUE TO TIME LIMIT"
	}
	return ""
}

func cancellation(what, node, why string) string {
	return fmt.Sprintf("%s*** %s ON %s CANCELLED AT %s%s ***\n", stepd, what, node, time.Now().Format("2006-01-02T15:04:05"), why)
}

func (a *agent) deliver(s Signal, script *os.Process) {
	switch {
	case script == nil:
	case s.Children:
		_ = syscall.Kill(-script.Pid, s.Number) // it may just have ended
	case s.Script:
		_ = script.Signal(s.Number)
	}
	if s.Steps {
		a.slots.signal(s)
	}
}

// requeue has the node report the job's end as a wish to run again.
func (a *agent) requeue() error {
	if !a.Job.Requeue || os.Getenv(requeueFile) == "" {
		return fmt.Errorf("Requested operation is presently disabled for job %d", a.ID) //nolint:staticcheck // Slurm's words
	}
	return os.WriteFile(os.Getenv(requeueFile), nil, 0o600)
}
