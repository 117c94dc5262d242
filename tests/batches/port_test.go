package batches

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestEachMemberHasAPortAndItsGangAnother(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	const show = `echo $WEFT_GANG_RANK $RANK $WORLD_SIZE $LOCAL_RANK $MASTER_ADDR $MASTER_PORT $WEFT_GANG_PORT $WEFT_GANG_KEY $WEFT_PORT`
	r := cluster.RunIn(t, c, t.TempDir(), []string{"MASTER_PORT=1", "RANK=9"}, "--gang", "-n", "3", "--port", "--env-all", "--", "sh", "-c", show)
	lines := slices.Sorted(strings.Lines(r.Stdout))
	if r.Status != 0 || len(lines) != 3 || len(strings.Fields(lines[0])) != 9 {
		t.Fatalf("got %+v", r)
	}
	port, key := strings.Fields(lines[0])[6], strings.Fields(lines[0])[7]
	ports := map[string]bool{port: true}
	for rank, line := range lines {
		got, n := strings.Fields(line), strconv.Itoa(rank)
		if want := []string{n, n, "3", "0", "localhost", port, port, key}; len(got) != 9 || !slices.Equal(got[:8], want) {
			t.Fatalf("rank %d has %q, want %q and a port", rank, got, want)
		}
		ports[got[8]] = true
	}
	if len(ports) != 4 {
		t.Errorf("the ports are not all different:\n%s", r.Stdout)
	}
	app := cluster.NewestApp(t, c)
	for _, report := range [][]string{{"app", "show", "--json", app}, {"history", "show", "--json", app}} {
		if strings.Contains(c.MustRun(report...), key) {
			t.Errorf("%q shows the gang's key", report)
		}
	}

	if got := c.MustRun("run", "--gang", "--env", "MASTER_PORT=29500", "--env", "RANK=7", "--", "sh", "-c", "echo $MASTER_PORT $RANK $WEFT_PORT."); got != "29500 7 .\n" {
		t.Errorf("with variables of the user's own, and no --port, got %q", got)
	}
}

func TestAGangThatWaitsForItsPortSurvivesRestarts(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: 2, VCores: "1", Lease: cluster.ShortLease, NodeExpiry: time.Hour})
	c.Kill(c.Nodes...) // the cluster has yet to miss them, so the gang is placed, and nobody chooses its port
	app := c.Detach("--gang", "-n", "2", "--", "sh", "-c", "echo $MASTER_PORT $WEFT_GANG_KEY")
	cluster.AwaitRunning(t, c, app, 2)
	c.Restart(cluster.Scheduler, cluster.AppMaster, cluster.ResourceTracker)
	c.Restart(c.Nodes...)
	r := c.Run("app", "attach", app)
	if got := strings.Fields(r.Stdout); r.Status != 0 || len(got) != 4 || !slices.Equal(got[:2], got[2:]) {
		t.Errorf("got %+v, want the same port and key twice", r)
	}
}
