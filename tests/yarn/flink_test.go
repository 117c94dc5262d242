//go:build yarn

package yarn

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hadoop"
)

func TestFlinkRunsABatchInApplicationMode(t *testing.T) {
	cluster.Slow(t, "it ships 300 MB of jars")
	flink, hdfs, build := hadoop.Flink(t), sharedHDFS(t), t.TempDir()
	s := startHadoopOn(t, hdfs, hadoop.V3(t), cluster.Options{Nodes: 2})
	jar, classes := filepath.Join(build, "words.jar"), filepath.Join(build, "classes")
	source := filepath.Join(must(os.Getwd()), "testdata", "FlinkWords.java")
	s.spawn(nil, "javac", "-proc:none", "-cp", filepath.Join(flink, "lib", "*"), "-d", classes, source).mustFinish(nil)
	s.spawn(nil, "jar", "--create", "--file", jar, "--main-class", "FlinkWords", "-C", classes, ".").mustFinish(nil)

	client := s.spawn([]string{"HADOOP_CLASSPATH=" + s.dist.ClassPath(), "FLINK_LOG_DIR=" + build}, filepath.Join(flink, "bin", "flink"),
		"run", "--target", "yarn-application", "-Djobmanager.memory.process.size=1g", "-Dtaskmanager.memory.process.size=1g",
		jar, hdfs.URL+s.input("warp weft warp\n", "weft and warp\n"), hdfs.URL+s.path("out"))
	client.mustFinish(nil)
	id := s.onlyApp()
	if app := s.ended(id); app.FinalStatus != "SUCCEEDED" || app.Type != "Apache Flink" || len(app.Attempts) != 1 || len(s.tasks(id)) != 1 {
		t.Errorf("it ended as %+v, after %+v", app, s.tasks(id))
	}
	if got, want := s.output("out"), "and\t1\nwarp\t3\nweft\t2\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
