package scheduling

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestRunKeepsToPartitionsAndConstraints(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: 3, NodeFlags: map[string][]string{
		"node1": {"--partition", "gpu", "--attribute", "disk=hdd", "--attribute", "os=linux"},
		"node2": {"--partition", "gpu", "--attribute", "disk=ssd", "--attribute", "os=linux"},
	}})
	expect.JSON(t, cluster.ReportOf[any](t, c, "queue", "list", "--partition", "gpu"), map[string]any{"0.max.vcores": 32.0})
	if text := c.MustRun("node", "list"); !strings.Contains(text, " gpu ") || !strings.Contains(text, "disk=ssd, os=linux") {
		t.Errorf("got %s", text)
	}
	wantNodes := func(tasks string, flags ...string) {
		t.Helper()
		id := c.Detach(append(flags, "-n", "4", "--", "true")...)
		c.MustRun("app", "wait", id)
		var nodes []string
		for _, container := range cluster.HistoryOf(t, c, id).Containers {
			nodes = append(nodes, string(container.Start.Node))
		}
		if got := strings.Join(slices.Compact(slices.Sorted(slices.Values(nodes))), " "); got != tasks {
			t.Errorf("with %q, the tasks ran on %q", flags, nodes)
		}
	}
	wantNodes("node0")
	wantNodes("node1 node2", "--partition", "gpu")
	wantNodes("node2", "--partition", "gpu", "--constraint", "os=linux", "--constraint", "disk=ssd")
	expect.Result(t, c.Run("run", "--constraint", "disk=ssd", "--", "true"), 1, "cannot be placed", "disk=ssd")
	expect.Result(t, c.Run("run", "--partition", "tpu", "--", "true"), 1, `partition "tpu"`)

	a := stage.NewAsker(t, c)
	a.WantHeadroom("gpu", "32 GiB, 32 vcores")
	file := testfile.Put(t, t.TempDir(), "app.yaml", "max_attempts: 1\nmaster: {command: ['true'], partition: gpu}")
	id := strings.TrimSpace(c.MustRun("submit", file))
	expect.Result(t, c.Run("app", "wait", id), 1, "FAILED")
	if node := cluster.ReportOf[client.App](t, c, "app", "show", id).Attempts[0].Node; node != "node1" && node != "node2" {
		t.Errorf("the master ran on %q", node)
	}

	c.Stop("node0")
	wantNodes("node1", "--partition", "gpu", "--constraint", "disk=hdd")
}

func TestRunWaitsForANodeIfItIsToldTo(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: 2})
	c.Stop("node1")
	run := cluster.Background(t, c.Command("run", "--wait", "--memory", "20G", "--", "sh", "-c", "echo $WEFT_NODE"))
	cluster.Eventually(t, "the reason", func() bool { return strings.Contains(run.SoFar().Stderr, "asked 20 GiB, and the largest has 16 GiB") })
	cluster.Background(t, c.Command("serve", "nodemanager", "--config", c.ServiceConfig(), "--name", "node1", "--memory", "32G"))
	if result := run.Result(); result.Status != 0 || result.Stdout != "node1\n" {
		t.Errorf("got %+v", result)
	}
}

func TestTagsSpreadContainersAndPackGathersThem(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2})
	a := stage.NewAsker(t, c)
	apart := am.Constraint{Tag: "db", Max: new(int32(0))}
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 3, Tags: []string{"db"}, Constraints: []am.Constraint{apart}}))
	if first, second := stage.NextUpdate[am.Granted](a), stage.NextUpdate[am.Granted](a); first.Node == second.Node {
		t.Errorf("both are on %s", first.Node)
	}
	a.WantWait(status.WaitNoRoom, "2 break its constraints")

	master := cluster.Build(t, "tests/internal/testmaster")
	file := testfile.Put(t, t.TempDir(), "app.yaml", fmt.Sprintf("pack: true\nmaster: {command: [%q, %q, 4, 'true']}", master, t.TempDir()))
	id := strings.TrimSpace(c.MustRun("submit", file))
	c.MustRun("app", "wait", id)
	packed := cluster.HistoryOf(t, c, id).Containers
	if slices.ContainsFunc(packed, func(d history.ContainerHistoryData) bool { return d.Start.Node != packed[0].Start.Node }) {
		t.Errorf("got %v", packed)
	}
}

