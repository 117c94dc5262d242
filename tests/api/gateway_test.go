package api

import (
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// nodeListeners returns the address of each node that says that it has one.
func nodeListeners(t *testing.T, c *cluster.Cluster) map[string]string {
	t.Helper()
	var nodes []client.Node
	if err := json.Unmarshal([]byte(c.MustRun("node", "list", "--json")), &nodes); err != nil {
		t.Fatal(err)
	}
	listeners := map[string]string{}
	for _, node := range nodes {
		if node.Attributes["yarn"] == "true" {
			listeners[string(node.Name)] = node.Attributes["yarn.listener"]
		}
	}
	return listeners
}

// offersTokens says whether the first step of Hadoop's SASL is answered as the port for masters does.
func offersTokens(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	const negotiate = "hrpc\x09\x00\xdf" + "\x00\x00\x00\x0c" + "\x08\x08\x02\x10\x00\x18\x41\x22\x00" + "\x02\x10\x01"
	_, _ = io.WriteString(conn, negotiate) // a failure leaves the reply empty
	_ = conn.(*net.TCPConn).CloseWrite()
	_ = conn.SetReadDeadline(time.Now().Add(cluster.Patience))
	reply, _ := io.ReadAll(conn)
	return strings.Contains(string(reply), "DIGEST-MD5")
}

func TestDevKeepsTheGatewayAndItsNodesWhereTheyWere(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2, Yarn: &cluster.YarnOptions{}})
	expect.GatewayIn(t, c.Gateway)
	before := nodeListeners(t, c)
	if len(before) != 2 || before["node0"] == before["node1"] {
		t.Fatalf("the listeners are %v", before)
	}
	c.Stop(cluster.Dev)
	c.Restart(cluster.Dev)
	c.WaitReady()
	if after := nodeListeners(t, c); !maps.Equal(before, after) {
		t.Fatalf("the listeners were %v, and are %v", before, after)
	}
	for node, address := range before {
		if !offersTokens(address) {
			t.Errorf("%s at %s does not lead to the gateway", node, address)
		}
	}
	reply, err := http.Get("http://" + c.Gateway.Proxy + "/proxy/application_1_0001/")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if text, _ := io.ReadAll(reply.Body); reply.StatusCode != http.StatusNotFound || !strings.Contains(string(text), "application_1_0001") {
		t.Errorf("the pages of an unknown application: %s: %s", reply.Status, text)
	}
}

func TestDevsNodesKnowTheirHDFSWithNoGateway(t *testing.T) {
	t.Parallel()
	conf := t.TempDir()
	const site = "<configuration><property><name>fs.defaultFS</name><value>other://store</value></property></configuration>"
	if err := os.WriteFile(filepath.Join(conf, "core-site.xml"), []byte(site), 0o600); err != nil {
		t.Fatal(err)
	}
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: "yarn: {hdfs: " + conf + "}\n"})
	expect.Result(t, c.Run("run", "--file", "hdfs:///data", "--", "true"), 1, "exit status 125", "other://store")
}

func TestNodesWithTheirOwnNamesLeadToAGatewayThatRestarts(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: 2, Users: []string{"ann"}, Yarn: &cluster.YarnOptions{NodeHosts: []string{"a.test", "b.test"}}})
	expect.GatewayIn(t, c.Gateway)
	listeners := nodeListeners(t, c)
	a, okA := strings.CutPrefix(listeners["node0"], "a.test:")
	b, okB := strings.CutPrefix(listeners["node1"], "b.test:")
	if !okA || !okB {
		t.Fatalf("the listeners are %v", listeners)
	}
	a, b = "127.0.0.2:"+a, "127.0.0.3:"+b
	if !offersTokens(a) || !offersTokens(b) {
		t.Fatal("a node does not lead to the gateway")
	}
	c.Kill(cluster.Yarn)
	if offersTokens(a) {
		t.Fatal("something answers while the gateway is down")
	}
	c.Restart(cluster.Yarn, "node1")
	cluster.Eventually(t, "both nodes to lead to the gateway again", func() bool { return offersTokens(a) && offersTokens(b) })
}

// These files are only written. Nothing connects to what they name.
func TestInitSetsUpTheGatewayOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	initialise := func(flags string) (string, cluster.Result) {
		dir := filepath.Join(t.TempDir(), "cluster")
		return dir, cluster.Run(t, cluster.Command(t, append([]string{"init", "--dir", dir, "--nodes", "a"}, strings.Fields(flags)...)...))
	}
	dir, plain := initialise("")
	if _, err := os.Stat(filepath.Join(dir, "hadoop-conf")); plain.Status != 0 || err == nil || strings.Contains(plain.Stdout, "serve yarn") {
		t.Errorf("without --yarn: %+v, and hadoop-conf: %v", plain, err)
	}
	serve := []string{"serve", "yarn", "--config", filepath.Join(dir, "cluster.yaml")}
	expect.Result(t, cluster.Run(t, cluster.Command(t, serve...)), 2, "is off", "yarn.host")
	expect.Result(t, cluster.Run(t, cluster.Command(t, append(serve, "--yarn-host", "127.0.0.1")...)), 2, "yarn.users lists none")

	dir, made := initialise("--yarn --yarn-host gw.example --yarn-networks 192.0.2.0/24 --yarn-users etl --yarn-port 9032")
	if made.Status != 0 || !strings.Contains(made.Stdout, "weft serve yarn --config") || !strings.Contains(made.Stdout, "HADOOP_CONF_DIR=") {
		t.Fatalf("got %+v", made)
	}
	expect.GatewayIn(t, cluster.Gateway{HadoopConf: filepath.Join(dir, "hadoop-conf"), Client: "gw.example:9032", Master: "gw.example:8030", Proxy: "gw.example:8089"})
	if _, err := os.Stat(filepath.Join(dir, "credentials", "users", "etl.creds")); err != nil {
		t.Error(err)
	}

	_, made = initialise("--yarn --nodes b,c --yarn-port 8043")
	for _, end := range []string{"--name a\n", "--name b --yarn-node-port 8042\n", "--name c --yarn-node-port 8044\n"} {
		if !strings.Contains(made.Stdout, end) {
			t.Errorf("nodes of one machine need ports of their own; no command ends in %q:\n%s", end, made.Stdout)
		}
	}

	for flags, cause := range map[string]string{
		"--yarn-users etl": "--yarn-users needs --yarn",
		"--yarn --yarn-host gw.example --yarn-users etl":              "believes any user name",
		"--yarn --yarn-host gw.example --yarn-networks 192.0.2.0/24":  "--yarn-users",
		"--yarn --yarn-host gw.example --yarn-networks 192.0.2.0/240": "--yarn-networks: ",
	} {
		dir, result := initialise(flags)
		expect.Result(t, result, 2, cause)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s made a folder", flags)
		}
	}
}
