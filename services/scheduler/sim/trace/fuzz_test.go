package trace_test

import (
	"testing"

	"github.com/google/uuid"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/testkit/fuzztest"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/services/scheduler/sim/trace"
)

func FuzzSWIM(f *testing.F) {
	fuzzTrace(f, "jobs.tsv", swim, gzipped("a\t0\t0\t1e9\t0\t0\t/logs"))
}

func FuzzSWF(f *testing.F) {
	fuzzTrace(f, "jobs.swf", "; Version: 2.2\n1 0 0 5 2 -1 1024 2 9 -1 1 7 1 1 2 1 -1 -1\n2 9 0 5 1 -1 -1 1 9 -1 1 7 1 1 1 1 1 3\n")
}

func FuzzSLS(f *testing.F) {
	fuzzTrace(f, "jobs.json", `{"num.nodes": 3, "num.racks": 1}
{"job.start.ms": 0, "job.id": "a", "job.user": "u", "job.count": 2, "job.queue.name": "q2", "job.tasks": [
{"container.host": "/r0/n0", "container.start.ms": 1, "container.end.ms": 9, "container.priority": 2, "container.type": "map"},
{"count": 3, "container.duration.ms": 5, "container.vcores": 2, "container.memory-mb": 512, "container.gpu": 1}]}`)
}

// fuzzTrace wants every job that is taken to be a valid submission, within the time that can be simulated.
func fuzzTrace(f *testing.F, name string, seeds ...string) {
	f.Helper()
	nodes := cluster(f, twelveNodes)
	fuzztest.Files(f, name, seeds, func(t *testing.T, path string) error {
		t.Helper()
		sc := *nodes
		_, err := add(&sc, path, 0)
		for _, app := range sc.Apps {
			app.Request.SubmissionId = uuid.NewString()
			if err := check.Submit(app.Request); err != nil || app.At < 0 || app.At > scenario.Horizon {
				t.Fatalf("took %+v: %v", app, err)
			}
		}
		return err
	})
}

func FuzzSLSNodes(f *testing.F) {
	seeds := []string{`{"rack": "east", "nodes": [{"node": "a", "memory-mb": 2048, "vcores": 2, "count": 2}, {}]}`}
	fuzztest.Files(f, "nodes.json", seeds, func(t *testing.T, path string) error {
		t.Helper()
		sc := new(scenario.Scenario)
		if _, err := trace.AddNodes(sc, path); err != nil {
			return err
		}
		for _, node := range sc.Nodes {
			if err := check.RegisterNode(node.Request(1)); err != nil {
				t.Fatalf("took %+v: %v", node, err)
			}
		}
		return nil
	})
}
