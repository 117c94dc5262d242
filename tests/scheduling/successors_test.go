package scheduling

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// startSweep returns an endless batch of short tasks, each of which notes its index and its container, once some have been successors.
func startSweep(t *testing.T, c *cluster.Cluster) (id string, notes func() []string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "notes")
	id = c.Detach("-n", "1000000", "--", "sh", "-c", `echo $WEFT_TASK_INDEX $WEFT_CONTAINER_ID >>"$0"`, file)
	awaitSuccessors(t, c, id)
	return id, func() []string {
		text, err := os.ReadFile(file)
		expect.NoError(t, err)
		return strings.Split(strings.TrimSpace(string(text)), "\n")
	}
}

func awaitSuccessors(t *testing.T, c *cluster.Cluster, id string) {
	t.Helper()
	started := func() int64 { return cluster.ReportOf[client.App](t, c, "app", "show", id).Usage.SuccessorContainers }
	before := started()
	cluster.Eventually(t, "successors to start", func() bool { return started() >= before+20 })
}

func TestSuccessorsGiveWayAndEachIsInHistory(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{VCores: "2", Users: []string{"bo"}})
	id, notes := startSweep(t, c)
	expect.Result(t, c.RunAs("bo", "run", "--", "true"), 0, "1 of 1 tasks succeeded")
	awaitSuccessors(t, c, id)

	c.MustRun("node", "drain", "node0")
	cluster.Eventually(t, "an empty node", func() bool { return strings.Contains(c.MustRun("node", "list"), "DECOMMISSIONED") })
	c.MustRun("node", "resume", "node0")
	awaitSuccessors(t, c, id)

	for _, name := range []string{cluster.Scheduler, cluster.ResourceTracker, "node0"} {
		c.Kill(name)
		c.Restart(name)
		awaitSuccessors(t, c, id)
	}
	c.MustRun("app", "kill", id)
	expect.Result(t, c.Run("app", "wait", id), 1, "KILLED")

	recorded := map[string]bool{}
	for _, container := range cluster.HistoryOf(t, c, id).Containers {
		recorded[container.ID.String()] = container.Start != nil && container.Finish != nil
	}
	ran := map[string]bool{}
	for _, note := range notes() {
		task, container, _ := strings.Cut(note, " ")
		if ran[task] || !recorded[container] {
			t.Fatalf("task %s ran twice, or history lacks a record of %s", task, container)
		}
		ran[task] = true
	}
}