func TestRunKeepsToMaxRunningThroughRetriesAndAttempts(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	dir := t.TempDir()
	// Every first try fails. The second tries of the later tasks wait for the test.
	id := c.Detach("-n", "12", "--max-running", "3", "--retries", "1", "--cwd", dir, "--", "sh", "-c", `
		i=$WEFT_TASK_INDEX; [ -e tried$i ] || { touch tried$i; exit 1; }
		touch again$i; until [ $i -lt 4 ] || [ -e go ]; do sleep 0.05; done`)
	for _, task := range []string{"4", "5", "6"} {
		testfile.Await(t, dir, "again"+task)
	}
	c.MustRun("app", "fail-attempt", id)
	cluster.Eventually(t, "the next master", func() bool {
		app := cluster.ReportOf[client.App](t, c, "app", "show", id)
		return len(app.Attempts) == 2 && app.State == status.AppRunning
	})
	testfile.Put(t, dir, "go", "")
	c.MustRun("app", "wait", id)

	tasks := cluster.HistoryOf(t, c, id).Containers
	most := 0
	for i, task := range tasks {
		live := 1
		for _, earlier := range tasks[:i] {
			if earlier.Finish.FinishedAt.After(task.Start.StartedAt) {
				live++
			}
		}
		most = max(most, live)
	}
	if len(tasks) != 24 || most != 3 {
		t.Errorf("%d containers ran, and up to %d at once; want 24 and 3", len(tasks), most)
	}
}

func TestManyRunsOnASmallNodeAllFinish(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "2.5"})
	var runs []cluster.Started
	for range 20 {
		runs = append(runs, cluster.Background(t, c.Command("run", "-n", "2", "--", "true")))
	}
	for _, run := range runs {
		expect.Result(t, run.Result(), 0, "2 of 2 tasks succeeded")
	}
}

func TestAGangStartsWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2, VCores: "2"})
	holder, gang := stage.NewAsker(t, c), stage.NewAsker(t, c)
	holder.Must(holder.Ask(holder.Ctx, am.Ask{ID: 1, Count: 2}))
	first, second := stage.NextUpdate[am.Granted](holder), stage.NextUpdate[am.Granted](holder)

	// Each member waits for all the others, so none could end unless all run at once.
	meet := stage.Shell(t.TempDir(), "touch $WEFT_ASK_INDEX; until [ -e 0 -a -e 1 -a -e 2 -a -e 3 ]; do sleep 0.05; done")
	gang.Must(gang.Ask(gang.Ctx, am.Ask{ID: 1, Count: 4, Gang: true, Launch: meet}))
	holder.Must(holder.Release(holder.Ctx, first.ID))
	stage.NextUpdate[am.Completed](holder)
	gang.WantWait(status.WaitNoRoom, "room for 3 of the gang's 4")

	// Small asks overtake it only until it has waited a little, and then the room is held.
	small := ids.Ask(1)
	cluster.Repeat(t, "reservations", func() bool {
		small++
		holder.Must(holder.Ask(holder.Ctx, am.Ask{ID: small, Count: 1}))
		app, err := gang.Client.App(gang.Ctx, gang.Attempt.App)
		gang.Must(err)
		if len(app.Reservations) > 0 {
			return true
		}
		holder.Must(holder.Release(holder.Ctx, stage.NextUpdate[am.Granted](holder).ID))
		stage.NextUpdate[am.Completed](holder)
		return false
	})
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "show", gang.Attempt.App.String()), map[string]any{
		"running": 0.0, "reservations.#": 3.0, "reservations.0.ask_id": 1.0, "usage.reserved.vcores": 3.0,
	})
	holder.WantWait(status.WaitNoRoom, "reserved for other asks")

	holder.Must(holder.Release(holder.Ctx, second.ID))
	for range 4 {
		stage.NextUpdate[am.Granted](gang)
	}
	for range 4 {
		if end := stage.NextUpdate[am.Completed](gang); end.ExitStatus != status.ExitSuccess {
			t.Errorf("got %+v", end)
		}
	}
	gang.WantTotal(4)
}
