package stage

import (
	"errors"
	"os"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// The clusters that releases have stored, and one of their backups.
const (
	StoredFolder  = "../testdata/stored"
	StoredCluster = StoredFolder + "/format-1.backup"
)

// OpenFolder relies on `weft dev` to make an admin of whoever runs the test.
func OpenFolder(t *testing.T, c *cluster.Cluster, file string) {
	c.Stop(cluster.Dev)
	if err := errors.Join(os.RemoveAll(c.Dir), os.Mkdir(c.Dir, 0o700)); err != nil {
		t.Fatal(err)
	}
	expect.Result(t, cluster.Run(t, cluster.Program(t, "tar", "-xzf", file, "-C", c.Dir)), 0)
	c.Restart(cluster.Dev)
	c.WaitReady()
}
