// Package proc owns the first process of a container: finding its program, starting it and reaping it.
// It is also the one reader of the machine's process table, and finds those that a dead keeper left behind.
package proc

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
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

	Mounts *mounts.Plan // for whoever calls [Start] to carry out; nil is with those of this process
}

// Process is a child of this one.
type Process struct {
	pid    int
	pidfd  int      // -1 where the system has none
	exit   *os.File // the same, once it is waited for
	exited bool
	reaped atomic.Bool
}

// Stdio is the standard files of a process.
type Stdio struct {
	In       *os.File // nil for an empty input
	Out, Err *os.File
	Terminal bool // they are one, which becomes its controlling terminal
}

// Close may be repeated.
func (s Stdio) Close() { _, _, _ = s.In.Close(), s.Out.Close(), s.Err.Close() }

// Result is how a process ended.
type Result struct {
	Status      status.Exit
	Diagnostics string
	PeakMemory  int64 // in bytes
	CPU         time.Duration
}

// Start runs the command in a session of its own, where it has no terminal but the one that it may be given.
// It forks from within inside, and closes the files. An error has a status: see [StatusOf].
func Start(c Command, inside func(func(*syscall.SysProcAttr) (int, error)) (int, error), files Stdio) (_ *Process, err error) {
	defer files.Close()
	var stdin int
	if files.In != nil {
		stdin = int(files.In.Fd())
	} else if stdin, err = syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0); err != nil {
		return nil, fmt.Errorf("open %s: %w", os.DevNull, err)
	} else {
		defer syscall.Close(stdin)
	}
	for _, file := range []*os.File{files.In, files.Out, files.Err} {
		if as := c.As; as != nil && file != nil { // or it could not open /dev/stderr
			if err := file.Chown(int(as.Uid), int(as.Gid)); err != nil {
				return nil, err
			}
		}
	}
	p := &Process{pidfd: -1}
	fork := func(sys *syscall.SysProcAttr) (int, error) {
		sys.Setsid, sys.Setctty, sys.Credential = true, files.Terminal, c.As
		p.askForFD(sys)
		return syscall.ForkExec(c.Path, c.Args, &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: []uintptr{uintptr(stdin), files.Out.Fd(), files.Err.Fd()}, Sys: sys})
	}
	// A child that was forked while the program was being written holds it open until its own exec.
	for pause := time.Millisecond; ; pause *= 2 {
		if p.pid, err = inside(fork); err == nil {
			return p, nil
		}
		if !errors.Is(err, syscall.ETXTBSY) || pause > time.Second {
			return nil, execError(c.Args[0], err)
		}
		time.Sleep(pause)
	}
}

// ExitsWithin reports whether the process has exited after at most this long. Where the system cannot tell, it returns false at once.
func (p *Process) ExitsWithin(d time.Duration) bool { return p.awaitExit(time.Now().Add(d)) }

// HangUp sends SIGHUP to the process's group, and wakes that, unless the process has been reaped. It may be called during [Process.Wait].
func (p *Process) HangUp() {
	if !p.reaped.Load() {
		_, _ = syscall.Kill(-p.pid, syscall.SIGHUP), syscall.Kill(-p.pid, syscall.SIGCONT) // it may have just ended
	}
}

// Wait reaps the process.
func (p *Process) Wait() Result {
	if !p.exited {
		p.awaitExit(time.Time{})
	}
	defer p.exit.Close()
	var (
		wait  syscall.WaitStatus
		usage syscall.Rusage
	)
	_, err := syscall.Wait4(p.pid, &wait, 0, &usage)
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(p.pid, &wait, 0, &usage)
	}
	p.reaped.Store(true)
	if err != nil {
		return Result{Status: status.ExitAborted, Diagnostics: fmt.Sprintf("lost: waiting for its process failed: %v", err)}
	}
	result := Result{Status: status.Exit(wait.ExitStatus()), CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano())}
	result.PeakMemory = peakMemory(&usage)
	if wait.Signaled() {
		result.Status = status.Exit(128 + wait.Signal())
		result.Diagnostics = fmt.Sprintf("ended by signal %d (%v)", wait.Signal(), wait.Signal())
	}
	return result
}
