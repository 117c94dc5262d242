package security

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	psnet "github.com/shirou/gopsutil/v4/net"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// operatorFiles are a certificate for localhost from an intermediate authority, its key and the root, as flags of init.
func operatorFiles(t *testing.T, ends time.Time, usages ...x509.ExtKeyUsage) []string {
	t.Helper()
	var (
		parent    *x509.Certificate
		parentKey *ecdsa.PrivateKey
		texts     []string
	)
	for _, name := range []string{"root", "intermediate", "localhost"} {
		cert := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: ends, BasicConstraintsValid: true, IsCA: name != "localhost"}
		if !cert.IsCA {
			cert.DNSNames, cert.ExtKeyUsage = []string{name}, usages
		}
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			t.Fatal(err)
		}
		if parent == nil {
			parent, parentKey = cert, key
		}
		der, err := x509.CreateCertificate(rand.Reader, cert, parent, key.Public(), parentKey)
		if err != nil {
			t.Fatal(err)
		}
		parent, parentKey, texts = cert, key, append(texts, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	}
	der, err := x509.MarshalECPrivateKey(parentKey)
	if err != nil {
		t.Fatal(err)
	}
	dir, key := t.TempDir(), string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
	return []string{
		"--tls-cert", testfile.Put(t, dir, "cert.pem", texts[2]+texts[1]), "--tls-key", testfile.Put(t, dir, "key.pem", key),
		"--tls-ca", testfile.Put(t, dir, "ca.pem", strings.ReplaceAll(texts[0]+key, "\n", "\r\n")), // with a key that must not be handed out
	}
}

// freeServers returns addresses on this machine, whose ports for routes are free too.
func freeServers(t *testing.T, n int) (addresses []string) {
	t.Helper()
	for range n {
		addresses = append(addresses, fmt.Sprint("localhost:", cluster.FreeServerPort(t)))
	}
	return addresses
}

// moveOut moves a part of a cluster's folder to where there is nothing else, as if to another machine.
func moveOut(t *testing.T, path string, to ...string) (root string) {
	t.Helper()
	root = t.TempDir()
	target := filepath.Join(root, filepath.Join(to...))
	if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.Rename(path, target)); err != nil {
		t.Fatal(err)
	}
	return root
}

// Each process has only the files that are said to be all that it needs.
func TestTasksAndMastersRunOverTLS(t *testing.T) {
	cluster.Slow(t, "it needs three NATS servers")
	t.Parallel()
	for name, flags := range map[string][]string{
		"its own":        {"--tls"},
		"the operator's": operatorFiles(t, time.Now().Add(time.Hour), x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers := freeServers(t, 3)
			dir := cluster.MustInit(t, append(flags, "--servers", strings.Join(servers, ","), "--nodes", "a", "--users", "ann")...)
			if name == "its own" {
				cluster.MustCreds(t, dir, "renew")
			}
			var monitors []string
			for i := range servers {
				home := moveOut(t, filepath.Join(dir, "nats", fmt.Sprint(i)), "nats")
				monitors = append(monitors, cluster.MonitorURL(t, cluster.ServeAlone(t, nil, "nats", "--monitor-port", "0", "--config", home+"/nats/nats.conf")))
			}
			for _, monitor := range monitors {
				cluster.AwaitAnswer(t, monitor+"/readyz", http.StatusOK, "ok")
				cluster.AwaitAnswer(t, monitor+"/metrics", http.StatusOK, "weft_nats_peers 2")
			}
			for _, service := range cluster.Services {
				root := moveOut(t, filepath.Join(dir, "credentials", "services", service), "services", service)
				log := cluster.ServeAlone(t, []string{"WEFT_INDEX=" + t.TempDir()}, service,
					"--monitor-port", "0", "--url", "tls://"+strings.Join(servers, ",tls://"), "--replicas", "3",
					"--credentials", root, "--ca", filepath.Join(root, "services", service, "ca.pem"))
				monitors = append(monitors, cluster.MonitorURL(t, log))
			}
			path := "PATH=" + filepath.Dir(cluster.NATSCLI(t)) + ":" + os.Getenv("PATH")
			cluster.ServeAlone(t, []string{path}, "nodemanager", "--monitor-port", "0", "--config", testfile.HandOver(t, dir+"/machines/a.yaml"), "--memory", "8G", "--vcores", "8")
			for _, monitor := range monitors {
				cluster.AwaitAnswer(t, monitor+"/readyz", http.StatusOK, "ok")
			}
			wantMastersToRun(t, testfile.HandOver(t, dir+"/clients/ann.yaml"), path)
			expect.Result(t, cluster.RunWeft(t, "--config", dir+"/client.yaml", "queue", "apply", testfile.Put(t, dir, "q.yaml", "queues: [{name: q}]")), 0)
			if strings.Contains(testfile.Text(t, dir, "clients/ann.yaml")+testfile.Text(t, dir, "ca.pem"), "PRIVATE KEY") {
				t.Error("a key that lay beside the authority's certificate was handed out")
			}
			wantOnlyTLS(t, servers[0], dir)
			cluster.MustCreds(t, dir, "revoke", "user", "ann")
		})
	}
}

