package tests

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
)

func awaitKilledByRevoking(t *testing.T, c *cluster.Cluster, id string) {
	t.Helper()
	c.Run("app", "wait", id)
	if app := reportOf[client.App](t, c, "app", "show", id); app.State != status.AppKilled || !strings.Contains(app.Diagnostics, "creds revoke") {
		t.Errorf("%s is %s: %s", id, app.State, app.Diagnostics)
	}
}

func TestRevokingEndsEveryApplicationOfTheUser(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", "bo"}, Queues: "queues: [{name: default}, {name: one, max_apps: 1}]"})
	asAnn, started := []string{"--config", c.UserConfig("ann"), "--queue", "one"}, t.TempDir()
	running := detach(c, append(asAnn, "-n", "30", "--max-running", "5", "--", "sh", "-c", `touch "$0/{#}"; exec sleep 600`, started)...)
	waiting := detach(c, append(asAnn, "--", "true")...)
	bystander := detach(c, "--config", c.UserConfig("bo"), "--", "sleep", "600")
	ann := c.User("ann")
	master := c.UnmanagedAs(ann)
	mustAccept(t, master.Caller, "register", "{}")
	awaitRunning(t, c, running, 5)

	// This submission is on disk, and no scheduler has seen it, when its user is cut off.
	c.Signal(cluster.Scheduler, syscall.SIGSTOP)
	core := c.Core()
	before := held(t, core, "WEFT_COMMANDS").LastSeq
	if err := ann.Publish(ann.Prefix+"submit", fmt.Appendf(nil, `{"submission_id": %q, "unmanaged": true}`, uuid.NewString())); err != nil {
		t.Fatal(err)
	}
	cluster.Eventually(t, "the submission", func() bool { return held(t, core, "WEFT_COMMANDS").LastSeq > before })
	revoked := make(chan cluster.Result)
	cmd := cluster.Command(t, "creds", "revoke", "user", "ann", "--dir", c.Dir)
	go func() { revoked <- cluster.Run(t, cmd) }()
	cluster.Eventually(t, "ann to be cut off", func() bool { return !ann.IsConnected() })
	c.Signal(cluster.Scheduler, syscall.SIGCONT)

	result := <-revoked
	wantResult(t, result, 0, "Applications of ann that were killed: 4")
	want := []string{running, waiting, master.App.String(), newestApp(t, c)}
	if got := strings.Fields(result.Stdout); !slices.Equal(got, want) {
		t.Errorf("it names %v, want %v", got, want)
	}
	for _, id := range want {
		awaitKilledByRevoking(t, c, id)
	}
	wantRefusal(t, master.Caller, "allocate", `{"asks": [{"id": 1, "count": 1}]}`, apierr.Stale, "")
	if tasks, _ := os.ReadDir(started); len(tasks) > 5 {
		t.Errorf("%d tasks started", len(tasks))
	}
	awaitRunning(t, c, bystander, 1)

	// The cluster is down, but for its node and one service, and comes back.
	down := append(slices.Clone(c.Servers), cluster.Scheduler, cluster.AppMaster)
	c.Kill(down...)
	wantResult(t, runCreds(t, c.Dir, "revoke", "user", "bo"), 1, "the revocation is saved")
	c.Restart(down...)
	c.WaitReady()
	awaitKilledByRevoking(t, c, bystander)
	if got := mustCreds(t, c.Dir, "revoke", "user", "bo"); got != bystander {
		t.Errorf("run again, it names %q", got)
	}
}

