package nodemanager

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/shared/resource"
)

// escape prints the id of a process that has a session of its own and no parent, and ignores SIGTERM.
const escape = `"$0" escape; `

// bothWays runs a test with cgroups, if they can be had here, and with the watcher.
func bothWays(t *testing.T, test func(*testing.T, *cluster)) {
	for name, limits := range map[string]config.Limits{"auto": "", "watch": config.LimitsWatch} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			c.cfg.Node.Limits = limits
			test(t, c)
		})
	}
}

func TestNoProcessOutlivesItsContainer(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, c *cluster) {
		c.startManager()
		c.order(
			shell(1, `trap 'echo tidied; exit 3' TERM; echo $$; sleep 600 & wait`),
			shell(2, `trap "" TERM; echo $$; exec sleep 600`),
			shell(3, escape+`exec sleep 600`),
			shell(4, escape+`exit 5`),
		)
		pids := []int{c.pid(1), c.pid(2), c.pid(3), c.pid(4)}
		c.order(stop(1), stop(2), stop(3), stop(5))
		for i, want := range []struct {
			status      int32
			diagnostics string
		}{{3, ""}, {137, "signal 9"}, {143, "signal 15"}, {5, "outlived its first process, and had to be killed"}} {
			exit := c.wantExit(i+1, want.status, want.diagnostics)
			if alive(pids[i]) || exit.GetStopped() != (i < 3) {
				t.Errorf("container %d was reported with stopped %v, and a process alive: %v", i+1, exit.GetStopped(), alive(pids[i]))
			}
		}
		c.wantStdout(1, fmt.Sprintf("%d\ntidied\n", pids[0]))
		if !c.wantExit(5, -100, "stopped").GetStopped() {
			t.Error("a container that the node never held was not reported as stopped")
		}
		if runtime.GOOS == "linux" {
			c.await("the keeper to reap the orphans", func() bool { return syscall.Kill(pids[2], 0) != nil && syscall.Kill(pids[3], 0) != nil })
		}
	})
}

func TestASuspendedContainerGetsItsGracePeriod(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.cfg.Node.KillGrace = time.Hour
	c.startManager()
	c.order(shell(1, `trap 'exit 7' TERM; echo $$; while :; do sleep 0.01; done`))
	must(syscall.Kill(c.pid(1), syscall.SIGSTOP))
	c.order(stop(1))
	c.wantExit(1, 7, "")
}

func TestATimeoutStopsOnlyWhatRunsTooLong(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	slow, quick := shell(1, `trap 'exit 0' TERM; sleep 600 & wait`), shell(2, `exit 2`)
	slow.Start.Launch.TimeoutMs, quick.Start.Launch.TimeoutMs = proto.Int64(100), new(time.Hour.Milliseconds())
	c.order(slow, quick)
	if c.wantExit(1, -110, "timeout: it was stopped after running for 100ms").GetStopped() {
		t.Error("it is said to have been stopped by order")
	}
	c.wantExit(2, 2, "")
}

func sized(memory resource.Memory, order *weftv1.Order) *weftv1.Order {
	order.Start.Resources = resource.Size{Memory: memory, VCores: resource.Core}.Proto()
	return order
}

func resize(n int, memory resource.Memory) *weftv1.Order {
	return &weftv1.Order{ContainerId: containerID(n).String(), Resize: resource.Size{Memory: memory, VCores: resource.Core}.Proto()}
}

func TestAContainerThatPassesItsMemorySaysSo(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, c *cluster) {
		c.cfg.Node.KillGrace = time.Hour
		c.startManager()
		c.order(sized(64, shell(1, `trap "" TERM; "$0" fill 128; exit 0`)), sized(64, shell(2, `true`)))
		if exit := c.wantExit(1, -104, "memory limit: it was killed for needing more than its 64 MiB; its peak was"); exit.GetPeakMemoryBytes() < 56<<20 {
			t.Errorf("it ended with %v", exit)
		}
		if peak := c.wantExit(2, 0, "").GetPeakMemoryBytes(); peak == 0 || peak > 64<<20 {
			t.Errorf("the peak of a brief task is %d", peak)
		}
	})
}

func TestLimitsFollowResizesAcrossARestart(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, c *cluster) {
		runs := newTally(t)
		crash := c.startManagerProcess()
		c.order(sized(32, runs.order(1, waitFor+`"$0" fill 128`)), resize(1, 2048), shell(2, ""))
		c.exit(2)
		runs.release()
		c.pid(1)
		crash()
		c.startManager()
		c.order(resize(1, 64))
		if exit := c.wantExit(1, -104, "its 64 MiB"); exit.GetPeakMemoryBytes() < 128<<20 || exit.GetCpuMs() == 0 {
			t.Errorf("it ended with %v", exit)
		}
	})
}

func TestWithLimitsOffAContainerIsOnlyMeasured(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.cfg.Node.Limits = config.LimitsOff
	c.startManager()
	c.order(sized(16, shell(1, `exec "$0" fill 64`)))
	c.pid(1)
	c.order(stop(1))
	if exit := c.wantExit(1, 143, "signal 15"); exit.GetPeakMemoryBytes() < 64<<20 {
		t.Errorf("it ended with %v", exit)
	}
}

func TestGPUsStayWithTheirContainersAcrossARestart(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.cfg.Node.Capacity.Others = map[string]int64{resource.GPU: 3}
	with := func(gpus int64, n int, script string) *weftv1.Order {
		order := shell(n, `echo $$; echo "[$CUDA_VISIBLE_DEVICES]"; `+script)
		order.Start.Resources = resource.Size{Others: map[string]int64{resource.GPU: gpus}}.Proto()
		order.Start.Launch.Env = map[string]string{"CUDA_VISIBLE_DEVICES": "7"}
		return order
	}
	want := func(n int, list string) {
		t.Helper()
		c.wantStdout(n, fmt.Sprintf("%d\n[%s]\n", c.pid(n), list))
	}
	crash := c.startManagerProcess()
	c.order(with(2, 1, "sleep 600"), with(0, 2, ""))
	c.pid(1)
	crash()
	c.startManager()
	c.order(with(1, 3, ""))
	want(3, "2")
	c.order(with(3, 4, ""), stop(1))
	want(1, "0,1")
	want(2, "")
	want(4, "0,1,2")
}

func TestARunningContainerCostsUnderTwoMiB(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	const tasks = 100
	c := newCluster(t)
	c.startManagerProcess()
	keeper := c.keeperOf(0)
	status := func(pid int, key string) int {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		must(err)
		_, rest, _ := strings.Cut(string(text), "\n"+key+":")
		n, err := strconv.Atoi(strings.Fields(rest)[0])
		must(err)
		return n
	}
	held := func() int { return status(keeper, "RssAnon") + status(status(keeper, "PPid"), "RssAnon") }
	before := held()
	for n := 1; n <= tasks; n++ {
		c.order(shell(n, `echo $$; exec sleep 600`))
	}
	for n := 1; n <= tasks; n++ {
		c.pid(n)
	}
	each := (held() - before) / tasks
	if t.Logf("each task costs %d KiB; the keeper holds %d KiB in all", each, status(keeper, "RssAnon")); each > 2<<10 {
		t.Error("that is too much")
	}
	for n := 1; n <= tasks; n++ {
		c.order(stop(n))
	}
	c.awaitNoFolders()
}

func TestAnOrphanIsReapedWhileItsContainerRuns(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	c.order(shell(1, `for i in 1 2 3; do pid=$(true & echo $!); while kill -0 $pid 2>/dev/null; do sleep 0.01; done; done`))
	c.wantExit(1, 0, "")
}
