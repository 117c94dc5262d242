package hadoop

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// patience is how long a daemon may take to start. It is spent only by a test that fails.
const patience = 5 * time.Minute

// HDFSOptions describe an HDFS. The zero value has one DataNode.
type HDFSOptions struct {
	Hosts    []string // the host name that each DataNode gives, which is where clients think that its blocks are
	Settings Settings // further ones, for the daemons
}

// HDFS is a NameNode and DataNodes on loopback, with one replica of each block. Any user may write in /tmp and /user.
type HDFS struct {
	URL string

	dist    Dist
	dir     string
	daemons []*exec.Cmd
}

// StartHDFS returns an HDFS whose DataNodes have all joined. It outlasts the test, until [HDFS.Stop], so that tests can share it.
func StartHDFS(t testing.TB, o HDFSOptions) *HDFS {
	t.Helper()
	dir, err := os.MkdirTemp("", "weft-hdfs-")
	check(t, err)
	h := &HDFS{URL: "hdfs://" + freeAddress(t), dist: V3(t), dir: dir}
	ready := false
	defer func() {
		if !ready {
			h.Stop()
		}
	}()
	settings := Settings{
		"fs.defaultFS": h.URL, "hadoop.tmp.dir": dir, "dfs.replication": "1", "dfs.namenode.http-address": freeAddress(t),
		"dfs.namenode.fs-limits.min-block-size": "0", "dfs.namenode.datanode.registration.ip-hostname-check": "false",
		"dfs.namenode.redundancy.considerLoad": "false", "dfs.heartbeat.interval": "1",
	}
	maps.Copy(settings, o.Settings)
	check(t, cmp.Or(settings.Write(filepath.Join(dir, "core-site.xml")), WriteLogSettings(dir)))
	check(t, settings.Write(filepath.Join(dir, "hdfs-site.xml")))
	h.run(t, "hdfs.server.namenode.NameNode", "-format", "-nonInteractive")
	h.startDaemon(t, "namenode", "hdfs.server.namenode.NameNode")
	hosts := o.Hosts
	if len(hosts) == 0 {
		hosts = []string{"localhost"}
	}
	for i, host := range hosts {
		name := "datanode" + strconv.Itoa(i)
		h.startDaemon(t, name, "hdfs.server.datanode.DataNode", "-Ddfs.datanode.hostname="+host, "-Ddfs.datanode.data.dir="+filepath.Join(dir, name),
			"-Ddfs.datanode.address="+freeAddress(t), "-Ddfs.datanode.ipc.address="+freeAddress(t), "-Ddfs.datanode.http.address="+freeAddress(t))
	}
	h.run(t, "fs.FsShell", "-Dfs.permissions.umask-mode=000", "-Dipc.client.connect.max.retries=300", "-mkdir", "/tmp", "/user")
	for i := range hosts {
		h.awaitLog(t, "datanode"+strconv.Itoa(i), "Successfully sent block report")
	}
	ready = true
	return h
}

// Stop ends the daemons, and deletes their data.
func (h *HDFS) Stop() {
	for _, daemon := range h.daemons {
		_ = daemon.Process.Kill() // it may have failed already
		_ = daemon.Wait()
	}
	os.RemoveAll(h.dir)
}

// command takes a class's name below org.apache.hadoop.
func (h *HDFS) command(class string, args ...string) *exec.Cmd {
	java, options := h.dist.Java()
	options = append(append(options, strings.Fields(QuickStart)...), "-Xmx512m", "-cp", h.dist.ClassPath(h.dir), "org.apache.hadoop."+class)
	cmd := exec.Command(java, append(options, args...)...)
	cmd.Dir, cmd.SysProcAttr = h.dir, cluster.DiesWithParent()
	return cmd
}

func (h *HDFS) run(t testing.TB, class string, args ...string) {
	t.Helper()
	if output, err := h.command(class, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s\nThe NameNode said:\n%s", class, err, output, h.log("namenode"))
	}
}

func (h *HDFS) startDaemon(t testing.TB, name, class string, args ...string) {
	t.Helper()
	log, err := os.Create(filepath.Join(h.dir, name+".log"))
	check(t, err)
	defer log.Close()
	daemon := h.command(class, args...)
	daemon.Stdout, daemon.Stderr = log, log
	check(t, daemon.Start())
	h.daemons = append(h.daemons, daemon)
}

func (h *HDFS) log(name string) string {
	text, _ := os.ReadFile(filepath.Join(h.dir, name+".log")) // a daemon that has not started has said nothing
	return string(text)
}

func (h *HDFS) awaitLog(t testing.TB, name, phrase string) {
	t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(h.log(name), phrase); time.Sleep(100 * time.Millisecond) {
		if log := h.log(name); time.Now().After(deadline) || strings.Contains(log, "SHUTDOWN_MSG") {
			t.Fatalf("%s never said %q:\n%s", name, phrase, log)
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
