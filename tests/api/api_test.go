package api

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

const apiQueues = `queues:
  - {name: prod, min: 50%, queues: [{name: etl, weight: 3}, {name: adhoc, max: 50%}]}
  - {name: default}
`

// apiScene is a cluster in which ann has one application that succeeded, one that failed, and one that runs and waits.
type apiScene struct {
	*cluster.Cluster
	admin, ann, bo     webUser
	good, failed, live string
}

func TestTheHTTPAPI(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Web: true, Nodes: 2, Memory: "8G", VCores: "2.5", Users: []string{"ann", "b.o"}, Queues: apiQueues})
	s := apiScene{Cluster: c, admin: signInToWeb(t, c, c.Config)}
	s.ann, s.bo = webUser{c.SignIn(c.UserConfig("ann")), t, s.admin.api}, webUser{c.SignIn(c.UserConfig("b.o")), t, s.admin.api}
	s.admin.want("GET /api/v1/apps", http.StatusOK, `"applications":[]`)
	s.admin.want("GET /ws/v1/cluster/apps", http.StatusOK, `{"apps":{}}`)
	run := func(args ...string) string {
		return strings.TrimSpace(c.MustRun(append([]string{"--config", c.UserConfig("ann"), "run", "--detach"}, args...)...))
	}
	s.good = run("--name", "<b>good</b>", "--queue", "etl", "--", "echo", "hello")
	s.failed = run("--name", "fails", "--retries", "0", "--", "false")
	c.Run("app", "wait", s.good)
	c.Run("app", "wait", s.failed)
	s.live = run("--name", "live", "--queue", "etl", "-n", "5", "--", "sleep", "600")
	cluster.AwaitRunning(t, c, s.live, 4)

	s.checkReads()
	s.checkTasks()
	s.checkYARNCluster()
	s.checkYARNApps()
	s.checkBadRequests()
	s.checkOtherSites(t)
	s.checkSharesAndStorage()
	s.checkChanges()
	s.admin.wantAllDescribed()
	s.checkTokens(t)
	s.checkOutage(t)
}

func TestYARNsRoutesCountAMasterThatHasAContainer(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Web: true})
	u, id := signInToWeb(t, c, c.Config), cluster.StartSleepingMaster(t, c.Admin()).App.String()
	master := u.pick("/api/v1/apps/"+id, "live.attempts.*.master_container_id", "live.master_node")
	u.expect("1 "+master+":0", "/ws/v1/cluster/apps/"+id+"/appattempts", under("appAttempts.appAttempt.*.", "id containerId nodeId")...)
	u.expect("1 node0:0", "/ws/v1/cluster/apps/"+id, under("app.", "runningContainers amHostHttpAddress")...)
}

