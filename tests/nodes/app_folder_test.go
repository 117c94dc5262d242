package nodes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
)

// leaveData runs a task that leaves a file in its application's folder, and returns the master and that file.
func leaveData(s *stage.Stage) (*stage.Asker, string) {
	s.T.Helper()
	a, dir := stage.NewAsker(s.T, s.Cluster), s.T.TempDir()
	ask := stage.AskOf(1, 64, 0)
	ask.Launch = stage.Shell(dir, `echo kept > "$WEFT_APP_DIR/data" && echo "$WEFT_APP_DIR" > where`)
	ask.Launch.AppFolder = true
	a.Must(a.Ask(a.Ctx, ask))
	stage.NextUpdate[am.Granted](a)
	if end := stage.NextUpdate[am.Completed](a); end.ExitStatus != 0 {
		s.T.Fatalf("the task ended as %+v", end)
	}
	where, err := os.ReadFile(filepath.Join(dir, "where"))
	s.Must(err)
	return a, filepath.Join(strings.TrimSpace(string(where)), "data")
}

func awaitRemoval(s *stage.Stage, file string) {
	s.T.Helper()
	cluster.Eventually(s.T, "the application's folder to go", func() bool { _, err := os.Stat(filepath.Dir(file)); return os.IsNotExist(err) })
}

func TestAnApplicationsFolderOutlastsRestartsAndHoldsUpADrain(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{NodeFlags: map[string][]string{"node0": {"--on-stop", "keep"}}})
	a, file := leaveData(s)
	s.Stop("node0")
	restartNode(s)
	s.Restart(cluster.Scheduler, cluster.ResourceTracker)

	drain := s.Command("node", "drain", "node0", "--wait")
	s.Must(drain.Start())
	wantChange(s, a, status.NodeDecommissioning, "drained by") // and before that, nothing of the restart
	if node := s.AwaitNode("node0", status.NodeDecommissioning); node.Containers != 0 || !strings.Contains(node.Reason, "holds the data of application_") {
		t.Errorf("the node is %+v", node)
	}
	if data, err := os.ReadFile(file); string(data) != "kept\n" {
		t.Fatalf("the file has %q, %v", data, err)
	}
	a.Must(a.Finish(a.Ctx, status.Succeeded, ""))
	s.Must(drain.Wait())
	awaitRemoval(s, file)
}

func TestAMasterHearsWhenADrainsTimeoutGivesUpItsFolder(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{})
	a, _ := leaveData(s)
	s.MustRun("node", "drain", "node0", "--timeout", "1ms", "--wait")
	wantChange(s, a, status.NodeDecommissioning, "drained by")
	wantChange(s, a, status.NodeDecommissioned, "drained by")
}

func TestAMasterHearsOfALostNodeThatHadOnlyItsFolder(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{NodeExpiry: 3 * time.Second})
	a, file := leaveData(s)
	s.Kill("node0")
	wantChange(s, a, status.NodeLost, "")
	a.Must(a.Finish(a.Ctx, status.Succeeded, ""))
	restartNode(s)
	awaitRemoval(s, file)
}
