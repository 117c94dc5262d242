package security

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func awaitKilledByRevoking(t *testing.T, c *cluster.Cluster, id string) {
	t.Helper()
	c.Run("app", "wait", id)
	if app := cluster.ReportOf[client.App](t, c, "app", "show", id); app.State != status.AppKilled || !strings.Contains(app.Diagnostics, "creds revoke") {
		t.Errorf("%s is %s: %s", id, app.State, app.Diagnostics)
	}
}

func TestRevokingEndsEveryApplicationOfTheUser(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", "bo"}, Queues: "queues: [{name: default}, {name: one, max_apps: 1}]"})
	asAnn, started := []string{"--config", c.UserConfig("ann"), "--queue", "one"}, t.TempDir()
	running := c.Detach(append(asAnn, "-n", "30", "--max-running", "5", "--", "sh", "-c", `touch "$0/{#}"; exec sleep 600`, started)...)
	waiting := c.Detach(append(asAnn, "--", "true")...)
	bystander := c.Detach("--config", c.UserConfig("bo"), "--", "sleep", "600")
	ann := c.User("ann")
	master := c.UnmanagedAs(ann)
	expect.Accepted(t, master.Caller, "register", "{}")
	cluster.AwaitRunning(t, c, running, 5)

	// This submission is on disk, and no scheduler has seen it, when its user is cut off.
	c.Signal(cluster.Scheduler, syscall.SIGSTOP)
	core := c.Core()
	before := cluster.Held(t, core, "WEFT_COMMANDS").LastSeq
	if err := ann.Publish(ann.Prefix+"submit", fmt.Appendf(nil, `{"submission_id": %q, "unmanaged": true}`, uuid.NewString())); err != nil {
		t.Fatal(err)
	}
	cluster.Eventually(t, "the submission", func() bool { return cluster.Held(t, core, "WEFT_COMMANDS").LastSeq > before })
	revoked := make(chan cluster.Result)
	cmd := cluster.Command(t, "creds", "revoke", "user", "ann", "--dir", c.Dir)
	go func() { revoked <- cluster.Run(t, cmd) }()
	cluster.Eventually(t, "ann to be cut off", func() bool { return !ann.IsConnected() })
	c.Signal(cluster.Scheduler, syscall.SIGCONT)

	result := <-revoked
	expect.Result(t, result, 0, "Applications of ann that were killed: 4")
	want := []string{running, waiting, master.App.String(), cluster.NewestApp(t, c)}
	if got := strings.Fields(result.Stdout); !slices.Equal(got, want) {
		t.Errorf("it names %v, want %v", got, want)
	}
	for _, id := range want {
		awaitKilledByRevoking(t, c, id)
	}
	expect.Refusal(t, master.Caller, "allocate", `{"asks": [{"id": 1, "count": 1}]}`, apierr.Stale, "")
	if tasks, _ := os.ReadDir(started); len(tasks) > 5 {
		t.Errorf("%d tasks started", len(tasks))
	}
	cluster.AwaitRunning(t, c, bystander, 1)

	// The cluster is down, but for its node and one service, and comes back.
	down := append(slices.Clone(c.Servers), cluster.Scheduler, cluster.AppMaster)
	c.Kill(down...)
	expect.Result(t, cluster.RunCreds(t, c.Dir, "revoke", "user", "bo"), 1, "the revocation is saved")
	c.Restart(down...)
	c.WaitReady()
	awaitKilledByRevoking(t, c, bystander)
	if got := cluster.MustCreds(t, c.Dir, "revoke", "user", "bo"); got != bystander {
		t.Errorf("run again, it names %q", got)
	}
}

func TestANameThatIsAddedAgainInheritsOnlyIfTheAdminSaysSo(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	ann, secret := cluster.MustCreds(t, c.Dir, "add", "admin", "ann", "--groups", "data"), testfile.Put(t, t.TempDir(), "secret", "old holder's\n")
	ended := c.Detach("--config", ann, "--file", secret, "--output", "out", "--", "sh", "-c", "cat secret | tee out")
	c.MustRun("app", "wait", ended)
	live := c.Detach("--config", ann, "--", "sh", "-c", "echo live; exec sleep 600")
	cluster.AwaitRunning(t, c, live, 1)
	c.MustRun("files", "quota", "ann", "100M")
	backup, _ := cluster.BackUp(t, c)

	cluster.MustCreds(t, c.Dir, "revoke", "user", "ann")
	expect.Result(t, cluster.RunCreds(t, c.Dir, "add", "user", "ann"), 1, "--keep-data", "--delete-data")
	cluster.MustCreds(t, c.Dir, "add", "user", "ann", "--keep-data")
	if got := c.MustRun("--config", ann, "logs", ended); got != "old holder's\n" {
		t.Errorf("the output that was handed over is %q", got)
	}

	cluster.MustCreds(t, c.Dir, "revoke", "user", "ann")
	revoked, _ := cluster.BackUp(t, c)
	cluster.MustCreds(t, c.Dir, "add", "user", "ann", "--delete-data")
	wantNothingInherited := func() {
		t.Helper()
		for _, args := range [][]string{{"logs", ended}, {"logs", live}, {"app", "fetch", ended, t.TempDir()}, {"run", "--rerun-failed", ended}} {
			if got := c.Run(append([]string{"--config", ann}, args...)...); got.Status == 0 || got.Stdout != "" {
				t.Errorf("%v: %+v", args, got)
			}
		}
		expect.Result(t, c.Run("--config", ann, "queue", "apply", c.QueueFile("queues: [{name: default}]")), 1, "not an admin")
		if got := c.MustRun("--config", ann, "files", "list", "--json"); strings.Contains(got, `"id"`) || strings.Contains(got, "104857600") {
			t.Errorf("the new holder has %s", got)
		}
	}
	wantNothingInherited()

	// The folder remembers, so a backup from before brings back neither the data nor the work.
	cluster.LoseStores(t, c)
	c.MustRun("restore", backup, "--dir", c.Dir)
	c.Restart(cluster.Dev)
	c.WaitReady()
	awaitKilledByRevoking(t, c, live)
	wantNothingInherited()
	if got := c.MustRun("--config", ann, "run", "--", "echo", "new"); got != "new\n" {
		t.Errorf("the new holder's task printed %q", got)
	}

	// A backup from after a deletion has only what is the new holder's.
	cluster.MustCreds(t, c.Dir, "revoke", "user", "ann")
	cluster.MustCreds(t, c.Dir, "add", "user", "ann", "--delete-data")
	c.MustRun("files", "quota", "ann", "50M")
	backup, _ = cluster.BackUp(t, c)
	cluster.LoseStores(t, c)
	c.MustRun("restore", backup, "--dir", c.Dir)
	c.Restart(cluster.Dev)
	c.WaitReady()
	if got := c.MustRun("files", "list", "--json"); !strings.Contains(got, "52428800") {
		t.Errorf("the new holder's quota is gone: %s", got)
	}

	// A cluster with other keys learns from the backup whose name was lost.
	c.Stop(cluster.Dev)
	other := filepath.Join(t.TempDir(), "other")
	c.MustRun("init", "--dir", other, "--port", c.URL[strings.LastIndex(c.URL, ":")+1:], "--users", "ann")
	expect.Result(t, c.Run("restore", revoked, "--dir", other), 1, `"ann" is revoked in the backup`)
	if err := os.RemoveAll(other); err != nil {
		t.Fatal(err)
	}
	c.MustRun("init", "--dir", other, "--port", c.URL[strings.LastIndex(c.URL, ":")+1:])
	c.MustRun("restore", revoked, "--dir", other)
	expect.Result(t, cluster.RunCreds(t, other, "add", "user", "ann"), 1, "--keep-data", "--delete-data")
}

