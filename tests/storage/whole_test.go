package storage

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// wantOutputOf runs weft, and compares its standard output with that of a script, in no more memory than a hash takes.
func wantOutputOf(t *testing.T, c *cluster.Cluster, script string, args ...string) {
	t.Helper()
	want, got := sha256.New(), sha256.New()
	var stderr strings.Builder
	reference, cmd := cluster.Program(t, "sh", "-c", script), c.Command(args...)
	reference.Stdout, cmd.Stdout, cmd.Stderr = want, got, &stderr
	cmd.Env = append(cmd.Env, "TMPDIR="+t.TempDir())
	if err := reference.Run(); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Run(); err != nil || string(got.Sum(nil)) != string(want.Sum(nil)) {
		t.Errorf("weft %q did not print what %q does: %v\n%s", args, script, err, stderr.String())
	}
}

func TestOutputLargerThanTheStoreArrivesWholeAndPushesOutNobody(t *testing.T) {
	cluster.Slow(t, "tasks write 100 MB through a store of 8 MB")
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann"}, Settings: "storage: {files: 8M, logs: 2M}\nnode: {log_limit: 4M}\n"})
	ann := []string{"--config", c.UserConfig("ann")}
	c.MustRun(append(ann, "run", "--", "sh", "-c", "echo nine; echo log >&2")...)
	earlier := cluster.NewestApp(t, c)

	wantOutputOf(t, c, "seq 4000000", "run", "--", "seq", "4000000")
	wantOutputOf(t, c, "for i in 1 2 3 4 5 6; do seq 700000; done", "run", "-n", "6", "--", "sh", "-c", "seq 700000; seq 200000 >&2")
	// Only the last try counts, though the first was taken while it ran.
	wantOutputOf(t, c, "seq 2000000", "run", "--retries", "1", "--", "sh", "-c", `seq 2000000; mkdir "$0" 2>/dev/null && echo spoilt && exit 1; exit 0`, t.TempDir()+"/tried")
	expect.Result(t, c.Run("app", "attach", cluster.NewestApp(t, c)), 1, "task 0: output is missing", "are no longer")

	if got := c.Run(append(ann, "logs", earlier)...); got != (cluster.Result{Stdout: "nine\n", Stderr: "log\n"}) {
		t.Errorf("the other user's output is %+v", got)
	}
}

func TestADetachedTaskWaitsForRoomSaysWhyAndGoesOn(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {files: 4M}\nnode: {log_limit: 2M}\n"})
	app := c.Detach("--", "seq", "2000000")
	cluster.Eventually(t, "the reason", func() bool { return strings.Contains(c.MustRun("app", "why", app), "no room for") })
	if shown := c.MustRun("app", "show", app); !strings.Contains(shown, "RUNNING") || !strings.Contains(shown, "weft files rm") {
		t.Errorf("it is shown as:\n%s", shown)
	}
	expect.Result(t, c.Run("files", "rm", app), 1, "has not ended")
	wantOutputOf(t, c, "seq 2000000", "app", "attach", app)
}

func TestOutputWithNoRoomAnywhereFailsItsTaskByName(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {files: 4M}\nnode: {log_limit: 2M, room_wait: 4s}\n"})
	cmd := c.Command("run", "--", "seq", "3000000")
	cmd.Env = append(cmd.Env, "TMPDIR=/no/such/folder")
	got := cluster.Run(t, cmd)
	if !strings.HasPrefix(got.Stdout, "1\n2\n3\n") || strings.Count(got.Stdout, "\n") > 2000000 {
		t.Errorf("it printed %d bytes", len(got.Stdout))
	}
	got.Stdout = ""
	expect.Result(t, got, 1, "is waiting for the cluster's store: no room", "set TMPDIR", "task 0 failed with exit status -111", "its standard output could not be kept: it waited for 4s")
}

