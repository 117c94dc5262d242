package proc

import (
	"bytes"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const ballast = 256 << 20

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "allocate") {
		runtime.KeepAlive(bytes.Repeat([]byte{1}, ballast))
		return
	}
	goleak.VerifyTestMain(m)
}

func start(t *testing.T, env map[string]string, args ...string) *Process {
	t.Helper()
	all := map[string]string{"PATH": os.Getenv("PATH")}
	maps.Copy(all, env)
	p, err := Start(Command{Args: args, Env: all, Dir: "/", Stdout: os.Stdout, Stderr: os.Stderr})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func stop(p *Process) Result {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return p.Wait(ctx, time.Minute)
}

func TestUsageIsTheTasksOwn(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	mine := bytes.Repeat([]byte{1}, ballast/8)
	defer runtime.KeepAlive(mine)
	if small := start(t, nil, "true").Wait(t.Context(), 0); small.PeakMemory >= int64(len(mine)) {
		t.Errorf("true is said to have held %d bytes, which are its parent's", small.PeakMemory)
	}
	if large := start(t, nil, self, "allocate").Wait(t.Context(), 0); large.PeakMemory < ballast || large.PeakMemory > 8*ballast || large.CPU <= 0 {
		t.Errorf("a task that filled %d bytes is reported as %+v", ballast, large)
	}
}

func TestAZombieDoesNotHoldUpItsGroup(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	Group(cmd.Process.Pid).Stop(time.Hour) // this test is the parent that does not reap
	_ = cmd.Wait()
	if wait, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signal() != syscall.SIGTERM {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
}

func TestASuspendedProcessGetsItsGracePeriod(t *testing.T) {
	p := start(t, nil, "sh", "-c", "trap 'exit 7' TERM; kill -STOP $$")
	var wait syscall.WaitStatus
	if _, err := syscall.Wait4(p.pid, &wait, syscall.WUNTRACED, nil); err != nil {
		t.Fatal(err)
	}
	if result := stop(p); result.Status != 7 || !result.Stopped {
		t.Errorf("it ended with %+v", result)
	}
}

func TestOrphansSpareStrangers(t *testing.T) {
	mark := t.TempDir()
	recorded, marked := start(t, nil, "sleep", "600"), start(t, map[string]string{"MARK": mark}, "sleep", "600")
	stranger := start(t, map[string]string{"MARK": mark + "0"}, "sleep", "600")
	for _, p := range []*Process{recorded, marked, stranger} {
		defer stop(p)
	}
	// A process has no environment until its exec is complete.
	for environment(marked.pid) == "" || environment(stranger.pid) == "" {
		runtime.Gosched()
	}
	reused := Identity{stranger.pid, birth(os.Getppid())}
	got, err := Orphans([]Identity{recorded.Identity(), reused, {}}, "MARK", []string{mark})
	want := []Group{Group(recorded.pid), Group(marked.pid)}
	slices.Sort(got)
	slices.Sort(want)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("found %v, %v; want %v", got, err, want)
	}
}

func TestStartWaitsForAProgramsWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "program")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o700) //nolint:gosec // it is a program
	if err == nil {
		_, err = file.WriteString("#!/bin/sh\nexit 3\n")
	}
	if err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(20*time.Millisecond, func() { _ = file.Close() })
	if result := start(t, nil, path).Wait(t.Context(), 0); result.Status != 3 {
		t.Errorf("it ended with %+v", result)
	}
}

func TestWaitingHoldsNoThread(t *testing.T) {
	const tasks = 100
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	before := pprof.Lookup("threadcreate").Count()
	for range tasks {
		p := start(t, nil, "sleep", "600")
		if p.pidfd < 0 {
			stop(p)
			t.Skip("this system has no pidfd")
		}
		wg.Go(func() { p.Wait(ctx, time.Minute) })
	}
	if threads := pprof.Lookup("threadcreate").Count() - before; threads > tasks/2 {
		t.Errorf("%d tasks took %d threads", tasks, threads)
	}
}
