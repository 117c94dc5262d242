package nodes

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// killKeeper takes down all that the task's node runs, and leaves the node in the cluster.
const killKeeper = `kill -9 $PPID; sleep 60`

var nodesNamed = regexp.MustCompile(`its node went down [3-6] times while it ran \(node\d(, node\d){2,5}\)`)

func TestATaskThatBringsItsNodeDownFailsAndItsNeighboursDoNot(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: 3, NodeFlags: map[string][]string{"node1": {"--partition", "work"}, "node2": {"--partition", "work"}}})
	// Task 0 waits until its neighbours have started, and they until they have been lost once.
	script := `cd "$0"; echo >>runs{#}
if [ {#} = 0 ]; then until [ -e runs1 -a -e runs2 -a -e runs3 ]; do sleep 0.05; done; touch killed; ` + killKeeper + `; fi
[ -e killed ] || { until [ -e killed ]; do sleep 0.05; done; sleep 1; }`
	dir := t.TempDir()
	r := c.Run("run", "--partition", "work", "-n", "4", "--retries", "5", "--", "sh", "-c", script, dir)
	expect.Result(t, r, 1, "task 0 failed with exit status -112", "3 of 4 tasks succeeded")
	if runs := len(testfile.Bytes(t, filepath.Join(dir, "runs0"))); runs > 6 || !nodesNamed.MatchString(r.Stderr) {
		t.Errorf("it ran %d times: %s", runs, r.Stderr)
	}

	r = c.Run("run", "--partition", "work", "-n", "2", "--gang", "--retries", "5", "--", "sh", "-c", `[ {#} = 0 ] && exec sleep 60; `+killKeeper)
	if expect.Result(t, r, 1, "failed with exit status -112", "so its whole gang failed"); !nodesNamed.MatchString(r.Stderr) {
		t.Errorf("no nodes are named: %s", r.Stderr)
	}
}

// The task moves to the next node each time that its own expires.
func TestOnlyNodesThatCrashCountAgainstATask(t *testing.T) {
	cluster.Slow(t, "it waits out four expiries")
	t.Parallel()
	flags := map[string][]string{}
	for _, node := range []string{"node1", "node2"} {
		flags[node] = []string{"--partition", "work", "--on-stop", "keep"}
	}
	s := stage.New(t, cluster.Options{Nodes: 3, NodeExpiry: 2 * time.Second, NodeFlags: flags})
	runs := filepath.Join(t.TempDir(), "runs")
	id := strings.TrimSpace(s.MustRun("run", "--detach", "--partition", "work", "--", "sh", "-c", `echo $WEFT_NODE >>"$0"; exec sleep 600`, runs))
	var crashed []string
	for run, crash := range []bool{true, false, true, true} {
		var nodes []string
		cluster.Eventually(t, fmt.Sprint("run ", run), func() bool {
			text, _ := os.ReadFile(runs) // there is none at first
			nodes = strings.Fields(string(text))
			return len(nodes) > run
		})
		if node := nodes[run]; crash {
			crashed = append(crashed, node)
			s.Kill(node)
		} else {
			s.Terminate(node)
		}
		s.AwaitNode(nodes[run], status.NodeLost)
		s.Restart(nodes[run])
		s.AwaitNode(nodes[run], status.NodeRunning)
	}
	expect.Result(t, s.Run("app", "attach", id), 1, "task 0 failed with exit status -112", "3 times while it ran ("+strings.Join(crashed, ", ")+")")
	s.Kill("node1", "node2") // which has their keepers cleared away
}