func tokenStatus(t *testing.T, token client.WebToken) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, token.URL+"/api/v1/session", nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token.Token)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestARestoredFolderHoldsCredentialsUntilTheyAreConfirmed(t *testing.T) {
	t.Parallel()
	for _, choice := range []string{"--same-keys", "--new-keys"} {
		t.Run(choice, func(t *testing.T) {
			t.Parallel()
			c := cluster.Start(t, cluster.Options{Dev: true, Web: true})
			cluster.MustCreds(t, c.Dir, "add", "user", "ann", "bo")
			cluster.MustCreds(t, c.Dir, "add", "node", "far")
			anns := c.Detach("--config", c.UserConfig("ann"), "--", "sleep", "600")
			backup, _ := cluster.BackUp(t, c)
			cluster.MustCreds(t, c.Dir, "add", "user", "later")
			file := func(name string) string { return filepath.Join(c.Dir, "credentials", name+".creds") }
			ann, later, token := testfile.HandOver(t, file("users/ann")), testfile.HandOver(t, file("users/later")), c.SignIn(c.UserConfig("bo"))
			staying := map[string]string{}
			for _, name := range []string{"users/bo", "users/" + cluster.AdminOf(t, c), "nodes/far", "auditors/auditor"} {
				staying[name] = testfile.HandOver(t, file(name))
			}
			cluster.MustCreds(t, c.Dir, "revoke", "user", "ann", "later")

			beside := filepath.Join(t.TempDir(), "beside")
			c.MustRun("restore", backup, "--dir", beside)
			newer, _ := cluster.BackUp(t, c)
			expect.Result(t, c.Run("restore", newer, "--dir", beside), 1, "is older than the backup")
			expect.Result(t, cluster.RunCreds(t, beside, "confirm", choice), 1, "not started from this restored folder")

			c.Stop(cluster.Dev)
			if err := os.RemoveAll(c.Dir); err != nil {
				t.Fatal(err)
			}
			expect.Result(t, c.Run("restore", backup, "--dir", c.Dir), 0, "weft creds confirm", "repeat every `weft creds rotate`")
			c.Restart(cluster.Dev)
			c.WaitReady()
			expect.Working(t, c)
			for _, creds := range append([]string{ann, later, file("users/bo")}, slices.Collect(maps.Values(staying))...) {
				wantShutOut(t, c.URL, creds)
			}
			if own, got := tokenStatus(t, c.SignIn(c.Config)), tokenStatus(t, token); own != http.StatusOK || got != http.StatusUnauthorized {
				t.Errorf("the folder's own token gets %d, and one that is held %d", own, got)
			}
			listed := cluster.RunCreds(t, c.Dir, "confirm")
			if expect.Result(t, listed, 1, "--same-keys", "--new-keys"); listed.Stdout != "auditor auditor\nuser ann\nuser bo\nnode far\n" {
				t.Errorf("it lists %q", listed.Stdout)
			}

			cluster.MustCreds(t, c.Dir, "revoke", "user", "ann")
			awaitKilledByRevoking(t, c, anns)
			cluster.MustCreds(t, c.Dir, "confirm", choice)
			wantShutOut(t, c.URL, ann)
			for name, old := range staying {
				mustDial(t, c.URL, file(name))
				if _, err := dialOnce(t, c.URL, old); errors.Is(err, nats.ErrAuthorization) != (choice == "--new-keys") {
					t.Errorf("the old file of %s gets %v", name, err)
				}
			}
			if choice == "--new-keys" {
				wantShutOut(t, c.URL, later)
			}
			if got := tokenStatus(t, c.SignIn(c.UserConfig("bo"))); got != http.StatusOK {
				t.Errorf("a new token gets %d", got)
			}
			wantMirrorToFollow(t, c)
		})
	}
}
