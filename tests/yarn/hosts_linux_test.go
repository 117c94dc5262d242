//go:build yarn

package yarn

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hosts"
)

func TestMapReduceOnSeveralMachines(t *testing.T) {
	cluster.Slow(t, "it runs seven jobs")
	t.Parallel()
	s := deployHadoop(t)
	s.run(0, `mkdir in; for name in a b c d e; do echo "$name" >in/$name; done; fs -mkdir -p /user/etl; fs -put in in`)
	s.checkWordCount()
	s.checkStreaming()
	s.checkFailure()
	s.checkTeraSort()
	s.checkCut()
}

// noSpares keeps a slow task from getting a second attempt, which would upset the counts.
const noSpares = " -Dmapreduce.map.speculative=false -Dmapreduce.reduce.speculative=false "

func (s *hadoopHosts) checkWordCount() {
	said := s.run(0, `example wordcount`+noSpares+`in/a in/b words; fs -cat 'words/part-*'`)
	wantIn(s.t, said, "\na\t1\nb\t1\n", "Data-local map tasks=2", "Shuffled Maps =2")
	id := lastApp(said)
	s.weft("app wait " + id)
	wantIn(s.t, s.run(0, "hadoop-class mapred.JobClient -status "+jobOf(id)), "Job state: SUCCEEDED", "Reduce output records=2")
}

// checkStreaming has more maps than one node holds, so that the reducer must fetch from another.
func (s *hadoopHosts) checkStreaming() {
	said := s.run(0, `mkdir tools; echo hello >tools/greeting; tar -czf tools.tgz -C tools .; jar -cf extra.jar tools
		echo 'read name; echo "map $name $(uname -n) $(id -un) $(cat tools/greeting) $(ls extra.jar) $(stat -c %U $LOCAL_DIRS/)"' >map.sh
		streaming`+noSpares+`-files map.sh -archives tools.tgz#tools -libjars extra.jar -input 'in/[a-d]' -output where -mapper 'sh map.sh' -reducer cat
		fs -cat 'where/part-*'`)
	places := mapPlaces(said)
	for _, name := range []string{"a", "b", "c", "d"} {
		wantIn(s.t, said, fmt.Sprintf("map %s %s etl hello extra.jar etl", name, places[name]))
	}
	if places["a"] == places["b"] && places["b"] == places["c"] && places["c"] == places["d"] {
		s.t.Errorf("all maps ran on one host: %v", places)
	}
}

// mapPlaces returns the host of each map, from lines such as "map NAME HOST".
func mapPlaces(said string) map[string]string {
	places := map[string]string{}
	for line := range strings.Lines(said) {
		if words := strings.Fields(line); len(words) > 2 && words[0] == "map" {
			places[words[1]] = words[2]
		}
	}
	return places
}

func (s *hadoopHosts) checkFailure() {
	said := s.run(1, `streaming -Dmapreduce.map.maxattempts=1 -Dmapreduce.job.maps=1 -input in/a -output none -mapper false -numReduceTasks 0 || exit 1`)
	wantIn(s.t, said, "failed with state FAILED")
	id := lastApp(said)
	wantIn(s.t, s.weft("app wait "+id+" 2>&1 || true"), "Task failed")
	wantIn(s.t, s.run(0, "hadoop-class mapred.JobClient -status "+jobOf(id)), "Job state: FAILED", "Failed map tasks=1")
	wantIn(s.t, s.run(0, "hadoop-class yarn.client.cli.LogsCLI -applicationId "+id), "Created MRAppMaster", "subprocess failed with code 1")
}

// checkTeraSort begins with a job that has no reduces.
func (s *hadoopHosts) checkTeraSort() {
	said := s.run(0, `example teragen -Dmapreduce.job.maps=2 20000 rows; example terasort -Dmapreduce.job.reduces=2 rows sorted
		example teravalidate sorted report; echo report:; fs -cat 'report/part-*' 2>/dev/null`)
	_, report, _ := strings.Cut(said, "report:\n")
	if want := fmt.Sprintf("checksum\t%x\n", counter(said, "CHECKSUM")); report != want {
		s.t.Errorf("TeraValidate says %q, want %q", report, want)
	}
}

var endedTask = regexp.MustCompile(`"exit_status": *-?\d`)

// checkCut cuts off a host that holds map output, while one map is still to end and so no reducer has begun.
func (s *hadoopHosts) checkCut() {
	var earlier []app
	must(0, json.Unmarshal([]byte(s.weft("app list --json")), &earlier))
	number := len(earlier) + 1
	// The host has a DataNode too, for which HDFS's clients would wait a minute, and then want another.
	wait := s.start(`echo 'read name; while [ $name = e -a ! -e /var/lib/may-end ]; do sleep 0.1; done; echo "map $name $(uname -n)"' >gated.sh
		streaming` + noSpares + `-Dmapreduce.job.reduce.slowstart.completedmaps=1 -Ddfs.client.socket-timeout=10000 \
			-Ddfs.client.block.write.replace-datanode-on-failure.policy=NEVER -files gated.sh -input in -output after -mapper 'sh gated.sh' -reducer cat
		fs -Ddfs.client.socket-timeout=10000 -cat 'after/part-*'`)
	outputs := fmt.Sprintf("stat -c %%U /var/lib/weft-node/apps/*_%04d/output/*/file.out", number)
	var holders []*hosts.Host
	s.until("four maps to end", func() bool {
		holders = nil
		for _, node := range s.nodes {
			for range strings.Count(node.Run(outputs).Stdout, "etl\n") {
				holders = append(holders, node)
			}
		}
		return len(holders) == 4 && len(endedTask.FindAllString(s.weft(fmt.Sprintf("history show %d --json", number)), -1)) >= 4
	})
	lost := holders[slices.IndexFunc(holders, func(h *hosts.Host) bool { return h.Run("grep -qs 'MRApp[M]aster' /proc/*/cmdline").Status != 0 })]
	lost.Cut()
	for _, node := range s.nodes {
		node.MustRun("touch /var/lib/may-end")
	}
	places := mapPlaces(s.finish(0, wait))
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		if places[name] == "" || places[name] == lost.Name {
			s.t.Errorf("%s was cut off, and the output is from %v", lost.Name, places)
		}
	}
	lost.Mend()
	for _, node := range s.nodes {
		s.until("the map output on "+node.Name+" to go", func() bool { return node.Run(outputs).Stdout == "" })
	}
}