func TestANameThatIsAddedAgainInheritsOnlyIfTheAdminSaysSo(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	ann, secret := mustCreds(t, c.Dir, "add", "admin", "ann", "--groups", "data"), putFile(t, t.TempDir(), "secret", "old holder's\n")
	ended := detach(c, "--config", ann, "--file", secret, "--output", "out", "--", "sh", "-c", "cat secret | tee out")
	c.MustRun("app", "wait", ended)
	live := detach(c, "--config", ann, "--", "sh", "-c", "echo live; exec sleep 600")
	awaitRunning(t, c, live, 1)
	c.MustRun("files", "quota", "ann", "100M")
	backup, _ := backUp(t, c)

	mustCreds(t, c.Dir, "revoke", "user", "ann")
	wantResult(t, runCreds(t, c.Dir, "add", "user", "ann"), 1, "--keep-data", "--delete-data")
	mustCreds(t, c.Dir, "add", "user", "ann", "--keep-data")
	if got := c.MustRun("--config", ann, "logs", ended); got != "old holder's\n" {
		t.Errorf("the output that was handed over is %q", got)
	}

	mustCreds(t, c.Dir, "revoke", "user", "ann")
	revoked, _ := backUp(t, c)
	mustCreds(t, c.Dir, "add", "user", "ann", "--delete-data")
	wantNothingInherited := func() {
		t.Helper()
		for _, args := range [][]string{{"logs", ended}, {"logs", live}, {"app", "fetch", ended, t.TempDir()}, {"run", "--rerun-failed", ended}} {
			if got := c.Run(append([]string{"--config", ann}, args...)...); got.Status == 0 || got.Stdout != "" {
				t.Errorf("%v: %+v", args, got)
			}
		}
		wantResult(t, c.Run("--config", ann, "queue", "apply", c.QueueFile("queues: [{name: default}]")), 1, "not an admin")
		if got := c.MustRun("--config", ann, "files", "list", "--json"); strings.Contains(got, `"id"`) || strings.Contains(got, "104857600") {
			t.Errorf("the new holder has %s", got)
		}
	}
	wantNothingInherited()

	// The folder remembers, so a backup from before brings back neither the data nor the work.
	loseStores(t, c)
	c.MustRun("restore", backup, "--dir", c.Dir)
	c.Restart(cluster.Dev)
	c.WaitReady()
	awaitKilledByRevoking(t, c, live)
	wantNothingInherited()
	if got := c.MustRun("--config", ann, "run", "--", "echo", "new"); got != "new\n" {
		t.Errorf("the new holder's task printed %q", got)
	}

	// A backup from after a deletion has only what is the new holder's.
	mustCreds(t, c.Dir, "revoke", "user", "ann")
	mustCreds(t, c.Dir, "add", "user", "ann", "--delete-data")
	c.MustRun("files", "quota", "ann", "50M")
	backup, _ = backUp(t, c)
	loseStores(t, c)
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
	wantResult(t, c.Run("restore", revoked, "--dir", other), 1, `"ann" is revoked in the backup`)
	if err := os.RemoveAll(other); err != nil {
		t.Fatal(err)
	}
	c.MustRun("init", "--dir", other, "--port", c.URL[strings.LastIndex(c.URL, ":")+1:])
	c.MustRun("restore", revoked, "--dir", other)
	wantResult(t, runCreds(t, other, "add", "user", "ann"), 1, "--keep-data", "--delete-data")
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
			mustCreds(t, c.Dir, "add", "user", "ann", "bo")
			mustCreds(t, c.Dir, "add", "node", "far")
			anns := detach(c, "--config", c.UserConfig("ann"), "--", "sleep", "600")
			backup, _ := backUp(t, c)
			mustCreds(t, c.Dir, "add", "user", "later")
			file := func(name string) string { return filepath.Join(c.Dir, "credentials", name+".creds") }
			ann, later, token := handOver(t, file("users/ann")), handOver(t, file("users/later")), c.SignIn(c.UserConfig("bo"))
			staying := map[string]string{}
			for _, name := range []string{"users/bo", "users/" + adminOf(t, c), "nodes/far", "auditors/auditor"} {
				staying[name] = handOver(t, file(name))
			}
			mustCreds(t, c.Dir, "revoke", "user", "ann", "later")

			beside := filepath.Join(t.TempDir(), "beside")
			c.MustRun("restore", backup, "--dir", beside)
			newer, _ := backUp(t, c)
			wantResult(t, c.Run("restore", newer, "--dir", beside), 1, "is older than the backup")
			wantResult(t, runCreds(t, beside, "confirm", choice), 1, "not started from this restored folder")

			c.Stop(cluster.Dev)
			if err := os.RemoveAll(c.Dir); err != nil {
				t.Fatal(err)
			}
			wantResult(t, c.Run("restore", backup, "--dir", c.Dir), 0, "weft creds confirm", "repeat every `weft creds rotate`")
			c.Restart(cluster.Dev)
			c.WaitReady()
			wantWorking(t, c)
			for _, creds := range append([]string{ann, later, file("users/bo")}, slices.Collect(maps.Values(staying))...) {
				wantShutOut(t, c.URL, creds)
			}
			if own, got := tokenStatus(t, c.SignIn(c.Config)), tokenStatus(t, token); own != http.StatusOK || got != http.StatusUnauthorized {
				t.Errorf("the folder's own token gets %d, and one that is held %d", own, got)
			}
			listed := runCreds(t, c.Dir, "confirm")
			if wantResult(t, listed, 1, "--same-keys", "--new-keys"); listed.Stdout != "auditor auditor\nuser ann\nuser bo\nnode far\n" {
				t.Errorf("it lists %q", listed.Stdout)
			}

			mustCreds(t, c.Dir, "revoke", "user", "ann")
			awaitKilledByRevoking(t, c, anns)
			mustCreds(t, c.Dir, "confirm", choice)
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
