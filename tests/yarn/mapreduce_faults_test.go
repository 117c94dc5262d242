//go:build yarn

package yarn

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hadoop"
)

// gatedMapper notes where it runs, and waits to be let through. Its input is its name.
const gatedMapper = `#!/bin/sh
cd "$(dirname "$0")" && read -r name || exit
echo "$WEFT_NODE $CONTAINER_ID" >> "ran-$name"
until [ -e "open-$name" ]; do sleep 0.1; done
seq -f "$name %03g" 300
`

// gatedJob is a streaming job whose maps end when the test says so.
type gatedJob struct {
	hadoopSite
	id    string
	gates string
}

type mapRun struct {
	node      string
	container ids.Container
}

func (j gatedJob) runs(name string) (runs []mapRun) {
	text, _ := os.ReadFile(filepath.Join(j.gates, "ran-"+name)) // there is none before the first
	for line := range strings.Lines(string(text)) {
		node, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		runs = append(runs, mapRun{node, must(ids.ParseContainer(id))})
	}
	return runs
}

func (j gatedJob) awaitRun(name string, n int) mapRun {
	j.t.Helper()
	j.until(fmt.Sprintf("run %d of map %s", n, name), func() bool { return len(j.runs(name)) >= n })
	return j.runs(name)[n-1]
}

func (j gatedJob) open(name string) {
	must(0, os.WriteFile(filepath.Join(j.gates, "open-"+name), nil, 0o600))
}

// finish lets a map through, and waits until its container has ended.
func (j gatedJob) finish(name string, run mapRun) {
	j.t.Helper()
	j.open(name)
	j.until("the end of map "+name, func() bool {
		return slices.ContainsFunc(j.tasks(j.id), func(c container) bool { return c.ID == run.container.String() && c.ExitStatus != nil })
	})
}

// master returns the container of the latest attempt's master.
func (j gatedJob) master() (master container) {
	for _, c := range report[struct{ Containers []container }](j.site, "history", "show", j.id).Containers {
		if c.Master {
			master = c
		}
	}
	return master
}

// loseNode ends a node as a power cut would, and its disk with it.
func (j gatedJob) loseNode(node string) {
	var descend func(p *ps.Process) []*ps.Process
	descend = func(p *ps.Process) (all []*ps.Process) {
		children, _ := p.Children() // it may have ended
		for _, child := range children {
			all = append(append(all, child), descend(child)...)
		}
		return all
	}
	processes := descend(must(ps.NewProcess(int32(j.Pid(node)))))
	j.Kill(node)
	for _, p := range processes {
		_ = p.SendSignal(syscall.SIGKILL) // likewise
	}
	must(0, os.RemoveAll(filepath.Join(j.Dir, "nodes", node, "apps")))
}

func TestMapReduceOutlastsFaultsInMidJob(t *testing.T) {
	h := sharedHDFS(t)
	s := startHadoopOn(t, h, hadoop.V3(t), cluster.Options{Nodes: 4, NodeExpiry: 15 * time.Second})
	j, names := gatedJob{hadoopSite: s, gates: t.TempDir()}, []string{"a", "b", "c", "d"}
	mapper := filepath.Join(j.gates, "mapper")
	must(0, os.WriteFile(mapper, []byte(gatedMapper), 0o700)) //nolint:gosec // it is a program
	client := s.streaming("-Dmapreduce.job.reduce.slowstart.completedmaps=1", "-Dmapreduce.map.speculative=false",
		"-input", s.input(names...), "-output", s.path("out"), "-mapper", mapper, "-reducer", "cat")
	j.id = s.onlyApp()
	first := map[string]mapRun{}
	for _, name := range names {
		first[name] = j.awaitRun(name, 1)
	}
	j.finish("a", first["a"])
	j.finish("b", first["b"])
	j.finish("c", first["c"])
	s.until("the master to write that down", func() bool { // once for each attempt, and once for each task
		return strings.Count(h.OpenBlock(strings.Replace(j.id, "application", "job", 1)), "SUCCEEDED") >= 6
	})

	must(0, s.jvm(j.master().ID).Kill())
	again := j.awaitRun("d", 2)
	for name, run := range first {
		if again.container.Attempt.Number != 2 || again.container.Number <= run.container.Number {
			t.Errorf("the second attempt has %s, and map %s had %s", again.container, name, run.container)
		}
	}

	s.restartGateway()
	s.Restart(cluster.Scheduler)
	// Each finished map has a node of its own. One with neither the master nor the last map is lost, and the others restart.
	var lost string
	for _, name := range names[:3] {
		if node := first[name].node; lost == "" && node != j.master().Node && node != again.node {
			lost = node
		} else if node != lost {
			s.Restart(node)
		}
	}
	j.loseNode(lost)
	for _, name := range names[:3] {
		if first[name].node == lost {
			j.awaitRun(name, 2) // and no reducer has asked for its output yet, so the master has heard of the loss
		}
	}
	j.open("d")
	client.mustFinish(nil)

	var want strings.Builder
	for _, name := range names {
		for i := range 300 {
			fmt.Fprintf(&want, "%s %03d\t\n", name, i+1)
		}
		if runs, twice := j.runs(name), name == "d" || first[name].node == lost; len(runs) != map[bool]int{false: 1, true: 2}[twice] {
			t.Errorf("map %s ran as %v, and %s was lost", name, runs, lost)
		}
	}
	if got := s.output("out"); got != want.String() {
		t.Errorf("the output has %d lines, and begins %.100q", strings.Count(got, "\n"), got)
	}
	if app := s.ended(j.id); app.FinalStatus != "SUCCEEDED" || len(app.Attempts) != 2 {
		t.Errorf("it ended as %+v", app)
	}
}

// Hadoop 2.7 has no word for a node that is being drained.
func TestADrainWaitsForAJobOfHadoop2(t *testing.T) {
	cluster.Slow(t, "it runs a job")
	s := startHadoop(t, hadoop.V2(t), cluster.Options{Nodes: 2})
	j := gatedJob{hadoopSite: s, gates: t.TempDir()}
	mapper := filepath.Join(j.gates, "mapper")
	must(0, os.WriteFile(mapper, []byte(gatedMapper), 0o700)) //nolint:gosec // it is a program
	client := s.streaming("-input", s.input("a"), "-output", s.path("out"), "-mapper", mapper, "-reducer", "cat")
	j.id = s.onlyApp()
	node := j.awaitRun("a", 1).node
	s.MustRun("node", "drain", node)
	j.open("a")
	client.mustFinish(nil)
	if app := s.ended(j.id); app.FinalStatus != "SUCCEEDED" || len(app.Attempts) != 1 || len(j.runs("a")) != 1 {
		t.Errorf("it ended as %+v, and its map ran as %v", app, j.runs("a"))
	}
	s.MustRun("node", "drain", node, "--wait")
}
