package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/services/internal/testkit/waittest"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

func becomeReaper() { must(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) }

const escape = `(setsid sh -c 'echo $$ > daemon; exec sleep 600' &); (env -i sh -c 'echo $$ > bare; exec sleep 600' &)`

func testNothingEscapes(t *testing.T, manager *Manager) {
	k, other := run(t, manager, Limits{}, escape), run(t, manager, Limits{}, escape)
	k.wait()
	pids, spared := []int{k.awaitPid("daemon"), k.awaitPid("bare")}, other.awaitPid("daemon")
	if !k.Signal(0) {
		t.Error("it seems empty")
	}
	k.end()
	// A process leaves its cgroup just before it becomes a zombie.
	waittest.Until(t, "its processes are gone", func() bool { return !alive(pids[0]) && !alive(pids[1]) })
	if !alive(spared) {
		t.Error("its neighbour was killed too")
	}
	wantGone(t, k.Ref())
}

func wantGone(t *testing.T, ref string) {
	t.Helper()
	for dir := range strings.SplitSeq(ref, "\n") {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s is left", dir)
		}
	}
}

func TestNothingEscapes(t *testing.T) { bothWays(t, testNothingEscapes) }

func TestAStrayEndsWithTheLastThatItMayBelongTo(t *testing.T) {
	manager := Watch("a test")
	k := run(t, manager, Limits{}, `(env -i setsid sh -c 'echo $$ > stray; exec sleep 600' &)`)
	pid := k.awaitPid("stray")
	if manager.refresh(); !alive(pid) {
		t.Fatal("it was killed while its container ran")
	}
	run(t, manager, Limits{}, `sleep 600`)
	k.end()
	waittest.Until(t, "it is killed", func() bool { return !alive(pid) })
}

func TestAPollThatOutlastsTheLastGroupKillsNothing(t *testing.T) {
	earlier := Watch("a test")
	run(t, earlier, Limits{}, `exec sleep 600`).end()
	k := run(t, Watch("a test"), Limits{}, `echo >ready; until [ -e go ]; do sleep 0.01; done; exit 7`)
	k.await("ready")
	earlier.refresh()
	must(os.WriteFile(filepath.Join(k.dir, "go"), nil, 0o600))
	var ended syscall.WaitStatus
	if _, err := syscall.Wait4(k.pid, &ended, 0, nil); err != nil || ended.ExitStatus() != 7 {
		t.Errorf("the task ended with wait status %#x (%v), want exit status 7", ended, err)
	}
}

func TestTheWatcherWaitsForAnOrphanThatIsChangingItsProgram(t *testing.T) {
	manager := Watch("a test")
	for round := range 50 {
		k := run(t, manager, Limits{}, `setsid sh -c '`+strings.Repeat("env ", 100)+`sleep 30 &'; exit`)
		if k.wait(); !k.Signal(0) {
			t.Errorf("in round %d the group seems empty", round)
		}
		k.end()
	}
}

func TestTheWatcherCountsSharedMemoryOnce(t *testing.T) {
	manager := Watch("a test")
	k := run(t, manager, Limits{Memory: 80 * resource.MiB}, `x=$(head -c 16000000 /dev/zero | tr '\0' x)
		for i in 1 2 3 4 5 6 7 8; do (sleep 600; :) & done; echo yes > ready; wait`)
	k.await("ready")
	manager.refresh()
	if used := k.end(); used.OverLimit {
		t.Errorf("it used %+v", used)
	}
}

func TestProcessesAndCores(t *testing.T) {
	k := run(t, cgroups(t), Limits{Cores: 2 * resource.Core, Processes: 5}, `for i in 1 2 3 4 5 6 7 8; do sleep 600 & done; wait`)
	// It writes its message in several pieces.
	waittest.Until(t, "the shell says that it cannot fork", func() bool { return strings.Contains(k.await("errors"), "fork") })
	must(k.Resize(Limits{Cores: resource.Core / 2}))
	if got := weightOf(k.Ref()); got != "512" && got != "50" {
		t.Errorf("half a core weighs %q", got)
	}
}

func weightOf(ref string) string {
	var weights []string
	for dir := range strings.SplitSeq(ref, "\n") {
		weights = append(append(weights, cgroupDir(dir).words("cpu.shares")...), cgroupDir(dir).words("cpu.weight")...)
	}
	return strings.Join(weights, " ")
}

func TestASmallGroupForksWithTheWeightOfACore(t *testing.T) {
	group, err := cgroups(t).New(ids.Container{}, Limits{Cores: resource.Core / 2})
	must(err)
	defer group.Close()
	var during string
	pid, err := group.Start(func(attr *syscall.SysProcAttr) (int, error) {
		during = weightOf(group.Ref())
		return syscall.ForkExec("/bin/sh", []string{"sh", "-c", ""}, &syscall.ProcAttr{Sys: attr})
	})
	must(err)
	_, _ = syscall.Wait4(pid, nil, 0, nil)
	if got := during + " " + weightOf(group.Ref()); got != "1024 512" && got != "100 50" {
		t.Errorf("its weights during and after the fork are %q", got)
	}
}

