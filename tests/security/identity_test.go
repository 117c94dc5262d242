package security

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// wantDenied does something on a new connection, and checks that NATS itself refuses it.
func wantDenied(t *testing.T, c *cluster.Cluster, creds, what string, try func(*nats.Conn) error) {
	t.Helper()
	conn := c.Connect(creds)
	defer conn.Close()
	// A refusal comes before the answer to the flush.
	if err := errors.Join(try(conn), conn.Flush(), conn.LastError()); !errors.Is(err, nats.ErrPermissionViolation) {
		t.Errorf("%s could %s: %v", filepath.Base(creds), what, err)
	}
}

func wantNoPublish(t *testing.T, c *cluster.Cluster, creds, subject, body string) {
	t.Helper()
	wantDenied(t, c, creds, "publish to "+subject, func(conn *nats.Conn) error { return conn.Publish(subject, []byte(body)) })
}

func wantNoSubscribe(t *testing.T, c *cluster.Cluster, creds, subject string) {
	t.Helper()
	wantDenied(t, c, creds, "subscribe to "+subject, func(conn *nats.Conn) error {
		_, err := conn.SubscribeSync(subject)
		return err
	})
}

func newUserKey(t *testing.T) (nkeys.KeyPair, string) {
	t.Helper()
	key, err := nkeys.CreateUser()
	if err != nil {
		t.Fatal(err)
	}
	public, err := key.PublicKey()
	if err != nil {
		t.Fatal(err)
	}
	return key, public
}

func credentialsBody(t *testing.T, attempt ids.Attempt) string {
	t.Helper()
	_, public := newUserKey(t)
	return fmt.Sprintf(`{"attempt_id": "%s", "public_key": "%s"}`, attempt, public)
}

func TestNobodyConnectsWithoutTheClustersCredentials(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]cluster.Options{"embedded": {Dev: true}, "stock": {}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cluster.Start(t, o)
			other := t.TempDir()
			c.MustRun("init", "--dir", other, "--users", "ann")
			creds, err := os.ReadFile(c.Admin().Creds)
			if err != nil {
				t.Fatal(err)
			}
			wrongKey, _ := newUserKey(t)
			for name, options := range map[string][]nats.Option{
				"nothing":                       nil,
				"a password":                    {nats.UserInfo("weft", "weft")},
				"another cluster's credentials": {nats.UserCredentials(filepath.Join(other, "credentials", "users", "ann.creds"))},
				"a JWT without its key":         {nats.UserJWT(func() (string, error) { return jwt.ParseDecoratedJWT(creds) }, wrongKey.Sign)},
			} {
				conn, err := nats.Connect(c.URL, append(options, nats.Timeout(cluster.Patience))...)
				conn.Close()
				if !errors.Is(err, nats.ErrAuthorization) {
					t.Errorf("with %s: got %v", name, err)
				}
			}
		})
	}
}

func TestAMasterActsOnlyForItsAttempt(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	admin, mine, theirs := c.Admin(), c.Unmanaged(), c.Unmanaged()
	expect.Accepted(t, mine.Caller, "register", "{}")
	expect.Accepted(t, theirs.Caller, "register", "{}")
	var granted weftv1.AllocateReply
	err := theirs.Call("allocate", &weftv1.AllocateRequest{WaitMs: 30_000, Asks: []*weftv1.Ask{{Id: 1, Count: 1}}}, &granted)
	if err != nil || len(granted.GetUpdates()) != 1 {
		t.Fatalf("got %v, %v", &granted, err)
	}
	container := granted.GetUpdates()[0].GetGranted().GetId()

	wantNoPublish(t, c, mine.Creds, theirs.Prefix+"finish", `{"final_status": "FAILED"}`)
	wantNoPublish(t, c, mine.Creds, theirs.Prefix+"allocate", `{"releases": ["`+container+`"]}`)
	wantNoPublish(t, c, mine.Creds, "weft.v1.am."+ids.Attempt{App: mine.App, Number: 2}.String()+".register", "{}")
	wantNoPublish(t, c, mine.Creds, admin.Prefix+"app-kill", `{"application_id": "`+theirs.App.String()+`"}`)
	wantNoPublish(t, c, mine.Creds, theirs.Inbox+".1", "{}")
	wantNoSubscribe(t, c, mine.Creds, theirs.Inbox+".>")
	wantNoSubscribe(t, c, mine.Creds, "weft.v1.am.*.allocate")
	for _, body := range []string{
		`{"releases": ["` + container + `"]}`,
		`{"launches": [{"container_id": "` + container + `", "launch": {"command": ["true"]}}]}`,
	} {
		if err := expect.Send(t, mine.Caller, "allocate", body); err == nil || !strings.Contains(err.Error(), container) {
			t.Errorf("%s: got %v", body, err)
		}
	}
	if app := cluster.ShowApp(t, admin, theirs.App); app.GetState() != weftv1.AppState_RUNNING || app.GetRunning() != 1 {
		t.Errorf("the other application is now %v", app)
	}
}

