package scheduling

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// wantQueues checks the full names of the queues. That of one that drains ends in a minus.
func wantQueues(t *testing.T, c *cluster.Cluster, want ...string) {
	t.Helper()
	var got []string
	for _, q := range cluster.ReportOf[[]client.Queue](t, c, "queue", "list") {
		if q.Draining {
			q.Name += "-"
		}
		got = append(got, q.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the queues are %q, want %q", got, want)
	}
}

func TestQueueCheckNeedsNoCluster(t *testing.T) {
	t.Parallel()
	file := testfile.Put(t, t.TempDir(), "q.yaml", "queues:\n  - {name: prod, weight: 3, queues: [{name: etl}]}\n")
	result := cluster.Run(t, cluster.Command(t, "queue", "check", file, "--json"))
	const want = `[{"name":"root","leaf":false,"weight":1},{"name":"root.prod","leaf":false,"weight":3},{"name":"root.prod.etl","leaf":true,"weight":1}]`
	if got := strings.Join(strings.Fields(result.Stdout), ""); result.Status != 0 || got != want {
		t.Errorf("got %+v", result)
	}
}

func TestDevKeepsItsQueuesUnlessItIsGivenOthers(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Queues: "queues: [{name: a}, {name: b}]"})
	wantQueues(t, c, "root", "root.a", "root.b")
	stage.NewAskerIn(t, c, "a")
	c.Stop(cluster.Dev)

	split := c.QueueFile("queues: [{name: a, queues: [{name: x}]}]")
	expect.Result(t, cluster.Run(t, cluster.Command(t, "dev", "--dir", c.Dir, "--queues", split)), 1, "root.a cannot have queues beneath it")
	bad := c.QueueFile("queues: [{name: new}, {name: a, weight: -1}]")
	expect.Result(t, cluster.Run(t, cluster.Command(t, "dev", "--dir", c.Dir, "--queues", bad)), 2, "root.a", "weight")

	dev := cluster.Background(t, cluster.Command(t, "dev", "--dir", c.Dir))
	testfile.Await(t, c.Dir, "client.yaml")
	wantQueues(t, c, "root", "root.a", "root.b")
	_ = dev.Process.Signal(syscall.SIGTERM)
	expect.Result(t, dev.Result(), 0)
}

func TestApplyIsAllOrNothingAndARemovedQueueDrains(t *testing.T) {
	t.Parallel()
	const both = "queues: [{name: q}, {name: default}]"
	c := cluster.Start(t, cluster.Options{Queues: both, Lease: cluster.ShortLease})
	dir := t.TempDir()
	var apps []string
	for range 2 {
		id := c.Detach(append([]string{"--queue", "q", "-n", "2", "--max-running", "1", "--cwd", dir}, cluster.UntilGo...)...)
		cluster.AwaitRunning(t, c, id, 1)
		apps = append(apps, id)
	}

	expect.Result(t, c.Run("queue", "apply", c.QueueFile("queues:\n- {name: new}\n- {name: q, weight: -1}\n")), 2, "line 3", "root.q", "weight")
	expect.Result(t, c.Run("queue", "apply", c.QueueFile("queues: [{name: new}, {name: q, queues: [{name: x}]}]")), 1, "not applied", "root.q")
	wantQueues(t, c, "root", "root.default", "root.q")

	without := c.QueueFile("queues: [{name: default}]")
	c.MustRun("queue", "apply", without)
	c.MustRun("queue", "apply", c.QueueFile(both))
	c.MustRun("run", "--queue", "q", "--", "true")
	if tree := c.MustRun("queue", "apply", without); !strings.Contains(tree, "\n  q (draining) ") {
		t.Errorf("got %s", tree)
	}
	c.Restart(cluster.Scheduler)
	expect.Result(t, c.Run("run", "--queue", "q", "--", "true"), 1, "root.q", "draining")
	wantQueues(t, c, "root", "root.default", "root.q-")

	testfile.Put(t, dir, "go", "") // their second tasks are yet to be granted
	for _, id := range apps {
		c.MustRun("app", "wait", id)
	}
	wantQueues(t, c, "root", "root.default")
}