func (s apiScene) checkReads() {
	u := s.bo
	u.expect("b.o", "/api/v1/session", "user")
	u.expect("scheduler resourcetracker appmaster historywriter", "/api/v1/health", "services.*.name")
	u.expect(s.failed+" "+s.live, "/api/v1/apps?status=FAILED&status=UNDEFINED&user=An&partial=true&reverse=true", "applications.*.application.id")
	u.expect("RUNNING RUNNING", "/api/v1/nodes", "nodes.*.state")
	u.expect("root root.prod root.prod.etl root.prod.adhoc root.default", "/api/v1/queues", "queues.*.name")
	u.expect("live fails <b>good</b> RUNNING FINISHED FINISHED", "/api/v1/apps", "applications.*.application.name", "applications.*.live.state")
	u.expect(s.failed+" "+s.live, "/api/v1/apps?status=FAILED&status=UNDEFINED&user=ann&reverse=true", "applications.*.application.id")
	u.expect(s.good, "/api/v1/apps?queue=prod&name=GOOD&since=2020-01-01T00:00:00Z", "applications.*.live.id")
	u.expect(s.good, "/api/v1/apps?limit=2&page="+u.pick("/api/v1/apps?limit=2", "next_page"), "applications.*.live.id")
	u.expect("4 4 1", "/api/v1/apps/"+s.live, "live.running", "totals.running", "waits.*.pending")
	u.expect("1", "/api/v1/apps/"+s.failed+"/containers?failed=true", "containers.*.exit_status")
	u.expect("FINISHED 0", "/api/v1/apps/"+s.good+"/containers?sample=true", "attempts.*.state", "containers.*.exit_status")
	u.expect(s.live, "/api/v1/apps/"+s.live+"/containers?limit=1", "application.id")
	const onNode = "/api/v1/nodes/node0/containers"
	u.expect("ann ann ", onNode, "containers.*.user", "next_page")
	u.expect("ann ", onNode+"?page="+u.pick(onNode+"?limit=1", "next_page"), "containers.*.user", "next_page")
	u.expect("root.default root.prod.etl", "/api/v1/usage?by=group,user,queue", "usage.*.queue")
	from := time.Now().Add(-90 * time.Minute).UTC().Truncate(time.Minute)
	u.expect("ann", "/api/v1/usage?step_ms=3600000&by=user&queue=etl&from="+from.Format(time.RFC3339), "usage.*.user")
	u.expect("", "/api/v1/usage?app="+s.good+"&to="+from.Format(time.RFC3339), "usage.*.to")

	s.ann.expect(base64.StdEncoding.EncodeToString([]byte("hello\n")), "/api/v1/logs/"+s.good, "chunks.*.data")
	s.ann.expect("false", "/api/v1/logs/"+s.good+"?cursor="+s.ann.pick("/api/v1/logs/"+s.good, "cursor"), "chunks.*.data", "more")
	s.ann.expect("0", "/api/v1/logs/"+s.good+"?cursor=tail", "chunks.*.offset")
	u.want("GET /api/v1/logs/"+s.good, http.StatusForbidden, "FORBIDDEN")
}

func under(prefix, names string) (places []string) {
	for name := range strings.FieldsSeq(names) {
		places = append(places, prefix+name)
	}
	return places
}

func (s apiScene) checkYARNCluster() {
	u, id := s.bo, strings.Split(s.live, "_")[1]
	for _, path := range []string{"", "/", "/info"} {
		u.expect(id+" "+id+" STARTED ACTIVE", "/ws/v1/cluster"+path, under("clusterInfo.", "id startedOn state haState")...)
	}
	u.expect("3 0 1 2 0 0", "/ws/v1/cluster/metrics", under("clusterMetrics.apps", "Submitted Pending Running Completed Failed Killed")...)
	u.expect("16384 4096 12288 5 4 1 4 1 2 2 0", "/ws/v1/cluster/metrics", under("clusterMetrics.",
		"totalMB allocatedMB availableMB totalVirtualCores allocatedVirtualCores availableVirtualCores containersAllocated containersPending totalNodes activeNodes lostNodes")...)
	u.expect("16384 4096 4 4 true", "/ws/v1/cluster/metrics", under("clusterMetrics.", "totalClusterResourcesAcrossPartition.memory "+
		"totalUsedResourcesAcrossPartition.memory totalUsedResourcesAcrossPartition.vCores totalAllocatedContainersAcrossPartition crossPartitionMetricsAvailable")...)
	u.expect("1024 1", "/ws/v1/cluster/metrics", under("clusterMetrics.", "pendingMB pendingVirtualCores")...)

	const root, children = "scheduler.schedulerInfo.", "queues.queue.*."
	u.expect("capacityScheduler root 100 80", "/ws/v1/cluster/scheduler", under(root, "type queueName capacity usedCapacity")...)
	u.expect("prod default 50 50 160 0 1 0", "/ws/v1/cluster/scheduler", under(root+children, "queueName capacity usedCapacity numApplications")...)
	u.expect("75 25 37.5 12.5 4096 0", "/ws/v1/cluster/scheduler", under(root+children+children, "capacity absoluteCapacity resourcesUsed.memory")...)

	u.expect("RUNNING RUNNING", "/ws/v1/cluster/nodes?states=running,LOST", "nodes.node.*.state")
	u.expect("node1:0 node1 /default-rack 8192", "/ws/v1/cluster/nodes/node1:0", under("node.", "id nodeHostName rack totalResource.memory")...)
	u.want("GET /ws/v1/cluster/nodes?states=LOST", http.StatusOK, `{"nodes":{}}`)
}

