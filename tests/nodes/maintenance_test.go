package nodes

import (
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
)

func TestAMaintenanceWindowHoldsBackWhatWouldRunIntoIt(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Users: []string{"ann"}})
	a := askerWithTask(s)
	expect.Result(t, s.Run("node", "drain", "--all", "--for", "1h", "--config", s.UserConfig("ann")), 1, "ann is not an admin")
	expect.Result(t, s.Run("node", "drain", "node9", "--for", "1h"), 1, `no node named "node9"`)
	expect.Result(t, s.Run("node", "drain", "--all", "--at", "2h"), 2, "needs a length")
	expect.Result(t, s.Run("node", "drain", "--all", "--at", "2001-01-01", "--for", "1h"), 2, "has passed")
	expect.Result(t, s.Run("node", "drain", "--all", "--for", "400d"), 2, "at most 366d")
	expect.Result(t, s.Run("node", "drain", "--for", "1h"), 2, "names of nodes or --all")
	expect.Result(t, s.Run("node", "window", "cancel", "1"), 1, "no maintenance window 1")

	expect.Result(t, s.Run("node", "drain", "--all", "--at", "now+2h", "--for", "4h", "--reason", "firmware"), 0, "1 container may run into it")
	s.Restart("scheduler")
	windows := cluster.ReportOf[[]client.WindowDetail](t, s.Cluster, "node", "window", "list")
	if len(windows) != 1 || windows[0].End.Sub(windows[0].Start) != 4*time.Hour || time.Until(windows[0].Start).Round(time.Hour) != 2*time.Hour {
		t.Fatalf("the windows are %+v", windows)
	}
	expect.JSON(t, cluster.ReportOf[any](t, s.Cluster, "node", "show", "node0"), map[string]any{"state": "RUNNING", "window.reason": "firmware"})
	s.MustRun("run", "--timeout", "1h", "--", "true")
	askTask(s, a, 2)
	a.WantWait(status.WaitMaintenance, "with no time limit it would run into maintenance window 1 (firmware)")

	s.MustRun("node", "window", "move", "1", "--at", "1s")
	s.AwaitNode("node0", status.NodeDecommissioning)
	wantChange(s, a, status.NodeDecommissioning, "firmware")
	s.Finish("1-0", 0)
	s.AwaitNode("node0", status.NodeDecommissioned)
	expect.Result(t, s.Run("node", "resume", "--all"), 1, "comes back by itself")

	s.MustRun("node", "drain", "--all", "--reason", "disk")
	s.MustRun("node", "window", "cancel", "1")
	if node := cluster.ReportOf[client.Node](t, s.Cluster, "node", "show", "node0"); !strings.Contains(node.Reason, ": disk") || node.Window != nil {
		t.Errorf("after its window the node that was also drained is %+v", node)
	}
	s.MustRun("node", "drain", "node0", "--for", "1h")
	s.MustRun("node", "resume", "node0")
	s.AwaitNode("node0", status.NodeDecommissioned)
	s.MustRun("node", "window", "cancel", "2")
	s.Finish("2-0", 0)
}

func TestARunWaitsForItsBeginTime(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true, Nodes: 1})
	expect.Result(t, s.Run("run", "--begin", "soon", "--", "true"), 2, "give a time such as")
	id := strings.TrimSpace(s.MustRun("run", "--detach", "--begin", "now+1d", "--", "true"))
	if why := s.MustRun("app", "why", id); !strings.Contains(why, "its begin time is") {
		t.Errorf("why says %q", why)
	}
	if app := cluster.ReportOf[client.App](t, s.Cluster, "app", "show", id); time.Until(app.BeginAt).Round(time.Hour) != 24*time.Hour {
		t.Errorf("it begins at %s", app.BeginAt)
	}
	s.MustRun("app", "kill", id)

	begin := time.Now().Add(3 * time.Second).Truncate(time.Second)
	ran, err := time.Parse(time.RFC3339, strings.TrimSpace(s.MustRun("run", "--begin", begin.Format(time.RFC3339), "--", "date", "-Iseconds")))
	if err != nil || ran.Before(begin) {
		t.Errorf("told to begin at %s, it ran at %s: %v", begin, ran, err)
	}
}