// wantMastersToRun runs Weft's own master, and one that is the stock nats command, on a node and beside the user.
func wantMastersToRun(t *testing.T, config, path string) {
	t.Helper()
	weft := func(args ...string) string {
		cmd := cluster.Command(t, append([]string{"--config", config}, args...)...)
		cmd.Env = append(cmd.Env, path)
		result := cluster.Run(t, cmd)
		expect.Result(t, result, 0)
		return strings.TrimSpace(result.Stdout)
	}
	if got := weft("run", "--", "echo", "hi"); got != "hi" {
		t.Errorf("a task printed %q", got)
	}
	file := testfile.Example("shell-master/shell-master.yaml")
	managed := weft("submit", file)
	weft("submit", "--unmanaged", file, "--", testfile.Example("shell-master/master.sh"), "1")
	weft("app", "wait", managed)
}

func wantOnlyTLS(t *testing.T, server, dir string) {
	t.Helper()
	creds := nats.UserCredentials(dir + "/credentials/users/ann.creds")
	conn, err := nats.Connect("nats://"+server, creds, nats.RootCAs(dir+"/ca.pem"), nats.Timeout(cluster.Patience))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if !conn.TLSRequired() || len(conn.DiscoveredServers()) > 0 {
		t.Errorf("TLS is required: %t; the server told of %q", conn.TLSRequired(), conn.DiscoveredServers())
	}
	stranger, err := nats.Connect("nats://"+server, creds, nats.RootCAs(cluster.MustInit(t, "--tls")+"/ca.pem"), nats.Timeout(cluster.Patience))
	stranger.Close()
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("with another cluster's authority: %v", err)
	}
}

func TestARouteNeedsThePasswordEvenOnLoopback(t *testing.T) {
	t.Parallel()
	servers := freeServers(t, 3)
	dir := cluster.MustInit(t, "--servers", strings.Join(servers, ","))
	log := cluster.ServeAlone(t, nil, "nats", "--monitor-port", "0", "--config", dir+"/nats/0/nats.conf")
	cluster.Eventually(t, "the server", func() bool { return strings.Contains(log(), "Listening for route connections") })
	cluster.AwaitAnswer(t, cluster.MonitorURL(t, log)+"/readyz", http.StatusServiceUnavailable, "JetStream") // one of three is no cluster
	address, err := net.ResolveTCPAddr("tcp4", servers[0])
	if err != nil {
		t.Fatal(err)
	}
	address.Port += 2000
	conn, err := net.DialTCP("tcp", nil, address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(cluster.Patience)); err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(conn, `CONNECT {"name": "stranger", "cluster": "weft", "user": "route", "pass": ""}`+"\r\nPING\r\n")
	lines := bufio.NewScanner(conn)
	for lines.Scan() && strings.HasPrefix(lines.Text(), "INFO") { //nolint:revive // the answer is the line after these
	}
	if !strings.Contains(lines.Text(), "Authorization Violation") {
		t.Errorf("the server said %q", lines.Text())
	}
}

func TestByDefaultEveryProcessListensOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Web: true})
	for _, name := range slices.Concat(c.Servers, cluster.Services, c.Nodes, []string{cluster.Web}) {
		sockets, err := psnet.ConnectionsPid("tcp", int32(c.Pid(name)))
		sockets = slices.DeleteFunc(sockets, func(s psnet.ConnectionStat) bool { return s.Status != "LISTEN" })
		if err != nil || len(sockets) == 0 {
			t.Errorf("found no listener of %s: %v", name, err)
		}
		for _, socket := range sockets {
			if socket.Laddr.IP != "127.0.0.1" {
				t.Errorf("%s listens on %v", name, socket.Laddr)
			}
		}
	}
}

// Nothing here starts, so nothing listens on what these name.
func TestNothingListensBeyondLoopbackWithoutTLS(t *testing.T) {
	t.Parallel()
	dir := cluster.MustInit(t)
	site := testfile.Text(t, dir, "nats/site.conf")
	if !strings.Contains(site, `listen: "127.0.0.1:`) {
		t.Errorf("by default:\n%s", site)
	}
	port := cluster.FreePort(t)
	const password = "authorization { user: u, password: p }"
	for more, want := range map[string]string{
		site + `listen: "0.0.0.0:%d"`:                        "listen: 0.0.0.0 is not a loopback address, so it needs TLS",
		site + `listen: %d`:                                  "listen: 0.0.0.0 is not a loopback address",
		site + `listen: "[::]:%d"`:                           "listen: :: is not a loopback address",
		site + `http: "0.0.0.0:%d"`:                          "http: 0.0.0.0 is not a loopback address",
		site + `leafnodes { port: %d }`:                      "leafnodes: 0.0.0.0 is not a loopback address",
		site + `websocket { port: %d, no_tls: true }`:        "websocket: 0.0.0.0 is not a loopback address",
		site + "cluster { port: %d, " + password + " }":      "cluster: 0.0.0.0 is not a loopback address",
		site + `cluster { listen: "127.0.0.1:%d" }`:          "routes have no password",
		site + `gateway { name: g, listen: "127.0.0.1:%d" }`: "has a gateway",
		`listen: "127.0.0.1:%d"`:                             "names no operator",
	} {
		testfile.Put(t, dir+"/nats", "site.conf", fmt.Sprintf(more+"\n", port))
		expect.Result(t, cluster.RunWeft(t, "serve", "nats", "--monitor-port", "0", "--config", dir+"/nats/nats.conf"), 2, want)
	}
}

// These files are only read. Nothing connects to what they name.
func TestAnyAddressBeyondLoopbackTurnsTLSOn(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ flags, listen, services, users, covers string }{
		{"--servers N0.example", "n0.example:4222", "n0.example:4222", "n0.example:4222", "n0.example"},
		{"--servers 127.0.0.1:1 --listen 0.0.0.0", "0.0.0.0:1", "127.0.0.1:1", "127.0.0.1:1", "localhost"},
		{"--servers nats:4222 --listen 0.0.0.0 --public weft.example:7", "0.0.0.0:4222", "nats:4222", "weft.example:7", "weft.example"},
		{"--servers [2001:db8::1]:5", "[2001:db8::1]:5", "[2001:db8::1]:5", "[2001:db8::1]:5", "2001:db8::1"},
	} {
		dir := cluster.MustInit(t, append(strings.Fields(tc.flags), "--admin", "ann", "--nodes", "a")...)
		for file, want := range map[string]string{
			"nats/site.conf": `listen: "` + tc.listen + "\"\ntls {", "cluster.yaml": "tls://" + tc.services, "machines/a.yaml": "tls://" + tc.services,
			"client.yaml": "tls://" + tc.users, "clients/ann.yaml": "tls://" + tc.users,
		} {
			if !strings.Contains(testfile.Text(t, dir, file), want) {
				t.Errorf("%s: %s lacks %q", tc.flags, file, want)
			}
		}
		before := testfile.Text(t, dir, "nats/cert.pem")
		pair, err := tls.LoadX509KeyPair(cluster.MustCreds(t, dir, "renew"), dir+"/nats/key.pem")
		if err != nil || testfile.Text(t, dir, "nats/cert.pem") == before {
			t.Fatalf("%s: the certificate is not renewed: %v", tc.flags, err)
		}
		if err := errors.Join(pair.Leaf.VerifyHostname(tc.covers), pair.Leaf.VerifyHostname("127.0.0.1")); err != nil {
			t.Errorf("%s: %v", tc.flags, err)
		}
	}
}

