package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// Each run checks its own counts, so success says more than the figures do.
func TestBenchMeasuresAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for line, figure := range map[string]string{
		"engine --nodes 50 --rounds 1":                    "fragmented_allocations_per_s",
		"grants --nodes 5 --asks 1001 --samples 3":        "grants_per_s",
		"life --nodes 3 --masters 2 --duration 200ms":     "containers_per_s",
		"heartbeats --nodes 40 --rate 50 --duration 1.2s": "containers_per_s",
	} {
		args := strings.Fields(line)
		t.Run(args[0], func(t *testing.T) {
			t.Parallel()
			cmd, temp := cluster.Command(t, append([]string{"bench"}, args...)...), t.TempDir()
			cmd.Env = append(cmd.Env, "TMPDIR="+temp)
			result := cluster.Run(t, cmd)
			var report map[string]map[string]any
			if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Status != 0 {
				t.Fatalf("%v: %+v", err, result)
			}
			if got, _ := report[args[0]][figure].(float64); got <= 0 {
				t.Errorf("no %s in %s", figure, result.Stdout)
			}
			if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
				t.Errorf("it left %v (%v)", left, err)
			}
		})
	}
}

func TestBenchRefusesSizesThatCannotRun(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"life --nodes 0":               "from 1 to",
		"life --duration 0s":           "above 0",
		"grants --nodes 1":             "give more --nodes",
		"engine --profile /no/such/to": "--profile",
	} {
		result := cluster.Run(t, cluster.Command(t, strings.Fields("bench "+line)...))
		if result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: %+v", line, result)
		}
	}
}

func thirtyTwoSlots(b *testing.B) *cluster.Cluster {
	return cluster.Start(b, cluster.Options{Dev: true, Memory: "32G", VCores: "32"})
}

// stopwatch collects times, in milliseconds.
type stopwatch []float64

func (s *stopwatch) time(work func()) {
	began := time.Now()
	work()
	*s = append(*s, 1000*time.Since(began).Seconds())
}

func (s *stopwatch) median() float64 { return slices.Sorted(slices.Values(*s))[len(*s)/2] }

// The first task has started by the time its output is printed. The cluster's peak is that of the first
// two seconds, and is read from Linux's /proc.
func BenchmarkRunMillionTasks(b *testing.B) {
	c := thirtyTwoSlots(b)
	var first stopwatch
	var peak float64
	for b.Loop() {
		cmd := c.Command("run", "-n", "1000000", "--", "echo")
		stdout, err := cmd.StdoutPipe()
		expect.NoError(b, err)
		first.time(func() {
			expect.NoError(b, cmd.Start())
			_, err := stdout.Read(make([]byte, 1))
			expect.NoError(b, err)
		})
		time.Sleep(2 * time.Second)
		peak = max(peak, peakMiB(c.Pid(cluster.Dev)))
		expect.NoError(b, cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait() // it fails, since it has killed its application
	}
	b.ReportMetric(first.median(), "first-task-ms")
	b.ReportMetric(peak, "cluster-MiB")
}

func peakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // one that has ended has none
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

// Each start makes a new cluster. The last is then watched while it idles.
func BenchmarkDev(b *testing.B) {
	// The kernel counts in hundredths of a second, and NATS is still tidying up just after its start.
	const settleTime, idleTime = 10 * time.Second, 45 * time.Second // a test's command is ended after a minute
	var (
		ready stopwatch
		dev   *ps.Process
		stop  = func() {}
	)
	cluster.Weft(b)
	for b.Loop() {
		stop()
		dir := b.TempDir()
		cmd := cluster.Command(b, "dev", "--dir", dir)
		ready.time(func() {
			expect.NoError(b, cmd.Start())
			cluster.Eventually(b, "client.yaml", func() bool { _, err := os.Stat(filepath.Join(dir, "client.yaml")); return err == nil })
		})
		dev, stop = &ps.Process{Pid: int32(cmd.Process.Pid)}, func() {
			expect.NoError(b, cmd.Process.Signal(syscall.SIGTERM))
			expect.NoError(b, cmd.Wait())
		}
	}
	defer stop()
	cpu := func() float64 {
		times, err := dev.Times()
		expect.NoError(b, err)
		return times.User + times.System
	}
	time.Sleep(settleTime)
	before := cpu()
	time.Sleep(idleTime)
	b.ReportMetric(100*(cpu()-before)/idleTime.Seconds(), "idle-%core")
	memory, err := dev.MemoryInfo()
	expect.NoError(b, err)
	b.ReportMetric(float64(memory.RSS>>20), "idle-MiB")
	b.ReportMetric(ready.median(), "ready-ms")
}
