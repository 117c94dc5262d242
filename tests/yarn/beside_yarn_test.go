//go:build yarn && linux

package yarn

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hadoop"
)

const nodeMiB, nodeVCores = 4096, 4

var nodeHosts = []string{"alpha.test", "beta.test", "gamma.test", "delta.test"}

// manager is Weft or YARN, as Hadoop's client sees it.
type manager struct {
	name      string
	conf      string
	settings  []string
	granted   func(app string) int // containers, counting the master's
	hostsFile string
}

// outcome is what one job took.
type outcome struct {
	time                      time.Duration
	maps, dataLocal, unneeded int
}

// example runs one of Hadoop's examples with the JVM's own defaults, and times its client from start to exit.
func (m manager) example(b *testing.B, name string, args ...string) outcome {
	dist, logs := hadoop.V3(b), b.TempDir()
	must(0, hadoop.WriteLogSettings(logs))
	java, options := dist.Java()
	cmd := exec.CommandContext(b.Context(), java, slices.Concat(options, []string{
		"-Djdk.net.hosts.file=" + m.hostsFile, "-cp", dist.ClassPath(m.conf, logs), "org.apache.hadoop.util.RunJar", dist.Jar("mapreduce-examples"), name, "-Ddfs.replication=1",
	}, m.settings, args)...)
	began := time.Now()
	said, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%s on %s: %v\n%s", name, m.name, err, tail(string(said)))
	}
	o := outcome{time: time.Since(began), maps: counter(string(said), "Launched map tasks"), dataLocal: counter(string(said), "Data-local map tasks")}
	app := regexp.MustCompile(`application_\d+_\d+`).Find(said)
	o.unneeded = m.granted(string(app)) - 1 - o.maps - counter(string(said), "Launched reduce tasks")
	return o
}

// memory adds up the resident sets of processes, and their proportional sets, which count a page that several share once.
func memory(pids []int) string {
	var resident, proportional uint64
	for _, pid := range pids {
		sums := (*must(must(ps.NewProcess(int32(pid))).MemoryMaps(true)))[0] // in KiB
		resident, proportional = resident+sums.Rss, proportional+sums.Pss
	}
	return fmt.Sprintf("%d MiB, or %d resident", proportional>>10, resident>>10)
}

// awaitIdle waits until no master is left, since each stays for 5 s after its client has gone.
func awaitIdle(b *testing.B) {
	cluster.Eventually(b, "the last job's master to exit", func() bool {
		return !slices.ContainsFunc(must(ps.Processes()), func(p *ps.Process) bool {
			line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.Pid)) // it may have ended
			return bytes.Contains(line, []byte("org.apache.hadoop.mapreduce.v2.app.MRAppMaster"))
		})
	})
}

// BenchmarkBesideYARN prints the figures of docs/reference/performance.md. Both managers have the same jars, one HDFS
// with one replica of each block, and four nodes, and take turns. A time runs from the client's start to its exit.
// Memory leaves out HDFS.
//
// A map that Hadoop's speculation launches counts as needed. The node that also runs the master and the reduce falls
// behind, so other nodes take over its maps once they have finished their own blocks.
func BenchmarkBesideYARN(b *testing.B) {
	h := hadoop.StartHDFS(b, hadoop.HDFSOptions{Hosts: nodeHosts})
	defer h.Stop()
	hostsFile := cluster.HostsFile(b, nodeHosts)
	env := hadoop.V3(b).Env()
	env["JAVA_TOOL_OPTIONS"] = "-Djdk.net.hosts.file=" + hostsFile
	c := cluster.Start(b, cluster.Options{
		Nodes: len(nodeHosts), Memory: strconv.Itoa(nodeMiB) + "M", VCores: strconv.Itoa(nodeVCores),
		Yarn: &cluster.YarnOptions{HDFS: h.URL, NodeHosts: nodeHosts, Env: env},
	})
	y := hadoop.StartYARN(b, hadoop.YARNOptions{HDFS: h.URL, Hosts: nodeHosts, HostsFile: hostsFile, MemoryMiB: nodeMiB, VCores: nodeVCores})
	fmt.Printf("idle: Weft %s; YARN %s\n", memory(c.Pids()), memory(y.Pids))

	weft := manager{name: "Weft", conf: c.Gateway.HadoopConf, hostsFile: hostsFile, granted: func(app string) int {
		return strings.Count(c.MustRun("history", "show", app, "--json"), `"ask_index"`)
	}}
	yarn := manager{name: "YARN", conf: y.HadoopConf, hostsFile: hostsFile, granted: y.Granted}
	polled := yarn
	polled.name, polled.settings = "YARN, with Weft's intervals", []string{
		"-Dyarn.app.mapreduce.am.scheduler.heartbeat.interval-ms=100", "-Dmapreduce.client.progressmonitor.pollinterval=250", "-Dmapreduce.client.completion.pollinterval=250",
	}

	client, outputs := h.Client(b, ""), 0
	for folder, files := range map[string]int{"/tmp/4": 4, "/tmp/100": 100} {
		for i := range files {
			hadoop.WriteFile(b, client, folder+"/"+strconv.Itoa(i), []byte(strings.Repeat("warp and weft\n", 1000)))
		}
	}
	run := func(m manager, title, name string, args ...string) {
		outputs++
		o := m.example(b, name, append(args, "/tmp/out"+strconv.Itoa(outputs))...)
		fmt.Printf("%s on %s: %.1f s, %d of %d maps local, %d containers not needed\n", title, m.name, o.time.Seconds(), o.dataLocal, o.maps, o.unneeded)
		awaitIdle(b)
	}
	for b.Loop() {
		for range 3 {
			for _, m := range []manager{weft, yarn, polled} {
				run(m, "4 maps and a reduce", "wordcount", "/tmp/4")
			}
		}
		for _, m := range []manager{weft, yarn} {
			run(m, "100 short maps", "wordcount", "/tmp/100")
		}
		run(weft, "TeraGen of 1 GB", "teragen", "-Dmapreduce.job.maps=4", "10000000")
		input := "/tmp/out" + strconv.Itoa(outputs)
		for _, m := range []manager{weft, yarn} {
			run(m, "TeraSort of 1 GB", "terasort", "-Dmapreduce.job.reduces=2", input)
		}
	}
}