func TestInitRefusesAClusterThatCouldNotWork(t *testing.T) {
	t.Parallel()
	const three = "--servers localhost:1,localhost:2,localhost:3"
	own, expired := operatorFiles(t, time.Now().Add(time.Hour), x509.ExtKeyUsageServerAuth), operatorFiles(t, time.Now().Add(-time.Hour))
	for _, tc := range []struct {
		flags string
		files []string
		want  string
	}{
		{"--servers a,b", nil, "1, 3 or 5 servers, not 2"},
		{"--servers a,b,A:4222", nil, "two servers would use a:4222"},
		{"--servers a:1,a:2001,a:3", nil, "two servers would use a:2001"},
		{"--servers a:64000,b,c", nil, "choose a port up to 63535"},
		{"--servers a,b,127.0.0.1", nil, "some servers are on loopback"},
		{"--servers 0.0.0.0:4222", nil, "--listen"},
		{"--servers nats://a:4222", nil, "is not HOST:PORT"},
		{"--servers a:0", nil, "is not HOST:PORT"},
		{"--servers a --port 1", nil, "--port and --servers cannot be given together"},
		{"--listen a:1", nil, "give an IP address"},
		{three + " --public a", nil, "give one for each"},
		{"", own[:4], "tls-ca"},
		{"--servers other.example", own, "valid for localhost, not other.example"},
		{"--servers localhost --public other.example", own, "not other.example"},
		{three, own, "client authentication"},
		{"--servers localhost", expired, "expired"},
		{"--servers localhost --tls-ca " + expired[5], own[:4], "unknown authority"},
		{"--servers localhost --tls-key " + expired[3], []string{own[0], own[1], own[4], own[5]}, "does not match"},
	} {
		dir := filepath.Join(t.TempDir(), "new")
		expect.Result(t, cluster.RunWeft(t, append(append([]string{"init", "--dir", dir}, strings.Fields(tc.flags)...), tc.files...)...), 2, tc.want)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s made the folder", tc.flags)
		}
	}
	cluster.MustInit(t, append(own, "--servers", "localhost")...) // one server needs no client authentication
}

func TestInitCanRunAtEveryStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// Mount points, and what an init that was killed leaves.
	if err := errors.Join(os.MkdirAll(dir+"/credentials/services/scheduler", 0o700), os.Mkdir(dir+"/nats", 0o700)); err != nil {
		t.Fatal(err)
	}
	testfile.Put(t, dir, "keys.json", "half")
	expect.Result(t, cluster.RunWeft(t, "init", "--dir", dir, "--if-missing"), 1, "keys.json exists")
	testfile.Put(t, dir, ".unfinished", "")
	expect.Result(t, cluster.RunWeft(t, "init", "--dir", dir, "--if-missing"), 0)
	keys := testfile.Text(t, dir, "keys.json")
	expect.Result(t, cluster.RunWeft(t, "init", "--dir", dir, "--if-missing"), 0, "left as it is")
	expect.Result(t, cluster.RunWeft(t, "init", "--dir", dir), 1, "holds a cluster")
	if keys == "half" || testfile.Text(t, dir, "keys.json") != keys {
		t.Error("the keys were not made once, and then kept")
	}
}
