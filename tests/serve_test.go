package tests

import (
	"crypto/x509"
	"encoding/pem"
	"io"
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

var monitorLine = regexp.MustCompile(`serving health and metrics \{"url": "([^"]+)"`)

// monitorURL waits until a process's log says where its latest run answers.
func monitorURL(t *testing.T, log func() string) string {
	t.Helper()
	cluster.Eventually(t, "the monitor's address", func() bool { return monitorLine.MatchString(log()) })
	all := monitorLine.FindAllStringSubmatch(log(), -1)
	return all[len(all)-1][1]
}

func httpGet(t *testing.T, url string) (status int, body string) {
	t.Helper()
	reply, err := http.Get(url) //nolint:gosec // it is that of a process of this test
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply.StatusCode, string(text)
}

func awaitAnswer(t *testing.T, url string, status int, text string) {
	t.Helper()
	cluster.Eventually(t, url+" to say "+text, func() bool {
		got, body := httpGet(t, url)
		return got == status && strings.Contains(body, text)
	})
}

// serveAlone runs weft serve until the test ends, when it must stop cleanly, and returns its log so far.
func serveAlone(t *testing.T, env []string, args ...string) (log func() string) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cmd := cluster.Command(t, append([]string{"serve"}, args...)...)
	cmd.Env, cmd.Stderr = append(cmd.Env, env...), file
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	log = func() string {
		text, _ := os.ReadFile(file.Name())
		return string(text)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the end of the test has sent it SIGTERM, which is what this would report
		if !cmd.ProcessState.Success() || t.Failed() {
			t.Errorf("%s: %v\n%s", cmd, cmd.ProcessState, log())
		}
	})
	return log
}

// unstarted returns the cluster.yaml of a cluster whose NATS never runs.
func unstarted(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if r := cluster.Run(t, cluster.Command(t, "init", "--dir", dir, "--port", strconv.Itoa(cluster.FreePort(t)))); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	return filepath.Join(dir, "cluster.yaml")
}

func TestEveryServiceIsReadyOnlyWhileItHasNATS(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: 2, Copies: 2})
	names := slices.Clone(c.Nodes)
	for _, service := range cluster.Services {
		names = append(names, c.Copies(service)...)
	}
	var urls []string
	for _, name := range names {
		url := monitorURL(t, func() string { return c.Log(name) })
		if !strings.HasPrefix(url, "http://127.0.0.1:") || slices.Contains(urls, url) {
			t.Fatalf("%s answers at %s, after %v", name, url, urls)
		}
		urls = append(urls, url)
	}
	all := func(path string, status int, text string) {
		t.Helper()
		for _, url := range urls {
			awaitAnswer(t, url+path, status, text)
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
		if _, body := httpGet(t, url+"/metrics"); !regexp.MustCompile(`weft_nats_reconnects_total{account="EDGE"} [1-9]`).MatchString(body) {
			t.Errorf("%s has counted no reconnect", url)
		}
	}
}

func TestANodeCountsItsContainers(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	metrics := monitorURL(t, func() string { return c.Log("node0") }) + "/metrics"
	id := strings.TrimSpace(c.MustRun("run", "--detach", "-n", "2", "--", "sleep", "600"))
	awaitAnswer(t, metrics, http.StatusOK, "\nweft_node_containers_running 3\n")
	c.MustRun("app", "kill", id)
	c.Run("run", "--retries", "0", "--", "/no/such/program")
	for _, line := range []string{"containers_running 0", "containers_started_total 4", "launch_failures_total 1"} {
		awaitAnswer(t, metrics, http.StatusOK, "\nweft_node_"+line+"\n")
	}
}

func TestAServiceThatWaitsForNATSIsAliveAndNotReady(t *testing.T) {
	t.Parallel()
	url := monitorURL(t, serveAlone(t, []string{"WEFT_SERVE_CONFIG=" + unstarted(t)}, "scheduler"))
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
	serveAlone(t, []string{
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
	log := serveAlone(t, []string{"WEFT_URL=" + c.URL}, "clientapi", "--credentials", filepath.Join(c.Dir, "credentials"))
	awaitAnswer(t, monitorURL(t, log)+"/readyz", http.StatusOK, "ok")
	c.MustRun("app", "list")
}

func TestAMonitorThatCannotBeAsAskedStopsTheStart(t *testing.T) {
	t.Parallel()
	config := unstarted(t)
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
	url := monitorURL(t, serveAlone(t, nil, "appmaster", "--config", unstarted(t), "--monitor-cert", both, "--monitor-key", both)) + "/healthz"
	if r := cluster.Run(t, cluster.Command(t, "health", "--ca", both, url)); r.Status != 0 || !strings.HasPrefix(url, "https://") {
		t.Errorf("%s: %+v", url, r)
	}
	if r := cluster.Run(t, cluster.Command(t, "health", url)); r.Status != 1 || !strings.Contains(r.Stderr, "certificate") {
		t.Errorf("with no --ca: %+v", r)
	}
}
