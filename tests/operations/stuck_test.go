package operations

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// awaitAbove waits until a series of a process is above a value.
func awaitAbove(t *testing.T, c *cluster.Cluster, process, series string, value float64) {
	t.Helper()
	cluster.Eventually(t, series+" to rise", func() bool { return scrape(t, c, process)[series] > value })
}

func TestMetricsShowWhatIsStuck(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{VCores: "2", Users: []string{"ann"}, Settings: "storage: {files: 8M}\nnode: {room_wait: 100ms}\n"})
	checkOverdueStart(t, c)
	checkRotations(t, c)
	checkFullStore(t, c)
	checkDrainAndWindow(t, c)
	checkStagesWithoutHistory(t, c)
}

func checkOverdueStart(t *testing.T, c *cluster.Cluster) {
	a := stage.NewAsker(t, c)
	// A container that is never launched outlasts its limit, and the small ask makes the large one reserve its node.
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 1, Timeout: time.Second}))
	stage.NextUpdate[am.Granted](a)
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 2, Count: 1, Resources: resource.Size{VCores: 2 * resource.Core}}, am.Ask{ID: 3, Count: 1}))
	awaitSamples(t, c, cluster.Scheduler, samples{"weft_reserved_starts_overdue": 1})
	c.MustRun("app", "kill", a.Attempt.App.String())
	awaitSamples(t, c, cluster.Scheduler, samples{"weft_reserved_starts_overdue": 0})
}

func checkRotations(t *testing.T, c *cluster.Cluster) {
	// The services do not read this copy of the folder, as when it is on an admin's own machine. The stores' files come and go
	// during the copy, and are not needed.
	dir := filepath.Join(t.TempDir(), "copy")
	if r := cluster.Run(t, cluster.Program(t, "cp", "-a", c.Dir, dir)); r.Status != 0 && !strings.Contains(r.Stderr, "No such file") {
		t.Fatal(r.Stderr)
	}
	const users, nodes = `weft_rotations_unfinished{kind="user"}`, `weft_rotations_unfinished{kind="node"}`
	cluster.MustCreds(t, dir, "rotate", "user", "ann")
	awaitSamples(t, c, cluster.ClientAPI, samples{users: 1, nodes: 0})
	cluster.MustCreds(t, dir, "rotate", "user", "ann", "--finish")
	awaitSamples(t, c, cluster.ClientAPI, samples{users: 0})
}

func checkFullStore(t *testing.T, c *cluster.Cluster) {
	const size, waiting = 4_000_000, `weft_store_waiting_applications{cause="no_room"}`
	job := []string{"--output", "f", "--", "sh", "-c", "head -c 4000000 /dev/urandom >f"}
	first := c.Detach(job...)
	c.MustRun("app", "wait", first)
	awaitAbove(t, c, cluster.ClientAPI, `weft_store_used_bytes{kind="files"}`, size-1)
	got := awaitSamples(t, c, cluster.ClientAPI, samples{waiting: 0, `weft_store_limit_bytes{kind="files"}`: 8 << 20})
	if used := got[`weft_store_used_bytes{kind="files"}`]; used > size*1.1 {
		t.Errorf("results of %d bytes take %v", size, used)
	}
	c.Detach(job...)
	awaitSamples(t, c, cluster.ClientAPI, samples{waiting: 1, `weft_store_waiting_applications{cause="unavailable"}`: 0})
	awaitAbove(t, c, "node0", "weft_node_kept_bytes", size)
	c.MustRun("files", "rm", first)
	awaitSamples(t, c, "node0", samples{"weft_node_kept_bytes": 0})
}

func checkDrainAndWindow(t *testing.T, c *cluster.Cluster) {
	const (
		forContainers, forData = `weft_drains_waiting{cause="containers"}`, `weft_drains_waiting{cause="data"}`
		busy, empty            = `weft_maintenance_nodes{state="busy"}`, `weft_maintenance_nodes{state="empty"}`
	)
	a, dir := stage.NewAsker(t, c), t.TempDir()
	mapper := stage.Shell(dir, "touch started; until [ -e go ]; do sleep 0.05; done")
	mapper.AppFolder = true
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 1, Launch: mapper}))
	cluster.Eventually(t, "the container", func() bool { _, err := os.Stat(filepath.Join(dir, "started")); return err == nil })
	c.MustRun("node", "drain", "node0", "--for", "1h")
	awaitSamples(t, c, cluster.Scheduler, samples{forContainers: 1, forData: 0, busy: 1, empty: 0})
	testfile.Put(t, dir, "go", "")
	awaitSamples(t, c, cluster.Scheduler, samples{forContainers: 0, forData: 1, busy: 1, empty: 0})
	c.MustRun("app", "kill", a.Attempt.App.String())
	awaitSamples(t, c, cluster.Scheduler, samples{forData: 0, busy: 0, empty: 1})
	c.MustRun("node", "window", "cancel", "1")
}

func checkStagesWithoutHistory(t *testing.T, c *cluster.Cluster) {
	const (
		forUpstream, forHistory = `weft_stages_waiting{cause="upstream"}`, `weft_stages_waiting{cause="history"}`
		delay                   = "weft_batch_longest_delay_seconds"
		gated                   = `[ -e "$0/again" ] || exit 1; until [ -e "$0/go" ]; do sleep 0.05; done`
	)
	dir := t.TempDir()
	failed := c.Detach("--", "sh", "-c", gated, dir)
	c.Run("app", "wait", failed)
	testfile.Put(t, dir, "again", "")
	rerun := c.Detach("--rerun-failed", failed)
	whole, byTask := c.Detach("--after", rerun, "--", "true"), c.Detach("--after-each", rerun, "--", "true")
	if got := awaitSamples(t, c, cluster.Scheduler, samples{forUpstream: 2, forHistory: 0}); got["weft_stage_longest_wait_seconds"] <= 0 {
		t.Errorf("two stages wait, and the longest wait is %v", got["weft_stage_longest_wait_seconds"])
	}
	c.Stop(cluster.HistoryWriter)
	testfile.Put(t, dir, "go", "")
	awaitSamples(t, c, cluster.Scheduler, samples{forUpstream: 0, forHistory: 1})
	awaitAbove(t, c, cluster.AppMaster, delay, 1)
	c.Restart(cluster.HistoryWriter)
	c.MustRun("app", "wait", whole)
	c.MustRun("app", "wait", byTask)
	awaitSamples(t, c, cluster.Scheduler, samples{forHistory: 0, "weft_stage_longest_wait_seconds": 0})
	awaitSamples(t, c, cluster.AppMaster, samples{delay: 0})
}

func TestMetricsShowThatS3IsDown(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	s3 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(s3.Close)
	c := cluster.Start(t, cluster.Options{Settings: "storage: {blobs: s3://bucket/prefix}\n", Env: []string{
		"AWS_ENDPOINT_URL_S3=" + s3.URL, "AWS_REGION=here", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=secret", "AWS_SESSION_TOKEN=", "AWS_CA_BUNDLE=",
	}})
	const succeeded, failed = `weft_s3_requests_total{outcome="ok"}`, `weft_s3_requests_total{outcome="failed"}`
	app := c.Detach("--", "seq", "10000")
	awaitSamples(t, c, cluster.ClientAPI, samples{`weft_store_waiting_applications{cause="unavailable"}`: 1, succeeded: 0})
	awaitAbove(t, c, cluster.ClientAPI, failed, 0)
	up.Store(true)
	c.MustRun("app", "wait", app)
	awaitAbove(t, c, cluster.ClientAPI, succeeded, 0)
}
