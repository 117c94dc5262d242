package sim

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/scheduler/sim/report"
)

func courseOf(t *testing.T, scenario string) *report.Report {
	t.Helper()
	r, err := Run(load(t, scenario), Options{Course: true})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func vcoreSeconds(r *report.Report, periods []report.Use) (sum float64) {
	for i, use := range periods {
		sum += float64(use.VCores) * float64(min(r.Course.Step, r.Time-report.Seconds(i)*r.Course.Step))
	}
	return math.Round(sum)
}

func TestCourseFollowsMovesResizesAndLostNodes(t *testing.T) {
	r := courseOf(t, `
nodes: [{name: n, count: 2, resources: {memory: 8G, vcores: 8}}]
queues: [{name: a}, {name: b}]
apps:
  - name: x
    queue: a
    tasks: [{hosts: [n0], strict: node, duration: 1001s, resizes: [{after: 100s, resources: {memory: 1G, vcores: 3}}]}]
events: [{at: 300s, move: {app: x, queue: b}}, {at: 500s, lose_node: n1}]
`)
	got := map[string]float64{"capacity": vcoreSeconds(r, r.Course.Capacity)}
	for _, queue := range r.Course.Queues {
		got[queue.Name] = vcoreSeconds(r, queue.Periods)
	}
	want := map[string]float64{"capacity": 500*16 + 501*8, "root.a": 100 + 200*3, "root.b": 701 * 3}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("vcore-seconds are %v, want %v", got, want)
	}
	if c := r.Course.Apps[0].Containers[0]; c.From != 0 || *c.To != 1001 || *c.Exit != 0 || c.Node != "n0" {
		t.Errorf("the container is %+v", c)
	}
}

func TestCourseIsBoundedAndLosesNoUse(t *testing.T) {
	var queues, apps strings.Builder
	for i := range 20 {
		fmt.Fprintf(&queues, "  - {name: q%d}\n", i)
		fmt.Fprintf(&apps, "  - {name: s%d-, queue: q%[1]d, count: 10, every: 1h, tasks: [{duration: 10s}]}\n", i)
	}
	r := courseOf(t, "nodes: [{count: 10}]\nqueues:\n"+queues.String()+"apps:\n  - {name: large, queue: q0, tasks: [{count: 3000, duration: 7s}]}\n"+apps.String())
	c, total := r.Course, 0.0
	for _, queue := range c.Queues {
		total += vcoreSeconds(r, queue.Periods)
	}
	if total != 3000*7+200*10 || len(c.Queues) != maxCurves+1 || len(c.Capacity) > maxPeriods || len(c.Apps) != maxDrawnApps {
		t.Errorf("%v vcore-seconds in %d queues, %d periods and %d applications", total, len(c.Queues), len(c.Capacity), len(c.Apps))
	}
	drawn := c.Apps[0].Containers
	if n := len(drawn); n > maxDrawnContainers || n < maxDrawnContainers/2 || *drawn[n-1].To < *c.Apps[0].Finished*0.99 {
		t.Errorf("%d containers are drawn, until %v of %v", n, *drawn[n-1].To, *c.Apps[0].Finished)
	}
}
