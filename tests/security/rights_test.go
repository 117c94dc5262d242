package security

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// A role's name is that of a caller, or a service's with its account. One that starts with core/ is in CORE.
const (
	coreRoles = "core/scheduler core/resourcetracker core/appmaster core/historywriter core/clientapi"
	auditRole = "audit/historywriter"
)

// edgeRights lists who in EDGE may do each thing. Nobody else there may. APP is the master's attempt.
var edgeRights = map[string]string{ //nolint:gosec // "credentials" is the name of an operation
	"pub weft.v1.client.boss.queue-apply":   "admin",
	"pub weft.v1.client.ann.submit":         "user",
	"pub weft.v1.client.first=2Elast.kill":  "other",
	"pub weft.v1.client.=2A.submit":         "star",
	"pub weft.v1.client.node0.submit":       "",
	"pub weft.v1.node.node0.register":       "node",
	"pub weft.v1.node.node1.register":       "",
	"pub weft.v1.node.ann.register":         "",
	"pub weft.v1.am.APP.allocate":           "master",
	"pub weft.v1.am.APP2.allocate":          "",
	"pub _INBOX.client.ann.1":               "scheduler appmaster historywriter clientapi web",
	"pub _INBOX.node.node0.push":            "resourcetracker appmaster clientapi",
	"pub _INBOX.am.APP.1":                   "appmaster",
	"pub $SYS.REQ.CLAIMS.UPDATE":            "",
	"pub $JS.API.STREAM.NAMES":              "",
	"sub >":                                 "",
	"sub $SYS.>":                            "",
	"sub _INBOX.>":                          "",
	"sub _INBOX.client.*.>":                 "",
	"sub _INBOX.client.boss.>":              "admin",
	"sub _INBOX.client.ann.>":               "user",
	"sub _INBOX.node.node0.push":            "node",
	"sub _INBOX.node.node1.push":            "",
	"sub _INBOX.am.APP.1":                   "master",
	"sub _INBOX.am.APP2.1":                  "",
	"sub weft.v1.client.*.submit":           "clientapi",
	"sub weft.v1.client.*.app-why":          "clientapi scheduler",
	"sub weft.v1.client.*.history-read":     "clientapi historywriter",
	"sub weft.v1.client.*.web-token":        "clientapi web",
	"sub weft.v1.client.*.credentials":      "clientapi appmaster",
	"sub weft.v1.node.*.credentials":        "appmaster",
	"sub weft.v1.node.*.register":           "resourcetracker",
	"sub weft.v1.node.*.heartbeat":          "resourcetracker",
	"sub weft.v1.node.*.sync":               "resourcetracker",
	"sub weft.v1.node.*.report":             "resourcetracker",
	"sub weft.v1.node.*.leave":              "resourcetracker",
	"sub weft.v1.node.*.file-get":           "clientapi",
	"sub weft.v1.node.*.log-put":            "clientapi",
	"sub weft.v1.am.*.register":             "appmaster",
	"sub weft.v1.am.*.allocate":             "appmaster",
	"sub weft.v1.am.*.finish":               "appmaster",
	"sub weft.mirror.deliver.>":             "",
	"pub weft.mirror.deliver.M.1":           "",
	"pub weft.mirror.api.CONSUMER.CREATE.X": "",
}

// streamWriters lists who may publish to each stream. A stream that is not here fails the test.
var streamWriters = map[string]string{
	"WEFT_COMMANDS":         "core/resourcetracker core/appmaster core/clientapi core/scheduler",
	"WEFT_EVENTS":           "core/scheduler",
	"KV_WEFT_CONTAINER_IDS": "core/scheduler",
	"KV_WEFT_LEASES":        "core/resourcetracker core/appmaster core/historywriter core/scheduler",
	"WEFT_HISTORY":          "core/historywriter",
	"WEFT_SNAPSHOTS":        "core/historywriter",
	"WEFT_CATALOG":          "core/clientapi",
	"WEFT_BLOBS":            "core/clientapi",
	"WEFT_SIZES":            coreRoles, // it has room for no message
	"KV_WEFT_ROLES":         "core/clientapi",
}

func connectEveryRole(t *testing.T) (*cluster.Cluster, expect.EveryRole, *cluster.Master) {
	c := cluster.Start(t, cluster.Options{Nodes: 2, Users: []string{"ann", "first.last", "*"}})
	cluster.MustCreds(t, c.Dir, "add", "admin", "boss")
	master := c.Unmanaged()
	creds := map[string]string{
		"admin": c.User("boss").Creds, "user": c.User("ann").Creds, "other": c.User("first.last").Creds, "star": c.User("*").Creds,
		"master": master.Creds, "node": c.Node("node0").Creds,
		"auditor": c.AuditorCreds(), auditRole: c.ServiceCreds(cluster.HistoryWriter, "audit"), cluster.Web: c.ServiceCreds(cluster.Web, "edge"),
	}
	for _, service := range cluster.Services {
		creds[service], creds["core/"+service] = c.ServiceCreds(service, "edge"), c.ServiceCreds(service, "core")
	}
	cluster.Eventually(t, "the mirror", func() bool { _, err := c.Auditor().Stream(t.Context(), "WEFT_HISTORY"); return err == nil })
	c.Stop(c.Nodes...)
	c.Stop(cluster.Services...)
	all := expect.EveryRole{T: t, Conns: map[string]*nats.Conn{}}
	for role, file := range creds {
		all.Conns[role] = c.Connect(file)
	}
	return c, all, master
}

