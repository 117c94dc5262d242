package security

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// dialOnce connects to one server, when it is up, and never again.
func dialOnce(t *testing.T, url, creds string) (conn *nats.Conn, err error) {
	t.Helper()
	cluster.Eventually(t, url, func() bool {
		conn, err = nats.Connect(url, nats.UserCredentials(creds), nats.NoReconnect(), nats.Timeout(cluster.Patience),
			nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		return !errors.Is(err, nats.ErrNoServers)
	})
	t.Cleanup(conn.Close)
	return conn, err
}

func mustDial(t *testing.T, url, creds string) *nats.Conn {
	t.Helper()
	conn, err := dialOnce(t, url, creds)
	if err != nil {
		t.Fatalf("%s at %s: %v", creds, url, err)
	}
	return conn
}

func wantShutOut(t *testing.T, url, creds string) {
	t.Helper()
	if _, err := dialOnce(t, url, creds); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("%s at %s: got %v", filepath.Base(creds), url, err)
	}
}

func TestRevokingCutsConnectionsOnEveryServerForGood(t *testing.T) {
	cluster.Slow(t, "it needs three NATS servers")
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Servers: 3, Users: []string{"ann", "bo", "cy"}})
	urls := strings.Split(c.URL, ",")
	cluster.MustCreds(t, c.Dir, "add", "node", "spare")
	credsOf := func(folder, name string) string {
		return testfile.HandOver(t, filepath.Join(c.Dir, "credentials", folder, name+".creds"))
	}
	revoked := map[string]string{"user ann": credsOf("users", "ann"), "node spare": credsOf("nodes", "spare"), "auditor auditor": credsOf("auditors", "auditor")}
	bystander := mustDial(t, urls[0], c.User("bo").Creds)
	for who, creds := range revoked {
		conns := []*nats.Conn{mustDial(t, urls[0], creds), mustDial(t, urls[1], creds), mustDial(t, urls[2], creds)}
		cluster.MustCreds(t, c.Dir, append([]string{"revoke"}, strings.Fields(who)...)...)
		for i, conn := range conns {
			cluster.Eventually(t, who+" to be cut", conn.IsClosed)
			wantShutOut(t, urls[i], creds)
		}
	}
	if err := bystander.Flush(); err != nil {
		t.Errorf("another user was cut: %v", err)
	}
	ann := cluster.MustCreds(t, c.Dir, "add", "user", "ann", "--keep-data")
	expect.Result(t, c.Run("--config", ann, "run", "--", "true"), 0)
	cluster.MustCreds(t, c.Dir, "add", "auditor", "auditor")
	auditor := c.Auditor()
	cluster.Eventually(t, "the mirror to go on", func() bool { return cluster.Held(t, auditor, "WEFT_HISTORY").Msgs == 6 })

	// As on a machine of its own, the server that is away gets no new file, and must hear from the others.
	home := filepath.Join(c.Dir, "nats", "2")
	accounts, cy := testfile.Text(t, home, "accounts.conf"), credsOf("users", "cy")
	c.Stop(c.Nodes...)
	c.Stop(cluster.Services...)
	c.Kill(c.Servers[2])
	expect.Result(t, cluster.RunCreds(t, c.Dir, "revoke", "user", "cy"), 1, "only 2 of 3 servers")
	testfile.Put(t, home, "accounts.conf", accounts)
	c.Restart(c.Servers...)
	cluster.Eventually(t, "the server to catch up", func() bool { _, err := dialOnce(t, urls[2], cy); return errors.Is(err, nats.ErrAuthorization) })
	for _, url := range urls {
		for _, creds := range revoked {
			wantShutOut(t, url, creds)
		}
		mustDial(t, url, c.User("ann").Creds)
	}
}

