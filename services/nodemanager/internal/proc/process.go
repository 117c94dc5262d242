// Package proc owns the first process of a container: finding its program, starting it and reaping it.
// It is also the one reader of the machine's process table, and finds those that a dead keeper left behind.
package proc

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/mounts"
	"github.com/weftrm/weft/shared/status"
)

// Command says what to run.
type Command struct {
	Path string   // from [Find]
	Args []string // the first is the program's name
	Env  []string
	Dir  string              // absolute
	As   *syscall.Credential // nil is as this process

	Mounts *mounts.Plan // nil is with those of this process
}

// Process is a child of this one.
type Process struct {
	pid   int
	pidfd int // -1 where the system has none
}

// Result is how a process ended.
type Result struct {
	Status      status.Exit
	Diagnostics string
	PeakMemory  int64 // in bytes
	OwnPeak     bool  // if not, PeakMemory may be its parent's, and is only a bound
	CPU         time.Duration
}

// Start runs the command in a session of its own, where it has no terminal from which it could read or be
// signalled. It forks from within inside, and closes the two pipes. An error has a status: see [StatusOf].
func Start(c Command, inside func(func(*syscall.SysProcAttr) (int, error)) (int, error), stdout, stderr *os.File) (*Process, error) {
	defer stdout.Close()
	defer stderr.Close()
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	if as := c.As; as != nil { // or it could not open /dev/stderr
		if err := errors.Join(stdout.Chown(int(as.Uid), int(as.Gid)), stderr.Chown(int(as.Uid), int(as.Gid))); err != nil {
			return nil, err
		}
	}
	p := &Process{pidfd: -1}
	fork := func(sys *syscall.SysProcAttr) (int, error) {
		sys.Setsid, sys.Credential = true, c.As
		p.askForFD(sys)
		return syscall.ForkExec(c.Path, c.Args, &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()}, Sys: sys})
	}
	start := func() error {
		// A child that was forked while the program was being written holds it open until its own exec.
		for pause := time.Millisecond; ; pause *= 2 {
			if p.pid, err = inside(fork); err == nil {
				return nil
			}
			if !errors.Is(err, syscall.ETXTBSY) || pause > time.Second {
				return execError(c.Args[0], err)
			}
			time.Sleep(pause)
		}
	}
	if c.Mounts != nil {
		return p, c.Mounts.Inside(start)
	}
	return p, start()
}

// Wait reaps the process.
func (p *Process) Wait() Result {
	p.awaitExit()
	var (
		wait  syscall.WaitStatus
		usage syscall.Rusage
	)
	_, err := syscall.Wait4(p.pid, &wait, 0, &usage)
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(p.pid, &wait, 0, &usage)
	}
	if err != nil {
		return Result{Status: status.ExitAborted, Diagnostics: fmt.Sprintf("lost: waiting for its process failed: %v", err)}
	}
	result := Result{Status: status.Exit(wait.ExitStatus()), CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano())}
	result.PeakMemory, result.OwnPeak = peakMemory(&usage)
	if wait.Signaled() {
		result.Status = status.Exit(128 + wait.Signal())
		result.Diagnostics = fmt.Sprintf("ended by signal %d (%v)", wait.Signal(), wait.Signal())
	}
	return result
}
