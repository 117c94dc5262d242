//go:build yarn

package yarn

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/hadoop"
	"github.com/weftrm/weft/tests/internal/hosts"
)

// hadoopScript stands in for the scripts that Hadoop from Maven lacks. It takes a class's name below org.apache.hadoop.
const hadoopScript = `#!/bin/sh
class=$1; shift
exec java ` + hadoop.QuickStart + ` -Xmx512m --add-opens=java.base/java.lang=ALL-UNNAMED \
	-cp "$HADOOP_CONF_DIR:/etc/hdfs-logs:` + hostJars + `/*" "org.apache.hadoop.$class" "$@"
`

const hostJars = hosts.Software + "/share/hadoop/common/lib"

// hadoopHosts is a cluster with an HDFS, set up by the manual's steps. Every machine has a name and an address of its own.
type hadoopHosts struct {
	t        *testing.T
	operator *hosts.Host // also the NameNode
	laptop   *hosts.Host // where etl submits jobs
	nodes    []*hosts.Host
}

func deployHadoop(t *testing.T) *hadoopHosts {
	t.Helper()
	n := hosts.NewWith(t, hadoop.V3(t).Home, "namenode", "n0", "gw", "c", "d", "e", "laptop")
	s := &hadoopHosts{t, n.Host("namenode"), n.Host("laptop"), []*hosts.Host{n.Host("c"), n.Host("d"), n.Host("e")}}
	server, gateway := n.Host("n0"), n.Host("gw")
	for _, h := range append([]*hosts.Host{s.operator, s.laptop}, s.nodes...) {
		h.MustRun("sed -i s/^127.0.1.1/" + h.Address + `/ /etc/hosts
			echo etl:x:20000:20000::/home/etl:/bin/bash >>/etc/passwd; echo etl:x:20000: >>/etc/group; install -d -o etl /home/etl`)
		s.installHadoop(h)
	}
	s.startHDFS()

	s.operator.Follow(strings.ReplaceAll(hosts.Steps(t, "--yarn-hdfs"), "10.1.0.0/16", hosts.Subnet))
	s.operator.MustRun(`sed -i 's|^yarn:|&\n  env: {HADOOP_HOME: ` + hosts.Software + `, JAVA_TOOL_OPTIONS: "` + hadoop.QuickStart + `"}|' cluster/cluster.yaml
		echo 'timeouts: {node_expiry: 15s}' >>cluster/cluster.yaml`)
	s.operator.Copy("cluster/nats", server, "cluster/nats")
	server.Follow(hosts.Steps(t, "--now weft-nats"))
	for _, file := range []string{"cluster.yaml", "ca.pem", "credentials/services", "credentials/users/etl.creds"} {
		s.operator.Copy("cluster/"+file, gateway, "cluster/"+file)
	}
	gateway.Follow(hosts.Steps(t, "--now weft@web") + hosts.Steps(t, "--now weft@yarn"))
	for _, node := range s.nodes {
		steps := regexp.MustCompile(`\bc\b`).ReplaceAllString(hosts.Steps(t, "weft creds add node c"), node.Name)
		prepare, start, _ := strings.Cut(steps, "ssh ")
		s.operator.Follow(prepare)
		node.MustRun("echo '  resources: {memory: 4G, vcores: 3}' >>/etc/weft/node.yaml") // for three containers
		s.operator.Follow("ssh " + start)
	}
	s.operator.Copy("cluster/hadoop-conf", s.laptop, "cluster/hadoop-conf")
	s.laptop.Follow(hosts.Steps(t, "export HADOOP_CONF_DIR=/etc/weft"))
	for _, node := range s.nodes {
		s.awaitLog(node, "weft-nodemanager", " registered {")
		s.awaitLog(node, "datanode", "Successfully sent block report")
	}
	s.operator.MustRun("HADOOP_CONF_DIR=/etc/hdfs hadoop-class fs.FsShell -chmod 777 /")
	return s
}