func TestAUserActsOnlyAsThatUser(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann.lee", "bo"}})
	ann, bo := c.User("ann.lee"), c.User("bo")
	anns := c.UnmanagedAs(ann)
	kill := `{"application_id": "` + anns.App.String() + `"}`

	wantNoPublish(t, c, bo.Creds, ann.Prefix+"app-kill", kill)
	wantNoPublish(t, c, bo.Creds, anns.Prefix+"register", "{}")
	wantNoPublish(t, c, bo.Creds, ann.Prefix+"submit", "{}")
	wantNoPublish(t, c, bo.Creds, "weft.v1.node.bo.register", "{}")
	wantNoPublish(t, c, bo.Creds, "weft.v1.node.node0.leave", "{}")
	wantNoPublish(t, c, bo.Creds, "_INBOX.node.node0.push", "")
	wantNoPublish(t, c, bo.Creds, "weft.commands", "")
	wantNoPublish(t, c, bo.Creds, "$JS.API.STREAM.NAMES", "")
	wantNoSubscribe(t, c, bo.Creds, ann.Inbox+".>")
	wantNoSubscribe(t, c, bo.Creds, "weft.v1.client.*.submit")
	expect.Refusal(t, bo, "app-kill", kill, apierr.Forbidden, "ann.lee")
	expect.Refusal(t, bo, "attempt-fail", `{"attempt_id": "`+anns.Attempt.String()+`"}`, apierr.Forbidden, "ann.lee")
	expect.Refusal(t, bo, "credentials", credentialsBody(t, anns.Attempt), apierr.Forbidden, "")
	if app := cluster.ShowApp(t, bo, anns.App); app.GetUser() != "ann.lee" || app.GetFinalStatus() != weftv1.FinalStatus_UNDEFINED {
		t.Errorf("the application is now %v", app)
	}

	job := strings.TrimSpace(c.MustRun("--config", c.UserConfig("ann.lee"), "run", "--detach", "--", "echo", "private"))
	c.MustRun("app", "wait", job)
	for _, config := range []string{c.UserConfig("ann.lee"), c.Config} {
		cluster.Eventually(t, "the output", func() bool { return strings.Contains(c.MustRun("--config", config, "logs", job), "private") })
	}
	if got := c.Run("--config", c.UserConfig("bo"), "logs", job); got.Status != 1 || strings.Contains(got.Stdout, "private") {
		t.Errorf("another user asked for the output, and got %+v", got)
	}
	expect.Accepted(t, c.Admin(), "app-kill", kill)
}

func TestOnlyItsNodeAndItsUserGetAMastersCredentials(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	admin := c.Admin()
	attempt := cluster.StartSleepingMaster(t, admin)
	holder := cluster.ShowApp(t, admin, attempt.App).GetAttempts()[0].GetNode()
	for _, name := range c.Nodes {
		node := c.Node(name)
		if name == holder {
			expect.Accepted(t, node, "credentials", credentialsBody(t, attempt))
			continue
		}
		expect.Refusal(t, node, "credentials", credentialsBody(t, attempt), apierr.Forbidden, "")
		wantNoPublish(t, c, node.Creds, "weft.v1.node."+holder+".credentials", credentialsBody(t, attempt))
		wantNoSubscribe(t, c, node.Creds, "_INBOX.node."+holder+".push")
	}
	expect.Accepted(t, admin, "credentials", credentialsBody(t, attempt)) // it is the application's user
	expect.Refusal(t, c.Node(holder), "credentials", credentialsBody(t, c.Unmanaged().Attempt), apierr.Forbidden, "")
}

