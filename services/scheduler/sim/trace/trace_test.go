package trace_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/scheduler/sim"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/services/scheduler/sim/trace"
)

const twelveNodes = "nodes: [{count: 12, racks: 3, resources: {memory: 4G, vcores: 4, gpu: 1}}]\nqueues: [{name: default}, {name: batch, queues: [{name: q2}]}]"

func put(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cluster(t testing.TB, text string) *scenario.Scenario {
	sc, err := scenario.Load(put(t, "cluster.yaml", text))
	must(t, err)
	return sc
}

func add(sc *scenario.Scenario, path string, load float64) ([]trace.Note, error) {
	model := trace.DefaultModel
	model.Shortest, model.Longest, model.Users = 10*time.Second, 10*time.Second, 2
	return trace.Add(sc, path, trace.Options{Format: trace.FormatOf(path), Load: load, Model: model})
}

// replay returns a line for each job and each note.
func replay(t *testing.T, name, text string, load float64) string {
	t.Helper()
	sc := cluster(t, twelveNodes)
	notes, err := add(sc, put(t, name, text), load)
	must(t, err)
	r, err := sim.Run(sc, sim.Options{Check: true})
	must(t, err)
	var out strings.Builder
	for i, a := range r.Apps {
		ask := sc.Apps[i].Tasks[0].Ask
		fmt.Fprintf(&out, "\n%s %s %s %v..%v: %d of %d MiB, %d local, gang %t",
			a.Name, sc.Apps[i].User, a.Queue, a.Submitted, *a.Finished, a.Succeeded, ask.GetResources().GetMemoryMib(), a.Locality.Node, ask.GetGang())
	}
	for _, n := range notes {
		fmt.Fprintf(&out, "\n%d from line %d: %s", n.Count, n.FirstLine, n.What)
	}
	return out.String()
}

func want(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

// The first job has two blocks and a byte, and two reduces, which follow its maps.
const swim = "a\t100\t100\t268435457\t1073741825\t5\nb\t160\t60\t0\t0\t0\t\t\t\n"

func TestSWIM(t *testing.T) {
	for name, text := range map[string]string{
		"plain.tsv": swim, "packed.tsv.gz": gzipped(swim), "packed-unsaid.tsv": gzipped(swim),
		"windows.TSV": "\ufeff" + strings.ReplaceAll(swim, "\n", "\r\n\r\n"),
		"quoted.tsv":  strings.Replace(swim, "a\t100", "\"a\"\t\"100\"", 1), "spaces.tsv": strings.ReplaceAll(swim, "\t", "  "),
	} {
		want(t, replay(t, name, text, 0), `
a u0 root.default 0..20: 5 of 1024 MiB, 3 local, gang false
b u1 root.default 60..70: 1 of 1024 MiB, 0 local, gang false`)
	}
}

func TestSWIMGapsThatDisagree(t *testing.T) {
	if got := replay(t, "jobs.tsv", swim+"c\t170\t99\t0\t0\t0", 0); !strings.Contains(got, " 70..80:") || !strings.Contains(got, "1 from line 3: jobs that arrive") {
		t.Errorf("got%s", got)
	}
}

// Six tasks of 10 s fill 48 slots for 1.25 s.
func TestLoadScalesArrivals(t *testing.T) {
	if got := replay(t, "jobs.tsv", swim, 0.5); !strings.Contains(got, "b u1 root.default 2.5..") {
		t.Errorf("got%s", got)
	}
}

func TestBlocksAndLengths(t *testing.T) {
	const blocks = 3000
	path := put(t, "jobs.tsv", strings.Repeat(fmt.Sprintf("a\t0\t0\t%d\t0\t0\t/logs\n", blocks<<27), 2))
	var lengths []time.Duration
	for _, c := range []struct{ nodes, racks, wantRacks int }{{12, 3, 2}, {5, 1, 1}, {4, 4, 3}, {3, 2, 2}, {2, 1, 1}, {1, 1, 1}} {
		sc := cluster(t, fmt.Sprintf("nodes: [{count: %d, racks: %d}]", c.nodes, c.racks))
		_, err := trace.Add(sc, path, trace.Options{Format: trace.SWIM, Model: trace.DefaultModel})
		must(t, err)
		held := map[string]int{}
		for i := range blocks {
			length, hosts := sc.Apps[0].Tasks[0].Each(int64(i))
			_, again := sc.Apps[1].Tasks[0].Each(int64(i))
			if len(lengths) == i {
				lengths = append(lengths, length)
			}
			nodes, racks := 0, map[string]bool{}
			for _, node := range sc.Nodes {
				if slices.Contains(hosts, string(node.Name)) {
					nodes, racks[node.Rack] = nodes+1, true
					held[string(node.Name)]++
				}
			}
			if nodes != min(c.nodes, 3) || len(racks) != c.wantRacks || !slices.Equal(hosts, again) || length != lengths[i] {
				t.Fatalf("%+v: task %d takes %s, and its block is on %v, or for the same path on %v", c, i, length, hosts, again)
			}
		}
		even := blocks * min(c.nodes, 3) / c.nodes
		for _, node := range sc.Nodes {
			if n := held[string(node.Name)]; n < even*85/100 || n > even*115/100 {
				t.Errorf("%+v: %s holds %d blocks, want about %d", c, node.Name, n, even)
			}
		}
	}
	slices.Sort(lengths)
	for i, near := range map[int]time.Duration{0: 10 * time.Second, blocks / 2: 20 * time.Second, blocks - 1: 30 * time.Second} {
		if (lengths[i] - near).Abs() > time.Second {
			t.Errorf("in order, length %d is %s, want about %s", i, lengths[i], near)
		}
	}
}

func TestSWF(t *testing.T) {
	want(t, replay(t, "jobs.swf", `; Version: 2.2
  ;
2 1400000010.5 0 7.5 -1 -1 2048 4 60 -1 0 9 1 1 2 1 -1 -1 more columns
1 1400000000 5 100 48 -1 10 48 100 524288 1 -1 1 1 -1 1 -1 -1
1 1400000000 5 40 48 -1 10 48 60 524288 2 -1 1 1 -1 1 -1 -1
3 -1 0 5 1 -1 -1 1 -1 -1 1 1 1 1 1 1 -1 -1
4 1400000020 0 -1 1 -1 -1 1 -1 -1 5 1 1 1 1 1 -1 -1
5 1400000020 0 -1400000020 1 -1 -1 1 -1 -1 5 1 1 1 1 1 -1 -1
6 1400000020 0 5 -1 -1 -1 -1 -1 -1 1 1 1 1 1 1 -1 -1
7 1400000200 0 0 1 -1 -1 1 -1 99999999 1 1 1 1 7 1 -1 -1
8 1400000300 0 90 1 -1 -1 1 60 -1 1 1 1 1 -1 1 -1 -1
`, 0), `
job1 user root.default 0..100: 48 of 512 MiB, 0 local, gang true
job2 u9 root.batch.q2 10.5..107.5: 4 of 2 MiB, 0 local, gang true
job7 u1 root.default 200..200: 1 of 1024 MiB, 0 local, gang false
job8 u1 root.default 300..360: 0 of 1024 MiB, 0 local, gang false
1 from line 5: rows skipped, since they are parts of a job that another row sums up
1 from line 6: rows skipped, since their submit time is unknown
2 from line 7: rows skipped, since their run time is unknown
1 from line 9: rows skipped, since their number of processors is unknown or 0
1 from line 10: jobs given 1 GiB a processor, since no node has the memory that they name
1 from line 10: jobs left to the placement rules, since the cluster lacks their queue
1 from line 11: jobs cut short, since they ran for longer than they requested`)
}

func TestSLS(t *testing.T) {
	want(t, replay(t, "jobs.json", `{"num.nodes": 3, "num.racks": 1}
{"job.start.ms": 1000, "job.id": "mr", "job.user": "ann", "job.queue.name": "batch.q2", "job.tasks": [
  {"container.type": "reduce", "duration.ms": "5000", "container.memory-mb": 2048},
  {"count": 2, "container.host": "/r1/n4", "container.start.ms": 4000, "container.end.ms": 14000}]}
{"am.type": "dag", "job.start.ms": 61000, "job.count": 2, "job.tasks": [
  {"container.type": "reduce", "container.duration.ms": 1000, "container.request.delay": 1500,
   "container.host": "/far/away"},
  {"count": 7, "container.gpu": 1, "container.duration.ms": 1000}]}
`, 0), `
mr ann root.batch.q2 0..15: 3 of 2048 MiB, 2 local, gang false
job1-0 default root.default 60..62.5: 8 of 1024 MiB, 0 local, gang false
job1-1 default root.default 60..62.5: 8 of 1024 MiB, 0 local, gang false
1 from line 1: objects skipped, since they give num.nodes and the cluster is given already
1 from line 6: tasks that prefer a host which the cluster lacks`)
}

func TestSLSAsItIsTyped(t *testing.T) {
	want(t, replay(t, "jobs.json", `{"Job.Start.ms": 0, "AM.type": "MapReduce", "job.queue": "q2", "job.tasks": [
  {"container.type": "REDUCE", "duration.ms": 5000, "Container.Memory-MB ": 2048, "container.execution.type": "guaranteed"},
  {"duration.ms": 1000, "container.memory": 512}]}
`, 0), `
job0 default root.default 0..6: 2 of 2048 MiB, 0 local, gang false
1 from line 1: values of "job.queue" skipped, since it is no key of SLS and no resource of a node
1 from line 3: values of "container.memory" skipped, since it is no key of SLS and no resource of a node`)
}

func TestSLSNodes(t *testing.T) {
	sc := new(scenario.Scenario)
	path := put(t, "nodes.json", `{"rack": "east", "nodes": [{"node": "a"}, {}]}
{"rack": "west", "nodes": [{"node": "b", "memory-mb": 512, "vcores": 2, "gpu": 4, "labels": "ssd(exclusive=false), big"}]}`)
	notes, err := trace.AddNodes(sc, path)
	must(t, err)
	got := fmt.Sprint(len(notes))
	for _, n := range sc.Nodes {
		got += fmt.Sprintf(", %s %s %q %d %v %v", n.Name, n.Rack, n.Partition, n.Capacity.GetMemoryMib(), n.Capacity.GetVcores(), n.Capacity.GetOthers())
	}
	want(t, got, `2, a east "" 10240 10 map[], b west "ssd" 512 2 map[gpu:4]`)
	if _, err := trace.AddNodes(sc, path); err == nil || !strings.Contains(err.Error(), `line 1: there is already a node "a"`) {
		t.Errorf("got %v", err)
	}
}

func TestFaultsHaveLineAndCause(t *testing.T) {
	const (
		rest = " -1 -1 1 -1 -1 1 1 1 1 1 1 -1 -1"
		job  = "{\"job.start.ms\": 0,\n\"job.tasks\": [\n{\"duration.ms\": 1},\n" // the next task is on line 4
		good = job + "{\"duration.ms\": 1}]}\n\n"                                 // the next job is on line 6
	)
	for _, c := range []struct {
		name, text string
		line       int
		cause      string
	}{
		{"a.tsv", "\n", 0, "no job"},
		{"a.tsv", gzipped(swim)[:30], 0, "cut short"},
		{"a.tsv", swim + "c\t1\t1", 3, "this has 3"},
		{"a.tsv", swim + "\nc\t1\t1\t1,024\t0\t0", 4, `the input bytes: "1,024" is not a number`},
		{"a.tsv", "c\t1\t1\t1.024\t0\t0", 1, "whole number"},
		{"a.tsv", "c\t-1\t1\t1\t0\t0", 1, "0 or more"},
		{"a.tsv", "c\tNaN\t1\t1\t0\t0", 1, "not a number"},
		{"a.tsv", "c\t1e30\t1\t1\t0\t0", 1, "or less"},
		{"a.tsv", "c\t1\t1\t4e18\t0\t0", 1, "the limit is"},
		{"a.swf", "; header\n1 0 0 5", 2, "this has 4"},
		{"a.swf", "1 0 0 five 1" + rest, 1, "column 4, the run time"},
		{"a.swf", "1 0 0 5 1.5" + rest, 1, "whole number"},
		{"a.swf", "1 -7 0 5 1" + rest, 1, "-1 or more"},
		{"a.json", good + good + job + "{oops}]}", 14, "not valid JSON"},
		{"a.json", good + job, 6, "the file ends"},
		{"a.json", "[" + good + "]", 1, "no list around them"},
		{"a.json", good + job + "{}]}", 9, "needs container.duration.ms"},
		{"a.json", job + `{"container.start.ms": 5, "container.end.ms": 2}]}`, 4, "must end after it starts"},
		{"a.json", job + `{"duration.ms": 1, "container.vcores": "two"}]}`, 4, `container.vcores: "two"`},
		{"a.json", job + `{"duration.ms": 1, "container.host": "/r0/"}]}`, 4, "the task's hosts"},
		{"a.json", good + `{"job.tasks": []}`, 6, "no job.start.ms"},
		{"a.json", `{"job.start.ms": 0}`, 1, "job.tasks"},
		{"a.json", `{"rack": "r", "nodes": []}`, 1, "--nodes"},
	} {
		_, err := add(cluster(t, twelveNodes), put(t, c.name, c.text), 0)
		if e, ok := errors.AsType[*yamlfile.Error](err); !ok || e.Line != c.line || filepath.Base(e.File) != c.name || !strings.Contains(e.Error(), c.cause) {
			t.Errorf("%q: got %v, want line %d and %q", c.text, err, c.line, c.cause)
		}
	}
}

func TestTasksKeepTheirLengthWhenANodeIsLost(t *testing.T) {
	finish := func(events string) float64 {
		sc := cluster(t, "nodes: [{}]\n"+events)
		_, err := trace.Add(sc, put(t, "jobs.tsv", "a\t0\t0\t1\t1\t0"), trace.Options{Format: trace.SWIM, Model: trace.DefaultModel})
		must(t, err)
		r, err := sim.Run(sc, sim.Options{Check: true})
		must(t, err)
		return float64(*r.MeanJob)
	}
	if delay := finish("events: [{at: 5s, lose_node: n0}, {at: 7s, return_node: n0}]") - finish(""); fmt.Sprintf("%.3f", delay) != "7.000" {
		t.Errorf("the job ends %g s later, want 7", delay)
	}
}

func TestPublicTraces(t *testing.T) {
	shared := os.Getenv("WEFT_SHARED")
	if shared == "" {
		t.Skip("WEFT_SHARED does not name a folder with the public traces in data/traces")
	}
	folder := filepath.Join(shared, "data", "traces")
	for name, jobs := range map[string]int{
		"swim-fb2009-0.tsv": 5894, "swim-fb2010-0.tsv": 24442, "sls-jobs.json": 2, "sls-jobs-dag.json": 2,
		"swf-simulated-800.swf": 800, "swf-wagap-2013.swf": 17898,
	} {
		sc := cluster(t, "nodes: [{count: 40, resources: {memory: 64G, vcores: 16}}]")
		if _, err := add(sc, filepath.Join(folder, name), 0); err != nil || len(sc.Apps) != jobs {
			t.Fatalf("%s: got %d jobs and %v, want %d", name, len(sc.Apps), err, jobs)
		}
		sc.Apps = slices.DeleteFunc(sc.Apps[:min(jobs, 100)], func(a scenario.App) bool { return a.Size() > 300 })
		r, err := sim.Run(sc, sim.Options{})
		must(t, err)
		for i, app := range r.Apps {
			if app.State != "FINISHED" || app.Succeeded+app.TimedOut != sc.Apps[i].Size() {
				t.Fatalf("%s: got %+v", name, app)
			}
		}
	}
	for name, nodes := range map[string]int{"sls-nodes.json": 19, "sls-nodes-with-resources.json": 4} {
		sc := new(scenario.Scenario)
		if _, err := trace.AddNodes(sc, filepath.Join(folder, name)); err != nil || len(sc.Nodes) != nodes {
			t.Errorf("%s: got %d nodes and %v, want %d", name, len(sc.Nodes), err, nodes)
		}
	}
}
