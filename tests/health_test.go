package tests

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
)

// askerWithTask returns a master whose task 1-0 runs.
func (s *stage) askerWithTask() *asker {
	s.t.Helper()
	a := newAsker(s.t, s.Cluster)
	s.askTask(a, 1)
	nextUpdate[am.Granted](a)
	s.pid("1-0", 1)
	return a
}

func (s *stage) askTask(a *asker, id ids.Ask) {
	s.t.Helper()
	s.must(a.Ask(s.ctx, am.Ask{ID: id, Count: 1, Resources: actorSize, Replace: true, Launch: &launch.Spec{Command: s.script(taskPart)}}))
}

// wantChange wants a master's next update to be about a node.
func (s *stage) wantChange(a *asker, state status.Node, reason string) am.NodeChanged {
	s.t.Helper()
	got := nextUpdate[am.NodeChanged](a)
	if got.State != state || !strings.Contains(got.Reason, reason) || reason == "" && got.Reason != "" {
		s.t.Fatalf("the master heard %+v, want %s and %q", got, state, reason)
	}
	return got
}

// finishBoth wants the tasks 1-0 and 2-0 to succeed, each in its first container.
func (s *stage) finishBoth(a *asker) {
	s.t.Helper()
	nextUpdate[am.Granted](a)
	for _, task := range []string{"1-0", "2-0"} {
		s.finish(task, 0)
		nextUpdate[am.Completed](a)
	}
	s.must(a.Finish(s.ctx, status.Succeeded, ""))
	report := s.curtain(a.Attempt.App, status.AppFinished, status.Succeeded)
	s.wantExits(report, 1, 0)
	s.wantExits(report, 2, 0)
}

func TestAFailingHealthScriptTakesANodeOutUntilItPasses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := putFile(t, dir, "a check", "#!/bin/sh\n. \"$0.body\"\n")
	says := func(body string) { // in one step, so that the script never reads half
		if err := os.Rename(putFile(t, dir, "next", body), script+".body"); err != nil {
			t.Fatal(err)
		}
	}
	says("true")
	s := newStage(t, cluster.Options{NodeFlags: map[string][]string{
		"node0": {"--health-script", script, "--health-interval", "100ms", "--health-timeout", "2s"},
	}})
	a := s.askerWithTask()

	says("echo /data is not mounted; exit 4")
	s.wantChange(a, status.NodeUnhealthy, "(exit status 4): /data is not mounted")
	s.askTask(a, 2)
	a.wantWait(status.WaitNoNodes, "unhealthy")
	if list := s.MustRun("node", "list"); !strings.Contains(list, "UNHEALTHY") || !strings.Contains(list, "/data is not mounted") {
		t.Errorf("the list of nodes is:\n%s", list)
	}

	says("sleep 600")
	cluster.Eventually(t, "the timeout", func() bool {
		return strings.Contains(s.awaitNode("node0", status.NodeUnhealthy).Reason, "did not finish within 2s")
	})
	s.wantRuns(0, "2-0")

	says("true")
	s.wantChange(a, status.NodeRunning, "")
	s.finishBoth(a)
}

func TestANodeThatStartsUnhealthyIsGivenNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := putFile(t, dir, "check", "#!/bin/sh\ntest ! -e \"$0.sick\"\n")
	s := newStage(t, cluster.Options{NodeExpiry: shortExpiry, NodeFlags: map[string][]string{"node0": {"--health-script", script, "--health-interval", "1h"}}})
	s.Kill("node0")
	s.awaitNode("node0", status.NodeLost)
	a := newAsker(t, s.Cluster)
	s.askTask(a, 1)
	putFile(t, dir, "check.sick", "")
	s.Restart("node0")
	s.awaitNode("node0", status.NodeUnhealthy)
	a.wantWait(status.WaitNoNodes, "unhealthy")
	s.must(s.client.Kill(s.ctx, a.Attempt.App))
	s.wantExits(s.curtain(a.Attempt.App, status.AppKilled, status.Killed), 1)
}

