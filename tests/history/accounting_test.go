package history

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
)

// figures is what `weft history usage` gives, by group and column. Months are added up, since a test may run across the end of one.
func figures(t *testing.T, c *cluster.Cluster, args ...string) map[string]float64 {
	t.Helper()
	sums := map[string]float64{}
	for _, row := range cluster.ReportOf[[]map[string]any](t, c, append([]string{"history", "usage"}, args...)...) {
		for column, cell := range row {
			if figure, ok := cell.(float64); ok {
				sums[fmt.Sprint(row["group"], " ", column)] += figure
			}
		}
	}
	return sums
}

func wantFigures(t *testing.T, when string, got, want map[string]float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Errorf("%s, usage is %v, want %v", when, got, want)
	}
	for key, figure := range want {
		if math.Abs(got[key]-figure) > 0.01 {
			t.Errorf("%s, %s is %f, want %f", when, key, got[key], figure)
		}
	}
}

func TestMonthlyTotalsOutlastRecordsCrashesAndARestore(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{
		Users: []string{"ann", "bo"}, Lease: cluster.ShortLease, Copies: 2, Settings: "storage: {journal: 16M}\n",
		Queues: "groups: {bio: [ann, bo]}\nqueues: [{name: default}]",
	})
	c := s.Cluster
	run := func(user string) string {
		t.Helper()
		const busy = `i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; sleep 1`
		app := strings.TrimSpace(c.MustRun("--config", c.UserConfig(user), "run", "--detach", "--memory", "2G", "--vcores", "4", "--", "sh", "-c", busy))
		c.MustRun("app", "wait", app)
		return app
	}
	run("ann")
	c.MustRun("creds", "set", "ann", "--groups", "=ads", "--dir", c.Dir) // which leaves the run before it where it is
	shown := c.MustRun("history", "show", run("ann"))
	if !regexp.MustCompile(`(?s)used \d+% of the memory.*PEAK MEMORY.*\ncontainer_.* 0 +\d+ MiB`).MatchString(shown) {
		t.Errorf("history show prints:\n%s", shown)
	}
	filler := stage.NewFiller(t, c)
	s.PurgeAll(filler) // so that those two are only in a snapshot, and the next only in the journal
	c.Kill(c.Leader(cluster.HistoryWriter))
	run("bo")

	want := figures(t, c, "--by", "group")
	for _, group := range []string{"bio", "=ads,bio"} {
		for used, held := range map[string]string{" cpu_seconds": " measured_vcore_seconds", " peak_memory_mib_seconds": " measured_memory_mib_seconds"} {
			if part := want[group+used] / want[group+held]; !(part > 0 && part < 0.5) {
				t.Errorf("%s has %f of%s, in %v", group, part, used, want)
			}
		}
	}
	wantTotals := func(when string) { t.Helper(); wantFigures(t, when, figures(t, c, "--by", "month,group"), want) }
	wantTotals("after a failover")
	wantMonthsLaidOut(t, c)

	stream, err := s.Core().Stream(s.Ctx, "WEFT_HISTORY")
	s.Must(err)
	s.Must(stream.Purge(s.Ctx))
	s.Must(os.RemoveAll(filepath.Join(c.Dir, "index")))
	if left := figures(t, c); len(left) > 0 {
		t.Errorf("with no records, they sum to %v", left)
	}
	wantTotals("with no records")
	file, _ := cluster.BackUp(t, c)
	run("bo")
	for _, service := range cluster.Services {
		c.Stop(c.Copies(service)...)
	}
	s.RestoreApart(file)
	wantTotals("after a restore")
}

