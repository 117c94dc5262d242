// Package mpi owns how the members of a gang become the ranks of one MPI job, with a stock MPI and no ssh.
//
// Each container's first process is [Run], and the rank is its child. So a rank has its container's limits, environment,
// output and exit status, whichever MPI it uses. The members connect to a coordinator in the first of them (link.go),
// which hears how each rank ends and names the one that ended the job (coordinator.go).
//
// A rank finds its peers through a process manager:
//
//   - For MPICH, and what derives from it, the coordinator is that itself (pmi.go).
//   - Open MPI speaks only PMIx, which needs its own daemon on each machine. Its mpirun starts a stand-in for each rank, and
//     the member starts the real one with the stand-in's variables (openmpi.go).
package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/weftrm/weft/shared/status"
)

// stopWait is how long a member of a job that has failed waits for the cluster to stop it. If it ended by itself
// meanwhile, it might be taken for the cause.
const stopWait = time.Minute

// refuseOpenMPI is for a job without Open MPI's mpirun, in which a script may yet start a program of Open MPI. That would take
// itself for a job of one, and succeed. With this its MPI_Init fails, and prints the name of the component that it lacks.
const refuseOpenMPI = "OMPI_MCA_pml=weft-needs-the-mpirun-of-Open-MPI-first-in-PATH"

// Member is one process's place in a job.
type Member struct {
	Rank, Size int
	Host, Port string // of the first member
	Key        string // the job's secret

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// MemberVariable is for a rank that is not a container of its own. It holds its rank, size, host, port and key, with spaces between.
const MemberVariable = "WEFT_MPI_MEMBER"

// FromEnvironment returns the member that this process is.
func FromEnvironment() (Member, error) {
	m := Member{Port: os.Getenv("WEFT_GANG_PORT"), Key: os.Getenv("WEFT_GANG_KEY"), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if given := os.Getenv(MemberVariable); given != "" {
		_, err := fmt.Sscan(given, &m.Rank, &m.Size, &m.Host, &m.Port, &m.Key)
		return m, errors.Join(err, os.Unsetenv(MemberVariable))
	}
	m.Host, _, _ = strings.Cut(os.Getenv("WEFT_GANG_HOSTS"), ",")
	_, err := fmt.Sscan(os.Getenv("WEFT_GANG_RANK")+" "+os.Getenv("WEFT_GANG_SIZE"), &m.Rank, &m.Size)
	if err != nil || m.Port == "" || m.Key == "" {
		return m, errors.New("this is no member of a gang that has a port; if it is one, upgrade the manager of rank 0's node")
	}
	return m, nil
}

// Failure is why a member did not succeed, and what it exits with.
type Failure struct {
	Status status.Exit
	Why    string // "" if the status says it all
}

func failed(exit status.Exit, format string, args ...any) *Failure {
	return &Failure{exit, fmt.Sprintf(format, args...)}
}

// Run runs a command as one rank, and returns when the job is over: nil if the rank has succeeded. The end of ctx says that
// the container is being stopped. The rank has then been signalled too, and Run waits only for that.
func (m Member) Run(ctx context.Context, command []string) *Failure {
	program, err := exec.LookPath(command[0])
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, os.ErrNotExist):
		return failed(status.ExitNotFound, "the program %q is not on this node; send it with --file, or name its folder with --cwd", command[0])
	case err != nil && !errors.Is(err, exec.ErrDot):
		return failed(status.ExitNotExecutable, "cannot run %q: %v", command[0], errors.Unwrap(err))
	}
	r := &runner{Member: m, rank: &exec.Cmd{Path: program, Args: command, Stdin: m.Stdin, Stdout: m.Stdout, Stderr: m.Stderr}}
	if m.Rank == 0 {
		if r.mpirun, err = findOpenMPI(ctx, program); err != nil {
			return failed(status.ExitNotFound, "%v", err)
		}
		stop, err := startCoordinator(m, r.mpirun != "")
		if err != nil {
			return failed(1, "listen for the other ranks: %v", err)
		}
		defer stop()
		r.Host = "localhost"
	}
	r.link, err = r.join(ctx)
	if err != nil && ctx.Err() != nil {
		return r.whenStopped()
	} else if err != nil {
		return failed(1, "rank %d cannot reach rank 0 at %s: %v", m.Rank, net.JoinHostPort(m.Host, m.Port), err)
	}
	defer r.close()
	return r.run(ctx)
}

// runner is a member that has joined its job.
type runner struct {
	Member
	link    *link
	mpirun  string // of Open MPI; only rank 0 knows
	layout  layout
	openMPI *openMPI

	rank  *exec.Cmd
	pmi   *os.File    // this end of the rank's socket
	ended chan ending // nil unless the rank is running
	end   *ending
}

