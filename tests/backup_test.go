package tests

import (
	"crypto/rand"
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
)

type backupReport struct {
	Snapshot uint64 `json:"snapshot"`
	Batches  int    `json:"batches"`
	Records  int    `json:"history_records"`
}

func backUp(t *testing.T, c *cluster.Cluster, flags ...string) (string, backupReport) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "a backup")
	return file, reportOf[backupReport](t, c, append([]string{"backup", file}, flags...)...)
}

// loseStores is the disaster: the central processes die, and NATS's disks with them. Nodes go on.
func loseStores(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	if c.Running(cluster.Dev) {
		c.Stop(cluster.Dev)
	} else {
		c.Kill(slices.Concat(cluster.Services, c.Servers)...)
	}
	removeStores(t, c)
}

func removeStores(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	for _, server := range []string{".", "0", "1", "2"} {
		if err := os.RemoveAll(filepath.Join(c.Dir, "nats", server, "jetstream")); err != nil {
			t.Fatal(err)
		}
	}
}

// restoreApart puts a backup into new and running servers, and starts the services.
func (s *stage) restoreApart(file string) {
	s.t.Helper()
	loseStores(s.t, s.Cluster)
	s.Restart(s.Servers...)
	s.Core()
	s.MustRun("restore", file)
	s.Restart(cluster.Services...)
	s.WaitReady()
}

func (s *stage) records(after string) (all []history.Record, err error) {
	for record, err := range history.Read(s.ctx, s.client, history.Query{FromStart: true, After: after}) {
		if err != nil {
			return all, err
		}
		all = append(all, record)
	}
	return all, nil
}

func (s *stage) allRecords() []history.Record {
	s.t.Helper()
	all, err := s.records("")
	s.must(err)
	return all
}

// run starts a batch whose tasks are actors with one name, and wait for a file called go.
func (s *stage) run(name string, tasks int) ids.App {
	s.t.Helper()
	script := s.script(`echo $$ >> "$0/$1.runs"; until [ -e "$0/go" ]; do sleep 0.05; done`, name)
	app, err := ids.ParseApp(detach(s.Cluster, append([]string{"-n", strconv.Itoa(tasks), "--"}, script...)...))
	s.must(err)
	s.pid(name, tasks)
	return app
}

func (s *stage) awaitAttempt(app ids.App, above int32) (attempt client.Attempt) {
	s.t.Helper()
	cluster.Eventually(s.t, "a later attempt to run", func() bool {
		report, err := s.client.App(s.ctx, app)
		s.must(err)
		attempt = report.Attempts[len(report.Attempts)-1]
		return attempt.ID.Number > above && attempt.State == status.AttemptRunning
	})
	return attempt
}

func TestRestoreUnderNodesThatKeptRunning(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{})
	batch, unmanaged := s.run("kept", 2), s.Unmanaged()
	s.must(unmanaged.Call("register", &weftv1.RegisterRequest{}, &weftv1.RegisterReply{}))
	before := s.allRecords()
	file, _ := backUp(t, s.Cluster)

	// What the backup does not hold: another attempt, whose credentials stay valid, and another application.
	s.MustRun("app", "fail-attempt", batch.String())
	attempt := s.awaitAttempt(batch, 1)
	ghost, polled := s.MasterOf(s.Node(s.Nodes[0]), attempt.ID), new(weftv1.AllocateReply)
	s.must(ghost.Call("allocate", &weftv1.AllocateRequest{ManualCommit: true}, polled))
	issued := map[string]bool{}

	for round := range 2 {
		lost := s.run("lost"+strconv.Itoa(round), 1)
		future, highest := s.allRecords()[len(before):], attempt.MasterContainer.Number
		wantNewIDs(t, future, issued)
		s.restoreApart(file)
		s.awaitDeath(s.pid("lost"+strconv.Itoa(round), 1))
		s.awaitDeath(s.pid("kept", 2*round+1))
		s.pid("kept", 2*round+4)
		if attempt = s.awaitAttempt(batch, attempt.ID.Number); attempt.MasterContainer.Number <= highest || attempt.MasterContainer.Number.Epoch() == 0 {
			t.Errorf("%s comes after number %d, and a restore", attempt.MasterContainer, highest)
		}
		if _, err := s.client.App(s.ctx, lost); !errors.Is(err, apierr.NotFound) {
			t.Errorf("%s came after the backup, and gives %v", lost, err)
		}
		if _, err := s.records(future[0].Cursor); !errors.Is(err, apierr.Stale) {
			t.Errorf("a history cursor from after the backup gives %v", err)
		}
		if rest, err := s.records(before[0].Cursor); err != nil || rest[0].Cursor != before[1].Cursor {
			t.Errorf("a history cursor from before the backup gives %v", err)
		}
	}
	for _, stale := range []*cluster.Master{ghost, unmanaged} {
		if err := stale.Call("allocate", &weftv1.AllocateRequest{ManualCommit: true}, &weftv1.AllocateReply{}); !errors.Is(err, apierr.Stale) {
			t.Errorf("%s gets %v", stale.Attempt, err)
		}
	}
	err := s.MasterOf(s.Node(s.Nodes[0]), attempt.ID).Call("allocate", &weftv1.AllocateRequest{Cursor: polled.GetCursor()}, &weftv1.AllocateReply{})
	if !errors.Is(err, apierr.Stale) || !strings.Contains(err.Error(), "epoch") {
		t.Errorf("a master's cursor from before the restore gives %v", err)
	}

	fresh := s.run("fresh", 1)
	if wantNewIDs(t, s.allRecords()[len(before):], issued); fresh.Cluster <= batch.Cluster {
		t.Errorf("%s is from after the restore, and %s from before it", fresh, batch)
	}
	putFile(t, s.dir, "go", "")
	s.MustRun("app", "wait", fresh.String())
	report := s.curtain(batch, status.AppFinished, status.Succeeded)
	s.wantExits(report, report.Containers[1].Start.Ask, status.ExitAborted, status.ExitAborted, status.ExitSuccess, status.ExitSuccess)
	if why := report.Containers[1].Finish.Diagnostics; !strings.Contains(why, "restored from a backup") {
		t.Errorf("a task that was live at the backup ended with %q", why)
	}
	s.curtain(unmanaged.App, status.AppFailed, status.Failed)
}

