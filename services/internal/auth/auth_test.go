package auth_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/weftrm/weft/services/internal/auth"
	"github.com/weftrm/weft/services/internal/clusterdir"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// cluster is a server with a cluster's accounts, and no services.
type cluster struct {
	auth.Folder
	t   *testing.T
	url string
}

func start(t *testing.T, features map[string]bool) cluster {
	t.Helper()
	dir := clusterdir.Dir(t.TempDir())
	must(t, dir.Create(clusterdir.Plan{Admin: "ann", Users: []ids.User{"first.last", "*"}, Nodes: []ids.Node{"n1"}}))
	options, err := server.ProcessConfigFile(dir.NATSConfig())
	must(t, err)
	options.NoSigs, options.FeatureFlags = true, features
	srv, err := server.NewServer(options)
	must(t, err)
	srv.Start()
	t.Cleanup(func() { srv.Shutdown(); srv.WaitForShutdown() })
	return cluster{dir.Credentials(), t, srv.ClientURL()}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c cluster) connect(identity nats.Option) *nats.Conn {
	c.t.Helper()
	conn, err := nats.Connect(c.url, identity, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must(c.t, err)
	c.t.Cleanup(conn.Close)
	return conn
}

func (c cluster) jetStream(creds string) jetstream.JetStream {
	c.t.Helper()
	js, err := jetstream.New(c.connect(nats.UserCredentials(creds)))
	must(c.t, err)
	return js
}

// allowed tries "pub SUBJECT" or "sub SUBJECT" on a new connection.
func (c cluster) allowed(identity nats.Option, action string) bool {
	c.t.Helper()
	conn := c.connect(identity)
	defer conn.Close()
	if verb, subject, _ := strings.Cut(action, " "); verb == "pub" {
		must(c.t, conn.Publish(subject, nil))
	} else {
		_, err := conn.SubscribeSync(subject)
		must(c.t, err)
	}
	must(c.t, conn.Flush()) // a refusal comes before the answer to this
	return !errors.Is(conn.LastError(), nats.ErrPermissionViolation)
}

func TestEachCallerHasOnlyItsOwnSubjects(t *testing.T) {
	c := start(t, nil)
	issuer, err := c.MasterIssuer()
	must(t, err)
	key, err := nkeys.CreateUser()
	must(t, err)
	public, err := key.PublicKey()
	must(t, err)
	token, err := issuer.Issue(ids.Attempt{App: ids.App{Cluster: 7, Number: 1}, Number: 1}, public)
	must(t, err)

	callers := map[string]nats.Option{
		"ann":        nats.UserCredentials(c.User("ann")),
		"first.last": nats.UserCredentials(c.User("first.last")),
		"star":       nats.UserCredentials(c.User("*")),
		"n1":         nats.UserCredentials(c.Node("n1")),
		"auditor":    nats.UserCredentials(c.Auditor("auditor")),
		"master":     nats.UserJWT(func() (string, error) { return token, nil }, key.Sign),
	}
	for _, service := range []auth.Service{auth.Scheduler, auth.ResourceTracker, auth.AppMaster, auth.HistoryWriter, auth.ClientAPI} {
		callers[string(service)] = nats.UserCredentials(c.Service(service, auth.Edge))
	}
	// The auditor's inboxes have the same names as others, but are in an account of their own.
	for action, who := range map[string]string{ //nolint:gosec // "credentials" is the name of an operation
		"pub weft.v1.client.ann.submit":                    "ann",
		"pub weft.v1.client.first=2Elast.submit":           "first.last",
		"pub weft.v1.client.=2A.submit":                    "star",
		"pub weft.v1.client.n1.submit":                     "",
		"pub weft.v1.node.n1.report":                       "n1",
		"pub weft.v1.node.ann.report":                      "",
		"pub weft.v1.am.appattempt_7_0001_000001.allocate": "master",
		"pub weft.v1.am.appattempt_7_0001_000002.allocate": "",
		"pub weft.commands":                                "",
		"pub _INBOX.client.ann.1":                          "scheduler appmaster historywriter clientapi",
		"pub _INBOX.node.n1.push":                          "resourcetracker appmaster clientapi",
		"pub _INBOX.am.appattempt_7_0001_000001.1":         "appmaster",
		"pub $JS.API.STREAM.INFO.WEFT_HISTORY":             "auditor",
		"pub $JS.API.STREAM.PURGE.WEFT_HISTORY":            "",
		"pub $JS.API.STREAM.UPDATE.WEFT_HISTORY":           "",
		"pub $JS.API.STREAM.DELETE.WEFT_HISTORY":           "",
		"pub $JS.API.STREAM.MSG.DELETE.WEFT_HISTORY":       "",
		"pub $JS.API.STREAM.CREATE.OTHER":                  "",
		"pub weft.mirror.api.CONSUMER.CREATE.WEFT_HISTORY": "",
		"pub weft.mirror.deliver.M.1":                      "",
		"sub weft.mirror.deliver.>":                        "",
		"sub >":                                            "",
		"sub _INBOX.>":                                     "auditor",
		"sub _INBOX.client.ann.>":                          "ann auditor",
		"sub _INBOX.node.n1.push":                          "n1 auditor",
		"sub _INBOX.am.appattempt_7_0001_000001.1":         "master auditor",
		"sub weft.v1.client.*.submit":                      "clientapi",
		"sub weft.v1.client.*.app-why":                     "clientapi scheduler",
		"sub weft.v1.client.*.history-read":                "clientapi historywriter",
		"sub weft.v1.client.*.credentials":                 "clientapi appmaster",
		"sub weft.v1.node.*.credentials":                   "appmaster",
		"sub weft.v1.node.*.heartbeat":                     "resourcetracker",
		"sub weft.v1.node.*.log-put":                       "clientapi",
		"sub weft.v1.am.*.allocate":                        "appmaster",
	} {
		for name, identity := range callers {
			if got, want := c.allowed(identity, action), slices.Contains(strings.Fields(who), name); got != want {
				t.Errorf("%s: %s: allowed is %t, want %t", name, action, got, want)
			}
		}
	}
}

func TestIssueRefusesWhatIsNotAPublicUserKey(t *testing.T) {
	issuer, err := start(t, nil).MasterIssuer()
	must(t, err)
	key, err := nkeys.CreateUser()
	must(t, err)
	seed, err := key.Seed()
	must(t, err)
	for _, text := range []string{"", "U", string(seed)} {
		if _, err := issuer.Issue(ids.Attempt{}, text); !errors.Is(err, apierr.Invalid) || strings.Contains(err.Error(), string(seed)) {
			t.Errorf("%.3q: got %v", text, err)
		}
	}
}

// The origin sends 2 MiB and then waits for the mirror to answer its flow control, so 12 MiB needs many answers.
func TestTheMirrorFollowsTheHistoryThroughFlowControl(t *testing.T) {
	for name, features := range map[string]map[string]bool{"v1": nil, "v2": {server.FeatureFlagJsAckFormatV2: true}} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			c := start(t, features)
			core := c.jetStream(c.Service(auth.HistoryWriter, auth.Core))
			_, err := core.CreateStream(ctx, jetstream.StreamConfig{Name: "WEFT_HISTORY", Subjects: []string{"weft.history.>"}})
			must(t, err)
			const records = 96
			for range records {
				_, err := core.Publish(ctx, "weft.history.a.container.start", make([]byte, 128<<10))
				must(t, err)
			}
			_, err = c.jetStream(c.Service(auth.HistoryWriter, auth.Audit)).CreateStream(ctx, jetstream.StreamConfig{
				Name: "WEFT_HISTORY", PersistMode: jetstream.AsyncPersistMode,
				Mirror: &jetstream.StreamSource{Name: "WEFT_HISTORY", External: &jetstream.ExternalStream{
					APIPrefix: auth.MirrorAPIPrefix, DeliverPrefix: auth.MirrorDeliverPrefix,
				}},
			})
			must(t, err)
			consumer, err := c.jetStream(c.Auditor("auditor")).OrderedConsumer(ctx, "WEFT_HISTORY", jetstream.OrderedConsumerConfig{})
			must(t, err)
			messages, err := consumer.Messages()
			must(t, err)
			defer messages.Stop()
			for i := range records {
				if _, err := messages.Next(jetstream.NextContext(ctx)); err != nil {
					t.Fatalf("record %d: %v", i, err)
				}
			}
		})
	}
}
