package recovery

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func recordsAfter(s *stage.Stage, after string) (all []history.Record, err error) {
	for record, err := range history.Read(s.Ctx, s.Client, history.Query{FromStart: true, After: after}) {
		if err != nil {
			return all, err
		}
		all = append(all, record)
	}
	return all, nil
}

func allRecords(s *stage.Stage) []history.Record {
	s.T.Helper()
	all, err := recordsAfter(s, "")
	s.Must(err)
	return all
}

// runActors starts a batch whose tasks are actors with one name, and wait for a file called go.
func runActors(s *stage.Stage, name string, tasks int) ids.App {
	s.T.Helper()
	script := s.Script(`echo $$ >> "$0/$1.runs"; until [ -e "$0/go" ]; do sleep 0.05; done`, name)
	app, err := ids.ParseApp(s.Detach(append([]string{"-n", strconv.Itoa(tasks), "--"}, script...)...))
	s.Must(err)
	s.AwaitPid(name, tasks)
	return app
}

func awaitAttempt(s *stage.Stage, app ids.App, above int32) (attempt client.Attempt) {
	s.T.Helper()
	cluster.Eventually(s.T, "a later attempt to run", func() bool {
		report, err := s.Client.App(s.Ctx, app)
		s.Must(err)
		attempt = report.Attempts[len(report.Attempts)-1]
		return attempt.ID.Number > above && (attempt.State == status.AttemptRunning || attempt.State == status.AttemptLaunched)
	})
	return attempt
}

func TestRestoreUnderNodesThatKeptRunning(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{})
	batch, unmanaged := runActors(s, "kept", 2), s.Unmanaged()
	s.Must(unmanaged.Call("register", &weftv1.RegisterRequest{}, &weftv1.RegisterReply{}))
	managed := s.Submit(client.Submission{MaxAttempts: 10}, "sleep", "600")
	standIn := func(attempt client.Attempt) *cluster.Master {
		master := s.MasterOf(s.Node(s.Nodes[0]), attempt.ID)
		s.Must(master.Call("register", &weftv1.RegisterRequest{}, &weftv1.RegisterReply{}))
		return master
	}
	awaitAttempt(s, managed, 0)
	before := allRecords(s)
	file, _ := cluster.BackUp(t, s.Cluster)

	// What the backup does not hold: further attempts, one with credentials that stay valid, and another application.
	s.MustRun("app", "fail-attempt", batch.String())
	s.MustRun("app", "fail-attempt", managed.String())
	hosted, attempt := awaitAttempt(s, batch, 1), awaitAttempt(s, managed, 1)
	ghost, polled := standIn(attempt), new(weftv1.AllocateReply)
	s.Must(ghost.Call("allocate", &weftv1.AllocateRequest{ManualCommit: true}, polled))
	issued := map[string]bool{}

	for round := range 2 {
		lost := runActors(s, "lost"+strconv.Itoa(round), 1)
		future, highest := allRecords(s)[len(before):], attempt.MasterContainer.Number
		wantNewIDs(t, future, issued)
		s.RestoreApart(file)
		s.AwaitDeath(s.AwaitPid("lost"+strconv.Itoa(round), 1))
		s.AwaitDeath(s.AwaitPid("kept", 2*round+1))
		s.AwaitPid("kept", 2*round+4)
		hosted, attempt = awaitAttempt(s, batch, hosted.ID.Number), awaitAttempt(s, managed, attempt.ID.Number)
		if attempt.MasterContainer.Number <= highest || attempt.MasterContainer.Number.Epoch() == 0 {
			t.Errorf("%s comes after number %d, and a restore", attempt.MasterContainer, highest)
		}
		if _, err := s.Client.App(s.Ctx, lost); !errors.Is(err, apierr.NotFound) {
			t.Errorf("%s came after the backup, and gives %v", lost, err)
		}
		if _, err := recordsAfter(s, future[0].Cursor); !errors.Is(err, apierr.Stale) {
			t.Errorf("a history cursor from after the backup gives %v", err)
		}
		if rest, err := recordsAfter(s, before[0].Cursor); err != nil || rest[0].Cursor != before[1].Cursor {
			t.Errorf("a history cursor from before the backup gives %v", err)
		}
	}
	for _, stale := range []*cluster.Master{ghost, unmanaged} {
		if err := stale.Call("allocate", &weftv1.AllocateRequest{ManualCommit: true}, &weftv1.AllocateReply{}); !errors.Is(err, apierr.Stale) {
			t.Errorf("%s gets %v", stale.Attempt, err)
		}
	}
	err := standIn(attempt).Call("allocate", &weftv1.AllocateRequest{Cursor: polled.GetCursor()}, &weftv1.AllocateReply{})
	if !errors.Is(err, apierr.Stale) || !strings.Contains(err.Error(), "epoch") {
		t.Errorf("a master's cursor from before the restore gives %v", err)
	}

	fresh := runActors(s, "fresh", 1)
	if wantNewIDs(t, allRecords(s)[len(before):], issued); fresh.Cluster <= batch.Cluster {
		t.Errorf("%s is from after the restore, and %s from before it", fresh, batch)
	}
	testfile.Put(t, s.Folder, "go", "")
	s.MustRun("app", "wait", fresh.String())
	s.MustRun("app", "kill", managed.String())
	report := s.Curtain(batch, status.AppFinished, status.Succeeded)
	s.WantExits(report, report.Containers[0].Start.Ask, status.ExitAborted, status.ExitAborted, status.ExitSuccess, status.ExitSuccess)
	if why := report.Containers[0].Finish.Diagnostics; !strings.Contains(why, "restored from a backup") {
		t.Errorf("a task that was live at the backup ended with %q", why)
	}
	s.Curtain(unmanaged.App, status.AppFailed, status.Failed)
}

