package nodes

import (
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
)

func TestADrainedNodeFinishesItsWorkAndTakesNoMoreUntilItIsResumed(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Users: []string{"ann"}})
	a := askerWithTask(s)
	expect.Result(t, s.Run("node", "drain", "node0", "--config", s.UserConfig("ann")), 1, "ann is not an admin")
	expect.Result(t, s.Run("node", "drain", "node9"), 1, `no node named "node9"`)
	expect.Result(t, s.Run("node", "drain", "node0", "--timeout", "-1s"), 2, "--timeout")

	drain := s.Command("node", "drain", "node0", "--wait")
	s.Must(drain.Start())
	if got := wantChange(s, a, status.NodeDecommissioning, "drained by"); got.Grace != nil {
		t.Errorf("a drain with no timeout leaves %v", *got.Grace)
	}
	s.MustRun("node", "drain", "node0", "--timeout", "1h")
	if got := wantChange(s, a, status.NodeDecommissioning, "drained by"); got.Grace == nil {
		t.Error("the master did not hear of the timeout")
	}
	s.MustRun("node", "drain", "node0", "--no-timeout")
	if got := wantChange(s, a, status.NodeDecommissioning, "drained by"); got.Grace != nil {
		t.Errorf("a drain whose timeout was removed leaves %v", *got.Grace)
	}
	askTask(s, a, 2)
	s.Finish("1-0", 0)
	s.Must(drain.Wait())
	expect.JSON(t, cluster.ReportOf[any](t, s.Cluster, "node", "show", "node0"), map[string]any{"state": "DECOMMISSIONED", "containers": 0.0})
	if end := stage.NextUpdate[am.Completed](a); end.ExitStatus != 0 {
		t.Errorf("the task ended as %+v", end)
	}

	restartNode(s)
	s.AwaitNode("node0", status.NodeDecommissioned)
	a.WantWait(status.WaitNoNodes, "drained")
	s.MustRun("node", "resume", "node0")
	s.Finish("2-0", 0)
}

// restartNode restarts the first node, and returns when its new manager has registered.
func restartNode(s *stage.Stage) {
	const name = "node0"
	s.T.Helper()
	before := strings.Count(s.Log(name), " registered ")
	s.Restart(name)
	cluster.Eventually(s.T, name+" to register", func() bool { return strings.Count(s.Log(name), " registered ") > before })
}

func TestADrainsTimeoutMovesWhatIsLeft(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true, Nodes: 2})
	s.MustRun("node", "drain", "node1")
	a := askerWithTask(s)
	s.MustRun("node", "resume", "node1")

	began := time.Now()
	s.MustRun("node", "drain", "node0", "--timeout", "1s", "--wait")
	if took := time.Since(began); took < time.Second || s.Alive(s.AwaitPid("1-0", 1)) {
		t.Errorf("the drain ended after %v, which is too soon or leaves the task running", took)
	}
	if got := wantChange(s, a, status.NodeDecommissioning, "drained by"); got.Grace == nil || *got.Grace != time.Second {
		t.Errorf("the master heard %+v, want a second of grace", got)
	}
	if end := stage.NextUpdate[am.Completed](a); end.ExitStatus != status.ExitAborted || !end.Replaced || !strings.Contains(end.Diagnostics, "drained") {
		t.Errorf("the task ended as %+v", end)
	}
	if again := stage.NextUpdate[am.Granted](a); again.Node != "node1" {
		t.Errorf("it was granted again as %+v", again)
	}
	s.AwaitPid("1-0", 2)
}

func TestCapacityAndLabelsChangeWhileANodeRuns(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{VCores: "1", NodeFlags: map[string][]string{"node0": {"--attribute", "os=old", "--attribute", "disk=hdd"}}})
	a := askerWithTask(s)
	askTask(s, a, 2)
	a.WantWait(status.WaitNoRoom, "vcores")
	expect.Result(t, s.Run("node", "set", "node0"), 2, "say what to change")
	expect.Result(t, s.Run("node", "set", "node0", "--partition", "gpu"), 1, "drain it first")

	s.MustRun("node", "set", "node0", "--vcores", "2", "--attribute", "disk=ssd", "--remove-attribute", "os")
	if got := wantChange(s, a, status.NodeRunning, ""); got.Capacity.VCores != 2*resource.Core || len(got.Attributes) != 1 || got.Attributes["disk"] != "ssd" {
		t.Errorf("the master heard %+v", got)
	}
	finishBoth(s, a)

	show := func() any { return cluster.ReportOf[any](t, s.Cluster, "node", "show", "node0") }
	s.MustRun("node", "set", "node0", "--partition", "gpu")
	restartNode(s)
	expect.JSON(t, show(), map[string]any{"capacity.vcores": 2.0, "attributes.disk": "ssd", "attributes.os": nil, "partition": "gpu"})
	s.MustRun("node", "set", "node0", "--reset")
	expect.JSON(t, show(), map[string]any{"capacity.vcores": 1.0, "attributes.disk": "hdd", "attributes.os": "old", "partition": "", "settings": nil})
}
