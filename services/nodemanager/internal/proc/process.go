// Package proc owns the processes of containers: starting one in a group of its own, stopping the
// whole group, and finding the groups that an earlier node manager left behind.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/weftrm/weft/shared/status"
)

// Command says what to run.
type Command struct {
	Args           []string // the first is the program
	Env            map[string]string
	Dir            string // absolute
	Stdout, Stderr *os.File
}

// Process is the first process of a group.
type Process struct {
	pid   int
	pidfd int // -1 where the system has none
}

// Result is how a process ended.
type Result struct {
	Status      status.Exit
	Diagnostics string
	Stopped     bool  // it was still running when it was told to stop
	PeakMemory  int64 // in bytes; 0 if it cannot be known
	CPU         time.Duration
}

// Start runs the command with nothing on its standard input. An error that is the program's fault
// is a [*ProgramError].
func Start(c Command) (*Process, error) {
	// A failed chdir and a failed exec give the same errors, so the folder is checked apart.
	if _, err := os.Stat(c.Dir + "/."); err != nil {
		return nil, fmt.Errorf("cannot run in the folder %q: %w", c.Dir, errors.Unwrap(err))
	}
	program, err := findProgram(c.Args[0], c.Env["PATH"], c.Dir)
	if err != nil {
		return nil, err
	}
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()

	p := &Process{pidfd: -1}
	attr := &syscall.ProcAttr{Dir: c.Dir, Files: []uintptr{stdin.Fd(), c.Stdout.Fd(), c.Stderr.Fd()}, Sys: p.sysAttr()}
	for name, value := range c.Env {
		attr.Env = append(attr.Env, name+"="+value)
	}
	// A child that was forked while the program was being written holds it open until its own exec.
	for pause := time.Millisecond; ; pause *= 2 {
		p.pid, err = syscall.ForkExec(program, c.Args, attr)
		if !errors.Is(err, syscall.ETXTBSY) || pause > time.Second {
			break
		}
		time.Sleep(pause)
	}
	if err != nil {
		return nil, execError(c.Args[0], err)
	}
	return p, nil
}

// Wait returns when every process of the group is gone. It stops the group once the first process
// has exited or ctx has ended, whichever comes first.
func (p *Process) Wait(ctx context.Context, grace time.Duration) Result {
	var result Result
	reaped := make(chan struct{})
	go func() {
		defer close(reaped)
		result = p.reap()
	}()
	stopped := false
	select {
	case <-reaped:
	case <-ctx.Done():
		stopped = true
	}
	Group(p.pid).stop(grace, func() { <-reaped })
	result.Stopped = stopped
	return result
}

func (p *Process) reap() Result {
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
	result := Result{
		Status:     status.Exit(wait.ExitStatus()),
		PeakMemory: peakMemory(&usage),
		CPU:        time.Duration(usage.Utime.Nano() + usage.Stime.Nano()),
	}
	if wait.Signaled() {
		result.Status = status.Exit(128 + wait.Signal())
		result.Diagnostics = fmt.Sprintf("ended by signal %d (%v)", wait.Signal(), wait.Signal())
	}
	return result
}
