package proc

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weftrm/weft/services/internal/testkit/waittest"
)

const ballast = 256 << 20

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "allocate") {
		runtime.KeepAlive(bytes.Repeat([]byte{1}, ballast))
		return
	}
	goleak.VerifyTestMain(m)
}

func start(t *testing.T, env []string, args ...string) *Process {
	t.Helper()
	path, err := Find(args[0], os.Getenv("PATH"), "/")
	if err != nil {
		t.Fatal(err)
	}
	var out [2]*os.File
	for i := range out {
		if out[i], err = os.OpenFile(os.DevNull, os.O_WRONLY, 0); err != nil {
			t.Fatal(err)
		}
	}
	anywhere := func(fork func(*syscall.SysProcAttr) (int, error)) (int, error) { return fork(&syscall.SysProcAttr{}) }
	p, err := Start(Command{Path: path, Args: args, Env: env, Dir: "/"}, anywhere, Stdio{Out: out[0], Err: out[1]})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestUsageIsTheTasksOwn(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	mine := bytes.Repeat([]byte{1}, ballast/8)
	defer runtime.KeepAlive(mine)
	if small := start(t, nil, "true").Wait(); small.OwnPeak() && small.PeakMemory >= int64(len(mine)) {
		t.Errorf("true is said to have held %d bytes, which are its parent's", small.PeakMemory)
	}
	if large := start(t, nil, self, "allocate").Wait(); !large.OwnPeak() || large.PeakMemory < ballast || large.PeakMemory > 8*ballast || large.CPU <= 0 {
		t.Errorf("a task that filled %d bytes is reported as %+v", ballast, large)
	}
}

func TestKillOrphansSparesStrangers(t *testing.T) {
	mark := t.TempDir()
	recorded, marked := start(t, nil, "sleep", "600"), start(t, []string{"MARK=" + mark}, "sleep", "600")
	stranger := start(t, []string{"MARK=" + mark + "0"}, "sleep", "600")
	// A process has no environment until its exec is complete.
	waittest.Until(t, "both have an environment", func() bool { return Environment(marked.pid) != "" && Environment(stranger.pid) != "" })
	reused := Identity{stranger.pid, birth(os.Getppid())}
	KillOrphans([]Identity{recorded.Identity(), reused, {}}, "MARK", []string{mark}) // they stay zombies meanwhile
	for p, want := range map[*Process]syscall.Signal{recorded: syscall.SIGKILL, marked: syscall.SIGKILL, stranger: syscall.SIGTERM} {
		_ = syscall.Kill(p.pid, syscall.SIGTERM)
		if result := p.Wait(); int(result.Status) != 128+int(want) {
			t.Errorf("a process ended with %+v, want %v", result, want)
		}
	}
}

func TestNoOrphanGoesOnWhenAnotherGroupIsKilledFirst(t *testing.T) {
	dir := t.TempDir()
	env := []string{"MARK=" + dir, "PATH=" + os.Getenv("PATH")}
	var orphans []*Process
	for i := range 20 {
		pipe := filepath.Join(dir, strconv.Itoa(i))
		if err := syscall.Mkfifo(pipe, 0o600); err != nil {
			t.Fatal(err)
		}
		orphans = append(orphans,
			start(t, env, "sh", "-c", `exec sleep 600 >"$0"`, pipe),
			start(t, env, "sh", "-c", `exec <"$0"; : >"$0.ready"; read -r line; exit 7`, pipe))
		waittest.Until(t, "the pipe is open", func() bool { _, err := os.Stat(pipe + ".ready"); return err == nil })
	}
	var leaders []Identity
	for _, p := range orphans {
		leaders = append(leaders, p.Identity())
	}
	KillOrphans(leaders, "MARK", []string{dir})
	for _, p := range orphans {
		if result := p.Wait(); int(result.Status) != 128+int(syscall.SIGKILL) {
			t.Errorf("a process ended with %+v", result)
		}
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
	if result := start(t, nil, path).Wait(); result.Status != 3 {
		t.Errorf("it ended with %+v", result)
	}
}

func TestWaitingHoldsNoThread(t *testing.T) {
	const tasks = 100
	var wg sync.WaitGroup
	defer wg.Wait()
	before := pprof.Lookup("threadcreate").Count()
	for range tasks {
		p := start(t, nil, "sleep", "600")
		defer syscall.Kill(p.pid, syscall.SIGKILL) //nolint:errcheck // it is our child, and not reaped
		wg.Go(func() { p.Wait() })
		if p.pidfd < 0 {
			t.Skip("this system has no pidfd")
		}
	}
	if threads := pprof.Lookup("threadcreate").Count() - before; threads > tasks/2 {
		t.Errorf("%d tasks took %d threads", tasks, threads)
	}
}
