package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Yarn is the name of the Hadoop gateway's process, with [Options.Yarn] but not with Dev.
const Yarn = "yarn"

// YarnOptions turn the Hadoop gateway on, for the admin and [Options.Users], with a listener on each node.
type YarnOptions struct {
	Env     map[string]string // yarn.env
	HDFS    string            // yarn.hdfs
	KeyLife string            // yarn.key_life
	Users   []string          // yarn.users, in place of the admin and [Options.Users]

	// The name of each node's listener, in order; not with Dev. Node i binds 127.0.0.(i+2), and
	// [Gateway.HostsFile] says so. By default all are 127.0.0.1, with ports of their own.
	NodeHosts []string
}

// Gateway says where a cluster's Hadoop gateway is. It stays there across restarts.
type Gateway struct {
	HadoopConf            string // the folder for HADOOP_CONF_DIR
	Client, Master, Proxy string // each HOST:PORT
	HDFS                  string // as [YarnOptions.HDFS]
	HostsFile             string // for -Djdk.net.hosts.file: localhost, this machine and [YarnOptions.NodeHosts]
}

// planYarn picks the ports, and returns them as flags of init and as the section of cluster.yaml.
func (c *Cluster) planYarn(o Options) (flags []string, section string) {
	c.t.Helper()
	y := o.Yarn
	if y == nil {
		return nil, ""
	}
	if n := len(y.NodeHosts); n > 0 && (o.Dev || n != len(c.Nodes)) {
		c.t.Fatal("NodeHosts needs separate processes, and a name for each node")
	}
	keys := map[string]any{"host": "127.0.0.1", "env": y.Env, "key_life": cmp.Or(y.KeyLife, "24h"), "users": y.Users}
	if y.Users == nil {
		keys["users"] = append([]string{adminName()}, o.Users...)
	}
	c.Gateway = Gateway{HDFS: y.HDFS, HadoopConf: filepath.Join(c.Dir, "hadoop-conf"), HostsFile: HostsFile(c.t, y.NodeHosts)}
	flags = []string{"--yarn"}
	if y.HDFS != "" {
		keys["hdfs"], flags = y.HDFS, append(flags, "--yarn-hdfs", y.HDFS)
	}
	for key, address := range map[string]*string{
		"port": &c.Gateway.Client, "master_port": &c.Gateway.Master, "proxy_port": &c.Gateway.Proxy, "node_port": new(string),
	} {
		port := FreePort(c.t)
		keys[key], *address = port, loopback(port)
		flags = append(flags, "--yarn-"+strings.ReplaceAll(key, "_", "-"), strconv.Itoa(port))
	}
	text, err := json.Marshal(keys)
	c.check(err)
	return flags, fmt.Sprintf("yarn: %s\n", text)
}

// adminName is what Weft calls the user who runs the tests, who may have no name in a container.
func adminName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "uid" + strconv.Itoa(os.Getuid())
}

func nodeAddress(i int) string { return "127.0.0." + strconv.Itoa(i+2) }

// HostsFile writes what [Gateway.HostsFile] would be for nodes of these names, and returns its path.
func HostsFile(t testing.TB, names []string) string {
	t.Helper()
	machine, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	text := "127.0.0.1 localhost " + machine + "\n"
	for i, name := range names {
		text += nodeAddress(i) + " " + name + "\n"
	}
	path := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// listenerFlags returns the flags for the listener of node i.
func (c *Cluster) listenerFlags(i int) []string {
	c.t.Helper()
	y := c.options.Yarn
	if y == nil {
		return nil
	}
	flags := []string{"--yarn-node-port", strconv.Itoa(FreePort(c.t))}
	if len(y.NodeHosts) > 0 {
		flags = append(flags, "--yarn-node-host", y.NodeHosts[i], "--yarn-node-listen", nodeAddress(i))
	}
	return flags
}

// MoveListener restarts a node with another port for Hadoop's masters.
func (c *Cluster) MoveListener(node string) {
	c.t.Helper()
	c.lines[node] = append(c.lines[node], "--yarn-node-port", strconv.Itoa(FreePort(c.t)))
	c.Restart(node)
}

// WaitGateway waits until the Hadoop gateway takes connections, as it must again after a restart.
func (c *Cluster) WaitGateway() {
	c.t.Helper()
	for _, address := range []string{c.Gateway.Client, c.Gateway.Master, c.Gateway.Proxy} {
		Eventually(c.t, "the Hadoop gateway at "+address, func() bool {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		})
	}
}