// NATS checks no permission on a reply subject, so a service that trusted one would write where its
// caller may not: to a node's orders, say.
func TestAForgedReplySubjectGetsNothing(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"bo", "bob"}})
	bo, bob, node, master := c.User("bo"), c.User("bob"), c.Node("node0"), c.Unmanaged()
	for _, tc := range []struct {
		from, to    *cluster.Caller
		op, service string
	}{
		{bo, bob, "node-list", cluster.ClientAPI}, // one prefix starts with the other
		{bo, node, "app-list", cluster.ClientAPI},
		{bo, bob, "history-read", cluster.HistoryWriter},
		{bo, master.Caller, "credentials", cluster.AppMaster},
		{master.Caller, node, "register", cluster.AppMaster},
		{node, bob, "file-get", cluster.ClientAPI},
		{node, master.Caller, "sync", cluster.ResourceTracker},
		{bo, node, "app-why", cluster.Scheduler},
	} {
		inbox, err := tc.to.SubscribeSync(tc.to.Inbox + ".forged")
		if err := errors.Join(err, tc.to.Flush(), tc.from.PublishRequest(tc.from.Prefix+tc.op, inbox.Subject, []byte("{}"))); err != nil {
			t.Fatal(err)
		}
		cluster.Eventually(t, tc.service+" to log the dropped "+tc.op, func() bool { return strings.Contains(c.Log(tc.service), tc.from.Prefix+tc.op) })
		_ = expect.Send(t, tc.from, tc.op, "{}") // an honest request still gets its reply, and any forged one would be before it
		if err := tc.to.Flush(); err != nil {
			t.Fatal(err)
		}
		if n, _, err := inbox.Pending(); n > 0 || err != nil {
			t.Errorf("%s: %d replies reached %s: %v", tc.op, n, inbox.Subject, err)
		}
	}
}

func TestAnAuditorReadsTheHistoryAndCannotChangeIt(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	expect.Working(t, c)
	const records = 6 // a start and a finish for the application, its attempt and its task
	auditor := c.Auditor()
	mirror := func() jetstream.StreamState {
		stream, err := auditor.Stream(t.Context(), "WEFT_HISTORY")
		if err != nil {
			t.Fatal(err)
		}
		return stream.CachedInfo().State
	}
	cluster.Eventually(t, "the mirror to have every record", func() bool { return mirror().Msgs == records })

	cli := func(line string) cluster.Result {
		args := append([]string{"--server", c.URL, "--creds", c.AuditorCreds()}, strings.Fields(line)...)
		return cluster.Run(t, cluster.Program(t, cluster.NATSCLI(t), args...))
	}
	for _, tc := range []struct{ line, want string }{
		{"stream ls --names", "WEFT_HISTORY\n"},
		{"stream info WEFT_HISTORY --json", `"messages": 6`},
		{"stream get WEFT_HISTORY 1", "ApplicationStartData"},
		{"stream get WEFT_HISTORY --last-for weft.history.*.container.finish", "ContainerFinishData"},
		{"sub --stream WEFT_HISTORY --all --count 6 --headers-only", "ApplicationFinishData"},
		{"consumer add WEFT_HISTORY audit --pull --defaults", "audit"},
		{"consumer next WEFT_HISTORY audit --count 6", ".application.finish"},
		{"consumer rm WEFT_HISTORY audit --force", ""},
	} {
		if got := cli(tc.line); got.Status != 0 || !strings.Contains(got.Stdout+got.Stderr, tc.want) {
			t.Errorf("nats %s: got %+v, want %q", tc.line, got, tc.want)
		}
	}

	if got := cli("pub weft.history.application_1_0001.application.start forged"); got.Status == 0 || !strings.Contains(got.Stderr, "Permissions Violation") {
		t.Errorf("nats pub: got %+v", got)
	}
	for _, call := range []string{"PURGE", "DELETE", "UPDATE", "MSG.DELETE"} {
		subject := "$JS.API.STREAM." + call + ".WEFT_HISTORY"
		wantNoPublish(t, c, c.AuditorCreds(), subject, "")
		wantDenied(t, c, c.AuditorCreds(), "have a reply sent to "+subject, func(conn *nats.Conn) error {
			return conn.PublishRequest("$JS.API.STREAM.INFO.WEFT_HISTORY", subject, nil)
		})
	}
	wantNoPublish(t, c, c.AuditorCreds(), "$JS.API.STREAM.INFO.WEFT_EVENTS", "")
	if state := mirror(); state.Msgs != records || state.LastSeq != records {
		t.Errorf("the mirror is now %+v", state)
	}
}
