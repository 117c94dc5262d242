package hadoop

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// patience is how long a daemon may take to start. It is spent only by a test that fails.
const patience = 5 * time.Minute

// nameService is the name of an HDFS with two NameNodes.
const nameService = "pair"

// HDFSOptions describe an HDFS. The zero value has one NameNode and one DataNode.
type HDFSOptions struct {
	Hosts    []string // the host name that each DataNode gives, which is where clients think that its blocks are
	HA       bool     // a name service of two NameNodes; see [HDFS.Failover]
	Settings Settings // further ones, for the daemons
}

// HDFS is a NameNode and DataNodes on loopback, with one replica of each block. Any user may write in /tmp and /user.
type HDFS struct {
	URL       string
	Conf      string   // the folder of its settings
	NameNodes []string // their addresses

	dist    Dist
	daemons []*exec.Cmd // the NameNodes first
}

// StartHDFS returns an HDFS whose DataNodes have all joined. It outlasts the test, until [HDFS.Stop], so that tests can share it.
func StartHDFS(t testing.TB, o HDFSOptions) *HDFS {
	t.Helper()
	dist := V3(t)
	dir, err := os.MkdirTemp("", "weft-hdfs-") //nolint:usetesting // it outlasts the test
	check(t, err)
	h := &HDFS{Conf: dir, NameNodes: []string{freeAddress(t)}, dist: dist}
	ready := false
	defer func() {
		if !ready {
			h.Stop()
		}
	}()
	h.URL = "hdfs://" + h.NameNodes[0]
	settings := Settings{
		"hadoop.tmp.dir": dir, "dfs.replication": "1", "dfs.namenode.http-address": freeAddress(t),
		"dfs.namenode.fs-limits.min-block-size": "0", "dfs.namenode.datanode.registration.ip-hostname-check": "false",
		"dfs.namenode.redundancy.considerLoad": "false", "dfs.heartbeat.interval": "1",
	}
	if o.HA {
		h.URL, h.NameNodes = "hdfs://"+nameService, append(h.NameNodes, freeAddress(t))
		maps.Copy(settings, h.haSettings(t))
	}
	settings["fs.defaultFS"] = h.URL
	maps.Copy(settings, o.Settings)
	check(t, cmp.Or(settings.Write(filepath.Join(dir, "core-site.xml")), WriteLogSettings(dir)))
	check(t, settings.Write(filepath.Join(dir, "hdfs-site.xml")))
	for _, pages := range []string{"hdfs", "datanode", "static"} { // Maven's jars lack them, and no daemon starts without
		check(t, os.MkdirAll(filepath.Join(dir, "webapps", pages), 0o700))
	}
	h.startNameNodes(t)
	hosts := o.Hosts
	if len(hosts) == 0 {
		hosts = []string{"localhost"}
	}
	for i, host := range hosts {
		name := "datanode" + strconv.Itoa(i)
		h.startDaemon(t, name, "hdfs.server.datanode.DataNode", "-Ddfs.datanode.hostname="+host, "-Ddfs.datanode.data.dir="+filepath.Join(dir, name),
			"-Ddfs.datanode.address="+freeAddress(t), "-Ddfs.datanode.ipc.address="+freeAddress(t), "-Ddfs.datanode.http.address="+freeAddress(t))
	}
	for i := range hosts {
		h.awaitLog(t, "datanode"+strconv.Itoa(i), "Successfully sent block report", len(h.NameNodes))
	}
	if o.HA {
		h.run(t, "hdfs.tools.DFSHAAdmin", "-transitionToActive", "namenode0")
	}
	client := h.Client(t, "")
	check(t, cmp.Or(client.Mkdir("/tmp", 0o777), client.Mkdir("/user", 0o777)))
	ready = true
	return h
}

func (h *HDFS) haSettings(t testing.TB) Settings {
	settings := Settings{
		"dfs.nameservices": nameService, "dfs.ha.namenodes." + nameService: "namenode0,namenode1",
		"dfs.namenode.shared.edits.dir":                     "file://" + filepath.Join(h.Conf, "edits"),
		"dfs.client.failover.proxy.provider." + nameService: "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
	}
	for i, address := range h.NameNodes {
		suffix := fmt.Sprintf(".%s.namenode%d", nameService, i)
		settings["dfs.namenode.rpc-address"+suffix], settings["dfs.namenode.http-address"+suffix] = address, freeAddress(t)
	}
	return settings
}

