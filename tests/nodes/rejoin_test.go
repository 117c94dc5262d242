package nodes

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
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestANodeThatComesBackElsewhereIsTheSameNode(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{VCores: "8"})
	s.Kill("node0")
	moved := filepath.Join(t.TempDir(), "moved")
	s.Must(os.Rename(filepath.Join(s.Dir, "nodes", "node0"), moved))
	manager := cluster.Command(t, "serve", "nodemanager", "--config", s.ServiceConfig(), "--name", "node0", "--dir", moved,
		"--url", s.Link("elsewhere").URL, "--memory", "4G", "--vcores", "8", "--monitor-port", "0")
	s.Must(manager.Start())
	t.Cleanup(func() { _ = manager.Wait() }) // the end of the test has stopped it
	if got := s.MustRun("run", "--", "echo", "back"); got != "back\n" {
		t.Errorf("a task printed %q", got)
	}
	cluster.Eventually(t, "the node to be empty", func() bool { return s.AwaitNode("node0", status.NodeRunning).Containers == 0 })
	stage.NewAsker(t, s.Cluster).WantHeadroom("", "4 GiB, 8 vcores")
}

func TestAManagerOnACopyOfALiveNodesFolderIsRefused(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{})
	clone := filepath.Join(t.TempDir(), "clone")
	s.Must(os.Mkdir(clone, 0o700))
	for _, name := range []string{"machine_id", "incarnation"} {
		testfile.Put(t, clone, name, string(testfile.Bytes(t, filepath.Join(s.Dir, "nodes", "node0", name))))
	}
	app := s.StartWaves(client.Submission{MaxAttempts: 1})
	host, err := os.Hostname()
	s.Must(err)
	second := cluster.Command(t, "serve", "nodemanager", "--config", s.ServiceConfig(), "--name", "node0", "--dir", clone)
	expect.Result(t, cluster.Run(t, second), 1, "is live on "+host, "the manager on "+host, "a copy")
	for _, task := range append(stage.Wave(1), stage.Wave(2)...) {
		s.Finish(task, 0)
	}
	s.WantExits(s.Curtain(app, status.AppFinished, status.Succeeded), 1, 0, 0, 0, 0)
}

func TestAFlappingNodeLosesNothingUntilItExpires(t *testing.T) {
	cluster.Slow(t, "it waits out five silences and an expiry")
	t.Parallel()
	const expiry = 4 * time.Second
	s := stage.New(t, cluster.Options{Proxied: true, VCores: "4", NodeExpiry: expiry, KillGrace: 300 * time.Millisecond})
	a, link := stage.NewAsker(t, s.Cluster), s.Link("node0")
	// A task fails at once if the one that it replaces is still there.
	task := s.Script(`trap "" TERM; old=$(tail -1 "$0/1-$WEFT_ASK_INDEX.runs"); case $(ps -o stat= -p "${old:-0}") in [!Z]*) exit 9;; esac; ` + stage.TaskPart)
	s.Must(a.Ask(s.Ctx, am.Ask{ID: 1, Count: stage.WaveTasks, Resources: stage.ActorSize, Replace: true, Launch: &launch.Spec{Command: task}}))
	for _, name := range stage.Wave(1) {
		stage.NextUpdate[am.Granted](a)
		s.AwaitPid(name, 1)
	}
	beats, err := s.Connect(s.ServiceCreds(cluster.ResourceTracker, "edge")).SubscribeSync("weft.v1.node.*.heartbeat")
	s.Must(err)
	awaitBeat := func() {
		waiting, _, err := beats.Pending()
		s.Must(err)
		for range waiting + 1 {
			_, err := beats.NextMsgWithContext(s.Ctx)
			s.Must(err)
		}
	}
	for _, silence := range []func(){link.Stall, link.Cut, link.Stall, link.Cut, link.Stall} {
		awaitBeat()
		silence()
		<-time.After(expiry / 2) // the silence is the fault, and its length is the point
		link.Mend()
	}
	awaitBeat()
	if node := s.AwaitNode("node0", status.NodeRunning); node.Containers != stage.WaveTasks {
		t.Errorf("after five silences the node is %+v", node)
	}
	s.WantRuns(1, stage.Wave(1)...)

	link.Cut()
	wantChange(s, a, status.NodeLost, "")
	for range stage.WaveTasks {
		if end := stage.NextUpdate[am.Completed](a); end.ExitStatus != status.ExitAborted || !end.Replaced {
			t.Errorf("a container of the lost node ended as %+v", end)
		}
	}
	link.Mend()
	for _, name := range stage.Wave(1) {
		s.AwaitPid(name, 2)
	}
	for _, name := range stage.Wave(1) {
		s.Cue(name, 0)
	}
	s.AwaitEnds(a.Master, stage.WaveTasks)
	a.WantHeadroom("", "16 GiB, 4 vcores")
	s.Must(a.Finish(s.Ctx, status.Succeeded, ""))
	s.WantExits(s.Curtain(a.Attempt.App, status.AppFinished, status.Succeeded), 1, -100, -100, -100, -100, 0, 0, 0, 0)
}
