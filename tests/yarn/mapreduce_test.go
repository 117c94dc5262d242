//go:build yarn

package yarn

import (
	"path/filepath"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hadoop"
)

func TestMapReduceCountsWords(t *testing.T) {
	for name, dist := range map[string]hadoop.Dist{"Hadoop 3": hadoop.V3(t), "Hadoop 2": hadoop.V2(t)} {
		t.Run(name, func(t *testing.T) {
			s := startHadoop(t, dist, cluster.Options{Nodes: 2})
			job := s.example("wordcount", "-Dmapreduce.job.reduces=2", s.input("warp weft warp\n", "weft and warp\n"), s.path("out"))
			id := s.onlyApp()
			job.mustFinish(nil)
			if got, want := s.output("out"), "and\t1\nwarp\t3\nweft\t2\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if maps, shuffled := job.counter("Launched map tasks"), job.counter("Shuffled Maps "); maps != 2 || shuffled != 4 {
				t.Errorf("it launched %d maps, and shuffled %d outputs", maps, shuffled)
			}
			if app := s.ended(id); app.FinalStatus != "SUCCEEDED" || app.Type != "MAPREDUCE" || len(s.tasks(id)) != 4 {
				t.Errorf("it ended as %+v, after %+v", app, s.tasks(id))
			}
			s.until("its folders to go", func() bool { return len(must(filepath.Glob(filepath.Join(s.Dir, "nodes", "*", "apps", "*")))) == 0 })
		})
	}
}