// fourNodes have two slots each, and room for a master.
func fourNodes(t *testing.T, flags map[string][]string) *stage {
	return newStage(t, cluster.Options{Nodes: 4, VCores: "2.5", NodeFlags: flags})
}

// runForty runs 40 tasks to their end, and returns how many failed on each node.
func (s *stage) runForty(verdict status.Final, args ...string) (failures map[ids.Node]int, report *history.Report) {
	s.t.Helper()
	app, err := ids.ParseApp(strings.TrimSpace(s.MustRun(append([]string{"run", "--detach", "-n", "40"}, args...)...)))
	s.must(err)
	report, failures = s.curtain(app, status.AppFinished, verdict), map[ids.Node]int{}
	for _, c := range report.Containers {
		if c.Start.Ask != 0 && c.Finish.ExitStatus != 0 {
			failures[c.Start.Node]++
		}
	}
	return failures, report
}

func (s *stage) wantEveryNodeOpen() {
	s.t.Helper()
	nodes, err := s.client.Nodes(s.ctx)
	s.must(err)
	for _, node := range nodes {
		if node.State != status.NodeRunning {
			s.t.Errorf("%s is %s: %s", node.Name, node.State, node.Reason)
		}
	}
}

func TestANodeThatFailsEveryLaunchIsSetAside(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "node")
	// It is the smallest, or the master could fail there first, and keep its tasks away.
	s := fourNodes(t, map[string][]string{"node3": {"--dir", dir, "--vcores", "2.3"}})
	folders := filepath.Join(dir, "containers")
	s.must(os.Rename(folders, folders+".away"))

	failures, _ := s.runForty(status.Succeeded, "--retries", "0", "--", "sleep", "0.1")
	if len(failures) != 1 || failures["node3"] > 4 { // three, and one that was on its way
		t.Errorf("the tasks that failed are %v", failures)
	}
	if why := s.awaitNode("node3", status.NodeUnhealthy).Reason; !strings.Contains(why, "set aside for 1m") || !strings.Contains(why, folders) {
		t.Errorf("the reason is %q", why)
	}

	s.must(os.Rename(folders+".away", folders))
	s.MustRun("node", "resume", "node3")
	if nodes := s.MustRun("run", "-n", "8", "--", "sh", "-c", "echo $WEFT_NODE"); !strings.Contains(nodes, "node3") {
		t.Errorf("after it was resumed, tasks ran on %q", nodes)
	}
}

func TestAJobKeepsOffANodeOnWhichOnlyItFails(t *testing.T) {
	t.Parallel()
	s := fourNodes(t, nil)
	failures, _ := s.runForty(status.Succeeded, "--retries", "1", "--", "sh", "-c", `test $WEFT_NODE != node3 && sleep 0.3`)
	// Those beyond three were on their way, or failed before any task elsewhere had outlasted one.
	if len(failures) != 1 || failures["node3"] < 3 || failures["node3"] > 5 {
		t.Errorf("the tasks that failed are %v", failures)
	}
	s.wantEveryNodeOpen()
}

func TestACommandThatFailsEverywhereBarsNoNode(t *testing.T) {
	t.Parallel()
	s := fourNodes(t, nil)
	for command, exit := range map[string]status.Exit{"false": 1, "no-such-program": status.ExitNotFound} {
		_, report := s.runForty(status.Failed, "--retries", "1", "--", command)
		// Each task has two tries, and a few more are free while the nodes are tried in turn.
		if tries := len(report.Containers) - 1; tries < 80 || tries > 80+8 || report.Containers[tries].Finish.ExitStatus != exit {
			t.Errorf("%s was tried %d times, and last ended as %v", command, tries, report.Containers[tries].Finish)
		}
		s.wantEveryNodeOpen()
	}
}
