//go:build yarn

package yarn

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hadoop"
)

func TestMapReduceCountsWords(t *testing.T) {
	for name, dist := range map[string]hadoop.Dist{"Hadoop 3": hadoop.V3(t), "Hadoop 2": hadoop.V2(t)} {
		t.Run(name, func(t *testing.T) {
			s := startHadoop(t, dist, cluster.Options{Nodes: 2, Env: []string{"HADOOP_HOME=" + dist.Home}})
			job := s.example("wordcount", "-Dmapreduce.map.speculative=false", "-Dmapreduce.reduce.speculative=false", "-Dmapreduce.job.reduces=2", s.input("warp weft warp\n", "weft and warp\n"), s.path("out"))
			id := s.onlyApp()
			job.mustFinish(nil)
			if got, want := s.output("out"), "and\t1\nwarp\t3\nweft\t2\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if maps, shuffled := counter(job.errors(), "Launched map tasks"), counter(job.errors(), "Shuffled Maps "); maps != 2 || shuffled != 4 {
				t.Errorf("it launched %d maps, and shuffled %d outputs", maps, shuffled)
			}
			if app := s.ended(id); app.FinalStatus != "SUCCEEDED" || app.Type != "MAPREDUCE" || len(s.tasks(id)) != 4 {
				t.Errorf("it ended as %+v, after %+v", app, s.tasks(id))
			}
			s.until("its folders to go", func() bool { return len(must(filepath.Glob(filepath.Join(s.Dir, "nodes", "*", "apps", "*")))) == 0 })
		})
	}
}

func TestTeraSortSortsWhatTeraGenWrites(t *testing.T) {
	cluster.Slow(t, "it runs six jobs")
	for name, dist := range map[string]hadoop.Dist{"Hadoop 3": hadoop.V3(t), "Hadoop 2": hadoop.V2(t)} {
		t.Run(name, func(t *testing.T) {
			const rows, rowBytes = 100_000, 100
			s := startHadoopOn(t, sharedHDFS(t), dist, cluster.Options{Nodes: 2})
			s.example("teragen", "-Dmapreduce.job.maps=2", "100000", s.path("in")).mustFinish(nil)
			// With so small a buffer, each map spills and merges.
			s.example("terasort", "-Dmapreduce.job.reduces=2", "-Dmapreduce.task.io.sort.mb=2", "-Dmapreduce.map.output.compress=true", s.path("in"), s.path("sorted")).mustFinish(nil)
			s.example("teravalidate", s.path("sorted"), s.path("report")).mustFinish(nil)
			if report := s.output("report"); !strings.HasPrefix(report, "checksum\t") || strings.Count(report, "\n") != 1 {
				t.Errorf("TeraValidate says %q", report)
			}
			rowsOf := func(name string) (all []string) {
				for row := range slices.Chunk([]byte(strings.Join(s.parts(name), "")), rowBytes) {
					all = append(all, string(row))
				}
				return all
			}
			if want := slices.Sorted(slices.Values(rowsOf("in"))); len(want) != rows || !slices.Equal(rowsOf("sorted"), want) {
				t.Errorf("the output is not the %d rows of the input, in order", len(want))
			}
		})
	}
}
