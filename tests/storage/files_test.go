package storage

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestArchivesAndSourcesReachTasksAndMasters(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2})
	dir := testfile.MadeBy(t, `mkdir d; printf '#!/bin/sh\necho ran\n' > d/run; chmod +x d/run; tar czf tools.tar.gz d; tar cf 'on node.tar' d
		echo near > near.txt; echo text > bad.zip`)
	script := `echo $(tools/d/run) $('on node/d/run') $(cat near.txt)`
	got := c.MustRun("run", "-n", "4", "--archive", dir+"/tools.tar.gz", "--archive", "file://"+dir+"/on%20node.tar", "--file", "file://"+dir+"/near.txt", "--", "sh", "-c", script)
	if got != strings.Repeat("ran ran near\n", 4) {
		t.Errorf("the tasks printed %q", got)
	}
	app := strings.TrimSpace(c.MustRun("submit", testfile.Put(t, dir, "app.yaml", fmt.Sprintf(
		"max_attempts: 1\nmaster:\n  command: [sh, -c, %q]\n  files: ['file://%s/near.txt']\n  archives: [tools.tar.gz, 'file://%[2]s/on%%20node.tar']\n", script, dir))))
	c.Run("app", "wait", app)
	if got := c.MustRun("logs", app); got != "ran ran near\n" {
		t.Errorf("the master printed %q", got)
	}
	expect.Result(t, c.Run("submit", testfile.Put(t, dir, "twice.yaml", "master:\n  command: [a]\n  files: [file:///tools]\n  archives: [tools.tar.gz]\n")), 2, "line 4", `two would be "tools"`)
	expect.Result(t, c.Run("run", "--archive", dir+"/bad.zip", "--", "true"), 1, "125", `the file "bad": it is not a tar, tar.gz or zip file`)
	expect.Result(t, c.Run("run", "--file", "file://"+dir+"/none", "--", "true"), 1, "125", "/none on the node: no such file")
}

func TestResultsComeWithTheRunOrLater(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2})
	dir := t.TempDir()
	// Task 1 fails, and task 2 leaves nothing.
	job := []string{
		"-n", "3", "--output", "*.txt", "--output", "ou?", "--", "sh", "-c",
		`i=$WEFT_TASK_INDEX; [ $i = 2 ] && exit; mkdir out; echo $i > a.txt; echo deep > out/b; echo no > c.log; exit $i`,
	}
	const all = "0/a.txt=0 0/out/b=deep 1/a.txt=1 1/out/b=deep"
	expect.Result(t, c.Run(append([]string{"run", "--output-dir", dir + "/now"}, job...)...), 1, "4 files are in")
	expect.Tree(t, dir+"/now", all)

	app, later := cluster.NewestApp(t, c), dir+"/later "
	c.Stop("dev")
	c.Restart("dev")
	c.WaitReady()
	for range 2 {
		expect.Result(t, c.Run("app", "fetch", app, later), 0, "4 files are in")
		expect.Tree(t, later, all)
	}
	mine := testfile.Put(t, dir, "mine", "mine")
	testfile.Put(t, later, "0/a.txt", "edited")
	if err := errors.Join(os.RemoveAll(later+"/0/out"), os.Remove(later+"/1/a.txt"), os.Symlink(mine, later+"/1/a.txt")); err != nil {
		t.Fatal(err)
	}
	expect.Result(t, c.Run("app", "fetch", app, later), 1, "task 0: 1 file is there already", "task 1:", "--replace")
	expect.Tree(t, later, "0/a.txt=edited 0/out/b=deep 1/a.txt=mine 1/out/b=deep")
	expect.Result(t, c.Run("app", "fetch", "--replace", app, later), 0)
	if expect.Tree(t, later, all); testfile.Text(t, mine) != "mine" {
		t.Error("it wrote through a link")
	}
	expect.Result(t, c.Run("app", "fetch", app, mine), 1, "not a directory")
	expect.Result(t, c.Run("app", "fetch", c.Detach("--", "true"), later), 1, "without --output")
}

func TestARunWhoseResultsCouldNotBeHadDoesNotStart(t *testing.T) {
	t.Parallel()
	dir := testfile.MadeBy(t, "touch weft-results; ln -s unmounted scratch")
	for want, flags := range map[string][]string{
		"--output: must be a pattern":                  {"--output", "/tmp/f", "--output-dir", "new/deep"},
		`--image: "a b" is not the name`:               {"--image", "a b"},
		"cannot be put in weft-results: not a dir":     {"--output", "f"},
		"cannot be put in scratch/today: no such file": {"--output", "f", "--output-dir", "scratch/today"},
	} {
		cmd := cluster.Command(t, slices.Concat([]string{"run", "--local"}, flags, []string{"--", "touch", "f"})...)
		cmd.Dir = dir
		expect.Result(t, cluster.Run(t, cmd), 2, want)
	}
	if left, err := os.ReadDir(dir); len(left) != 2 {
		t.Errorf("the folder has %v (%v)", left, err)
	}
}

