package hadoop

import (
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

// YARNOptions describe Hadoop's own YARN, to compare Weft with.
type YARNOptions struct {
	HDFS      string   // the URL of the default file system
	Hosts     []string // the name of each NodeManager
	HostsFile string   // which gives those their loopback addresses
	MemoryMiB int      // of each
	VCores    int
}

// YARN is a ResourceManager, NodeManagers with the shuffle, and a JobHistoryServer, as near to their defaults as they can be on one machine.
type YARN struct {
	HadoopConf string // for clients
	Pids       []int

	logs string
}

// StartYARN returns a YARN whose nodes have all joined. It ends with the test.
func StartYARN(t testing.TB, o YARNOptions) *YARN {
	t.Helper()
	dist, y := V3(t), &YARN{HadoopConf: t.TempDir(), logs: t.TempDir()}
	const hostsOption = "-Djdk.net.hosts.file="
	settings := Settings{
		"fs.defaultFS": o.HDFS, "hadoop.tmp.dir": t.TempDir(), "mapreduce.framework.name": "yarn", "mapreduce.shuffle.port": "0",
		"yarn.nodemanager.aux-services": "mapreduce_shuffle", "yarn.nodemanager.vmem-check-enabled": "false",
		"yarn.nodemanager.resource.memory-mb": strconv.Itoa(o.MemoryMiB), "yarn.nodemanager.resource.cpu-vcores": strconv.Itoa(o.VCores),
		"yarn.nodemanager.env-whitelist":              "JAVA_HOME,JAVA_TOOL_OPTIONS,PATH,HADOOP_CONF_DIR,HADOOP_COMMON_HOME,HADOOP_MAPRED_HOME",
		"yarn.nodemanager.disk-health-checker.enable": "false",
	}
	for _, key := range []string{"address", "scheduler.address", "resource-tracker.address", "admin.address", "webapp.address"} {
		settings["yarn.resourcemanager."+key] = freeAddress(t)
	}
	for _, key := range []string{"address", "admin.address", "webapp.address"} {
		settings["mapreduce.jobhistory."+key] = freeAddress(t)
	}
	for _, name := range []string{"core-site.xml", "yarn-site.xml", "mapred-site.xml"} {
		check(t, settings.Write(filepath.Join(y.HadoopConf, name)))
	}
	check(t, WriteLogSettings(y.HadoopConf))
	check(t, Settings{"yarn.scheduler.capacity.root.queues": "default", "yarn.scheduler.capacity.root.default.capacity": "100"}.
		Write(filepath.Join(y.HadoopConf, "capacity-scheduler.xml")))

	java, err := exec.LookPath("java")
	check(t, err)
	java, err = filepath.EvalSymlinks(java)
	check(t, err)
	start := func(name, class string, own Settings) {
		_, args := dist.Java()
		args = append(args, "-cp", dist.ClassPath(y.HadoopConf), "org.apache.hadoop."+class)
		for key, value := range maps.All(own) {
			args = append(args, "-D"+key+"="+value)
		}
		daemon := exec.CommandContext(t.Context(), java, args...)
		daemon.Env = append(os.Environ(), "JAVA_HOME="+filepath.Dir(filepath.Dir(java)), "JAVA_TOOL_OPTIONS="+hostsOption+o.HostsFile,
			"HADOOP_CONF_DIR="+y.HadoopConf, "HADOOP_HOME="+dist.Home, "HADOOP_COMMON_HOME="+dist.Home, "HADOOP_MAPRED_HOME="+dist.Home)
		log, err := os.Create(filepath.Join(y.logs, name))
		check(t, err)
		defer log.Close()
		daemon.Stdout, daemon.Stderr, daemon.SysProcAttr = log, log, cluster.DiesWithParent()
		check(t, daemon.Start())
		t.Cleanup(func() { _ = daemon.Wait() }) // the test's context has ended, and killed it
		y.Pids = append(y.Pids, daemon.Process.Pid)
	}
	start("resourcemanager", "yarn.server.resourcemanager.ResourceManager", nil)
	start("history", "mapreduce.v2.hs.JobHistoryServer", nil)
	y.awaitLog(t, "resourcemanager", "Transitioned to active state")
	for _, host := range o.Hosts {
		address := func() string { return fmt.Sprintf("%s:%d", host, cluster.FreePort(t)) }
		start(host, "yarn.server.nodemanager.NodeManager", Settings{
			"yarn.nodemanager.address": address(), "yarn.nodemanager.localizer.address": address(), "yarn.nodemanager.webapp.address": address(),
			"yarn.nodemanager.local-dirs": t.TempDir(), "yarn.nodemanager.log-dirs": t.TempDir(),
		})
	}
	y.awaitLog(t, "history", "Instantiated HistoryClientService")
	for _, host := range o.Hosts {
		y.awaitLog(t, host, "Registered with ResourceManager")
	}
	return y
}

func (y *YARN) awaitLog(t testing.TB, name, phrase string) {
	t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(y.log(name), phrase); time.Sleep(100 * time.Millisecond) {
		if log := y.log(name); time.Now().After(deadline) || strings.Contains(log, "SHUTDOWN_MSG") {
			t.Fatalf("%s never said %q:\n%s", name, phrase, log[max(len(log)-8<<10, 0):])
		}
	}
}

func (y *YARN) log(name string) string {
	text, _ := os.ReadFile(filepath.Join(y.logs, name)) // a daemon that has not started has said nothing
	return string(text)
}

// Granted returns how many containers the ResourceManager has allocated to an application, counting its master's.
func (y *YARN) Granted(app string) (n int) {
	for line := range strings.Lines(y.log("resourcemanager")) {
		if strings.Contains(line, "OPERATION=AM Allocated Container") && strings.Contains(line, "APPID="+app) {
			n++
		}
	}
	return n
}
