package scheduling

import (
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestQueueImportPrintsAFileThatCheckTakes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	got := cluster.RunWeft(t, "queue", "import", testfile.Put(t, dir, "a.xml", `<allocations><queue name="etl"><weight>3</weight><maxMaps>4</maxMaps></queue></allocations>`))
	if got.Status != 0 || !strings.Contains(got.Stderr, "line 1: maxMaps of root.etl: left out") {
		t.Fatalf("import gave %+v", got)
	}
	got = cluster.RunWeft(t, "queue", "check", testfile.Put(t, dir, "queues.yaml", got.Stdout))
	if got.Status != 0 || !strings.HasSuffix(strings.Join(strings.Fields(got.Stdout), " "), "root 1 root.etl 3") {
		t.Errorf("check gave %+v", got)
	}
	got = cluster.RunWeft(t, "queue", "import", testfile.Put(t, dir, "b.xml", "<configuration/>"))
	if got.Status != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, "root.queues: it is missing") {
		t.Errorf("a file with no queues gave %+v", got)
	}
}
