package batches

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestABatchsMasterTakesNoRoom(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2, VCores: "4", Queues: "queues: [{name: default}, {name: limited, user_max: {vcores: 3}}]"})
	expect.Result(t, c.Run("run", "--gang", "-n", "2", "--vcores", "4", "--", "true"), 0, "2 of 2 tasks succeeded")
	expect.Result(t, c.Run("run", "--queue", "limited", "--vcores", "3", "--", "true"), 0, "1 of 1 tasks succeeded")
	report := cluster.HistoryOf(t, c, cluster.NewestApp(t, c))
	if len(report.Containers) != 1 || len(report.Attempts) != 1 || report.Attempts[0].Start == nil || report.Attempts[0].Finish.FinalStatus != status.Succeeded {
		t.Errorf("its history is %+v", report)
	}
}

func TestABatchWaitsUnderMaxAppsAndSaysSo(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Queues: "queues: [{name: default, max_apps: 1}, {name: other}]"})
	cluster.AwaitRunning(t, c, c.Detach("--", "sleep", "600"), 1)
	id := c.Detach("--", "echo", "moved")
	app := cluster.ReportOf[client.App](t, c, "app", "show", id)
	if app.State != status.AppAccepted || app.Attempts[0].State != status.AttemptScheduled || !strings.Contains(app.Diagnostics, "max_apps is 1") {
		t.Errorf("got %+v", app)
	}
	expect.Result(t, c.Run("app", "priority", id, "5"), 0)
	expect.Result(t, c.Run("app", "move", id, "other"), 0)
	expect.Printed(t, c.Run("app", "attach", id), "moved")
}

func TestABatchLosesNoAttemptAndNoTaskWithAppmaster(t *testing.T) {
	t.Parallel()
	const tasks = 150
	c := cluster.Start(t, cluster.Options{Lease: cluster.ShortLease})
	dir := t.TempDir()
	var list, want []string
	for i := range tasks { // long enough to be uploaded
		list, want = append(list, fmt.Sprintf("%0400d", i)), append(want, fmt.Sprint(i))
	}
	id := c.Detach("--each", testfile.Put(t, dir, "list", strings.Join(list, "\n")), "--max-running", "8", "--retries", "1", "--cwd", dir, "--", "sh", "-c",
		`mkdir first{#} 2>/dev/null && exit 1; mkdir second{#} || exit; until [ {#} -lt 50 -o -e go{#} -o -e go ]; do sleep 0.05; done; echo {#}`, "sh")
	testfile.Await(t, dir, "second57")
	c.Kill(cluster.AppMaster)
	testfile.Put(t, dir, "go50", "") // which ends while no master can hear of it
	cluster.Eventually(t, "the end of a task", func() bool { return strings.Contains(cluster.TaskStates(t, c, id), "50 SUCCEEDED 2") })
	c.Restart(cluster.AppMaster)
	testfile.Await(t, dir, "second58")
	testfile.Put(t, dir, "go", "")
	c.Restart(cluster.AppMaster, cluster.ClientAPI)
	slices.Sort(want)
	expect.Printed(t, c.Run("app", "attach", id), want...)
	if app := cluster.ReportOf[client.App](t, c, "app", "show", id); len(app.Attempts) != 1 || len(cluster.HistoryOf(t, c, id).Containers) != 2*tasks {
		t.Errorf("got %+v", app)
	}
}