func TestAdminsAndGroupsChangeOnARunningCluster(t *testing.T) {
	t.Parallel()
	const queues = `
groups: {data: [cy]}
placement: [{group: data, queue: prod}]
queues: [{name: prod, submit: ["@data"]}, {name: default, admin: ["@ops"]}]
`
	c := cluster.Start(t, cluster.Options{Dev: true, Queues: queues})
	ann := testfile.HandOver(t, cluster.MustCreds(t, c.Dir, "add", "user", "ann", "--groups", "data"))
	bo := testfile.HandOver(t, cluster.MustCreds(t, c.Dir, "add", "admin", "bo"))
	cy := testfile.HandOver(t, cluster.MustCreds(t, c.Dir, "add", "user", "cy", "--groups", "@ops"))
	submit := func(config, queue string) string {
		id := strings.TrimSpace(c.MustRun("--config", config, "run", "--detach", "--", "true"))
		expect.JSON(t, cluster.ReportOf[any](t, c, "app", "show", id), map[string]any{"queue": queue})
		return id
	}
	apply := func(config string) cluster.Result {
		return c.Run("--config", config, "queue", "apply", c.QueueFile(queues))
	}

	submit(ann, "root.prod")
	submit(cy, "root.prod") // by the queue file's group, and by the other it administers default
	expect.Result(t, c.Run("--config", cy, "logs", submit(bo, "root.default")), 0)
	expect.Result(t, apply(bo), 0)
	expect.Result(t, apply(ann), 1, "not an admin")

	cluster.MustCreds(t, c.Dir, "set", "bo", "--admin=false")
	cluster.MustCreds(t, c.Dir, "set", "ann", "--admin")
	expect.Result(t, apply(bo), 1, "not an admin")
	expect.Result(t, apply(ann), 0)
	submit(ann, "root.prod")
	cluster.MustCreds(t, c.Dir, "set", "ann", "--groups", "")
	submit(ann, "root.default")

	cluster.MustCreds(t, c.Dir, "revoke", "admin", "ann")
	expect.Result(t, apply(ann), 1, "revoked")
	expect.Result(t, apply(cluster.MustCreds(t, c.Dir, "add", "user", "ann", "--keep-data")), 1, "not an admin")
}

func TestAChangeThatNATSMissedSaysSoAndIsNotLost(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", "bo"}})
	ann, bo := testfile.HandOver(t, c.User("ann").Creds), c.UserConfig("bo")
	stale := t.TempDir()
	for _, name := range []string{"cluster.yaml", "keys.json", "roster.json"} {
		testfile.Put(t, stale, name, testfile.Text(t, c.Dir, name))
	}
	c.Stop(cluster.NATS)
	expect.Result(t, cluster.RunCreds(t, c.Dir, "revoke", "user", "ann"), 1, "the revocation is saved", "may still work", "weft creds sync")
	expect.Result(t, cluster.RunCreds(t, c.Dir, "set", "bo", "--admin"), 1, "the change is saved", "may be as they were")
	cy := cluster.MustCreds(t, c.Dir, "add", "user", "cy") // which NATS need not hear of
	c.Restart(cluster.NATS)
	wantShutOut(t, c.URL, ann)
	apply := []string{"queue", "apply", c.QueueFile("queues: [{name: default}]")}
	cluster.Eventually(t, "clientapi to read its file", func() bool { return c.Run(append(apply, "--config", bo)...).Status == 0 })
	cluster.MustCreds(t, c.Dir, "sync")

	expect.Result(t, cluster.RunCreds(t, stale, "sync"), 1, "NATS was not told: the cluster has changes that this folder lacks", "as they were: the cluster has changes")
	wantShutOut(t, c.URL, ann)

	// A clientapi that starts from the folder has what the cluster missed.
	c.Stop(cluster.NATS, cluster.ClientAPI)
	expect.Result(t, cluster.RunCreds(t, c.Dir, "set", "cy", "--admin"), 1, "the change is saved")
	c.Restart(cluster.NATS, cluster.ClientAPI)
	c.WaitReady()
	expect.Result(t, c.Run(append(apply, "--config", cy)...), 0)
}

func TestCredsFindsItsFolderAsClientsDo(t *testing.T) {
	t.Parallel()
	dir := cluster.MustInit(t, "--users", "ann")
	for _, file := range []string{"client.yaml", "clients/ann.yaml"} {
		cmd := cluster.Command(t, "creds", "list")
		cmd.Env = append(cmd.Env, "WEFT_CONFIG="+filepath.Join(dir, file))
		for _, got := range []cluster.Result{cluster.Run(t, cmd), cluster.RunWeft(t, "creds", "list", "--config", filepath.Join(dir, file))} {
			if !strings.Contains(got.Stdout, filepath.Join(dir, "clients", "ann.yaml")) {
				t.Errorf("with %s: %+v", file, got)
			}
		}
	}
	expect.Result(t, cluster.RunWeft(t, "creds", "list", "--config", testfile.HandOver(t, dir+"/clients/ann.yaml")), 1, "is not a folder", "--dir")
}