func (h *HDFS) startNameNodes(t testing.TB) {
	t.Helper()
	const class = "hdfs.server.namenode.NameNode"
	own := func(name string) []string {
		return []string{"-Ddfs.ha.namenode.id=" + name, "-Ddfs.namenode.name.dir=file://" + filepath.Join(h.Conf, name)}
	}
	h.run(t, class, append(own("namenode0"), "-format", "-nonInteractive")...)
	if len(h.NameNodes) > 1 {
		check(t, os.CopyFS(filepath.Join(h.Conf, "namenode1"), os.DirFS(filepath.Join(h.Conf, "namenode0"))))
	}
	for i := range h.NameNodes {
		name := "namenode" + strconv.Itoa(i)
		h.startDaemon(t, name, class, own(name)...)
	}
}

// KillActive kills the first NameNode of two.
func (h *HDFS) KillActive(t testing.TB) {
	t.Helper()
	check(t, h.daemons[0].Process.Kill())
}

// Failover makes the second NameNode active, after [HDFS.KillActive].
func (h *HDFS) Failover(t testing.TB) {
	t.Helper()
	h.run(t, "hdfs.tools.DFSHAAdmin", "-transitionToActive", "--forceactive", "namenode1")
}

// Client acts as a user, or for "" as the superuser, until the test ends.
func (h *HDFS) Client(t testing.TB, name string) *hdfs.Client {
	t.Helper()
	self, err := user.Current()
	check(t, err)
	client, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: h.NameNodes, User: cmp.Or(name, self.Username)})
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// WriteFile makes a file, and the folders above it.
func WriteFile(t testing.TB, client *hdfs.Client, name string, content []byte) {
	t.Helper()
	check(t, client.MkdirAll(path.Dir(name), 0o755))
	file, err := client.Create(name)
	check(t, err)
	_, err = io.Copy(file, bytes.NewReader(content)) // a write of nothing would begin a block that never ends
	check(t, err)
	cluster.Eventually(t, "the NameNode to hear of the last block", func() bool { err = file.Close(); return !hdfs.IsErrReplicating(err) })
	check(t, err)
}

// Opens returns how often the first NameNode has been asked for a file's blocks, by its audit log.
func (h *HDFS) Opens(name string) int {
	return strings.Count(h.log("namenode0"), "cmd=open\tsrc="+name+"\t")
}

// OpenBlock returns a block that is still being written, and has a phrase in it, or "". Clients do not yet see its length.
func (h *HDFS) OpenBlock(phrase string) string {
	blocks, _ := filepath.Glob(filepath.Join(h.Conf, "datanode*", "current", "*", "current", "rbw", "blk_*")) // the pattern is well formed
	for _, path := range blocks {
		if block, _ := os.ReadFile(path); strings.Contains(string(block), phrase) { // it may have been closed since
			return string(block)
		}
	}
	return ""
}

// Stop ends the daemons, and deletes their data.
func (h *HDFS) Stop() {
	for _, daemon := range h.daemons {
		_ = daemon.Process.Kill() // it may have failed already
		_ = daemon.Wait()
	}
	os.RemoveAll(h.Conf)
}

// command takes a class's name below org.apache.hadoop.
func (h *HDFS) command(class string, args ...string) *exec.Cmd {
	java, options := h.dist.Java()
	options = append(append(options, strings.Fields(QuickStart)...), "-Xmx512m", "-cp", h.dist.ClassPath(h.Conf), "org.apache.hadoop."+class)
	cmd := exec.Command(java, append(options, args...)...)
	cmd.Dir, cmd.SysProcAttr = h.Conf, cluster.DiesWithParent()
	return cmd
}

func (h *HDFS) run(t testing.TB, class string, args ...string) {
	t.Helper()
	if output, err := h.command(class, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s\nThe NameNode said:\n%s", class, err, output, h.log("namenode0"))
	}
}

func (h *HDFS) startDaemon(t testing.TB, name, class string, args ...string) {
	t.Helper()
	log, err := os.Create(filepath.Join(h.Conf, name+".log"))
	check(t, err)
	defer log.Close()
	daemon := h.command(class, args...)
	daemon.Stdout, daemon.Stderr = log, log
	check(t, daemon.Start())
	h.daemons = append(h.daemons, daemon)
}

func (h *HDFS) log(name string) string {
	text, _ := os.ReadFile(filepath.Join(h.Conf, name+".log")) // a daemon that has not started has said nothing
	return string(text)
}

func (h *HDFS) awaitLog(t testing.TB, name, phrase string, times int) {
	t.Helper()
	for deadline := time.Now().Add(patience); strings.Count(h.log(name), phrase) < times; time.Sleep(100 * time.Millisecond) {
		if log := h.log(name); time.Now().After(deadline) || strings.Contains(log+h.log("namenode0"), "SHUTDOWN_MSG") {
			t.Fatalf("%s never said %q:\n%s\nThe NameNode said:\n%s", name, phrase, log, h.log("namenode0"))
		}
	}
}

func freeAddress(t testing.TB) string { return fmt.Sprintf("127.0.0.1:%d", cluster.FreePort(t)) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