func TestAKilledRunLeavesWhatItsTasksHadWritten(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	app, dir := c.Detach("--output", "f", "--", "sh", "-c", "echo half > f; echo written; exec sleep 1000"), t.TempDir()
	cluster.Eventually(t, "the file", func() bool { return c.Run("logs", app).Stdout == "written\n" })
	expect.Result(t, c.Run("app", "fetch", app, dir), 0, "1 task has yet to end")
	c.MustRun("app", "kill", app)
	c.MustRun("app", "fetch", app, dir)
	expect.Tree(t, dir, "0/f=half")
}

func TestResultsThatCannotAllBeKeptSaySo(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {files: 4M}\nnode: {room_wait: 100ms}\n"})
	secret := testfile.Put(t, t.TempDir(), "secret", "secret")
	for script, want := range map[string][2]string{
		`echo 1 > a; ln -s "$0" b`:                                 {`"b" is left out`, "0/a=1"},
		`echo 1 > a; dd if=/dev/null of=b bs=1 seek=1099511627776`: {"the limit of 1024 GiB", ""},
		`head -c 5000000 /dev/urandom > a; exit 3`:                 {"no room for", ""},
		`head -c 5000000 /dev/urandom > a`:                         {"no room for", ""},
	} {
		dir := t.TempDir()
		expect.Result(t, c.Run("run", "--output", "*", "--output-dir", dir, "--", "sh", "-c", script, secret), 1, want[0])
		expect.Result(t, c.Run("app", "fetch", cluster.NewestApp(t, c), dir), 1, want[0])
		expect.Tree(t, dir, want[1])
	}
	js := c.Core()
	cluster.Eventually(t, "results that were refused to take no room", func() bool { return cluster.Held(t, js, cluster.FileStream).Bytes < 100<<10 })
}

func TestAUserCannotReadOrReplaceAnothersFiles(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", "bob"}})
	dir := t.TempDir()
	annsRun := []string{"run", "--file", testfile.Put(t, dir, "in", "ann's"), "--output", "in", "--detach", "--", "true"}
	app := strings.TrimSpace(c.RunAs("ann", annsRun...).Stdout)
	c.MustRun("app", "wait", app)
	bob, hash := c.User("bob"), fmt.Sprintf("%x", sha256.Sum256([]byte("ann's")))
	container := fmt.Sprint(cluster.ReportOf[[]map[string]any](t, c, "app", "tasks", app)[0]["container_id"])
	for _, id := range []string{app, container} {
		expect.Accepted(t, c.User("ann"), "kept-list", fmt.Sprintf(`{"id": %q}`, id))
		expect.Refusal(t, bob, "kept-list", fmt.Sprintf(`{"id": %q}`, id), apierr.Forbidden, "bob")
		expect.Refusal(t, bob, "kept-read", fmt.Sprintf(`{"id": %q, "sha256": %q}`, id, hash), apierr.Forbidden, "bob")
	}
	expect.Result(t, c.RunAs("bob", "app", "fetch", app, dir+"/bob"), 1, "bob")
	expect.Result(t, c.RunAs("bob", "files", "rm", app), 1, "only ann")
	expect.Result(t, c.RunAs("bob", "files", "list", "--user", "ann"), 1, "only an admin")
	expect.Result(t, c.RunAs("bob", "files", "quota", "bob", "1T"), 1, "only an admin")
	expect.Result(t, c.RunAs("bob", "files", "rm", "--unknown"), 1, "only an admin")
	emptyResults := fmt.Sprintf(`{"container_id": %q, "sha256": %q}`, container, hash)
	cluster.MustCreds(t, c.Dir, "add", "node", "other")
	expect.Refusal(t, c.Node("other"), "result-put", emptyResults, apierr.Forbidden, "not known to have run")
	expect.Accepted(t, c.Node("node0"), "result-put", emptyResults) // and it changes nothing, since they are stored
	expect.Result(t, c.RunAs("ann", "app", "fetch", app, dir+"/first"), 0)
	expect.Tree(t, dir+"/first", "0/in=ann's")

	// The node has ann's file in its cache, and bob knows its hash.
	bobs := cluster.ClientOf(t, c.UserConfig("bob"))
	wantFailedDownload := func(cause string) {
		t.Helper()
		spec := launch.Spec{Command: []string{"cat", "in"}, Files: []launch.File{{Name: "in", SHA256: hash, Size: 5}}}
		id, err := bobs.Submit(t.Context(), client.Submission{Name: "thief", MaxAttempts: 1, Master: &client.Master{Launch: spec, Resources: stage.AskOf(1, 64, 0).Resources}})
		if err != nil {
			t.Fatal(err)
		}
		expect.Result(t, c.Run("app", "wait", id.String()), 1, "125", cause)
	}
	wantFailedDownload("bob has uploaded no file")
	expect.Accepted(t, bob, "file-put", fmt.Sprintf(`{"sha256": %q, "data": %q}`, hash, base64.StdEncoding.EncodeToString([]byte("bob's"))))
	wantFailedDownload("has the SHA-256")

	c.Stop("node0") // which empties its cache
	c.Restart("node0")
	c.WaitReady()
	again := strings.TrimSpace(c.RunAs("ann", annsRun...).Stdout)
	c.MustRun("app", "wait", again)
	expect.Result(t, c.RunAs("ann", "app", "fetch", again, dir+"/ann"), 0)
	expect.Tree(t, dir+"/ann", "0/in=ann's")
}