func (s *hadoopHosts) installHadoop(h *hosts.Host) {
	dir := s.t.TempDir()
	settings := hadoop.Settings{
		"fs.defaultFS": "hdfs://namenode.example:8020", "hadoop.tmp.dir": "/var/lib/hdfs", "dfs.heartbeat.interval": "1",
		"dfs.namenode.stale.datanode.interval": "10000", "dfs.namenode.avoid.read.stale.datanode": "true", "dfs.namenode.avoid.write.stale.datanode": "true",
	}
	must(0, settings.Write(filepath.Join(dir, "core-site.xml")))
	must(0, hadoop.WriteLogSettings(dir))
	// Maven's jars lack the daemons' pages, and none starts without.
	h.MustRun("mkdir -p /etc/hdfs-logs /etc/hdfs/webapps/{hdfs,datanode,static}")
	for path, text := range map[string]string{
		"/etc/hdfs/core-site.xml":         string(must(os.ReadFile(filepath.Join(dir, "core-site.xml")))),
		"/etc/hdfs-logs/log4j.properties": string(must(os.ReadFile(filepath.Join(dir, "log4j.properties")))),
		"/usr/local/bin/hadoop-class":     hadoopScript,
	} {
		h.MustRun(fmt.Sprintf("cat >%s <<'END'\n%s\nEND\nchmod 755 %[1]s", path, text))
	}
	h.MustRun("ln -s core-site.xml /etc/hdfs/hdfs-site.xml")
}

// startHDFS has a DataNode on each node.
func (s *hadoopHosts) startHDFS() {
	const run = "HADOOP_CONF_DIR=/etc/hdfs hadoop-class hdfs.server."
	s.operator.Daemon("namenode", run+"namenode.NameNode -format -nonInteractive\n"+run+"namenode.NameNode")
	for _, node := range s.nodes {
		node.Daemon("datanode", run+"datanode.DataNode")
	}
}

func (s *hadoopHosts) until(what string, ok func() bool) {
	s.t.Helper()
	site{t: s.t}.until(what, ok)
}

func (s *hadoopHosts) awaitLog(h *hosts.Host, unit, phrase string) {
	s.t.Helper()
	s.until(unit+" on "+h.Name, func() bool { return strings.Contains(h.Log(unit), phrase) })
}

// weft runs a command as the admin.
func (s *hadoopHosts) weft(args string) string {
	s.t.Helper()
	return s.operator.MustRun("weft --config cluster/client.yaml " + args)
}

// start runs a script as etl on the laptop, in a login shell. The function that it returns waits for its output and status.
func (s *hadoopHosts) start(script string) (wait func() (output string, status int)) {
	s.t.Helper()
	cmd := s.laptop.LongCommand(`cd /home/etl; HOME=$PWD exec setpriv --reuid etl --regid etl --clear-groups bash -le`)
	var output strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(`
		fs() { hadoop-class fs.FsShell "$@"; }
		example() { hadoop-class util.RunJar `+hostJars+`/hadoop-mapreduce-examples-*.jar "$@"; }
		streaming() { hadoop-class util.RunJar `+hostJars+`/hadoop-streaming-*.jar "$@"; }
		{ `+script+"\n} </dev/null"), &output, &output
	must(0, cmd.Start())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = cmd.Wait() // its status is read below
	}()
	return func() (string, int) {
		s.t.Helper()
		select {
		case <-done:
		case <-time.After(2 * patience):
			s.t.Fatalf("%s never ended", script)
		}
		return output.String(), cmd.ProcessState.ExitCode()
	}
}

// run returns all that a script printed. The test ends if its status is another.
func (s *hadoopHosts) run(status int, script string) string {
	s.t.Helper()
	return s.finish(status, s.start(script))
}

func (s *hadoopHosts) finish(want int, wait func() (string, int)) string {
	s.t.Helper()
	output, status := wait()
	if status != want {
		s.t.Fatalf("status %d after:\n%s\nIts containers said:\n%s", status, tail(output), tail(s.weft("logs "+lastApp(output)+" 2>&1 || true")))
	}
	return output
}

var submitted = regexp.MustCompile(`Submitted application (application_\w+)`)

// lastApp returns the last application that clients said they had submitted, or "".
func lastApp(output string) (id string) {
	for _, match := range submitted.FindAllStringSubmatch(output, -1) {
		id = match[1]
	}
	return id
}