func wantMonthsLaidOut(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	for args, want := range map[string]string{
		"--by user,group,month --group @=ads --csv": `^month,group,user,vcore_seconds,memory_mib_seconds,gpu_seconds,container_seconds,cpu_seconds,\S+\n(\d{4}-\d\d,"'=ads,bio",ann,\S+\n)+$`,
		"--by month,user --user bo --since 2020-01": `^MONTH-UTC +USER .* CPU-USED +MEMORY-USED +UNUSED-GIB-HOURS\n(.*\n)?\d{4}-\d\d +bo .* \d+% +\d+% +0\.\d+\n$`,
		"--by month --until 2020-01 --json":         `^\[\]\n$`,
	} {
		got := c.RunAs("bo", strings.Fields("history usage "+args)...)
		if got.Status != 0 || got.Stderr != "" || !regexp.MustCompile(want).MatchString(got.Stdout) {
			t.Errorf("usage %s gives %+v", args, got)
		}
	}
	expect.Result(t, c.Run("history", "usage", "--by", "month", "--since", "2020-01-15"), 0, "from the start of 2020-01")
	expect.Result(t, c.Run("history", "usage", "--by", "month,day"), 2, "not both")
}

func TestAnUpgradedClusterSaysWhereItsTotalsBegin(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	stage.OpenFolder(t, c, stage.StoredFolder+"/format-1-dev.tar.gz")
	c.MustRun("run", "--", "true")
	expect.Result(t, c.Run("history", "usage", "--by", "month"), 0, "have nothing from before")
	if sums := figures(t, c, "--by", "month,group"); sums[" vcore_seconds"] <= 0 {
		t.Errorf("the totals are %v", sums)
	}
}

func TestAUsersApplicationsAreListedAndKilled(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true, Users: []string{"ann", "bo"}, Queues: "queues: [{name: default}, {name: lab, admin: [bo]}]"})
	submit := func(user, queue string, n int) []string {
		c, apps := cluster.ClientOf(t, s.UserConfig(user)), make([]string, n)
		var submitting sync.WaitGroup
		for i := range apps {
			submitting.Go(func() {
				long := strings.Repeat("x", 200)
				id, err := c.Submit(s.Ctx, client.Submission{Name: long, Tags: []string{long + "1", long + "2"}, Queue: queue, Unmanaged: true})
				if err != nil {
					t.Error(err)
				}
				apps[i] = id.String()
			})
			if i%50 == 49 {
				submitting.Wait()
			}
		}
		submitting.Wait()
		return apps
	}
	want := func(user, args string, exit int, final status.Final, apps ...string) cluster.Result {
		t.Helper()
		result, got := s.RunAs(user, strings.Fields("app "+args+" --json")...), map[string]bool{}
		var printed []client.AppSummary
		s.Must(json.Unmarshal([]byte(result.Stdout), &printed))
		for _, app := range printed {
			got[app.ID.String()] = app.FinalStatus == final
		}
		maps.DeleteFunc(got, func(_ string, chosen bool) bool { return !chosen })
		if result.Status != exit || !slices.Equal(slices.Sorted(maps.Keys(got)), slices.Sorted(slices.Values(apps))) {
			t.Errorf("app %s as %s gives status %d and %d that are %s, want %d: %s", args, user, result.Status, len(got), final, len(apps), result.Stderr)
		}
		return result
	}
	own, guarded := submit("bo", "default", 1), submit("ann", "default", 1)
	inLab := submit("ann", "lab", 1100) // more than a page, and than are remembered once they have ended
	want("bo", "list --mine", 0, status.Undefined, own...)
	expect.Result(t, want("bo", "kill --user ann", 1, status.Killed, inLab...), 1, "cannot kill "+guarded[0], "1 of the 1101")
	want("bo", "list --user ann", 0, status.Undefined, guarded...)
	if got := s.RunAs("ann", "app", "kill", "--user", "ann"); got.Status != 0 || !strings.HasPrefix(got.Stdout, guarded[0]+"  KILLED") || strings.Count(got.Stdout, "\n") != 1 {
		t.Errorf("ann's own kill gives %+v", got)
	}
	expect.Result(t, want("ann", "kill --user ann", 0, status.Killed), 0, "no live application")
	for cause, args := range map[string][]string{
		"a user's name": {"kill", "--user", ""}, "not both": {"kill", "--user", "bo", own[0]}, "one application id": {"kill"},
		"only one user": {"kill", "--user", "ann", "--user", "bo"}, "mine": {"list", "--mine", "--user", "ann"},
	} {
		expect.Result(t, s.Run(append([]string{"app"}, args...)...), 2, cause)
	}
	want("ann", "list", 0, status.Undefined, own...)
}
