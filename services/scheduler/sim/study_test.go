package sim

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/scheduler/sim/report"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/services/scheduler/sim/trace"
)

const study = "../../../docs/examples/locality/"

// facebook returns some rows of a public trace, on the cluster of the locality study.
func facebook(tb testing.TB, name string, load float64, from, to int) *scenario.Scenario {
	shared := os.Getenv("WEFT_SHARED")
	if shared == "" {
		tb.Skip("WEFT_SHARED does not name a folder with the public traces in data/traces")
	}
	text, err1 := os.ReadFile(filepath.Join(shared, "data", "traces", name))
	rows, part := bytes.SplitAfter(text, []byte("\n")), filepath.Join(tb.TempDir(), name)
	err2 := os.WriteFile(part, bytes.Join(rows[from:to], nil), 0o600)
	sc, err := scenario.Load(study + "cluster.yaml")
	if err = cmp.Or(err1, err2, err); err == nil {
		_, err = trace.Add(sc, part, trace.Options{Format: trace.SWIM, Load: load, Model: trace.DefaultModel})
	}
	if err != nil {
		tb.Fatal(err)
	}
	return sc
}

func mustRun(tb testing.TB, sc *scenario.Scenario) *report.Report {
	tb.Helper()
	r, err := Run(sc, Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

func TestLocalityStudy(t *testing.T) {
	t.Parallel()
	sc := facebook(t, "swim-fb2009-0.tsv", 0.95, 3600, 5400) // a stretch that no one job dominates
	waiting := mustRun(t, sc)
	var err error
	if sc.Queues, err = queuefile.Load(study + "no-wait.yaml"); err != nil {
		t.Fatal(err)
	}
	eager := mustRun(t, sc)
	all, small, slower := waiting.Locality.NodeShare(), waiting.BySize[0].Locality.NodeShare(), *waiting.MeanJob / *eager.MeanJob
	t.Logf("%.4f are node-local, %.4f in small jobs, and jobs take %.4f times as long; utilisation is %.3f", all, small, slower, waiting.Utilisation)
	if all < 0.995 || small < 0.98 || slower > 1.05 || waiting.Surplus+eager.Surplus != 0 {
		t.Errorf("want at least 0.995 and 0.98, at most 1.05, and no surplus, of which there is %d", waiting.Surplus+eager.Surplus)
	}
	if share := eager.BySize[0].Locality.NodeShare(); share > 0.8 {
		t.Errorf("%.4f of small jobs' tasks are node-local with no wait, so the cluster is too idle to show anything", share)
	}
}

// BenchmarkFacebook needs SWIM's FB-2009_samples_24_times_1hr_0.tsv and FB-2010_samples_24_times_1hr_0.tsv under the
// names below. To profile the large one, give it -run '^$' -bench Facebook/2010_at -timeout 0 -cpuprofile cpu.out.
func BenchmarkFacebook(b *testing.B) {
	for name, sc := range map[string]*scenario.Scenario{
		"2009 at 95%":  facebook(b, "swim-fb2009-0.tsv", 0.95, 0, 5894),
		"2010 in part": facebook(b, "swim-fb2010-0.tsv", 0, 0, 1000),
		"2010 at 90%":  facebook(b, "swim-fb2010-0.tsv", 0.9, 0, 24442), // minutes
	} {
		b.Run(name, func(b *testing.B) {
			var tasks int64
			for b.Loop() {
				for _, app := range mustRun(b, sc).Apps {
					tasks += app.Granted
				}
			}
			b.ReportMetric(float64(tasks)/b.Elapsed().Seconds(), "tasks/s")
		})
	}
}