func (s apiScene) checkYARNApps() {
	u, app := s.bo, "/ws/v1/cluster/apps/"+s.live
	started := u.pick(app, "app.startedTime")
	for query, want := range map[string]string{
		"": "live fails <b>good</b>", "limit=1&deSelects=resourceRequests": "live", "user=ann&name=fails": "fails", "user=an": "",
		"states=running,NEW&states=KILLED": "live", "state=FINISHED&finalStatus=SUCCEEDED": "<b>good</b>",
		"queue=etl": "live <b>good</b>", "queue=root.default": "fails", "queue=adhoc": "",
		"queue=prod": "live <b>good</b>", "queue=root.prod": "live <b>good</b>", "queue=root": "live fails <b>good</b>",
		"applicationTypes=BATCH,spark&limit=2": "live fails", "applicationTypes=spark": "", "applicationTags=none": "",
		"startedTimeBegin=" + started: "live", "startedTimeEnd=1": "", "finishedTimeBegin=1": "fails <b>good</b>",
	} {
		u.expect(want, "/ws/v1/cluster/apps?"+query, "apps.app.*.name")
	}
	fields := under("app.", "user queue state finalStatus progress allocatedMB runningContainers")
	u.expect("ann root.prod.etl RUNNING UNDEFINED 0 4096 4", app, fields...)
	u.expect("ann root.default FINISHED FAILED 100 -1 -1", "/ws/v1/cluster/apps/"+s.failed, fields...)
	u.expect(u.URL+"/apps/"+s.live, app, "app.trackingUrl")
	u.expect("RUNNING", app+"/state", "state")
	u.expect("1", app+"/appattempts", "appAttempts.appAttempt.*.id")
	if at := u.pick(app+"/appattempts", "appAttempts.appAttempt.*.startTime"); len(at) != len(started) || at < started {
		u.t.Errorf("the application started at %s, and its attempt at %s", started, at)
	}
	for _, path := range []string{"apps/x", "apps?states=DONE", "apps?finalStatus=x", "apps?limit=0", "apps?queue=x", "apps?startedTimeBegin=2&startedTimeEnd=1", "nodes?states=UP"} {
		u.want("GET /ws/v1/cluster/"+path, http.StatusBadRequest, `{"RemoteException":{"exception":"BadRequestException"`)
	}
	for _, path := range []string{"apps/application_1_0009", "apps/application_1_0009/state", "apps/application_1_0009/appattempts", "nodes/x:0", "x"} {
		u.want("GET /ws/v1/cluster/"+path, http.StatusNotFound, `"javaClassName":"org.apache.hadoop.yarn.webapp.NotFoundException"`)
	}
	s.admin.want("POST /ws/v1/cluster/apps {}", http.StatusMethodNotAllowed, "RemoteException")
	u.Token = ""
	u.want("GET /ws/v1/cluster/info", http.StatusUnauthorized, "RemoteException")
}