// wantNewIDs adds the ids in start records to issued, which must have none of them.
func wantNewIDs(t *testing.T, records []history.Record, issued map[string]bool) {
	t.Helper()
	for _, r := range records {
		id := subjectOf(r)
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
	t.Parallel()
	const tasks = 300
	// With long lines and a small journal, snapshots and purges come many times in the batch's life.
	busy := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {journal: 16M}"})
	list := putFile(t, t.TempDir(), "list", strings.Repeat(strings.Repeat("x", 8<<10)+"\n", tasks))
	id := detach(busy, "--each", list, "--max-running", "16", "--", "true")
	var file string
	cluster.Eventually(t, "a backup from the middle of the batch", func() bool {
		var report backupReport
		file, report = backUp(t, busy)
		return report.Snapshot > 0 && report.Records > tasks/2
	})
	busy.MustRun("app", "kill", id)

	s := newStage(t, cluster.Options{Servers: 3})
	s.restoreApart(file)
	app, err := ids.ParseApp(id)
	s.must(err)
	succeeded := 0
	for _, c := range s.curtain(app, status.AppFinished, status.Succeeded).Containers {
		if !c.Start.Master && c.Finish.ExitStatus == status.ExitSuccess {
			succeeded++
		}
	}
	if succeeded != tasks {
		t.Errorf("%d tasks succeeded, want %d", succeeded, tasks)
	}
	stream, err := s.Core().Stream(s.ctx, "WEFT_HISTORY")
	s.must(err)
	if replicas := stream.CachedInfo().Config.Replicas; replicas != 3 {
		t.Errorf("history has %d replicas", replicas)
	}
	auditor := s.Auditor()
	cluster.Eventually(t, "the auditors' mirror", func() bool {
		mirror, err := auditor.Stream(s.ctx, "WEFT_HISTORY")
		return err == nil && mirror.CachedInfo().State.LastSeq == stream.CachedInfo().State.LastSeq
	})
}

func TestRestoreMakesTheWholeFolder(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]cluster.Options{"dev": {Dev: true}, "one server": {Users: []string{"ann"}, Yarn: &cluster.YarnOptions{}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cluster.Start(t, o)
			id := detach(c, "--", "echo", "hello")
			c.MustRun("app", "wait", id)
			c.MustRun("logs", id)
			file, _ := backUp(t, c)
			if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("the backup is %v, %v", info, err)
			}
			// A copy beside the running original has its keys and its port, and must not mistake it for its own.
			beside := filepath.Join(t.TempDir(), "copy")
			next := "weft serve nats --config " + beside
			if o.Dev {
				next = "weft dev --dir " + beside
			}
			wantResult(t, c.Run("restore", file, "--dir", beside), 0, next)
			if _, err := os.Stat(filepath.Join(beside, "index")); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the index is a cache, but it was restored: %v", err)
			}
			wantResult(t, c.Run("restore", file), 1, "already holds")

			all := []string{cluster.Dev}
			if !o.Dev {
				all = slices.Concat([]string{cluster.Yarn}, c.Nodes, cluster.Services, c.Servers)
			}
			for _, process := range all {
				c.Stop(process)
			}
			wantResult(t, c.Run("restore", file), 1, "already holds")
			file, _ = backUp(t, c)
			admin := handOver(t, c.UserConfig(adminOf(t, c)))
			if err := os.RemoveAll(c.Dir); err != nil {
				t.Fatal(err)
			}
			c.MustRun("restore", file, "--dir", c.Dir)
			mustCreds(t, c.Dir, "confirm", "--same-keys")
			c.Restart(all...)
			c.WaitReady()
			if !o.Dev {
				c.WaitGateway()
				wantGatewayIn(t, c.Gateway)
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

// adminOf returns the name of the user who made a cluster.
func adminOf(t *testing.T, c *cluster.Cluster) string {
	t.Helper()
	return reportOf[[]struct{ Name string }](t, c, "creds", "list")[0].Name
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestRestoreRefusesABadFileBeforeItChangesAnything(t *testing.T) {
	t.Parallel()
	good := string(readFile(t, storedCluster))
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
		wantResult(t, cluster.Run(t, cluster.Command(t, "restore", putFile(t, t.TempDir(), name, test.content), "--dir", dir)), 2, test.want)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s: the folder was made", name)
		}
	}
}

func TestNothingStartsOnHalfARestore(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	loseStores(t, c)
	// With a checksum that fits, this fails only when much of it has been stored.
	good := readFile(t, storedCluster)
	most := good[:len(good)-100]
	broken := putFile(t, t.TempDir(), "broken", fmt.Sprintf("%s%s", most, sha256.Sum256(most)))
	wantResult(t, c.Run("restore", broken), 2, "damaged")

	c.Restart(c.Servers...)
	c.Core()
	c.Restart(cluster.Services...)
	for _, service := range cluster.Services {
		cluster.Eventually(t, service+" to wait", func() bool { return strings.Contains(c.Log(service), "`weft restore`") })
	}
	wantResult(t, c.Run("backup", filepath.Join(t.TempDir(), "backup")), 1, "`weft restore`")
	c.MustRun("restore", storedCluster)
	c.WaitReady()
	if apps := reportOf[[]client.AppSummary](t, c, "app", "list"); len(apps) == 0 {
		t.Error("the services came up empty")
	}
}

func TestRestoreRefusesWhileAServiceOutlivesItsStores(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	c.Kill(cluster.NATS, cluster.ResourceTracker, cluster.AppMaster, cluster.HistoryWriter, cluster.ClientAPI)
	removeStores(t, c)
	c.Restart(cluster.NATS)
	cluster.Eventually(t, "the scheduler to reconnect", func() bool {
		return strings.Contains(c.Log(cluster.Scheduler), `reconnected to NATS {"account": "CORE"}`)
	})
	wantResult(t, c.Run("restore", storedCluster), 1, "scheduler", "still running")
	c.Kill(cluster.Scheduler, c.Nodes[0])
}

func TestHistoryKeepsItsSequencesAfterRetention(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Dev: true, Settings: "storage: {history_age: 1s}"})
	s.MustRun("run", "--", "true")
	page, err := s.client.ReadHistory(s.ctx, history.Query{}, 0)
	s.must(err)
	var file string
	cluster.Eventually(t, "history to be empty", func() bool {
		var report backupReport
		file, report = backUp(t, s.Cluster)
		return report.Records == 0
	})
	s = newStage(t, cluster.Options{Dev: true}) // which keeps its records
	loseStores(t, s.Cluster)
	s.MustRun("restore", file, "--dir", s.Dir)
	s.Restart(cluster.Dev)
	s.WaitReady()
	app := s.Unmanaged().App
	if records, err := s.records(page.Cursor); err != nil || len(records) == 0 || records[0].ApplicationStart.ID != app {
		t.Errorf("after the last record of the backup come %+v, %v; want the start of %s", records, err, app)
	}
}

