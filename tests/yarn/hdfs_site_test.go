//go:build yarn

package yarn

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hadoop"
)

var shared struct {
	once sync.Once
	hdfs *hadoop.HDFS
}

// sharedHDFS returns an HDFS of two DataNodes, which the first test to ask starts.
func sharedHDFS(t *testing.T) *hadoop.HDFS {
	t.Helper()
	shared.once.Do(func() {
		shared.hdfs = hadoop.StartHDFS(t, hadoop.HDFSOptions{Hosts: []string{"localhost", "localhost"}})
	})
	if shared.hdfs == nil {
		t.Fatal("HDFS failed to start, in an earlier test")
	}
	return shared.hdfs
}

func stopSharedHDFS() {
	if shared.hdfs != nil {
		shared.hdfs.Stop()
	}
}

// startHadoopOn starts a cluster whose default file system is an HDFS, where the test's folder then is.
func startHadoopOn(t *testing.T, h *hadoop.HDFS, dist hadoop.Dist, o cluster.Options) hadoopSite {
	t.Helper()
	if o.Yarn == nil {
		o.Yarn = &cluster.YarnOptions{}
	}
	o.Yarn.HDFS = h.Conf
	s := startHadoop(t, dist, o)
	s.hdfs = h.Client(t, "")
	return s
}

// write makes a file in the test's folder, and returns its path.
func (s hadoopSite) write(name, text string) string {
	s.t.Helper()
	path := s.path(name)
	if s.hdfs != nil {
		hadoop.WriteFile(s.t, s.hdfs, path, []byte(text))
		return path
	}
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// parts returns the content of each file of a job's output.
func (s hadoopSite) parts(name string) (parts []string) {
	if s.hdfs == nil {
		for _, part := range must(filepath.Glob(s.path(name + "/part-*"))) {
			parts = append(parts, string(must(os.ReadFile(part))))
		}
		return parts
	}
	for _, part := range must(s.hdfs.ReadDir(s.path(name))) {
		if strings.HasPrefix(part.Name(), "part-") {
			parts = append(parts, string(must(s.hdfs.ReadFile(s.path(name+"/"+part.Name())))))
		}
	}
	return parts
}