func (s apiScene) checkBadRequests() {
	for line, want := range map[string]struct {
		status int
		cause  string
	}{
		"GET /apps?limit=many":                           {400, `"field":"limit"`},
		"GET /apps?limit=1&limit=2":                      {400, "only once"},
		"GET /apps?since=yesterday":                      {400, `"field":"since"`},
		"GET /apps?order=size":                           {400, `"field":"order"`},
		"GET /apps?reverse=maybe":                        {400, "true or false"},
		"GET /apps?name=%zz":                             {400, "cannot be read"},
		"GET /apps?name=%ff":                             {400, "UTF-8"},
		"GET /apps/x":                                    {400, `"field":"id"`},
		"GET /apps/application_1_0009":                   {404, "application_1_0009"},
		"GET /nodes/a.b%20%3E":                           {404, "a.b"},
		"GET /nodes/absent/containers":                   {404, "absent"},
		"GET /logs/*":                                    {400, `"field":"id"`},
		"GET /usage?by=day":                              {400, `"field":"by"`},
		"GET /usage?step_ms=1":                           {400, `"field":"from"`},
		"GET /usage?step_ms=1&from=2020-01-01T00:00:00Z": {422, "2000 periods"},
		"GET /absent":                                    {404, "no route"},
		"GET /nodes/node0/drain":                         {405, "only POST"},
		"POST /apps {}":                                  {405, "only GET"},
		"POST /nodes/node0/drain {":                      {400, "not JSON"},
		`POST /nodes/node0/drain {"timeout_ms":1,"no_timeout":true}`: {400, `"field":"no_timeout"`},
		`POST /nodes/node0/drain {"timeout":1}`:                      {400, "unknown field"},
		`POST /nodes/node0/drain {"timeout_ms":"1"}`:                 {400, `"field":"timeout_ms"`},
		`POST /nodes/node0/drain {"timeout_ms":-1}`:                  {400, `"field":"timeout_ms"`},
		"POST /nodes/node0/drain " + numbered(5000, "%d"):            {413, "4096 bytes"},
	} {
		s.admin.want(strings.Replace(line, " /", " /api/v1/", 1), want.status, want.cause)
	}
	s.admin.expect("RUNNING", "/api/v1/nodes/node0", "state")
}

func (s apiScene) checkOtherSites(t *testing.T) {
	kill := "POST /api/v1/apps/" + s.live + "/kill"
	for _, tc := range []struct {
		line, header, value string
		status              int
	}{
		{kill, "Sec-Fetch-Site", "cross-site", 403},
		{kill, "Origin", "https://other.example", 403},
		{kill, "Host", "other.example", 403},
		{"GET /api/v1/nodes", "Sec-Fetch-Site", "same-site", 403},
		{"GET /ws/v1/cluster", "Origin", "https://other.example", 403},
		{"GET /", "Host", "other.example:8088", 403},
		{"GET /api/v1/nodes", "Sec-Fetch-Site", "same-origin", 200},
		{"GET /api/v1/nodes", "Host", "localhost:9", 200},            // through a tunnel
		{"GET /apps/" + s.live, "Sec-Fetch-Site", "cross-site", 200}, // a link that was shared
	} {
		got := s.admin.do(tc.line, tc.header, tc.value)
		if got.Status != tc.status || !strings.Contains(got.Header.Get("Content-Security-Policy"), "default-src 'self'") {
			t.Errorf("%+v: got %+v", tc, got)
		}
	}
	s.admin.expect("UNDEFINED", "/api/v1/apps/"+s.live, "live.final_status")
}

func (s apiScene) checkChanges() {
	app := "/api/v1/apps/" + s.live
	for _, line := range []string{app + "/kill", app + `/move {"queue":"default"}`, "/api/v1/nodes/node0/drain", "/api/v1/nodes/node0/resume"} {
		s.bo.want("POST "+line, http.StatusForbidden, "FORBIDDEN")
	}
	s.ann.want("POST "+app+`/move {"queue":"default"}`, http.StatusOK)
	s.ann.expect("root.default", app, "live.queue")
	s.ann.want("POST "+app+"/kill", http.StatusOK)
	s.ann.expect("KILLED KILLED", app, "live.state", "application.state")
	s.ann.expect("3 0 2 1", "/ws/v1/cluster/metrics", under("clusterMetrics.apps", "Submitted Running Completed Killed")...)

	s.admin.want(`POST /api/v1/nodes/node0/drain {"timeout_ms":60000,"reason":"a new fan"}`, http.StatusOK)
	s.admin.want("GET /api/v1/nodes/node0", http.StatusOK, ": a new fan")
	s.admin.expect("DECOMMISSIONED", "/api/v1/nodes/node0", "state")
	s.admin.want("GET /api/v1/nodes/node0/containers", http.StatusOK, `"containers":[]`)
	s.admin.expect("1 1 8192", "/ws/v1/cluster/metrics", under("clusterMetrics.", "activeNodes decommissionedNodes totalMB")...)
	s.admin.want("POST /api/v1/nodes/node0/resume", http.StatusOK)
	s.admin.expect("RUNNING", "/api/v1/nodes/node0", "state")
}