func TestQueuesHaveSubmitAndAdminLists(t *testing.T) {
	t.Parallel()
	const queues = `
groups: {staff: [ann]}
placement: [{group: staff, queue: prod}]
queues:
  - {name: prod, submit: ["@staff"]}
  - {name: default, admin: [ann]}
`
	c := cluster.Start(t, cluster.Options{Dev: true, Users: []string{"ann", "bo"}, Queues: queues})
	start := func(user, queue string) string {
		id := strings.TrimSpace(c.RunAs(user, "run", "--detach", "--", "sleep", "600").Stdout)
		expect.JSON(t, cluster.ReportOf[any](t, c, "app", "show", id), map[string]any{"user": user, "queue": queue})
		return id
	}
	anns, bos := start("ann", "root.prod"), start("bo", "root.default")

	expect.Result(t, c.RunAs("bo", "run", "--queue", "prod", "--", "true"), 1, "bo is not on the submit list of root.prod; choose another queue")
	expect.Result(t, c.RunAs("bo", "app", "move", bos, "prod"), 1, "submit list")
	expect.Result(t, c.RunAs("bo", "app", "priority", anns, "1"), 1, "not an admin")
	expect.Result(t, c.RunAs("bo", "app", "kill", anns), 1, "not an admin")
	expect.Result(t, c.RunAs("ann", "queue", "apply", c.QueueFile("queues: [{name: mine}]")), 1, "not an admin")
	expect.Result(t, c.RunAs("ann", "app", "kill", bos), 0)
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "list"), map[string]any{"#": 2.0, "0.final_status": "UNDEFINED", "0.priority": 0.0, "1.state": "KILLED"})
}

func TestMoveCarriesUsageAndLiftsALimit(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Queues: "queues: [{name: small, max: {memory: 2G}}, {name: large}]"})
	a := stage.NewAskerIn(t, c, "small")
	id := a.Attempt.App.String()
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 3}))
	stage.NextUpdate[am.Granted](a)
	stage.NextUpdate[am.Granted](a)
	a.WantWait(status.WaitQueueMax, "root.small is at its maximum of 2 GiB")
	a.WantHeadroom("", "0 MiB, 14 vcores")

	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "move", id, "large"), map[string]any{"queue": "root.large"})
	stage.NextUpdate[am.Granted](a)
	a.WantHeadroom("", "13 GiB, 13 vcores")
	for _, q := range cluster.ReportOf[[]client.Queue](t, c, "queue", "list") {
		if want := map[string]resource.Memory{"root": 3072, "root.large": 3072}[q.Name]; q.Used.Memory != want {
			t.Errorf("%s uses %s, want %s", q.Name, q.Used, want)
		}
	}
	expect.Result(t, c.Run("app", "move", id, "small"), 1, "root.small", "2 GiB")
	expect.Result(t, c.Run("app", "move", id, "nowhere"), 1, "no queue", "root.large")
}

func TestARaisedPriorityGoesFirst(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "1", Queues: "queues: [{name: default, policy: fifo}]"})
	holder, early, late := stage.NewAsker(t, c), stage.NewAsker(t, c), stage.NewAsker(t, c)
	for _, a := range []*stage.Asker{holder, early, late} {
		a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 1}))
	}
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "priority", late.Attempt.App.String(), "5"), map[string]any{"priority": 5.0})
	for _, a := range []*stage.Asker{holder, late, early} {
		a.Must(a.Release(a.Ctx, stage.NextUpdate[am.Granted](a).ID))
	}
}

