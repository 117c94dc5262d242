package scheduling

import (
	"encoding/json"
	"math"
	"path/filepath"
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

type replayedApp struct {
	Name, Queue, State string
	Succeeded          int
	Submitted          float64 `json:"submitted_s"`
	Started            float64 `json:"started_s"`
	Finished           float64 `json:"finished_s"`
}

func replay(t *testing.T, scenario string, flags ...string) []replayedApp {
	t.Helper()
	dir := t.TempDir()
	testfile.Put(t, dir, "day.yaml", scenario)
	r := cluster.Run(t, cluster.Command(t, append([]string{"sim", filepath.Join(dir, "day.yaml"), "--json", "--check"}, flags...)...))
	var report struct{ Apps []replayedApp }
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil {
		t.Fatalf("%v in %+v, for\n%s", err, r, scenario)
	}
	return report.Apps
}

func TestAnExportReplaysAsItRanAndOtherwiseUnderOtherQueues(t *testing.T) {
	t.Parallel()
	const (
		queues = "preemption_grace: 10ms\ngroups: {ops: [bob]}\nqueues: [{name: slow, max: {vcores: 1.5}}, {name: a, admin: ['@ops']}, {name: b, min: {vcores: 4}}]\n"
		name   = `x: "y" # [z`
	)
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2, VCores: "2", Users: []string{"ann"}, Queues: queues})
	expect.Result(t, c.Run("history", "export"), 1, "no such application")
	expect.Result(t, c.Run("history", "export", "--since", "today", "--until", "yesterday"), 2, "must be before")

	// The queue's maximum lets one task run at a time.
	serial := c.Detach("--config", c.UserConfig("ann"), "--queue", "slow", "--name", name, "-n", "3", "--", "sh", "-c", "sleep 0.$((WEFT_TASK_INDEX*2+1))")
	c.MustRun("app", "wait", serial)
	between := time.Now().Format(time.RFC3339Nano)

	victim, starved := stage.NewAskerIn(t, c, "a"), stage.NewAskerIn(t, c, "b")
	victim.Must(victim.Ask(victim.Ctx, am.Ask{ID: 1, Count: 4, Replace: true}))
	for range 4 {
		stage.NextUpdate[am.Granted](victim)
	}
	starved.Must(starved.Ask(starved.Ctx, am.Ask{ID: 1, Count: 1, Launch: stage.Shell("", "true")}))
	stage.NextUpdate[am.Granted](starved)
	stage.NextUpdate[am.Completed](starved)
	starved.Must(starved.Finish(starved.Ctx, status.Succeeded, ""))
	stage.NextUpdate[am.Preempting](victim)
	stage.NextUpdate[am.Completed](victim)
	stage.NextUpdate[am.Granted](victim)
	c.MustRun("app", "wait", starved.Attempt.App.String())

	day := c.Run("history", "export", "--config", c.UserConfig("ann"))
	expect.Result(t, day, 0, "took their place: 1")
	expect.Result(t, day, 0, "as long as they have so far: 4")
	apps := replay(t, day.Stdout)
	if len(apps) != 3 {
		t.Fatalf("got %+v from\n%s", apps, day.Stdout)
	}
	ran := cluster.HistoryOf(t, c, serial)
	for i, want := range []struct {
		id, queue string
		tasks     int
	}{{serial, "root.slow", 3}, {victim.Attempt.App.String(), "root.a", 4}, {starved.Attempt.App.String(), "root.b", 1}} {
		arrival := cluster.HistoryOf(t, c, want.id).Application.Start.StartedAt.Sub(ran.Application.Start.StartedAt).Seconds()
		if a := apps[i]; a.State != "FINISHED" || a.Queue != want.queue || a.Succeeded != want.tasks || math.Abs(a.Submitted-arrival) > 0.001 {
			t.Errorf("got %+v, want %+v at %v s", a, want, arrival)
		}
	}
	// From its first task on, the replay takes what the run took.
	var longest time.Duration
	tasks := ran.Containers
	for _, task := range tasks {
		longest = max(longest, task.Finish.FinishedAt.Sub(task.Start.StartedAt))
	}
	end := ran.Application.Finish.FinishedAt
	took, linger := end.Sub(tasks[0].Start.StartedAt).Seconds(), end.Sub(tasks[2].Finish.FinishedAt)
	if a := apps[0]; a.Name != name || math.Abs(a.Finished-a.Started-took) > 0.05*took {
		t.Errorf("got %+v, and it really took %v s", a, took)
	}

	// With no maximum they run side by side, and the queue is found in its new place.
	faster := replay(t, c.MustRun("history", "export", "--user", "ann"), "--queues", c.QueueFile("queues: [{name: top, queues: [{name: slow}]}]"))
	if want := (longest + linger).Seconds(); len(faster) != 1 || faster[0].Queue != "root.top.slow" || math.Abs(faster[0].Finished-want) > 0.001 || want >= took {
		t.Errorf("got %+v, want %v s in place of %v s", faster, want, took)
	}

	for want, flags := range map[int][]string{1: {"--until", between}, 2: {"--since", between}} {
		if got := strings.Count(c.MustRun(append([]string{"history", "export"}, flags...)...), "    user: "); got != want {
			t.Errorf("%q gives %d applications", flags, got)
		}
	}
	if got := replay(t, c.MustRun("history", "export", "--queue", "b")); len(got) != 1 || got[0].Queue != "root.b" || got[0].Submitted != 0 {
		t.Errorf("--queue gives %+v", got)
	}

	for config, sees := range map[string]bool{c.Config: true, c.UserConfig("ann"): false} {
		user, err := client.Open(t.Context(), config)
		victim.Must(err)
		applied, err := user.QueueConfig(t.Context())
		if user.Close(); err != nil || strings.Contains(applied.String(), "ops") != sees {
			t.Errorf("%s sees %v, %v", config, applied, err)
		}
	}
}