func TestUnusedFilesGoAndAFullStoreRecovers(t *testing.T) {
	cluster.Slow(t, "it waits for files to expire, three times")
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {files: 4M, files_age: 3s}\n"})
	js, admin, dir := c.Core(), cluster.ClientOf(t, c.Config), t.TempDir()
	// This one waits for a node that never comes, so only the store has its file.
	content := string(testfile.Random(600 << 10))
	waiting := c.Detach("--wait", "--memory", "20G", "--file", testfile.Put(t, dir, "needed", content), "--", "true")
	needed := cluster.Held(t, js, cluster.FileStream).Bytes

	// Those of another user are not held by that application.
	cluster.MustCreds(t, c.Dir, "add", "user", "ann")
	ann := cluster.ClientOf(t, c.UserConfig("ann"))
	upload := func() error {
		_, err := ann.Upload(t.Context(), "f", bytes.NewReader(testfile.Random(2<<20)))
		return err
	}
	if first, second := upload(), upload(); first != nil || !errors.Is(second, apierr.Limit) {
		t.Fatalf("got %v and then %v", first, second)
	}
	cluster.Eventually(t, "room", func() bool { return upload() == nil })
	cluster.Eventually(t, "only what is needed", func() bool { return cluster.Held(t, js, cluster.FileStream).Bytes < needed+10<<10 })

	id, _ := ids.ParseApp(waiting)
	kept, err := admin.Kept(t.Context(), id)
	var got strings.Builder
	if err != nil || admin.Download(t.Context(), id, kept[len(kept)-1], &got) != nil || got.String() != content {
		t.Fatalf("the file of a live application is gone: %v", err)
	}
	c.MustRun("app", "kill", waiting)
	c.MustRun("run", "--output", "f", "--output-dir", dir, "--", "touch", "f")
	cluster.Eventually(t, "an empty store", func() bool {
		return cluster.Held(t, js, cluster.FileStream).Msgs == 0 && cluster.StorageOf(t, c, admin.User()).Files == 0
	})
	expect.Result(t, c.Run("app", "fetch", cluster.NewestApp(t, c), dir), 1, "have expired")
}

func TestAChunkThatAFullStoreRefusesIsNotTakenAsStored(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {files: 2M}\n"})
	admin, caller := cluster.ClientOf(t, c.Config), c.Admin()
	var data []byte
	for refused := error(nil); !errors.Is(refused, apierr.Limit); {
		data = testfile.Random(launch.ChunkSize)
		refused = expect.Send(t, caller, "file-put", fmt.Sprintf(`{"sha256": "%x", "data": %q}`, sha256.Sum256(data), base64.StdEncoding.EncodeToString(data)))
		if refused != nil && !errors.Is(refused, apierr.Limit) {
			t.Fatal(refused)
		}
	}
	if _, err := admin.Upload(t.Context(), "f", bytes.NewReader(data)); !errors.Is(err, apierr.Limit) {
		t.Errorf("got %v", err)
	}
	expect.Working(t, c)
}

func TestAPreemptedTaskLeavesNoResultsAndLosesNoRetry(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "4.2", Queues: cluster.TwoHalves + "preemption_grace: " + cluster.Grace.String()})
	dir := t.TempDir()
	app := c.Detach("--queue", "a", "-n", "4", "--output", "f", "--", "sh", "-c", `echo half > f; touch "$0/{#}"; until [ -e "$0/go" ]; do sleep 0.05; done`, dir)
	for i := range 4 {
		testfile.Await(t, dir, fmt.Sprint(i))
	}
	c.MustRun("run", "--queue", "b", "--", "true")
	testfile.Put(t, dir, "go", "")
	expect.Result(t, c.Run("app", "attach", app), 0, "4 of 4 tasks succeeded, 1 preempted")
	for _, container := range cluster.HistoryOf(t, c, app).Containers {
		if container.Finish.ExitStatus == status.ExitPreempted {
			expect.Refusal(t, c.Admin(), "kept-list", fmt.Sprintf(`{"id": %q}`, container.ID), apierr.NotFound, "no files")
		}
	}
}
