package nodemanager

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap/zaptest"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/host"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

func TestACleanStopLeavesWithItsLostContainers(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	_, stop := c.startManager()
	c.order(shell(1, `trap 'echo last words; exit' TERM; echo $$; sleep 600 & wait`))
	pid := c.pid(1)
	must(stop())
	c.with(func() {
		if len(c.exits) != 1 || len(c.requests["leave"]) == 0 || len(c.requests["report"]) != 0 {
			t.Fatalf("the manager stopped after %d ends, %d leaves and %d reports", len(c.exits), len(c.requests["leave"]), len(c.requests["report"]))
		}
	})
	if c.wantExit(1, -100, "its node manager was stopped").GetStopped() || alive(pid) {
		t.Error("the container is alive, or is said to have been stopped by order")
	}
	c.wantStdout(1, fmt.Sprintf("%d\nlast words\n", pid))
	c.awaitNoFolders()
}

func TestEndsThatDoNotFitInALeaveAreReportedFirst(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	m := New(c.cfg, host.Edge{Conn: c.connect()}, host.NewMonitor(), zaptest.NewLogger(t))
	const ends = 100 // which is more than a request's body holds
	for n := 1; n <= ends; n++ {
		m.ends.add(m.held.add(t.Context(), containerID(n)), store.Exit{Diagnostics: strings.Repeat("x", maxDiagnostics)}, 0)
	}
	must(m.leave(t.Context(), &session{}))
	leave, _ := c.sent("leave")[0].(*weftv1.LeaveRequest)
	c.with(func() {
		if want := maxReportBytes/maxDiagnostics - 1; len(c.exits) != ends || len(leave.GetExits()) != want {
			t.Errorf("%d ends arrived, %d with the leave; want %d and %d", len(c.exits), len(leave.GetExits()), ends, want)
		}
	})
}

func TestAStopWithTheClusterAwayLeavesTheRestToTheNextManager(t *testing.T) {
	t.Parallel()
	c, runs := newCluster(t), newTally(t)
	_, stop := c.startManager()
	c.order(runs.order(1, `trap 'echo last words; exit' TERM; echo $$; sleep 600 & wait`))
	pid := c.pid(1)
	leavesBack, logsBack := c.away("leave"), c.away("log-put")
	must(stop())
	if alive(pid) {
		t.Error("the container outlived a clean stop")
	}
	leavesBack()
	logsBack()
	c.startManager()
	c.wantExit(1, -100, "its node manager was stopped")
	c.wantStdout(1, fmt.Sprintf("%d\nlast words\n", pid))
	runs.want(t, 1)
}

func TestAManagerClearsUpAfterACrash(t *testing.T) {
	t.Parallel()
	c, runs := newCluster(t), newTally(t)
	crash := c.startManagerProcess()
	reportsBack := c.away("report")
	c.order(
		runs.order(1, `echo $$; sleep 600 & wait`),
		runs.order(2, `trap "" TERM; echo $$; exec env -i sleep 600`),                   // known only by its record
		runs.order(3, `echo $$; exec sleep 600`),                                        // its record is lost
		runs.order(4, `sleep 600 & echo $!; until [ -e "$1.go" ]; do sleep 0.01; done`), // its first process ends unseen
		runs.order(5, `echo done; exit 6`),
	)
	pids := []int{c.pid(1), c.pid(2), c.pid(3), c.pid(4)}
	c.awaitRequests("report", 1)
	c.await("an offset to be saved", func() bool {
		saved, _ := os.ReadFile(filepath.Join(c.folder(1), "stdout.shipped"))
		return len(saved) > 0
	})
	crash()
	// As if the manager had copied more than it had shipped.
	must(os.WriteFile(filepath.Join(c.folder(1), "stdout"), fmt.Appendf(nil, "%d\nlast words\n", pids[0]), 0o600))
	must(os.WriteFile(filepath.Join(c.folder(3), "record"), []byte(`{"process":{"pi`), 0o600))
	must(os.WriteFile(string(runs)+".go", nil, 0o600))
	c.decide(runs.order(6, ""))
	for _, pid := range pids {
		if !alive(pid) {
			t.Fatalf("process %d died with the manager, so this test shows nothing", pid)
		}
	}

	c.override("register", func(proto.Message) error {
		for i, pid := range pids {
			if alive(pid) {
				t.Errorf("the node registered while container %d ran", i+1)
			}
		}
		return nil
	})
	shipped := c.count("log-put")
	c.startManager()
	reportsBack()
	for n := 1; n <= 4; n++ {
		c.wantExit(n, -100, "its node manager died")
	}
	c.wantExit(5, 6, "")
	c.wantExit(6, 0, "")
	c.wantStdout(1, fmt.Sprintf("%d\nlast words\n", pids[0]))
	c.wantStdout(5, "done\n")
	c.awaitNoFolders()
	runs.want(t, 1, 1, 1, 1, 1, 1)
	for _, chunk := range chunks(c.sent("log-put")[shipped:]) {
		if chunk.GetContainerId() == containerID(1).String() && !strings.HasPrefix(string(chunk.GetData()), "last") && !chunk.GetStderr() {
			t.Errorf("the output %q was shipped again", chunk.GetData())
		}
	}
}

func chunks(requests []proto.Message) (all []*weftv1.LogChunk) {
	for _, request := range requests {
		r, _ := request.(*weftv1.PutLogRequest)
		all = append(all, r.GetChunks()...)
	}
	return all
}
