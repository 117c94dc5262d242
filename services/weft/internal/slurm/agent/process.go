package agent

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// signalled plus a signal's number is the status of a process that it has ended.
const signalled syscall.Signal = 128

// ending is how a task ended.
type ending struct {
	Task   int
	Code   int
	Signal syscall.Signal
}

func (e ending) status() int {
	if e.Signal != 0 {
		return int(signalled + e.Signal)
	}
	return e.Code
}

func wait(cmd *exec.Cmd) ending {
	_ = cmd.Wait() // its state says more
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return ending{Signal: status.Signal()}
	}
	return ending{Code: cmd.ProcessState.ExitCode()}
}

// errno is the status with which Slurm ends what it could not start.
func errno(err error) int {
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		return int(number)
	}
	return 1
}

// reason words an error as the C library does.
func reason(err error) string {
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		return capitalized(number.Error())
	}
	return err.Error()
}

func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// findProgram looks in a task's own PATH and then, as Slurm does, in its folder.
func findProgram(name, path, dir string) string {
	if strings.Contains(name, "/") {
		return name
	}
	for _, folder := range append(filepath.SplitList(path), dir) {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		if found, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return found
		}
	}
	return name
}

// limits are what tasks inherit from their srun, as after `ulimit -s unlimited` in a script.
type limits struct {
	Umask int
	Soft  map[int]uint64
}

// forking is held while the process has another's limits.
var forking sync.Mutex

func ownLimits() limits {
	forking.Lock()
	defer forking.Unlock()
	l := limits{Umask: syscall.Umask(0o077), Soft: map[int]uint64{}}
	syscall.Umask(l.Umask)
	for _, resource := range []int{unix.RLIMIT_STACK, unix.RLIMIT_CORE, unix.RLIMIT_MEMLOCK} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			l.Soft[resource] = limit.Cur
		}
	}
	return l
}

func (l limits) start(cmd *exec.Cmd) error {
	forking.Lock()
	defer forking.Unlock()
	defer syscall.Umask(syscall.Umask(l.Umask))
	for resource, soft := range l.Soft {
		var own unix.Rlimit
		if unix.Getrlimit(resource, &own) == nil && unix.Setrlimit(resource, &unix.Rlimit{Cur: min(soft, own.Max), Max: own.Max}) == nil {
			defer unix.Setrlimit(resource, &own) //nolint:errcheck // it had these
		}
	}
	return cmd.Start()
}

// markVariable is inherited by all that a step's tasks start, even by what leaves its process group.
const markVariable = "WEFT_SLURM_MARK"

// killMarked kills the processes that have a mark, and waits a little for them to go. Where there is no /proc it finds none.
// What it misses ends with the container.
func killMarked(mark string) {
	entry := []byte(markVariable + "=" + mark + "\x00")
	for pause := time.Millisecond; pause < time.Second; pause *= 2 {
		all, _ := os.ReadDir("/proc")
		found := false
		for _, dir := range all {
			pid, err := strconv.Atoi(dir.Name())
			if err != nil {
				continue
			}
			if env, _ := os.ReadFile("/proc/" + dir.Name() + "/environ"); bytes.Contains(env, entry) {
				found = true
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
			}
		}
		if !found {
			return
		}
		time.Sleep(pause)
	}
}