func TestEveryRoleAgainstEverySubjectAndStream(t *testing.T) {
	t.Parallel()
	c, all, master := connectEveryRole(t)
	if conn, err := nats.Connect(c.URL, nats.Timeout(cluster.Patience)); !errors.Is(err, nats.ErrAuthorization) {
		conn.Close()
		t.Errorf("with no credentials: %v", err)
	}

	// The services' other credentials may use these subjects, but in accounts where they mean nothing: see below.
	attempts := strings.NewReplacer("APP2", master.Attempt.String()+"0", "APP", master.Attempt.String())
	for action, who := range edgeRights {
		if strings.HasPrefix(action, "sub _INBOX.") || action == "pub $JS.API.STREAM.NAMES" {
			who += " auditor" // in its own account
		}
		all.Want(attempts.Replace(action), who, coreRoles+" "+auditRole)
	}

	streams := c.Core().ListStreams(t.Context())
	seen := 0
	for stream := range streams.Info() {
		name := stream.Config.Name
		if seen++; streamWriters[name] == "" {
			t.Errorf("%s is not in the table", name)
		}
		for _, subject := range stream.Config.Subjects {
			all.Want("pub "+strings.NewReplacer("*", "x", ">", "x").Replace(subject), streamWriters[name], auditRole)
			all.Want("sub "+subject, coreRoles, auditRole)
		}
		readers := coreRoles
		if name == "WEFT_HISTORY" {
			readers += " auditor" // of the mirror
		}
		for _, call := range []string{"STREAM.INFO", "STREAM.MSG.GET", "DIRECT.GET", "CONSUMER.CREATE"} {
			all.Want("pub $JS.API."+call+"."+name, readers, auditRole)
		}
		for _, call := range []string{"CREATE", "UPDATE", "PURGE", "DELETE", "MSG.DELETE", "SNAPSHOT", "RESTORE"} {
			all.Want("pub $JS.API.STREAM."+call+"."+name, "", coreRoles+" "+auditRole)
		}
	}
	if streams.Err() != nil || seen != len(streamWriters) {
		t.Errorf("found %d streams of %d: %v", seen, len(streamWriters), streams.Err())
	}
	wantAccountsApart(t, all)
}

// wantAccountsApart has those with wide rights in CORE and AUDIT try to reach outside them.
func wantAccountsApart(t *testing.T, all expect.EveryRole) {
	t.Helper()
	for _, role := range append(strings.Fields(coreRoles), auditRole) {
		for _, subject := range []string{"weft.v1.client.boss.submit", "weft.v1.node.node0.leave", "$SYS.REQ.CLAIMS.LIST"} {
			// The table has left subscribers to the first two in EDGE, and the servers hear the last in SYS.
			if _, err := all.Conns[role].Request(subject, nil, cluster.Patience); !errors.Is(err, nats.ErrNoResponders) {
				t.Errorf("%s reached %s: %v", role, subject, err)
			}
		}
	}
	if _, err := all.Conns[auditRole].Request("weft.history.x", nil, cluster.Patience); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("%s reached the history itself: %v", auditRole, err)
	}
}

// JetStream sends where it is asked to, with no check of the asker's rights.
func TestAnAuditorCannotSendJetStreamAfterItsOwnAPI(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	expect.Working(t, c)
	conn, js := c.Connect(c.AuditorCreds()), c.Auditor()
	cluster.Eventually(t, "the mirror", func() bool { return cluster.Held(t, js, "WEFT_HISTORY").Msgs == 6 })
	mirror, err := js.Stream(t.Context(), "WEFT_HISTORY")
	if err != nil {
		t.Fatal(err)
	}
	created := mirror.CachedInfo().Created
	for _, target := range []string{
		"$JS.API.STREAM.PURGE.WEFT_HISTORY", "$JS.API.STREAM.DELETE.WEFT_HISTORY", "weft.history.a.application.start", "weft.mirror.deliver.M.1",
	} {
		// Each may be refused, or may go nowhere.
		_, _ = js.CreatePushConsumer(t.Context(), "WEFT_HISTORY", jetstream.ConsumerConfig{DeliverSubject: target, HeadersOnly: true})
		err := errors.Join(conn.PublishRequest("$JS.API.STREAM.INFO.WEFT_HISTORY", target, nil),
			conn.PublishRequest("$JS.API.DIRECT.GET.WEFT_HISTORY", target, []byte(`{"seq": 1}`)), conn.Flush())
		if err != nil {
			t.Fatal(err)
		}
	}
	expect.Working(t, c)
	cluster.Eventually(t, "the mirror to follow", func() bool { return cluster.Held(t, js, "WEFT_HISTORY").LastSeq >= 12 })
	info, err := mirror.Info(t.Context())
	if err != nil || info.State.Msgs != 12 || !info.Created.Equal(created) || cluster.Held(t, c.Core(), "WEFT_HISTORY").Msgs != 12 {
		t.Errorf("the mirror is now %+v: %v", info, err)
	}
}

func TestAServicesFolderHoldsOnlyItsOwnKeys(t *testing.T) {
	t.Parallel()
	dir := cluster.MustInit(t, "--tls")
	for service, want := range map[string]string{
		cluster.Scheduler:       "ca.pem core.creds edge.creds",
		cluster.ResourceTracker: "ca.pem core.creds edge.creds",
		cluster.AppMaster:       "ca.pem core.creds edge.creds master-key.json",
		cluster.HistoryWriter:   "audit.creds ca.pem core.creds edge.creds",
		cluster.ClientAPI:       "ca.pem core.creds edge.creds roles.json",
		cluster.Web:             "ca.pem edge.creds token-key.json",
	} {
		entries, err := os.ReadDir(dir + "/credentials/services/" + service)
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s has %s: %v", service, got, err)
		}
	}
}
