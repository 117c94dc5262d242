package tests

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestANodeThatComesBackElsewhereIsTheSameNode(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{VCores: "8"})
	s.Kill("node0")
	moved := filepath.Join(t.TempDir(), "moved")
	s.must(os.Rename(filepath.Join(s.Dir, "nodes", "node0"), moved))
	manager := cluster.Command(t, "serve", "nodemanager", "--config", s.ServiceConfig(), "--name", "node0", "--dir", moved,
		"--url", s.Link("elsewhere").URL, "--memory", "4G", "--vcores", "8", "--monitor-port", "0")
	s.must(manager.Start())
	t.Cleanup(func() { _ = manager.Wait() }) // the end of the test has stopped it
	if got := s.MustRun("run", "--", "echo", "back"); got != "back\n" {
		t.Errorf("a task printed %q", got)
	}
	cluster.Eventually(t, "the node to be empty", func() bool { return s.awaitNode("node0", status.NodeRunning).Containers == 0 })
	newAsker(t, s.Cluster).wantHeadroom("", "4 GiB, 8 vcores")
}

func TestAManagerOnACopyOfALiveNodesFolderIsRefused(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{})
	clone := filepath.Join(t.TempDir(), "clone")
	s.must(os.Mkdir(clone, 0o700))
	for _, name := range []string{"machine_id", "incarnation"} {
		putFile(t, clone, name, string(readFile(t, filepath.Join(s.Dir, "nodes", "node0", name))))
	}
	app := s.startWaves(client.Submission{MaxAttempts: 1})
	host, err := os.Hostname()
	s.must(err)
	second := cluster.Command(t, "serve", "nodemanager", "--config", s.ServiceConfig(), "--name", "node0", "--dir", clone)
	wantResult(t, cluster.Run(t, second), 1, "is live on "+host, "the manager on "+host, "a copy")
	for _, task := range append(wave(1), wave(2)...) {
		s.finish(task, 0)
	}
	s.wantExits(s.curtain(app, status.AppFinished, status.Succeeded), 1, 0, 0, 0, 0)
}

func TestAFlappingNodeLosesNothingUntilItExpires(t *testing.T) {
	t.Parallel()
	const expiry = 4 * time.Second
	s := newStage(t, cluster.Options{Proxied: true, VCores: "4", NodeExpiry: expiry, KillGrace: 300 * time.Millisecond})
	a, link := newAsker(t, s.Cluster), s.Link("node0")
	// A task fails at once if the one that it replaces is still there.
	task := s.script(`trap "" TERM; old=$(tail -1 "$0/1-$WEFT_ASK_INDEX.runs"); case $(ps -o stat= -p "${old:-0}") in [!Z]*) exit 9;; esac; ` + taskPart)
	s.must(a.Ask(s.ctx, am.Ask{ID: 1, Count: waveTasks, Resources: actorSize, Replace: true, Launch: &launch.Spec{Command: task}}))
	for _, name := range wave(1) {
		nextUpdate[am.Granted](a)
		s.pid(name, 1)
	}
	beats, err := s.Connect(s.ServiceCreds(cluster.ResourceTracker, "edge")).SubscribeSync("weft.v1.node.*.heartbeat")
	s.must(err)
	awaitBeat := func() {
		waiting, _, err := beats.Pending()
		s.must(err)
		for range waiting + 1 {
			_, err := beats.NextMsgWithContext(s.ctx)
			s.must(err)
		}
	}
	for _, silence := range []func(){link.Stall, link.Cut, link.Stall, link.Cut, link.Stall} {
		awaitBeat()
		silence()
		<-time.After(expiry / 2) // the silence is the fault, and its length is the point
		link.Mend()
	}
	awaitBeat()
	if node := s.awaitNode("node0", status.NodeRunning); node.Containers != waveTasks {
		t.Errorf("after five silences the node is %+v", node)
	}
	s.wantRuns(1, wave(1)...)

	link.Cut()
	s.wantChange(a, status.NodeLost, "")
	for range waveTasks {
		if end := nextUpdate[am.Completed](a); end.ExitStatus != status.ExitAborted || !end.Replaced {
			t.Errorf("a container of the lost node ended as %+v", end)
		}
	}
	link.Mend()
	for _, name := range wave(1) {
		s.pid(name, 2)
	}
	for _, name := range wave(1) {
		s.cue(name, 0)
	}
	s.awaitEnds(a.Master, waveTasks)
	a.wantHeadroom("", "16 GiB, 4 vcores")
	s.must(a.Finish(s.ctx, status.Succeeded, ""))
	s.wantExits(s.curtain(a.Attempt.App, status.AppFinished, status.Succeeded), 1, -100, -100, -100, -100, 0, 0, 0, 0)
}