func (r *runner) run(ctx context.Context) *Failure {
	var (
		stopping, messages = ctx.Done(), r.link.messages()
		variables          <-chan []string
		giveUp             <-chan time.Time
		outcome            *verdict
	)
	for {
		select {
		case <-stopping:
			stopping = nil
		case env := <-variables:
			r.startUnderOpenMPI(env)
		case end := <-r.ended:
			r.ended = nil
			r.report(end)
		case <-giveUp:
			return failed(1, "%s", outcome.Why)
		case msg, open := <-messages:
			switch {
			case !open:
				messages, outcome = nil, cmp.Or(outcome, &verdict{Culprit: -1, Failure: *failed(1, "rank %d lost its connection to rank 0", r.Rank)})
			case msg.Layout != nil:
				variables = r.begin(*msg.Layout)
			case msg.Daemon != nil:
				r.openMPI.startDaemon(msg.Daemon.Command)
			case msg.PMI != "":
				_, _ = r.pmi.WriteString(msg.PMI + "\n") // the rank may have ended
			case msg.Verdict != nil:
				outcome = msg.Verdict
			}
		}
		switch {
		case outcome != nil && outcome.Status != 0 && outcome.Culprit == r.Rank:
			return &outcome.Failure
		case outcome != nil && r.end != nil && r.end.Status == 0:
			return nil
		case stopping == nil && r.ended == nil:
			return r.whenStopped()
		case outcome != nil && giveUp == nil:
			variables, giveUp = nil, time.After(stopWait)
		}
	}
}

func (r *runner) whenStopped() *Failure {
	if r.end == nil {
		return &Failure{Status: signalled(syscall.SIGTERM)}
	} else if r.end.Status != 0 {
		return &Failure{Status: r.end.Status}
	}
	return nil
}

// begin starts the rank, or returns where its variables will come from.
func (r *runner) begin(l layout) <-chan []string {
	r.layout = l
	if !l.OpenMPI {
		r.start(append(os.Environ(), refuseOpenMPI))
		return nil
	}
	r.openMPI = &openMPI{layout: l, rank: r.Rank, link: r.link, log: r.Stderr}
	variables, err := r.openMPI.open(r.mpirun)
	if err != nil {
		r.report(ending{Failure: *failed(1, "start Open MPI: %v", err)})
	}
	return variables
}

func (r *runner) startUnderOpenMPI(env []string) {
	env, err := r.openMPI.watchForInit(env)
	if err != nil {
		r.report(ending{Failure: *failed(1, "start Open MPI: %v", err)})
		return
	}
	r.start(env)
}

// start offers PMI under either MPI, since a script does not show which its program uses.
func (r *runner) start(env []string) {
	ours, theirs, err := pmiSocket()
	if err == nil {
		defer theirs.Close()
		local := r.layout.beside(r.Rank)
		r.pmi, r.rank.ExtraFiles = ours, []*os.File{theirs}
		r.rank.Env = slices.Concat(env, pmiVariables(r.Rank, r.Size, local))
		err = r.rank.Start()
	}
	if err != nil {
		r.report(ending{Failure: *failed(status.ExitNotExecutable, "cannot run %q: %v", r.rank.Args[0], err)})
		return
	}
	ended := make(chan ending, 1)
	r.ended = ended
	go relayPMI(ours, r.link)
	go func() {
		_ = r.rank.Wait() // its state says more
		ended <- endingOf(r.Rank, r.rank.ProcessState)
	}()
}

func (r *runner) report(end ending) {
	r.end = &end
	r.link.send(message{Ended: &end})
	if r.openMPI != nil && end.Status == 0 { // mpirun would answer a failure by making every other rank fail too
		r.openMPI.endStandIn(r.Rank)
	}
}

func (r *runner) close() {
	if r.ended != nil {
		_ = r.rank.Process.Kill() // it may just have ended
		<-r.ended
	}
	if r.openMPI != nil {
		r.openMPI.close()
	}
	removeMPICHSegments("/dev/shm", r.layout.Job)
	_ = r.pmi.Close() // it is nil if the rank never started
	r.link.close()
}

func signalled(signal syscall.Signal) status.Exit {
	return status.Exit(128 + signal)
}

func endingOf(rank int, state *os.ProcessState) ending {
	if wait, _ := state.Sys().(syscall.WaitStatus); wait.Signaled() {
		signal := wait.Signal()
		return ending{
			Failure: *failed(signalled(signal), "rank %d was ended by signal %d (%v)", rank, signal, signal),
			Killed:  signal == syscall.SIGKILL || signal == syscall.SIGTERM,
		}
	}
	return ending{Failure: Failure{Status: status.Exit(state.ExitCode())}}
}
