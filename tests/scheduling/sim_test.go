package scheduling

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestSimReplaysATrace(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sim := func(args ...string) cluster.Result {
		return cluster.Run(t, cluster.Command(t, append([]string{"sim"}, args...)...))
	}
	rows := "1 0 0 -1 2 -1 -1 2 -1 -1 5 1 1 1 1 1 -1 -1\n"
	for i := range 60 {
		rows += fmt.Sprintf("%d %d 0 10 2 -1 -1 2 -1 -1 1 1 1 1 1 1 -1 -1\n", i+2, 10*i)
	}
	nodes, trace := testfile.Put(t, dir, "cluster.yaml", "nodes: [{count: 2}]"), testfile.Put(t, dir, "jobs.swf", rows)
	result := sim(nodes, "--trace", trace, "--queues", testfile.Put(t, dir, "queues.yaml", "queues: [{name: q1}]"))
	expect.Result(t, result, 0, "run time is unknown: 1, the first on line 1")
	if text := strings.Join(strings.Fields(result.Stdout), " "); !strings.Contains(text, "root.q1 60 60 10.00s") || strings.Contains(text, "job2") {
		t.Errorf("want a summary, got %s", result.Stdout)
	}
	expect.Result(t, sim(nodes, "--trace", testfile.Put(t, dir, "bad.swf", rows+"62 soon")), 2, "line 62", "this has 2")
	expect.Result(t, sim(nodes, "--trace", "jobs.txt"), 2, "give --format")
	expect.Result(t, sim(nodes, "--trace", trace, "--seed", "2"), 2, "only for SWIM")
	expect.Result(t, sim(nodes, "--trace", trace, "--load", "85"), 2, "such as 90%")
	expect.Result(t, sim(nodes, "--load", "85%"), 2, "needs --trace")
	expect.Result(t, sim(), 2, "give a scenario file")
}

func TestAPageCostsNeitherTheScenarioNorTheReport(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	day := testfile.Put(t, dir, "day.yaml", "nodes: [{}]\napps: [{tasks: [{duration: 1s}]}]")
	draw := func(page string) cluster.Result {
		return cluster.Run(t, cluster.Command(t, "sim", day, "--html", page))
	}
	expect.Result(t, draw(dir+"/./day.yaml"), 2, "would replace")
	r := draw(dir + "/missing/run.html")
	if expect.Result(t, r, 1, "missing/run.html"); !strings.Contains(r.Stdout, "FINISHED") {
		t.Errorf("the report is %q", r.Stdout)
	}
}