func TestAMachineJoinsWithOneFileAndIsLostWhenRevoked(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: "timeouts: {node_expiry: 2s}"})
	file := testfile.HandOver(t, cluster.MustCreds(t, c.Dir, "add", "node", "z.example"))
	expect.Result(t, cluster.RunWeft(t, "serve", "nodemanager", "--config", file, "--name", "y"), 2, "give each node its own")
	cluster.ServeAlone(t, nil, "nodemanager", "--config", file, "--resource", "gpu=1", "--monitor-port", "0")
	cluster.Eventually(t, "the node to join", func() bool { return strings.Contains(c.MustRun("node", "list"), "z.example") })
	if got := c.MustRun("run", "--resource", "gpu=1", "--", "sh", "-c", "echo $WEFT_NODE"); got != "z.example\n" {
		t.Errorf("the task ran on %q", got)
	}
	cluster.MustCreds(t, c.Dir, "revoke", "node", "z.example")
	cluster.Eventually(t, "the node to be lost", func() bool { return strings.Contains(c.MustRun("node", "list"), "LOST") })
	expect.Result(t, cluster.RunWeft(t, "serve", "nodemanager", "--config", testfile.HandOver(t, file)), 1, "revoked")
}

func TestChangesAtOnceAreAllKept(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	cluster.MustCreds(t, c.Dir, "add", "user", "old0", "old1")
	old := []string{testfile.HandOver(t, c.User("old0").Creds), testfile.HandOver(t, c.User("old1").Creds)}
	lines := []string{"revoke user old0", "revoke user old1"}
	for i := range 6 {
		lines = append(lines, fmt.Sprintf("add user u%d --groups g%d", i, i))
	}
	var running []*exec.Cmd
	for _, line := range lines {
		cmd := cluster.Command(t, append([]string{"creds", "--dir", c.Dir}, strings.Fields(line)...)...)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		running = append(running, cmd)
	}
	for _, cmd := range running {
		if err := cmd.Wait(); err != nil {
			t.Errorf("%s: %v", cmd, err)
		}
	}
	var listed, revoked []struct {
		Name   string
		Groups []string
	}
	err := errors.Join(json.Unmarshal([]byte(cluster.MustCreds(t, c.Dir, "list", "--json")), &listed),
		json.Unmarshal([]byte(cluster.MustCreds(t, c.Dir, "list", "--revoked", "--json")), &revoked))
	if got := fmt.Sprint(listed); err != nil || len(revoked) != 2 || !strings.HasSuffix(got, "{node0 []} {u0 [g0]} {u1 [g1]} {u2 [g2]} {u3 [g3]} {u4 [g4]} {u5 [g5]}]") {
		t.Errorf("got %s, and revoked %v: %v", got, revoked, err)
	}
	for _, creds := range old {
		wantShutOut(t, c.URL, creds)
	}
}

func TestABadCredsCommandChangesNothing(t *testing.T) {
	t.Parallel()
	dir := cluster.MustInit(t, "--users", "ann")
	before := testfile.Text(t, dir, "roster.json")
	for _, tc := range []struct {
		line   string
		status int
		want   string
	}{
		{"add user aaron ann", 1, "has credentials already"},
		{"add robot x", 2, "not one of user, admin, auditor and node"},
		{"add node x --groups a", 2, "only users and admins"},
		{"add user \x1b[2J", 2, "cannot be printed"},
		{"add user x --groups a,,b", 2, "a name is empty"},
		{"add user " + strings.Repeat("é", 41), 2, "too long"},
		{"revoke user ann nobody", 1, `no user "nobody"`},
		{"revoke node ann", 1, `no node "ann"`},
		{"set nobody --admin", 1, `no user "nobody"`},
		{"set ann", 2, "give --admin or --groups"},
		{"renew", 1, "does not use TLS"},
		{"rotate user ann nobody", 1, `no user "nobody"`},
		{"rotate user", 2, "say which user"},
		{"rotate robot", 2, "services, authority and routes"},
		{"rotate services ann", 2, "takes no name"},
		{"rotate services", 1, "connect to NATS"},
		{"rotate services --switch", 2, "only the authority"},
		{"rotate services --force", 2, "goes with"},
		{"rotate user ann --finish --now", 2, "--finish and --now cannot be given together"},
		{"rotate authority", 1, "does not use TLS"},
		{"rotate routes", 1, "no routes"},
		{"add node x --keep-data", 2, "only users and admins"},
		{"confirm --new-keys", 1, "no credentials are held"},
		{"list --config x", 2, "--dir"},
	} {
		expect.Result(t, cluster.RunCreds(t, dir, strings.Fields(tc.line)...), tc.status, tc.want)
	}
	if testfile.Text(t, dir, "roster.json") != before {
		t.Error("the roster changed")
	}
	expect.Result(t, cluster.RunCreds(t, filepath.Join(dir, "typo"), "add", "user", "x"), 1, "is not a folder that `weft init`")
}
