package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// slots starts `weft dev` or, to keep users apart, separate services and a manager with its default accounts and mounts.
func slots(b *testing.B, n int, apart bool) *cluster.Cluster {
	o := cluster.Options{Dev: !apart, Memory: fmt.Sprint(n, "G"), VCores: strconv.Itoa(n)}
	if apart {
		if os.Geteuid() != 0 {
			b.Skip("only a manager that is root keeps users apart")
		}
		dir, err := os.MkdirTemp("", "weft-node") //nolint:usetesting // other accounts cannot enter a test's own folder
		expect.NoError(b, err)
		b.Cleanup(func() { expect.NoError(b, os.RemoveAll(dir)) })
		expect.NoError(b, os.Chmod(dir, 0o755)) //nolint:gosec // for them
		o.Env, o.NodeFlags = []string{"WEFT_NODE_RUN_AS=submitter"}, map[string][]string{"node0": {"--dir", filepath.Join(dir, "node")}}
	}
	return cluster.Start(b, o)
}

func BenchmarkRunOneTask(b *testing.B) {
	c := slots(b, 32, false)
	var weft stopwatch
	for b.Loop() {
		weft.time(func() { c.MustRun("run", "--", "/bin/true") })
	}
	b.ReportMetric(weft.median(), "ms")
}

// Each is a whole process, from its start to its exit.
func BenchmarkCommand(b *testing.B) {
	cluster.Weft(b)
	for name, args := range map[string][]string{"version": {"version"}, "run-local": {"run", "--local", "--", "true"}} {
		b.Run(name, func(b *testing.B) {
			var weft stopwatch
			for b.Loop() {
				cmd := cluster.Command(b, args...)
				weft.time(func() { expect.NoError(b, cmd.Run()) })
			}
			b.ReportMetric(weft.median(), "ms")
		})
	}
}

// Weft and its peers take turns, so that all meet the same noise. WEFT_HYPERQUEUE names a Python that has HyperQueue.
//
// With 2 slots, a profile of the whole machine has about equal shares for the tasks, the keeper, and NATS with the
// services and the manager. The keeper's largest costs are the fork, entering and leaving the cgroups, and checking
// that the slot is clean.
func BenchmarkRunManyTasks(b *testing.B) {
	for _, users := range []string{"one-user", "apart"} {
		for _, width := range []int{32, 2} {
			for _, tasks := range []int{1000, 10_000} {
				b.Run(fmt.Sprintf("%s/%d-slots/%d", users, width, tasks), func(b *testing.B) { runManyTasks(b, tasks, width, users == "apart") })
			}
		}
	}
}

func runManyTasks(b *testing.B, tasks, width int, apart bool) {
	c, python := slots(b, width, apart), os.Getenv("WEFT_HYPERQUEUE")
	var weft, xargs, hyperQueue stopwatch
	for b.Loop() {
		weft.time(func() { c.MustRun("run", "-n", strconv.Itoa(tasks), "--", "/bin/true") })
		cmd := cluster.Program(b, "xargs", "-P", strconv.Itoa(width), "-n1", "/bin/true")
		cmd.Stdin = strings.NewReader(strings.Repeat("x\n", tasks))
		xargs.time(func() { expect.NoError(b, cmd.Run()) })
		if python != "" && !apart {
			hyperQueue = append(hyperQueue, timeHyperQueue(b, python, tasks, width))
		}
	}
	b.ReportMetric(weft.median(), "ms")
	b.ReportMetric(xargs.median(), "xargs-ms")
	b.ReportMetric(weft.median()/xargs.median(), "times-xargs")
	if hyperQueue != nil {
		b.ReportMetric(hyperQueue.median(), "hyperqueue-ms")
		b.ReportMetric(weft.median()/hyperQueue.median(), "times-hyperqueue")
	}
}

func timeHyperQueue(b *testing.B, python string, tasks, width int) (ms float64) {
	script := filepath.Join(cluster.Root(), "tools", "peer-hyperqueue.py")
	result := cluster.Run(b, cluster.Program(b, python, script, strconv.Itoa(tasks), strconv.Itoa(width)))
	words := strings.Fields(result.Stdout) // its server prints a table first
	if result.Status != 0 || len(words) == 0 {
		b.Fatalf("%+v", result)
	}
	ms, err := strconv.ParseFloat(words[len(words)-1], 64)
	expect.NoError(b, err)
	return ms
}