func (s apiScene) checkTokens(t *testing.T) {
	brief := webUser{s.SignIn(s.Config, "--lifetime", "1s"), t, s.admin.api}
	link := strings.TrimSpace(s.MustRun("ui"))
	for _, token := range []string{strings.TrimPrefix(link, brief.URL+"/#token="), strings.TrimSpace(s.MustRun("ui", "--token"))} {
		u := s.admin
		u.Token = token
		u.want("GET /api/v1/session", http.StatusOK)
	}
	if left := time.Until(s.admin.ExpiresAt); left < 11*time.Hour || left > 12*time.Hour+time.Second {
		t.Errorf("a token lasts %v", left)
	}

	ann := s.User("ann")
	own, err := jwt.ParseDecoratedJWT(testfile.Bytes(t, ann.Creds))
	if err != nil {
		t.Fatal(err)
	}
	for _, token := range []string{"nonsense", s.ann.Token[:len(s.ann.Token)-4], own} {
		u := s.ann
		u.Token = token
		u.want("GET /api/v1/session", http.StatusUnauthorized, "not one of this cluster's")
	}
	expect.Refusal(t, s.User("b.o"), "web-token", fmt.Sprintf(`{"jwt": %q}`, own), apierr.Forbidden, "jwt")
	expect.Refusal(t, ann, "web-token", fmt.Sprintf(`{"jwt": %q}`, s.ann.Token), apierr.Forbidden, "jwt")
	expect.Refusal(t, ann, "web-token", fmt.Sprintf(`{"jwt": %q, "lifetime_ms": -1}`, own), apierr.Invalid, "lifetime_ms")
	ann.Close()

	// It is NATS that holds a token to its operations, so the limit does not rest on web.
	conn, err := nats.Connect(s.URL, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.UserJWT(func() (string, error) { return s.ann.Token, nil }, func([]byte) ([]byte, error) { return nil, nil }))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	holder := expect.EveryRole{T: t, Conns: map[string]*nats.Conn{"token": conn}}
	holder.Want("pub weft.v1.client.ann.app-list", "token", "")
	holder.Want("sub _INBOX.client.ann.web.1", "token", "")
	for _, action := range append(under("pub weft.v1.client.ann.", "submit file-put credentials web-token queue-config queue-apply node-set kept-read"),
		"pub weft.v1.client.b=2Eo.app-list", "sub _INBOX.client.ann.1") {
		holder.Want(action, "", "")
	}

	cluster.MustCreds(t, s.Dir, "revoke", "user", "ann")
	s.ann.want("GET /api/v1/session", http.StatusUnauthorized, "revoked")
	s.ann.want("GET /ws/v1/cluster/apps", http.StatusUnauthorized, "revoked")
	s.bo.want("GET /api/v1/session", http.StatusOK)
	cluster.Eventually(t, "a token to expire", func() bool { return strings.Contains(brief.do("GET /api/v1/session").Body, "expired at") })
	brief.want("GET /api/v1/nodes", http.StatusUnauthorized)
}

