package scheduling

import (
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestPreemptionGivesNoticeAndGrace(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "2", Queues: cluster.TwoHalves + "preemption_grace: " + cluster.Grace.String()})
	victim, starved := stage.NewAskerIn(t, c, "a"), stage.NewAskerIn(t, c, "b")
	victim.Must(victim.Ask(victim.Ctx, am.Ask{ID: 1, Count: 2, Replace: true, Launch: stage.Shell("", "exec sleep 600")}))
	stage.NextUpdate[am.Granted](victim)
	stage.NextUpdate[am.Granted](victim)

	asked := time.Now()
	starved.Must(starved.Ask(starved.Ctx, am.Ask{ID: 1, Count: 1}))
	notice, end := stage.NextUpdate[am.Preempting](victim), stage.NextUpdate[am.Completed](victim)
	if notice.Grace != cluster.Grace || !strings.Contains(notice.Reason, "root.b") || time.Since(asked) < cluster.Grace {
		t.Errorf("got %+v, and the end after %v", notice, time.Since(asked))
	}
	if end.ID != notice.ID || end.ExitStatus != status.ExitPreempted || !end.Replaced {
		t.Errorf("got %+v", end)
	}
	starved.Must(starved.Release(starved.Ctx, stage.NextUpdate[am.Granted](starved).ID))
	if again := stage.NextUpdate[am.Granted](victim); again.Index != end.Index {
		t.Errorf("index %d was preempted, and %d replaced", end.Index, again.Index)
	}
	victim.WantTotal(3)
}

func TestAContainerIsSparedWhenItsRoomIsNoLongerNeeded(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "2", Queues: cluster.TwoHalves + "preemption_grace: 2s"})
	victim, starved := stage.NewAskerIn(t, c, "a"), stage.NewAskerIn(t, c, "b")
	victim.Must(victim.Ask(victim.Ctx, am.Ask{ID: 1, Count: 2, Launch: stage.Shell("", "exec sleep 600")}))
	stage.NextUpdate[am.Granted](victim)
	stage.NextUpdate[am.Granted](victim)
	starved.Must(starved.Ask(starved.Ctx, am.Ask{ID: 1, Count: 1}))
	notice := stage.NextUpdate[am.Preempting](victim)
	starved.Must(starved.Cancel(starved.Ctx, 1))
	if spared := stage.NextUpdate[am.Spared](victim); spared.ID != notice.ID {
		t.Errorf("%s had notice, and %s was spared", notice.ID, spared.ID)
	}
}

func TestAPreemptedRunSucceedsWithNoRetries(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "4", Queues: cluster.TwoHalves + "preemption_grace: " + cluster.Grace.String()})
	dir := t.TempDir()
	run := cluster.Background(t, c.Command(append([]string{"run", "--queue", "a", "-n", "4", "--cwd", dir}, cluster.UntilGo...)...))
	var apps []client.AppSummary
	cluster.Eventually(t, "a full node", func() bool {
		apps = cluster.ReportOf[[]client.AppSummary](t, c, "app", "list")
		return len(apps) == 1 && apps[0].Running == 4
	})

	starved := stage.NewAskerIn(t, c, "b")
	starved.Must(starved.Ask(starved.Ctx, am.Ask{ID: 1, Count: 2}))
	stage.NextUpdate[am.Granted](starved)
	stage.NextUpdate[am.Granted](starved)
	testfile.Put(t, dir, "go", "")
	expect.Result(t, run.Result(), 0, "4 of 4 tasks succeeded, 2 preempted")

	id := apps[0].ID.String()
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "show", id), map[string]any{"attempts.#": 1.0, "usage.preempted_containers": 2.0, "usage.preempted.vcores": 2.0})
	exits := map[status.Exit]int{}
	for _, container := range cluster.HistoryOf(t, c, id).Containers {
		exits[container.Finish.ExitStatus]++
	}
	if len(exits) != 2 || exits[status.ExitPreempted] != 2 || exits[status.ExitSuccess] != 4 {
		t.Errorf("the tasks ended with %v", exits)
	}
}

func TestOpportunisticContainersRunInSpareRoomAndGoFirst(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "1"})
	spare, owner, dir := stage.NewAsker(t, c), stage.NewAsker(t, c), t.TempDir()
	// The first is slow to die, so that whatever started too soon would find it alive.
	slow := stage.Shell(dir, "trap 'sleep 0.3; exit' TERM; echo $$ >pid; touch running; while :; do sleep 0.05; done")
	const alone = "! kill -0 $(cat pid)"
	spare.Must(spare.Ask(spare.Ctx,
		am.Ask{ID: 1, Count: 1, Opportunistic: true, Launch: slow},
		am.Ask{ID: 2, Count: 1, Opportunistic: true, Launch: stage.Shell(dir, "[ -e guaranteed ] && "+alone)},
	))
	running, queued := stage.NextUpdate[am.Granted](spare), stage.NextUpdate[am.Granted](spare)
	if !running.Opportunistic || !queued.Opportunistic {
		t.Errorf("got %+v and %+v", running, queued)
	}
	testfile.Await(t, dir, "running")
	spare.WantWait(status.WaitQueued, "queued on node0")
	expect.JSON(t, cluster.ReportOf[any](t, c, "node", "list"), map[string]any{"0.used.vcores": 0.0, "0.opportunistic.vcores": 2.0})

	owner.Must(owner.Ask(owner.Ctx, am.Ask{ID: 1, Count: 1, Launch: stage.Shell(dir, "touch guaranteed; "+alone)}))
	stage.NextUpdate[am.Granted](owner)
	guaranteed, evicted, last := stage.NextUpdate[am.Completed](owner), stage.NextUpdate[am.Completed](spare), stage.NextUpdate[am.Completed](spare)
	if evicted.ID != running.ID || evicted.ExitStatus != status.ExitEvicted || guaranteed.ExitStatus != 0 || last.ExitStatus != 0 {
		t.Errorf("got %+v, %+v and %+v", evicted, guaranteed, last)
	}
	expect.JSON(t, cluster.ReportOf[any](t, c, "history", "show", spare.Attempt.App.String()), map[string]any{
		"containers.0.opportunistic": true, "containers.0.exit_status": -108.0,
	})
}
