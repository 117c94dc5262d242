package confine

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weftrm/weft/services/internal/testkit/waittest"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

const ballast = 96 * resource.MiB

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "fill") {
		held := bytes.Repeat([]byte{1}, int(ballast.Bytes()))
		must(os.WriteFile("filled", nil, 0o600))
		time.Sleep(time.Hour)
		runtime.KeepAlive(held)
	}
	becomeReaper()
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/weftrm/weft/services/nodemanager/internal/confine.(*Manager).pollMemory")) // it ends at its next round
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func cgroups(t testing.TB) *Manager {
	t.Helper()
	manager, err := openCgroups(strconv.Itoa(os.Getpid()))
	if err != nil {
		t.Skip("no cgroups here: ", err)
	}
	return manager
}

// bothWays is not parallel, since a process has only one watcher at a time.
func bothWays(t *testing.T, test func(*testing.T, *Manager)) {
	t.Run("cgroups", func(t *testing.T) { test(t, cgroups(t)) })
	t.Run("watcher", func(t *testing.T) { test(t, Watch("a test")) })
}

// task is a shell script in a group. Its $0 is this program.
type task struct {
	*Group
	t   testing.TB
	dir string
	pid int
}

var lastID ids.Container

func run(t testing.TB, manager *Manager, l Limits, script string) *task {
	t.Helper()
	lastID.Number++
	group, err := manager.New(lastID, l)
	must(err)
	self, err := os.Executable()
	must(err)
	k := &task{Group: group, t: t, dir: t.TempDir()}
	env := []string{"PATH=" + os.Getenv("PATH"), markVariable + "=" + lastID.String()}
	k.pid, err = group.Start(func(attr *syscall.SysProcAttr) (int, error) {
		attr.Setsid = true
		return syscall.ForkExec("/bin/sh", []string{"sh", "-c", "exec 2>errors; " + script, self}, &syscall.ProcAttr{Dir: k.dir, Env: env, Sys: attr})
	})
	must(err)
	t.Cleanup(func() { k.end() })
	return k
}

func (k *task) wait() { _, _ = syscall.Wait4(k.pid, nil, 0, nil) }

func (k *task) end() Usage {
	waittest.Until(k.t, "the group is empty", func() bool { return !k.Signal(syscall.SIGKILL) })
	k.wait()
	return k.Close()
}

func (k *task) await(file string) string {
	var data []byte
	waittest.Until(k.t, "the task writes "+file, func() bool {
		var err error
		data, err = os.ReadFile(filepath.Join(k.dir, file))
		return err == nil && (len(data) > 0 || file == "filled")
	})
	return strings.TrimSpace(string(data))
}

func (k *task) awaitPid(file string) int {
	pid, err := strconv.Atoi(k.await(file))
	must(err)
	return pid
}

func (k *task) over() bool {
	select {
	case <-k.OverLimit():
		return true
	default:
		return false
	}
}

func alive(pid int) bool {
	p, ok := proc.Read(pid)
	return ok && !p.Zombie
}

func TestAChildPassesTheLimit(t *testing.T) {
	bothWays(t, func(t *testing.T, manager *Manager) {
		const limit = ballast / 2
		k, modest := run(t, manager, Limits{Memory: limit}, `("$0" fill &); sleep 600`), run(t, manager, Limits{Memory: limit}, `sleep 600`)
		waittest.Until(t, "it is over its limit", k.over)
		if used := k.end(); !used.OverLimit || used.PeakMemory < limit.Bytes()*7/8 {
			t.Errorf("it used %+v", used)
		}
		if used := modest.end(); used.OverLimit || used.PeakMemory > limit.Bytes()/2 {
			t.Errorf("its neighbour used %+v", used)
		}
	})
}

