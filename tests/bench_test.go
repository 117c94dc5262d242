package tests

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// Each times the whole of `weft run`, from the start of its process to its exit, on 32 slots.

func BenchmarkRunOneTask(b *testing.B) { benchmarkRun(b, "--", "true") }

func BenchmarkRunThousandTasks(b *testing.B) { benchmarkRun(b, "-n", "1000", "--", "true") }

func BenchmarkRunThousandTasksWithOutput(b *testing.B) {
	benchmarkRun(b, "-n", "1000", "--", "echo", "hello")
}

func benchmarkRun(b *testing.B, args ...string) {
	c := cluster.Start(b, cluster.Options{Dev: true, Memory: "33G", VCores: "32.1"})
	for b.Loop() {
		c.MustRun(append([]string{"run"}, args...)...)
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/run")
}
