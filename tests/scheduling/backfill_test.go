package scheduling

import (
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func wantShown(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

func TestShortWorkGoesAheadOfAGangThatKnowsItsStart(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, cluster.Options{Dev: true, VCores: "3", Users: []string{"ann"}}), t.TempDir()
	before := time.Now()
	first := c.Detach(append([]string{"--gang", "-n", "2", "--timeout", "1h", "--cwd", dir}, cluster.UntilGo...)...)
	cluster.AwaitRunning(t, c, first, 2)
	gang := strings.TrimSpace(c.RunAs("ann", "run", "--detach", "--gang", "-n", "3", "--", "true").Stdout) // whose turn it is, as she has nothing
	latest := cluster.ReportOf[client.Explanation](t, c, "app", "why", gang).Waits[0].LatestStart
	if latest.Before(before.Add(time.Hour-time.Second)) || latest.After(time.Now().Add(time.Hour+time.Second)) {
		t.Errorf("behind an hour's work from %v, it is to start by %v", before, latest)
	}
	wantShown(t, c.MustRun("app", "show", gang), "Starts by")

	long := c.Detach("--timeout", "2h", "--", "true")
	expect.Result(t, c.Run("run", "--timeout", "30m", "--", "true"), 0, "1 of 1 tasks succeeded")
	wantShown(t, c.MustRun("app", "why", long), "ann goes first", "idle room is held for "+gang, "give it a shorter timeout")
	expect.Result(t, c.Run("run", "--timeout", "300ms", "--", "sleep", "1000"), 1, "timeout")

	testfile.Put(t, dir, "go", "")
	expect.Result(t, c.Run("app", "attach", gang), 0, "3 of 3 tasks succeeded")
	expect.Result(t, c.Run("app", "attach", long), 0, "1 of 1 tasks succeeded")
}

func TestAQueueGivesAndBoundsTimeouts(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Queues: "queues: [{name: default, default_timeout: 300ms, max_timeout: 1d}]"})
	for _, flags := range []string{"-n 2", "-n 2 --gang"} {
		expect.Result(t, c.Run(strings.Fields("run "+flags+" -- sleep 1000")...), 1, "after running for 300ms")
		expect.Result(t, c.Run(strings.Fields("run --timeout 1d "+flags+" -- sleep 0.5")...), 0, "2 of 2 tasks succeeded")
		expect.Result(t, c.Run(strings.Fields("run --timeout 25h "+flags+" -- true")...), 2, "above the max_timeout of root.default")
	}
	for text, want := range map[string]string{
		"default_timeout: 2d\n  max_timeout: 1d": "line 3: default_timeout: is above max_timeout",
		"max_timeout: 0s":                        `line 3: in queue "root.a": max_timeout: must be above 0`,
		"default_timeout: soon":                  "line 3: default_timeout",
	} {
		expect.Result(t, c.Run("queue", "check", testfile.Put(t, t.TempDir(), "q.yaml", "queues:\n- name: a\n  "+text)), 2, want)
	}
}