func TestLimitsFollowResizes(t *testing.T) {
	bothWays(t, func(t *testing.T, manager *Manager) {
		k := run(t, manager, Limits{Memory: ballast / 2}, `until [ -e go ]; do sleep 0.01; done; "$0" fill`)
		must(k.Resize(Limits{Memory: 8 * ballast}))
		must(os.WriteFile(filepath.Join(k.dir, "go"), nil, 0o600))
		k.await("filled")
		manager.refresh()
		if k.check(); k.over() {
			t.Fatal("it is held to the limit that it had before it grew")
		}
		must(k.Resize(Limits{Memory: ballast / 2}))
		waittest.Until(t, "it is over its new limit", k.over)
		if used := k.end(); used.PeakMemory < ballast.Bytes() || used.CPU <= 0 {
			t.Errorf("it used %+v", used)
		}
	})
}

func TestNoScriptGoesOnWhenAnotherProcessIsSignalledFirst(t *testing.T) {
	for name, script := range map[string]string{
		"a child":    `(sh -c 'echo >&3; exec sleep 600'; : >next) &`,
		"a pipeline": `sleep 600 | (echo >&3; read -r line; : >next) &`,
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, manager *Manager) {
				for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
					k := run(t, manager, Limits{}, "mkfifo begun; for i in $(seq 50); do "+script+` done 3>begun &
						head -n 50 begun >/dev/null; echo yes >ready; wait`)
					k.await("ready")
					k.Signal(signal)
					waittest.Until(t, "all have ended", func() bool { return !k.Signal(0) })
					waittest.Until(t, "the orphans are reaped, or each later scan would read them", func() bool {
						_, err := syscall.Wait4(-k.pid, nil, syscall.WNOHANG, nil)
						return errors.Is(err, syscall.ECHILD)
					})
					if _, err := os.Stat(filepath.Join(k.dir, "next")); err == nil {
						t.Errorf("a script went on after signal %d", signal)
					}
				}
			})
		})
	}
}

func TestASuspendedScriptRunsItsTrap(t *testing.T) {
	bothWays(t, func(t *testing.T, manager *Manager) {
		k := run(t, manager, Limits{}, `trap 'echo yes >trapped; exit' TERM; sh -c 'kill -STOP $PPID; echo yes >ready; exec sleep 600'`)
		k.await("ready")
		k.Signal(syscall.SIGTERM)
		k.await("trapped")
	})
}

func TestBadRefsAreIgnored(t *testing.T) {
	dir := t.TempDir()
	Kill(dir)
	Kill("")
	if _, err := os.Stat(dir); err != nil {
		t.Error(err)
	}
}

func BenchmarkTrue(b *testing.B) {
	fork := func(attr *syscall.SysProcAttr) (int, error) {
		attr.Setsid = true
		return syscall.ForkExec("/usr/bin/true", []string{"true"}, &syscall.ProcAttr{Sys: attr})
	}
	reap := func(pid int, err error) {
		must(err)
		_, _ = syscall.Wait4(pid, nil, 0, nil)
	}
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			reap(fork(&syscall.SysProcAttr{}))
		}
	})
	for i, open := range []func(testing.TB) *Manager{cgroups, func(testing.TB) *Manager { return Watch("") }} {
		b.Run([]string{"cgroups", "watcher"}[i], func(b *testing.B) {
			for manager := open(b); b.Loop(); {
				lastID.Number++
				group, err := manager.New(lastID, Limits{Memory: resource.GiB, Cores: resource.Core, Processes: 100})
				must(err)
				reap(group.Start(fork))
				group.Signal(0)
				group.Close()
			}
		})
	}
}

func TestGroupsThatAreSignalledTogetherShareScans(t *testing.T) {
	const groups = 100
	manager := Watch("a test")
	var tasks []*task
	for range groups {
		tasks = append(tasks, run(t, manager, Limits{}, `exec sleep 600`))
	}
	own, _ := tasks[0].backend.(*tree)
	before := own.scans.Load()
	var signalling sync.WaitGroup
	for _, k := range tasks {
		signalling.Go(func() {
			if !k.Signal(syscall.SIGKILL) {
				t.Error("a group seems empty")
			}
		})
	}
	signalling.Wait()
	if scans := own.scans.Load() - before; scans > groups/2 {
		t.Errorf("%d signals took %d scans", groups, scans)
	}
}