// wantNewIDs adds the ids in start records to issued, which must have none of them.
func wantNewIDs(t *testing.T, records []history.Record, issued map[string]bool) {
	t.Helper()
	for _, r := range records {
		id := stage.SubjectOf(r)
		if r.ApplicationStart != nil {
			id = r.ApplicationStart.ID.String()
		} else if r.AttemptStart == nil && r.ContainerStart == nil {
			continue
		}
		if issued[id] {
			t.Errorf("%s was issued twice", id)
		}
		issued[id] = true
	}
}

func TestBackupUnderLoadGoesIntoThreeServers(t *testing.T) {
	cluster.Slow(t, "it needs three NATS servers")
	t.Parallel()
	const tasks = 300
	// With long lines and a small journal, snapshots and purges come many times in the batch's life.
	busy := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {journal: 16M}"})
	list := testfile.Put(t, t.TempDir(), "list", strings.Repeat(strings.Repeat("x", 8<<10)+"\n", tasks))
	id := busy.Detach("--each", list, "--max-running", "16", "--", "true")
	var file string
	cluster.Repeat(t, "a backup from the middle of the batch", func() bool {
		var report cluster.BackupReport
		file, report = cluster.BackUp(t, busy)
		return report.Snapshot > 0 && report.Records > tasks/2
	})
	busy.MustRun("app", "kill", id)

	s := stage.New(t, cluster.Options{Servers: 3})
	s.RestoreApart(file)
	app, err := ids.ParseApp(id)
	s.Must(err)
	succeeded := 0
	for _, c := range s.Curtain(app, status.AppFinished, status.Succeeded).Containers {
		if !c.Start.Master && c.Finish.ExitStatus == status.ExitSuccess {
			succeeded++
		}
	}
	if succeeded != tasks {
		t.Errorf("%d tasks succeeded, want %d", succeeded, tasks)
	}
	stream, err := s.Core().Stream(s.Ctx, "WEFT_HISTORY")
	s.Must(err)
	if replicas := stream.CachedInfo().Config.Replicas; replicas != 3 {
		t.Errorf("history has %d replicas", replicas)
	}
	auditor := s.Auditor()
	cluster.Eventually(t, "the auditors' mirror", func() bool {
		mirror, err := auditor.Stream(s.Ctx, "WEFT_HISTORY")
		return err == nil && mirror.CachedInfo().State.LastSeq == stream.CachedInfo().State.LastSeq
	})
}

func TestRestoreMakesTheWholeFolder(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]cluster.Options{"dev": {Dev: true}, "one server": {Users: []string{"ann"}, Yarn: &cluster.YarnOptions{}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cluster.Start(t, o)
			id := c.Detach("--", "echo", "hello")
			c.MustRun("app", "wait", id)
			c.MustRun("logs", id)
			file, _ := cluster.BackUp(t, c)
			if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("the backup is %v, %v", info, err)
			}
			// A copy beside the running original has its keys and its port, and must not mistake it for its own.
			beside := filepath.Join(t.TempDir(), "copy")
			next := "weft serve nats --config " + beside
			if o.Dev {
				next = "weft dev --dir " + beside
			}
			expect.Result(t, c.Run("restore", file, "--dir", beside), 0, next)
			if _, err := os.Stat(filepath.Join(beside, "index")); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the index is a cache, but it was restored: %v", err)
			}
			expect.Result(t, c.Run("restore", file), 1, "already holds")

			all := []string{cluster.Dev}
			if !o.Dev {
				all = slices.Concat([]string{cluster.Yarn}, c.Nodes, cluster.Services, c.Servers)
			}
			for _, process := range all {
				c.Stop(process)
			}
			expect.Result(t, c.Run("restore", file), 1, "already holds")
			file, _ = cluster.BackUp(t, c)
			admin := testfile.HandOver(t, c.UserConfig(cluster.AdminOf(t, c)))
			if err := os.RemoveAll(c.Dir); err != nil {
				t.Fatal(err)
			}
			c.MustRun("restore", file, "--dir", c.Dir)
			cluster.MustCreds(t, c.Dir, "confirm", "--same-keys")
			c.Restart(all...)
			c.WaitReady()
			if !o.Dev {
				c.WaitGateway()
				expect.GatewayIn(t, c.Gateway)
			}
			if got := c.MustRun("logs", id) + c.MustRun("run", "--", "echo", "again"); got != "hello\nagain\n" {
				t.Errorf("the output is %q", got)
			}
			if got := c.MustRun("logs", "1") + c.MustRun("logs", "2"); got != "hello\nagain\n" {
				t.Errorf("by number, the output is %q", got)
			}
			c.MustRun("--config", admin, "app", "list")
		})
	}
}