func TestAFullDiskOnTheNodeFailsTheTask(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if got := cluster.Run(t, cluster.Program(t, "mount", "-t", "tmpfs", "-o", "size=4m,mode=755", "none", dir)); got.Status != 0 {
		t.Skip("a small disk cannot be mounted: ", got.Stderr)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, 0) })
	c := cluster.Start(t, cluster.Options{NodeFlags: map[string][]string{"node0": {"--dir", dir + "/node", "--room-wait", "500ms"}}})
	got := c.Run("run", "--", "sh", "-c", "echo first; until [ -s ../../$WEFT_CONTAINER_ID/stdout ]; do :; done; cat /dev/zero >filler; seq 100000")
	if expect.Result(t, got, 1, "task 0 failed with exit status -111", "no space left on device", "0 of 1 tasks succeeded"); !strings.HasPrefix(got.Stdout, "first\n1\n") {
		t.Errorf("it printed %.100q", got.Stdout)
	}
	wantOutputOf(t, c, "seq 100000", "run", "--", "seq", "100000")

	// What the node keeps for one user takes over a tenth of this disk.
	c.MustRun("files", "quota", string(cluster.ClientOf(t, c.Config).User()), "1M")
	expect.Result(t, c.Run("run", "--output", "f", "--output-dir", t.TempDir(), "--", "sh", "-c", "head -c 1500000 /dev/urandom >f"), 1, "offers them again")
	kept := cluster.NewestApp(t, c)
	cluster.Eventually(t, "a refusal", func() bool {
		return strings.Contains(c.Run("run", "--", "true").Stderr, "its node still keeps 1.4 MiB")
	})
	c.MustRun("files", "rm", kept)
	cluster.Eventually(t, "the node to give them up", func() bool { return c.Run("run", "--", "true").Status == 0 })
}

func TestProcessesThatOutliveATasksShellFinishOrAreNamed(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, cluster.Options{Dev: true}), t.TempDir()
	wantOutputOf(t, c, "for i in $(seq 20); do seq 5; done", "run", "-n", "20", "--", "bash", "-c", "exec > >(tee /dev/null); seq 5")
	got := c.Run("run", "-n", "2", "--output", "x.gz", "--output-dir", dir, "--", "bash", "-c", "seq 300000 > >(gzip >x.gz); if [ {#} = 1 ]; then sleep 600 & fi")
	expect.Result(t, got, 0, "weft: submitted application_", `task 1 succeeded on node0, but "sleep" (pid `, "had to be killed")
	if unpacked := cluster.Run(t, cluster.Program(t, "gzip", "-dc", dir+"/0/x.gz")); strings.Contains(got.Stderr, "task 0") || strings.Count(unpacked.Stdout, "\n") != 300000 {
		t.Errorf("x.gz has %d lines: %s; the run said %s", strings.Count(unpacked.Stdout, "\n"), unpacked.Stderr, got.Stderr)
	}
}

func TestAUserWhoFillsTheStoreHarmsOnlyThemselves(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, cluster.Options{Dev: true, Users: []string{"ann", "bo"}, Settings: "storage: {files: 16M}\n"}), t.TempDir()
	refused := func() cluster.Result {
		return c.RunAs("bo", "run", "--queue", "none", "--file", testfile.Put(t, dir, "big", string(testfile.Random(2<<20))), "--", "true")
	}
	cluster.Repeat(t, "a refusal for room", func() bool { return strings.Contains(refused().Stderr, "is their share") })
	expect.Result(t, c.RunAs("ann", "run", "--file", testfile.Put(t, dir, "small", "x"), "--output", "f", "--output-dir", dir, "--", "sh", "-c", "head -c 2000000 /dev/urandom >f"), 0)
	anns := cluster.NewestApp(t, c)

	listed := cluster.ReportOf[client.Storage](t, c, "files", "list")
	if first := listed.Holdings[0]; first.ID != anns || first.Results < 2000000 || first.Uploads == 0 || listed.Holdings[1].User != "bo" || listed.FilesCapacity != 16<<20 {
		t.Errorf("the list is %+v", listed)
	}
	if own := c.RunAs("bo", "files", "list").Stdout; strings.Contains(own, anns) || !strings.Contains(own, listed.Holdings[1].ID) || !strings.Contains(own, "of 16 MiB") {
		t.Errorf("bo is shown:\n%s", own)
	}
	expect.Result(t, c.RunAs("bo", "files", "rm", listed.Holdings[1].ID), 0)
	expect.Result(t, c.RunAs("bo", "files", "rm", listed.Holdings[1].ID), 1, "has no upload")
	expect.Result(t, c.RunAs("bo", "files", "rm", "--unused"), 0)
	if bo := cluster.StorageOf(t, c, "bo"); bo.Files != 0 {
		t.Errorf("bo still holds %+v", bo)
	}
	c.MustRun("files", "quota", "bo", "1M")
	expect.Result(t, refused(), 1, "1.0 MiB is their quota")

	expect.Result(t, c.RunAs("ann", "files", "rm", anns), 0)
	expect.Result(t, c.RunAs("ann", "app", "fetch", anns, dir), 1, "removed")
	js := c.Core()
	cluster.Eventually(t, "the blobs to go", func() bool { return cluster.Held(t, js, cluster.FileStream).Msgs == 0 })
}

