package nodes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// askerWithTask returns a master whose task 1-0 runs.
func askerWithTask(s *stage.Stage) *stage.Asker {
	s.T.Helper()
	a := stage.NewAsker(s.T, s.Cluster)
	askTask(s, a, 1)
	stage.NextUpdate[am.Granted](a)
	s.AwaitPid("1-0", 1)
	return a
}

func askTask(s *stage.Stage, a *stage.Asker, id ids.Ask) {
	s.T.Helper()
	s.Must(a.Ask(s.Ctx, am.Ask{ID: id, Count: 1, Resources: stage.ActorSize, Replace: true, Launch: &launch.Spec{Command: s.Script(stage.TaskPart)}}))
}

// wantChange wants a master's next update to be about a node.
func wantChange(s *stage.Stage, a *stage.Asker, state status.Node, reason string) am.NodeChanged {
	s.T.Helper()
	got := stage.NextUpdate[am.NodeChanged](a)
	if got.State != state || !strings.Contains(got.Reason, reason) || reason == "" && got.Reason != "" {
		s.T.Fatalf("the master heard %+v, want %s and %q", got, state, reason)
	}
	return got
}

// finishBoth wants the tasks 1-0 and 2-0 to succeed, each in its first container.
func finishBoth(s *stage.Stage, a *stage.Asker) {
	s.T.Helper()
	stage.NextUpdate[am.Granted](a)
	for _, task := range []string{"1-0", "2-0"} {
		s.Finish(task, 0)
		stage.NextUpdate[am.Completed](a)
	}
	s.Must(a.Finish(s.Ctx, status.Succeeded, ""))
	report := s.Curtain(a.Attempt.App, status.AppFinished, status.Succeeded)
	s.WantExits(report, 1, 0)
	s.WantExits(report, 2, 0)
}

func TestAFailingHealthScriptTakesANodeOutUntilItPasses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := testfile.Put(t, dir, "a check", "#!/bin/sh\n. \"$0.body\"\n")
	says := func(body string) { // in one step, so that the script never reads half
		if err := os.Rename(testfile.Put(t, dir, "next", body), script+".body"); err != nil {
			t.Fatal(err)
		}
	}
	says("true")
	s := stage.New(t, cluster.Options{NodeFlags: map[string][]string{
		"node0": {"--health-script", script, "--health-interval", "100ms", "--health-timeout", "2s"},
	}})
	a := askerWithTask(s)

	says("echo /data is not mounted; exit 4")
	wantChange(s, a, status.NodeUnhealthy, "(exit status 4): /data is not mounted")
	askTask(s, a, 2)
	a.WantWait(status.WaitNoNodes, "unhealthy")
	if list := s.MustRun("node", "list"); !strings.Contains(list, "UNHEALTHY") || !strings.Contains(list, "/data is not mounted") {
		t.Errorf("the list of nodes is:\n%s", list)
	}

	says("sleep 600")
	cluster.Eventually(t, "the timeout", func() bool {
		return strings.Contains(s.AwaitNode("node0", status.NodeUnhealthy).Reason, "did not finish within 2s")
	})
	s.WantRuns(0, "2-0")

	says("true")
	wantChange(s, a, status.NodeRunning, "")
	finishBoth(s, a)
}

func TestANodeThatStartsUnhealthyIsGivenNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := testfile.Put(t, dir, "check", "#!/bin/sh\ntest ! -e \"$0.sick\"\n")
	s := stage.New(t, cluster.Options{NodeExpiry: cluster.ShortExpiry, NodeFlags: map[string][]string{"node0": {"--health-script", script, "--health-interval", "1h"}}})
	s.Kill("node0")
	s.AwaitNode("node0", status.NodeLost)
	a := stage.NewAsker(t, s.Cluster)
	askTask(s, a, 1)
	testfile.Put(t, dir, "check.sick", "")
	s.Restart("node0")
	s.AwaitNode("node0", status.NodeUnhealthy)
	a.WantWait(status.WaitNoNodes, "unhealthy")
	s.Must(s.Client.Kill(s.Ctx, a.Attempt.App))
	s.WantExits(s.Curtain(a.Attempt.App, status.AppKilled, status.Killed), 1)
}