func TestKillEndsWhatAManagerHasLeft(t *testing.T) {
	k := run(t, cgroups(t), Limits{}, escape)
	pid := k.awaitPid("daemon")
	Kill(k.Ref())
	waittest.Until(t, "it is killed", func() bool { return !alive(pid) })
	wantGone(t, k.Ref())
}

// unlimited is v2 as far as it goes on a machine whose controllers are all in v1.
type unlimited struct{ backend }

func (unlimited) limit(Limits) error { return nil }

func TestV2HoldsAndMeasures(t *testing.T) {
	own := cgroup.Own().Unified.Dir
	if own == "" {
		t.Skip("cgroups v2 are not mounted")
	}
	manager, err := newTestedManager("v2", func(id ids.Container) (backend, error) {
		f, err := newV2(filepath.Join(own, groupPrefix+strconv.Itoa(os.Getpid())+id.String()))
		return unlimited{f}, err
	})
	if err != nil {
		t.Skip(err)
	}
	testNothingEscapes(t, manager)
	k := run(t, manager, Limits{}, `"$0" fill`)
	k.await("filled")
	if used := k.end(); used.CPU < time.Millisecond {
		t.Errorf("it used %+v", used)
	}
}

// This shows only that we write and read what the kernel's manual says.
func TestV2Files(t *testing.T) {
	f := &v2{cgroupDir: cgroupDir(t.TempDir())}
	write := func(file, text string) {
		must(os.WriteFile(filepath.Join(string(f.cgroupDir), file), []byte(text), 0o600))
	}
	want := map[string]string{"memory.max": "268435456", "memory.swap.max": "0", "memory.oom.group": "1", "cpu.weight": "150", "pids.max": "max"}
	for file := range want {
		write(file, "")
	}
	must(f.limit(Limits{Memory: 256, Cores: 1500}))
	for file, value := range want {
		if got := strings.Join(f.words(file), " "); got != value {
			t.Errorf("%s is %q, want %q", file, got, value)
		}
	}
	for events, over := range map[string]bool{"max 9\noom 0\noom_kill 0\n": false, "oom 0\noom_kill 1\n": false, "oom 1\noom_kill 1\n": true} {
		write("memory.events.local", events)
		if write("memory.events", events); f.overLimit() != over {
			t.Errorf("with the events %q, over its limit: %v", events, !over)
		}
	}
	write("memory.events", "oom 1\noom_kill 1\n")
	if write("memory.events.local", "oom 0\noom_kill 0\n"); f.overLimit() {
		t.Error("it is over its limit because a cgroup beneath it is over its own")
	}
}

func TestTheForkingThreadLeaves(t *testing.T) {
	k := run(t, cgroups(t), Limits{}, `sleep 600`)
	threads, _ := filepath.Glob("/proc/self/task/*/cgroup")
	for _, thread := range threads {
		if strings.Contains(proc.ReadFile(thread), lastID.String()) {
			t.Errorf("%s is in the group", thread)
		}
	}
	if !strings.Contains(proc.ReadFile("/proc/"+strconv.Itoa(k.pid)+"/cgroup"), lastID.String()) || !k.Signal(syscall.SIGKILL) {
		t.Error("the task is not in the group")
	}
}

func TestARecycledGroupMeasuresAfresh(t *testing.T) {
	manager := cgroups(t)
	limits := Limits{Memory: resource.GiB, Cores: resource.Core}
	// The first tries may bring the program into memory, and be charged for that.
	for range 5 {
		k := run(t, manager, limits, `exec "$0" fill`)
		k.await("filled")
		must(syscall.Kill(k.pid, syscall.SIGKILL))
		k.wait()
		large, kept := k.Recycle()
		if large.PeakMemory < ballast.Bytes() {
			t.Errorf("a task that filled %v used %+v", ballast, large)
		}
		if !kept {
			continue
		}
		var err error
		k.pid, err = k.Start(func(attr *syscall.SysProcAttr) (int, error) {
			return syscall.ForkExec("/bin/true", []string{"true"}, &syscall.ProcAttr{Sys: attr})
		})
		must(err)
		k.wait()
		if small, _ := k.Recycle(); small.PeakMemory <= 0 || small.PeakMemory > 2*MaxInherited || small.CPU <= 0 || small.CPU > large.CPU/2 {
			t.Errorf("after a task that used %+v, one that does nothing used %+v", large, small)
		}
		return
	}
	var major, minor int
	_, _ = fmt.Sscanf(proc.ReadFile("/proc/sys/kernel/osrelease"), "%d.%d", &major, &minor) // if it fails, the kernel counts as old
	if manager.Method() == "cgroups v1" || major > 6 || major == 6 && minor >= 12 {
		t.Error("no group was kept")
	}
}