func TestRestoreRefusesABadFileBeforeItChangesAnything(t *testing.T) {
	t.Parallel()
	good := string(testfile.Bytes(t, stage.StoredCluster))
	_, body, _ := strings.Cut(good, "\n")
	middle := len(good) / 2
	for name, test := range map[string]struct{ content, want string }{
		"empty":   {"", "does not start as a backup"},
		"other":   {"url: nats://127.0.0.1:4222\n", "does not start as a backup"},
		"cut":     {good[:middle], "cut short or damaged"},
		"bare":    {good[:len(good)-len(body)], "cut short or damaged"},
		"flipped": {good[:middle] + string([]byte{good[middle] ^ 1}) + good[middle+1:], "cut short or damaged"},
		"longer":  {good + "\n", "cut short or damaged"},
		"newer":   {"weft backup, format 999\n" + body, "format level 999"},
		"no keys": {good, "has no keys"},
	} {
		dir := filepath.Join(t.TempDir(), "cluster")
		expect.Result(t, cluster.Run(t, cluster.Command(t, "restore", testfile.Put(t, t.TempDir(), name, test.content), "--dir", dir)), 2, test.want)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s: the folder was made", name)
		}
	}
}

func TestNothingStartsOnHalfARestore(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	cluster.LoseStores(t, c)
	// With a checksum that fits, this fails only when much of it has been stored.
	good := testfile.Bytes(t, stage.StoredCluster)
	most := good[:len(good)-100]
	broken := testfile.Put(t, t.TempDir(), "broken", fmt.Sprintf("%s%s", most, sha256.Sum256(most)))
	expect.Result(t, c.Run("restore", broken), 2, "damaged")

	c.Restart(c.Servers...)
	c.Core()
	c.Restart(cluster.Services...)
	for _, service := range cluster.Services {
		cluster.Eventually(t, service+" to wait", func() bool { return strings.Contains(c.Log(service), "`weft restore`") })
	}
	expect.Result(t, c.Run("backup", filepath.Join(t.TempDir(), "backup")), 1, "`weft restore`")
	c.MustRun("restore", stage.StoredCluster)
	c.WaitReady()
	if apps := cluster.ReportOf[[]client.AppSummary](t, c, "app", "list"); len(apps) == 0 {
		t.Error("the services came up empty")
	}
}

func TestRestoreRefusesWhileAServiceOutlivesItsStores(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	c.Kill(cluster.NATS, cluster.ResourceTracker, cluster.AppMaster, cluster.HistoryWriter, cluster.ClientAPI)
	cluster.RemoveStores(t, c)
	c.Restart(cluster.NATS)
	cluster.Eventually(t, "the scheduler to reconnect", func() bool {
		return strings.Contains(c.Log(cluster.Scheduler), `reconnected to NATS {"account": "CORE"}`)
	})
	expect.Result(t, c.Run("restore", stage.StoredCluster), 1, "scheduler", "still running")
	c.Kill(cluster.Scheduler, c.Nodes[0])
}

func TestHistoryKeepsItsSequencesAfterRetention(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true, Settings: "storage: {history_age: 1s}"})
	s.MustRun("run", "--", "true")
	page, err := s.Client.ReadHistory(s.Ctx, history.Query{}, 0)
	s.Must(err)
	var file string
	cluster.Eventually(t, "history to be empty", func() bool {
		var report cluster.BackupReport
		file, report = cluster.BackUp(t, s.Cluster)
		return report.Records == 0
	})
	s = stage.New(t, cluster.Options{Dev: true}) // which keeps its records
	cluster.LoseStores(t, s.Cluster)
	s.MustRun("restore", file, "--dir", s.Dir)
	s.Restart(cluster.Dev)
	s.WaitReady()
	app := s.Unmanaged().App
	if records, err := recordsAfter(s, page.Cursor); err != nil || len(records) == 0 || records[0].ApplicationStart.ID != app {
		t.Errorf("after the last record of the backup come %+v, %v; want the start of %s", records, err, app)
	}
}

func TestBackupReplacesOnlyABackup(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	file, _ := cluster.BackUp(t, c)
	c.MustRun("backup", file)
	notes := testfile.Put(t, t.TempDir(), "notes", "mine")
	if expect.Result(t, c.Run("backup", notes), 2, "is not a backup"); string(testfile.Bytes(t, notes)) != "mine" {
		t.Error("the file was replaced")
	}
	expect.Result(t, c.Run("backup", file, "--dir", t.TempDir()), 2, "cluster.yaml")
}