func (s apiScene) checkOutage(t *testing.T) {
	monitor := cluster.MonitorURL(t, func() string { return s.Log(cluster.Web) })
	cluster.AwaitAnswer(t, monitor+"/metrics", http.StatusOK, `weft_web_request_seconds_count{route="/api/v1/apps/{id}/kill",status="200"} 1`)
	unused := webUser{s.SignIn(s.Config, "--lifetime", "1h"), t, s.admin.api}
	s.Stop(cluster.NATS)
	cluster.AwaitAnswer(t, monitor+"/readyz", http.StatusServiceUnavailable, "NATS")
	unused.want("GET /api/v1/nodes", http.StatusServiceUnavailable, `"retry":true`)
	s.Restart(cluster.NATS)
	s.WaitReady()
	unused.want("GET /api/v1/nodes", http.StatusOK)
	s.bo.want("GET /api/v1/nodes", http.StatusOK)

	s.Stop(cluster.Web)
	expect.Result(t, s.Run("ui"), 1, "is not running", "weft serve web")
	s.Restart(cluster.Web)
	s.SignIn(s.Config)
	s.bo.want("GET /api/v1/nodes", http.StatusOK) // a token outlives the web that made it
}

func TestWebsSettingsAreChecked(t *testing.T) {
	t.Parallel()
	config := cluster.Unstarted(t)
	for flags, cause := range map[string]string{
		"--web-host 0.0.0.0":                              "needs TLS",
		"--web-host 0.0.0.0 --web-cert c --web-key k":     "set web.url",
		"--web-cert c":                                    "needs web.key",
		"--web-port 70000":                                "65535",
		"--web-url http://weft.example":                   "https://",
		"--web-url https://weft.example/beneath/a/prefix": "no path",
	} {
		expect.Exit(t, 2, cause, append([]string{"serve", "web", "--config", config}, strings.Fields(flags)...)...)
	}
	expect.Exit(t, 2, "HOST:PORT", "dev", "--dir", t.TempDir(), "--http", "8088")
	expect.Exit(t, 2, "needs TLS", "dev", "--dir", t.TempDir(), "--http", "0.0.0.0:0")
	expect.Exit(t, 2, "--lifetime", "ui", "--lifetime", "0s")
	expect.Exit(t, 2, "no port", "init", "--dir", t.TempDir(), "--web-hosts", "weft.example:8088")
}

func TestWebServesTLSWithACertificateOfTheClusters(t *testing.T) {
	t.Parallel()
	dir := cluster.MustInit(t, "--port", strconv.Itoa(cluster.FreePort(t)), "--web-hosts", "127.0.0.1,weft.example")
	expect.Result(t, cluster.RunCreds(t, dir, "renew"), 0)
	cluster.ServeAlone(t, nil, "nats", "--monitor-port", "0", "--config", filepath.Join(dir, "nats", "nats.conf"))
	log := cluster.ServeAlone(t, nil, "web", "--web-port", "0", "--config", filepath.Join(dir, "cluster.yaml"))
	cluster.AwaitAnswer(t, cluster.MonitorURL(t, log)+"/readyz", http.StatusOK, "ok")
	var link string
	cluster.Eventually(t, "a link", func() bool {
		link = strings.TrimSpace(cluster.RunWeft(t, "--config", filepath.Join(dir, "client.yaml"), "ui").Stdout)
		return link != ""
	})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(testfile.Bytes(t, filepath.Join(dir, "ca.pem")))
	browser := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	for host, want := range map[string]int{"": http.StatusOK, "weft.example": http.StatusOK, "other.example": http.StatusForbidden} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, link, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Host = host
		reply, err := browser.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if reply.Body.Close(); reply.StatusCode != want || reply.TLS == nil {
			t.Fatalf("%s as %q: %s", link, host, reply.Status)
		}
		if usages := reply.TLS.PeerCertificates[0].ExtKeyUsage; !slices.Equal(usages, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}) {
			t.Errorf("web's certificate allows %v, and must not open a route to NATS", usages)
		}
	}
}
