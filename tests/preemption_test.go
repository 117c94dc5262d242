package tests

import (
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

const (
	grace     = 500 * time.Millisecond
	twoHalves = "queues: [{name: a, min: 50%}, {name: b, min: 50%}]\n"
)

func shell(dir, script string) *launch.Spec {
	return &launch.Spec{Command: []string{"sh", "-c", script}, Cwd: dir}
}

func TestPreemptionGivesNoticeAndGrace(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "2", Queues: twoHalves + "preemption_grace: " + grace.String()})
	victim, starved := newAskerIn(t, c, "a"), newAskerIn(t, c, "b")
	victim.must(victim.Ask(victim.ctx, am.Ask{ID: 1, Count: 2, Replace: true, Launch: shell("", "exec sleep 600")}))
	nextUpdate[am.Granted](victim)
	nextUpdate[am.Granted](victim)

	asked := time.Now()
	starved.must(starved.Ask(starved.ctx, am.Ask{ID: 1, Count: 1}))
	notice, end := nextUpdate[am.Preempting](victim), nextUpdate[am.Completed](victim)
	if notice.Grace != grace || !strings.Contains(notice.Reason, "root.b") || time.Since(asked) < grace {
		t.Errorf("got %+v, and the end after %v", notice, time.Since(asked))
	}
	if end.ID != notice.ID || end.ExitStatus != status.ExitPreempted || !end.Replaced {
		t.Errorf("got %+v", end)
	}
	starved.must(starved.Release(starved.ctx, nextUpdate[am.Granted](starved).ID))
	if again := nextUpdate[am.Granted](victim); again.Index != end.Index {
		t.Errorf("index %d was preempted, and %d replaced", end.Index, again.Index)
	}
	victim.wantTotal(3)
}

func TestAContainerIsSparedWhenItsRoomIsNoLongerNeeded(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "2", Queues: twoHalves + "preemption_grace: 2s"})
	victim, starved := newAskerIn(t, c, "a"), newAskerIn(t, c, "b")
	victim.must(victim.Ask(victim.ctx, am.Ask{ID: 1, Count: 2, Launch: shell("", "exec sleep 600")}))
	nextUpdate[am.Granted](victim)
	nextUpdate[am.Granted](victim)
	starved.must(starved.Ask(starved.ctx, am.Ask{ID: 1, Count: 1}))
	notice := nextUpdate[am.Preempting](victim)
	starved.must(starved.Cancel(starved.ctx, 1))
	if spared := nextUpdate[am.Spared](victim); spared.ID != notice.ID {
		t.Errorf("%s had notice, and %s was spared", notice.ID, spared.ID)
	}
}

func TestAPreemptedRunSucceedsWithNoRetries(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "4.2", Queues: twoHalves + "preemption_grace: " + grace.String()})
	dir := t.TempDir()
	run := startWeft(t, c.Command(append([]string{"run", "--queue", "a", "-n", "4", "--cwd", dir}, untilGo...)...))
	var apps []client.AppSummary
	cluster.Eventually(t, "a full node", func() bool {
		apps = reportOf[[]client.AppSummary](t, c, "app", "list")
		return len(apps) == 1 && apps[0].Running == 4
	})

	starved := newAskerIn(t, c, "b")
	starved.must(starved.Ask(starved.ctx, am.Ask{ID: 1, Count: 2}))
	nextUpdate[am.Granted](starved)
	nextUpdate[am.Granted](starved)
	putFile(t, dir, "go", "")
	wantResult(t, run.wait(), 0, "4 of 4 tasks succeeded, 2 preempted")

	id := apps[0].ID.String()
	wantJSON(t, reportOf[any](t, c, "app", "show", id), map[string]any{"attempts.#": 1.0, "usage.preempted_containers": 2.0, "usage.preempted.vcores": 2.0})
	exits := map[status.Exit]int{}
	for _, container := range historyOf(t, c, id).Containers {
		exits[container.Finish.ExitStatus]++
	}
	if len(exits) != 2 || exits[status.ExitPreempted] != 2 || exits[status.ExitSuccess] != 5 {
		t.Errorf("the master and the tasks ended with %v", exits)
	}
}

func TestOpportunisticContainersRunInSpareRoomAndGoFirst(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "1"})
	spare, owner, dir := newAsker(t, c), newAsker(t, c), t.TempDir()
	// The first is slow to die, so that whatever started too soon would find it alive.
	slow := shell(dir, "trap 'sleep 0.3; exit' TERM; echo $$ >pid; touch running; while :; do sleep 0.05; done")
	const alone = "! kill -0 $(cat pid)"
	spare.must(spare.Ask(spare.ctx,
		am.Ask{ID: 1, Count: 1, Opportunistic: true, Launch: slow},
		am.Ask{ID: 2, Count: 1, Opportunistic: true, Launch: shell(dir, "[ -e guaranteed ] && "+alone)},
	))
	running, queued := nextUpdate[am.Granted](spare), nextUpdate[am.Granted](spare)
	if !running.Opportunistic || !queued.Opportunistic {
		t.Errorf("got %+v and %+v", running, queued)
	}
	awaitFile(t, dir, "running")
	spare.wantWait(status.WaitQueued, "queued on node0")
	wantJSON(t, reportOf[any](t, c, "node", "list"), map[string]any{"0.used.vcores": 0.0, "0.opportunistic.vcores": 2.0})

	owner.must(owner.Ask(owner.ctx, am.Ask{ID: 1, Count: 1, Launch: shell(dir, "touch guaranteed; "+alone)}))
	nextUpdate[am.Granted](owner)
	guaranteed, evicted, last := nextUpdate[am.Completed](owner), nextUpdate[am.Completed](spare), nextUpdate[am.Completed](spare)
	if evicted.ID != running.ID || evicted.ExitStatus != status.ExitEvicted || guaranteed.ExitStatus != 0 || last.ExitStatus != 0 {
		t.Errorf("got %+v, %+v and %+v", evicted, guaranteed, last)
	}
	wantJSON(t, reportOf[any](t, c, "history", "show", spare.Attempt.App.String()), map[string]any{
		"containers.0.opportunistic": true, "containers.0.exit_status": -108.0,
	})
}
