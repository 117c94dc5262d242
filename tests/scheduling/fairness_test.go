package scheduling

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
)

// runAs starts more tasks than the cluster holds, which never end.
func runAs(t *testing.T, c *cluster.Cluster, user string, flags ...string) string {
	t.Helper()
	result := c.RunAs(user, append(append([]string{"run", "--detach", "-n", "20", "--memory", "100M"}, flags...), "--", "sleep", "600")...)
	expect.Result(t, result, 0)
	return strings.TrimSpace(result.Stdout)
}

// usersOf returns the users of the last queue, by name.
func usersOf(t *testing.T, c *cluster.Cluster) map[ids.User]client.QueueUser {
	t.Helper()
	queues, users := cluster.ReportOf[[]client.Queue](t, c, "queue", "list", "--users"), map[ids.User]client.QueueUser{}
	for _, u := range queues[len(queues)-1].Users {
		users[u.Name] = u
	}
	return users
}

// awaitAsking waits until each of some applications waits for room.
func awaitAsking(t *testing.T, c *cluster.Cluster, apps ...string) {
	t.Helper()
	for _, id := range apps {
		cluster.Eventually(t, "the asks of "+id, func() bool { return strings.Contains(c.MustRun("app", "why", id), "nodes fit") })
	}
}

func TestNeitherPriorityNorManyApplicationsTakeAnotherUsersShare(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "8", Users: []string{"ann", "bo", "cy"}})
	first := runAs(t, c, "cy")
	cluster.AwaitRunning(t, c, first, 8)
	urgent, other, third, bos := runAs(t, c, "ann", "--priority", "1000000"), runAs(t, c, "ann"), runAs(t, c, "ann"), runAs(t, c, "bo")
	awaitAsking(t, c, urgent, other, third, bos)
	c.MustRun("app", "kill", first)
	cluster.AwaitRunning(t, c, urgent, 4)
	cluster.AwaitRunning(t, c, bos, 4)

	if table := strings.Join(strings.Fields(c.MustRun("queue", "list", "--users")), " "); !strings.HasPrefix(table, "QUEUE USER APPS SHARE USE PAST USE USED root.default ann 3 50% 50% - 400 MiB, 4 vcores root.default bo 1 50% 50% - ") {
		t.Errorf("got %s", table)
	}
	wantOutput := func(user, phrase string, args ...string) {
		t.Helper()
		if result := c.RunAs(user, args...); !strings.Contains(result.Stdout, phrase) {
			t.Errorf("%q gives %+v, want %q", args, result, phrase)
		}
	}
	wantOutput("ann", "its priority of 1000000 counts as 0 against other users", "app", "why", urgent)
	wantOutput("ann", urgent+", of the same user, goes first by its priority of 1000000", "app", "why", other)
	wantOutput("bo", "ann goes first: bo has a share of 50% of the queue and uses 50% of the cluster", "app", "why", bos)
	wantOutput("bo", "with priority 7 (0 against other users", "app", "priority", bos, "7")

	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "priority", bos, "7"), map[string]any{"priority": 7.0, "effective_priority": 7.0})
	wantOutput("ann", bos+" of bo goes first by its priority of 7 against 0", "app", "why", urgent)
	c.MustRun("app", "kill", urgent)
	cluster.AwaitRunning(t, c, bos, 8)
}

func TestTheChangelogsStepRestoresTheOrderByApplications(t *testing.T) {
	t.Parallel()
	const queues = "{max_priority: 2147483647, queues: [{name: default, policy: fair_apps}]}"
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "6", Users: []string{"ann", "bo"}, Queues: queues})
	first := runAs(t, c, "bo")
	cluster.AwaitRunning(t, c, first, 6)
	apps := []string{runAs(t, c, "ann"), runAs(t, c, "ann"), runAs(t, c, "bo")}
	awaitAsking(t, c, apps...)
	c.MustRun("app", "kill", first)
	for _, id := range apps {
		cluster.AwaitRunning(t, c, id, 2)
	}
	expect.Result(t, c.RunAs("ann", "app", "priority", apps[0], "1000000"), 0)
	c.MustRun("app", "kill", apps[1])
	cluster.AwaitRunning(t, c, apps[0], 4)
}

func TestPastUseCountsAndSurvivesARestartAndARestore(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{VCores: "8", Users: []string{"ann", "bo", "cy"}, Queues: "queues: [{name: default, half_life: 1m}]", Lease: cluster.ShortLease})
	c := s.Cluster
	earlier := runAs(t, c, "ann")
	cluster.Eventually(t, "ann's past use", func() bool { past := usersOf(t, c)["ann"].PastUse; return past != nil && *past > 0.04 })
	between := runAs(t, c, "cy")
	awaitAsking(t, c, between)
	c.MustRun("app", "kill", earlier)
	cluster.AwaitRunning(t, c, between, 8)

	// Past use only fades from here on, and the test's patience is too short for it to go.
	before := *usersOf(t, c)["ann"].PastUse
	wantKept := func(after string) {
		t.Helper()
		if ann := usersOf(t, c)["ann"]; ann.PastUse == nil || *ann.PastUse < before*math.Exp2(-cluster.Patience.Minutes()) {
			t.Fatalf("after %s ann is %+v, and her past use was %v", after, ann, before)
		}
	}
	file := filepath.Join(t.TempDir(), "backup")
	c.MustRun("backup", file)
	c.Restart(cluster.Services...)
	c.WaitReady()
	wantKept("a restart")

	anns, bos := runAs(t, c, "ann"), runAs(t, c, "bo")
	awaitAsking(t, c, anns, bos)
	if why := c.MustRun("app", "why", anns); !strings.Contains(why, "bo goes first") || !strings.Contains(why, "(past use 0%)") {
		t.Errorf("got %s", why)
	}
	c.MustRun("app", "kill", between)
	var ann, bo client.QueueUser
	cluster.Eventually(t, "the room to change hands", func() bool {
		users := usersOf(t, c)
		ann, bo = users["ann"], users["bo"]
		return ann.Use+bo.Use == 1
	})
	if ann.Use == 0 || ann.Use >= bo.Use || *ann.Share >= *bo.Share {
		t.Errorf("ann has %+v, and bo %+v", ann, bo)
	}

	s.RestoreApart(file)
	wantKept("a restore")
}