// fourNodes have two slots each.
func fourNodes(t *testing.T, flags map[string][]string) *stage.Stage {
	return stage.New(t, cluster.Options{Dev: flags == nil, Nodes: 4, VCores: "2", NodeFlags: flags})
}

// runForty runs 40 tasks to their end, and returns how many failed on each node.
func runForty(s *stage.Stage, verdict status.Final, args ...string) (failures map[ids.Node]int, report *history.Report) {
	s.T.Helper()
	app, err := ids.ParseApp(strings.TrimSpace(s.MustRun(append([]string{"run", "--detach", "-n", "40"}, args...)...)))
	s.Must(err)
	report, failures = s.Curtain(app, status.AppFinished, verdict), map[ids.Node]int{}
	for _, c := range report.Containers {
		if c.Finish.ExitStatus != 0 {
			failures[c.Start.Node]++
		}
	}
	return failures, report
}

func wantEveryNodeOpen(s *stage.Stage) {
	s.T.Helper()
	nodes, err := s.Client.Nodes(s.Ctx)
	s.Must(err)
	for _, node := range nodes {
		if node.State != status.NodeRunning {
			s.T.Errorf("%s is %s: %s", node.Name, node.State, node.Reason)
		}
	}
}

func TestANodeThatFailsEveryLaunchIsSetAside(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "node")
	s := fourNodes(t, map[string][]string{"node3": {"--dir", dir}})
	folders := filepath.Join(dir, "containers")
	s.Must(os.Rename(folders, folders+".away"))

	failures, _ := runForty(s, status.Succeeded, "--retries", "0", "--", "sleep", "0.1")
	if len(failures) != 1 || failures["node3"] > 4 { // three, and one that was on its way
		t.Errorf("the tasks that failed are %v", failures)
	}
	if why := s.AwaitNode("node3", status.NodeUnhealthy).Reason; !strings.Contains(why, "set aside for 1m") || !strings.Contains(why, folders) {
		t.Errorf("the reason is %q", why)
	}

	s.Must(os.Rename(folders+".away", folders))
	s.MustRun("node", "resume", "node3")
	if nodes := s.MustRun("run", "-n", "8", "--", "sh", "-c", "echo $WEFT_NODE"); !strings.Contains(nodes, "node3") {
		t.Errorf("after it was resumed, tasks ran on %q", nodes)
	}
}

func TestAJobKeepsOffANodeOnWhichOnlyItFails(t *testing.T) {
	t.Parallel()
	s := fourNodes(t, nil)
	failures, _ := runForty(s, status.Succeeded, "--retries", "1", "--", "sh", "-c", `test $WEFT_NODE != node3 && sleep 0.3`)
	// Those beyond three were on their way, or failed before any task elsewhere had outlasted one.
	if len(failures) != 1 || failures["node3"] < 3 || failures["node3"] > 5 {
		t.Errorf("the tasks that failed are %v", failures)
	}
	wantEveryNodeOpen(s)
}

func TestACommandThatFailsEverywhereBarsNoNode(t *testing.T) {
	t.Parallel()
	s := fourNodes(t, nil)
	for command, exit := range map[string]status.Exit{"false": 1, "no-such-program": status.ExitNotFound} {
		_, report := runForty(s, status.Failed, "--retries", "1", "--", command)
		// Each task has two tries, and a few more are free while the nodes are tried in turn.
		if tries := len(report.Containers); tries < 80 || tries > 80+8 || report.Containers[tries-1].Finish.ExitStatus != exit {
			t.Errorf("%s was tried %d times, and last ended as %v", command, tries, report.Containers[tries-1].Finish)
		}
		wantEveryNodeOpen(s)
	}
}