func TestResultsThatFoundNoRoomComeOnceThereIsSome(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {files: 4M}\nnode: {room_wait: 100ms}\n"}), t.TempDir()
	job := []string{"run", "--output", "f", "--output-dir", dir, "--", "sh", "-c", `head -c 3000000 /dev/urandom | tee "$0" >f`, dir + "/want"}
	c.MustRun(job...)
	first := cluster.NewestApp(t, c)
	if err := os.RemoveAll(dir + "/0"); err != nil {
		t.Fatal(err)
	}
	expect.Result(t, c.Run(job...), 1, "-111", "no room for", "its node offers them again")
	c.MustRun("files", "rm", first)
	cluster.Eventually(t, "the results", func() bool { return c.Run("app", "fetch", cluster.NewestApp(t, c), dir).Status == 0 })
	if testfile.Text(t, dir, "0", "f") != testfile.Text(t, dir, "want") {
		t.Error("they are not what the task wrote")
	}
}

func TestABatchsOutcomeOutlastsItsHistory(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {history_age: 2s}\n"}), t.TempDir()
	admin := cluster.ClientOf(t, c.Config)
	forgotten := func(app string) bool {
		id, _ := ids.ParseApp(app)
		page, err := admin.ReadHistory(t.Context(), history.Query{App: id, FromStart: true}, 0)
		return err == nil && len(page.Records) == 0
	}
	// History drops the start of this run while it is under way, and later the rest.
	app := c.Detach("-n", "3", "--output", "f", "--", "sh", "-c", `echo {#} | tee f; [ {#} = 0 ] || until [ -e "$0/go" ]; do sleep 0.05; done; [ {#} != 1 -o -e "$0/again" ]`, dir)
	cluster.Eventually(t, "history to drop its start", func() bool { return strings.Contains(cluster.TaskStates(t, c, app), "SUCCEEDED") && forgotten(app) })
	attached := cluster.Background(t, c.Command("app", "attach", app))
	cluster.Eventually(t, "the first task's output", func() bool { return attached.SoFar().Stdout == "0\n" })
	testfile.Put(t, dir, "go", "")
	_ = attached.Wait()
	expect.Printed(t, attached.SoFar(), "0", "1", "2")
	cluster.Eventually(t, "history to drop it all", func() bool { return forgotten(app) })

	expect.Result(t, c.Run("app", "fetch", app, dir+"/out"), 0, "3 files are in")
	expect.Tree(t, dir+"/out", "0/f=0 1/f=1 2/f=2")
	expect.Printed(t, c.Run("logs", app), "0", "1", "2")
	if failed := cluster.ReportOf[[]map[string]any](t, c, "app", "tasks", "--failed", app); len(failed) != 1 || fmt.Sprint(failed[0]["index"], failed[0]["exit_status"]) != "1 1" {
		t.Errorf("the failed tasks are %v", failed)
	}
	testfile.Put(t, dir, "again", "")
	expect.Printed(t, c.Run("run", "--rerun-failed", app, "--output-dir", dir+"/rerun"), "1")
}