func TestRunTakesItsSizeFromItsQueue(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Queues: "queues: [{name: q, task: {memory: 100M, vcores: 0.25}, max: {memory: 2G}}]"})
	id := c.Detach("--queue", "q", "--priority", "3", "--vcores", "2", "--", "true")
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "wait", id), map[string]any{"priority": 3.0})
	expect.JSON(t, cluster.ReportOf[any](t, c, "history", "show", id), map[string]any{"containers.0.resources.memory_mib": 100.0, "containers.0.resources.vcores": 2.0})
	expect.Result(t, c.Run("run", "--memory", "3G", "--", "true"), 1, "refused", "3 GiB", "the maximum of root.q", "2 GiB")
}

func TestWhyGivesNumbers(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 3, Memory: "4G"})
	a := stage.NewAsker(t, c)
	id := a.Attempt.App.String()
	a.Must(a.SetBlacklist(a.Ctx, am.Blacklist{Hosts: []ids.Node{"node0", "node1"}}))
	a.Must(a.SetBlacklist(a.Ctx, am.Blacklist{Hosts: []ids.Node{"node2"}}))
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 7, Count: 3, Resources: resource.Size{Memory: 3 * resource.GiB}}))
	stage.NextUpdate[am.Granted](a)
	stage.NextUpdate[am.Granted](a)

	const reason = "0 of 3 nodes fit: 2 lack memory (most free 1 GiB, asked 3 GiB), 1 is blacklisted"
	if text := c.MustRun("app", "why", id); !strings.Contains(text, "waiting for 1 container of 3 GiB") || !strings.Contains(text, reason) {
		t.Errorf("got %s", text)
	}
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "why", id), map[string]any{"waits.#": 1.0, "waits.0.ask_id": 7.0, "waits.0.pending": 1.0})
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "show", id), map[string]any{
		"open_asks.0.pending": 1.0, "blacklist.hosts.#": 1.0, "blacklist.hosts.0": "node2", "blacklist.racks.#": 0.0,
		"headroom.memory_mib": 6144.0, "usage.pending.memory_mib": 3072.0, "usage.cluster_share": 0.5,
	})
	a.Must(a.SetBlacklist(a.Ctx, am.Blacklist{}))
	if got := stage.NextUpdate[am.Granted](a); got.Node != "node2" {
		t.Errorf("got %+v", got)
	}
	if app := cluster.ReportOf[client.App](t, c, "app", "show", id); app.StartedAt.IsZero() || app.FirstGrantMillis == nil || app.IDCeiling < 3 {
		t.Errorf("got %+v", app)
	}
}

func TestAnApplicationFileSetsLimitsOnTime(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Memory: "2G"})
	submit := func(text string) string {
		return strings.TrimSpace(c.MustRun("submit", testfile.Put(t, t.TempDir(), "app.yaml", text)))
	}
	const large = "master: {command: [sleep, 600], resources: {memory: 4G}}\n"
	waiting := submit(large)
	if app := cluster.ReportOf[client.App](t, c, "app", "show", waiting); !strings.Contains(app.Diagnostics, "its master is waiting: no node has enough memory: asked 4 GiB") {
		t.Errorf("got %+v", app)
	}
	expect.Result(t, c.Run("app", "wait", submit(large+"start_deadline: 200ms")), 1, "FAILED", "start deadline of 200ms", "4 GiB")
	expect.Result(t, c.Run("app", "wait", submit("master: {command: [sleep, 600]}\nmax_lifetime: 200ms")), 1, "KILLED", "lifetime of 200ms")

	// Each failure is forgotten before the next, so its two attempts are never used up.
	dir := t.TempDir()
	forgiven := submit(fmt.Sprintf("master: {command: [sh, -c, 'touch \"$0/$WEFT_ATTEMPT_ID\"', %q]}\nfailure_window: 1ms", dir))
	cluster.Eventually(t, "a third attempt", func() bool { attempts, _ := os.ReadDir(dir); return len(attempts) > 2 })
	c.MustRun("app", "kill", forgiven)
}