// BenchmarkBackup gives the time that a write to the journal takes, with and without a backup under way.
func BenchmarkBackup(b *testing.B) {
	c, dir := cluster.Start(b, cluster.Options{Dev: true}), b.TempDir()
	data := make([]byte, 200<<20)
	_, _ = rand.Read(data) // it never fails
	if err := os.WriteFile(filepath.Join(dir, "data"), data, 0o600); err != nil {
		b.Fatal(err)
	}
	c.MustRun("run", "-n", "8", "--file", filepath.Join(dir, "data"), "--", "sh", "-c", "head -c 6000000 data | base64")
	probe := newJournalProbe(b, c)
	for b.Loop() {
		probe.idle()
		b.ReportMetric(probe.during("busy", c.Command("backup", filepath.Join(dir, "backup")).Run).Seconds(), "backup-s")
	}
}

func TestBackupReplacesOnlyABackup(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	file, _ := backUp(t, c)
	c.MustRun("backup", file)
	notes := putFile(t, t.TempDir(), "notes", "mine")
	if wantResult(t, c.Run("backup", notes), 2, "is not a backup"); string(readFile(t, notes)) != "mine" {
		t.Error("the file was replaced")
	}
	wantResult(t, c.Run("backup", file, "--dir", t.TempDir()), 2, "cluster.yaml")
}
