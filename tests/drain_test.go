package tests

import (
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestADrainedNodeFinishesItsWorkAndTakesNoMoreUntilItIsResumed(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Users: []string{"ann"}})
	a := s.askerWithTask()
	wantResult(t, s.Run("node", "drain", "node0", "--config", s.UserConfig("ann")), 1, "ann is not an admin")
	wantResult(t, s.Run("node", "drain", "node9"), 1, `no node named "node9"`)
	wantResult(t, s.Run("node", "drain", "node0", "--timeout", "-1s"), 2, "--timeout")

	drain := s.Command("node", "drain", "node0", "--wait")
	s.must(drain.Start())
	if got := s.wantChange(a, status.NodeDecommissioning, "drained by"); got.Grace != nil {
		t.Errorf("a drain with no timeout leaves %v", *got.Grace)
	}
	s.askTask(a, 2)
	s.finish("1-0", 0)
	s.must(drain.Wait())
	wantJSON(t, reportOf[any](t, s.Cluster, "node", "show", "node0"), map[string]any{"state": "DECOMMISSIONED", "containers": 0.0})
	if end := nextUpdate[am.Completed](a); end.ExitStatus != 0 {
		t.Errorf("the task ended as %+v", end)
	}

	s.restartNode("node0")
	s.awaitNode("node0", status.NodeDecommissioned)
	a.wantWait(status.WaitNoNodes, "drained")
	s.MustRun("node", "resume", "node0")
	s.finish("2-0", 0)
}

// restartNode returns when the new manager has registered.
func (s *stage) restartNode(name string) {
	s.t.Helper()
	before := strings.Count(s.Log(name), " registered ")
	s.Restart(name)
	cluster.Eventually(s.t, name+" to register", func() bool { return strings.Count(s.Log(name), " registered ") > before })
}

func TestADrainsTimeoutMovesWhatIsLeft(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Nodes: 2})
	s.MustRun("node", "drain", "node1")
	a := s.askerWithTask()
	s.MustRun("node", "resume", "node1")

	began := time.Now()
	s.MustRun("node", "drain", "node0", "--timeout", "1s", "--wait")
	if took := time.Since(began); took < time.Second || s.alive(s.pid("1-0", 1)) {
		t.Errorf("the drain ended after %v, which is too soon or leaves the task running", took)
	}
	if got := s.wantChange(a, status.NodeDecommissioning, "drained by"); got.Grace == nil || *got.Grace != time.Second {
		t.Errorf("the master heard %+v, want a second of grace", got)
	}
	if end := nextUpdate[am.Completed](a); end.ExitStatus != status.ExitAborted || !end.Replaced || !strings.Contains(end.Diagnostics, "drained") {
		t.Errorf("the task ended as %+v", end)
	}
	if again := nextUpdate[am.Granted](a); again.Node != "node1" {
		t.Errorf("it was granted again as %+v", again)
	}
	s.pid("1-0", 2)
}

func TestCapacityAndLabelsChangeWhileANodeRuns(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{VCores: "1", NodeFlags: map[string][]string{"node0": {"--attribute", "os=old", "--attribute", "disk=hdd"}}})
	a := s.askerWithTask()
	s.askTask(a, 2)
	a.wantWait(status.WaitNoRoom, "vcores")
	wantResult(t, s.Run("node", "set", "node0"), 2, "say what to change")
	wantResult(t, s.Run("node", "set", "node0", "--partition", "gpu"), 1, "drain it first")

	s.MustRun("node", "set", "node0", "--vcores", "2", "--attribute", "disk=ssd", "--remove-attribute", "os")
	if got := s.wantChange(a, status.NodeRunning, ""); got.Capacity.VCores != 2*resource.Core || len(got.Attributes) != 1 || got.Attributes["disk"] != "ssd" {
		t.Errorf("the master heard %+v", got)
	}
	s.finishBoth(a)

	show := func() any { return reportOf[any](t, s.Cluster, "node", "show", "node0") }
	s.MustRun("node", "set", "node0", "--partition", "gpu")
	s.restartNode("node0")
	wantJSON(t, show(), map[string]any{"capacity.vcores": 2.0, "attributes.disk": "ssd", "attributes.os": nil, "partition": "gpu"})
	s.MustRun("node", "set", "node0", "--reset")
	wantJSON(t, show(), map[string]any{"capacity.vcores": 1.0, "attributes.disk": "hdd", "attributes.os": "old", "partition": "", "settings": nil})
}
