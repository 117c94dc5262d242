package operations

import (
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestEveryServiceIsReadyOnlyWhileItHasNATS(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: 2, Copies: 2})
	names := slices.Clone(c.Nodes)
	for _, service := range cluster.Services {
		names = append(names, c.Copies(service)...)
	}
	var urls []string
	for _, name := range names {
		url := cluster.MonitorURL(t, func() string { return c.Log(name) })
		if !strings.HasPrefix(url, "http://127.0.0.1:") || slices.Contains(urls, url) {
			t.Fatalf("%s answers at %s, after %v", name, url, urls)
		}
		urls = append(urls, url)
	}
	all := func(path string, status int, text string) {
		t.Helper()
		for _, url := range urls {
			cluster.AwaitAnswer(t, url+path, status, text)
		}
	}
	all("/readyz", http.StatusOK, "ok")
	all("/metrics", http.StatusOK, "\nweft_ready 1\n")
	all("/metrics", http.StatusOK, "\ngo_goroutines ")
	all("/metrics", http.StatusOK, "\nprocess_cpu_seconds_total ")

	c.Kill(cluster.NATS)
	all("/readyz", http.StatusServiceUnavailable, "it has lost NATS")
	all("/metrics", http.StatusOK, "\nweft_ready 0\n")
	all("/healthz", http.StatusOK, "ok")
	c.Restart(cluster.NATS)
	all("/readyz", http.StatusOK, "ok")
	for _, url := range urls { // a try that a starting server turns away counts too
		if _, body := cluster.HTTPGet(t, url+"/metrics"); !regexp.MustCompile(`weft_nats_reconnects_total{account="EDGE"} [1-9]`).MatchString(body) {
			t.Errorf("%s has counted no reconnect", url)
		}
	}
}

func TestANodeCountsItsContainers(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	metrics := cluster.MonitorURL(t, func() string { return c.Log("node0") }) + "/metrics"
	id := strings.TrimSpace(c.MustRun("run", "--detach", "-n", "2", "--", "sleep", "600"))
	cluster.AwaitAnswer(t, metrics, http.StatusOK, "\nweft_node_containers_running 2\n")
	c.MustRun("app", "kill", id)
	c.Run("run", "--retries", "0", "--", "/no/such/program")
	for _, line := range []string{"containers_running 0", "containers_started_total 2", "launch_failures_total 1"} {
		cluster.AwaitAnswer(t, metrics, http.StatusOK, "\nweft_node_"+line+"\n")
	}
}

func TestAServiceThatWaitsForNATSIsAliveAndNotReady(t *testing.T) {
	t.Parallel()
	url := cluster.MonitorURL(t, cluster.ServeAlone(t, []string{"WEFT_SERVE_CONFIG=" + cluster.Unstarted(t)}, "scheduler"))
	if r := cluster.Run(t, cluster.Command(t, "health", url+"/healthz")); r.Status != 0 {
		t.Errorf("/healthz: %+v", r)
	}
	if r := cluster.Run(t, cluster.Command(t, "health", url+"/readyz")); r.Status != 1 || !strings.Contains(r.Stderr, "waits for NATS") {
		t.Errorf("/readyz: %+v", r)
	}
}

// Nobody could wait out this lease, so each next leader shows that the last one let go.
func TestALeaderThatIsStoppedHandsOver(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Lease: time.Hour})
	leaders := []string{cluster.Scheduler, cluster.ResourceTracker, cluster.AppMaster, cluster.HistoryWriter}
	c.Stop(leaders...)
	c.Restart(leaders...)
	for _, name := range leaders {
		cluster.Eventually(t, name+" to lead again", func() bool { return strings.Count(c.Log(name), " leading {") == 2 })
	}
	if got := c.MustRun("run", "--", "echo", "hi"); got != "hi\n" {
		t.Errorf("got %q", got)
	}
}

func TestAFlagComesBeforeAVariableAndThatBeforeTheFile(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Settings: "node: {rack: /file, partition: file, attributes: {kept: file}, resources: {vcores: 7, memory: 1G}}\n"})
	c.Stop("node0")
	cluster.ServeAlone(t, []string{
		"WEFT_SERVE_CONFIG=" + c.ServiceConfig(), "WEFT_CONFIG=" + c.Config, "WEFT_NODE=other", "WEFT_URL=",
		"WEFT_NODE_NAME=node0", "WEFT_NODE_RACK=/variable", "WEFT_NODE_PARTITION=variable", "WEFT_NODE_RESOURCES={memory: 3G, gpu: 5}",
	}, "nodemanager", "--partition", "flag", "--resource", "gpu=9")
	var shown string
	cluster.Eventually(t, "the node", func() bool {
		shown = strings.Join(strings.Fields(c.MustRun("node", "list", "--json")), "")
		return strings.Contains(shown, `"RUNNING"`)
	})
	for _, want := range []string{`"rack":"/variable"`, `"partition":"flag"`, `"kept":"file"`, `"vcores":7`, `"memory_mib":3072`, `"gpu":9`} {
		if !strings.Contains(shown, want) {
			t.Errorf("%s is not in %s", want, shown)
		}
	}
}

func TestAServiceNeedsNoFile(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	c.Stop(cluster.ClientAPI)
	log := cluster.ServeAlone(t, []string{"WEFT_URL=" + c.URL}, "clientapi", "--credentials", filepath.Join(c.Dir, "credentials"))
	cluster.AwaitAnswer(t, cluster.MonitorURL(t, log)+"/readyz", http.StatusOK, "ok")
	c.MustRun("app", "list")
}

func TestAMonitorThatCannotBeAsAskedStopsTheStart(t *testing.T) {
	t.Parallel()
	config := cluster.Unstarted(t)
	taken, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, tc := range []struct {
		flags  []string
		status int
		want   string
	}{
		{[]string{"--monitor-host", "0.0.0.0"}, 2, `--monitor-host: "0.0.0.0" is not a loopback address, so it needs TLS`},
		{[]string{"--monitor-port", strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)}, 1, "address already in use"},
		{[]string{"--monitor-cert", config, "--monitor-key", config}, 2, "read monitor.cert and monitor.key"},
	} {
		r := cluster.Run(t, cluster.Command(t, append([]string{"serve", "scheduler", "--config", config}, tc.flags...)...))
		if r.Status != tc.status || !strings.Contains(r.Stderr, tc.want) {
			t.Errorf("%q: got %+v, want %q", tc.flags, r, tc.want)
		}
	}
}

func TestAMonitorSpeaksTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	private, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	both := filepath.Join(t.TempDir(), "monitor.pem")
	text := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	if err := os.WriteFile(both, text, 0o600); err != nil {
		t.Fatal(err)
	}
	url := cluster.MonitorURL(t, cluster.ServeAlone(t, nil, "appmaster", "--config", cluster.Unstarted(t), "--monitor-cert", both, "--monitor-key", both)) + "/healthz"
	if r := cluster.Run(t, cluster.Command(t, "health", "--ca", both, url)); r.Status != 0 || !strings.HasPrefix(url, "https://") {
		t.Errorf("%s: %+v", url, r)
	}
	if r := cluster.Run(t, cluster.Command(t, "health", url)); r.Status != 1 || !strings.Contains(r.Stderr, "certificate") {
		t.Errorf("with no --ca: %+v", r)
	}
}
