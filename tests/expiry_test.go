package tests

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// shortExpiry is as short as a busy machine can be trusted not to pass by accident.
const shortExpiry = 2 * time.Second

// direct makes the test itself the master of an application.
func (s *stage) direct() *am.Master {
	s.t.Helper()
	master, err := am.Register(s.ctx, am.WithEnv(s.Unmanaged().Env))
	s.must(err)
	s.t.Cleanup(master.Close)
	return master
}

// awaitEnds reads a master's updates until that many containers have ended.
func (s *stage) awaitEnds(master *am.Master, n int) (ends []am.Completed) {
	s.t.Helper()
	for len(ends) < n {
		updates, err := master.Next(s.ctx)
		s.must(err)
		for _, update := range updates {
			if end, ok := update.(am.Completed); ok {
				ends = append(ends, end)
			}
		}
	}
	return ends
}

func TestASilentNodesContainersAreLostOnceAndKilledOnItsReturn(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{NodeExpiry: shortExpiry, KillGrace: 300 * time.Millisecond})
	master := s.direct()
	stubborn := &launch.Spec{Command: s.script(`trap "" TERM; ` + taskPart)}
	s.must(master.Ask(s.ctx, am.Ask{ID: 1, Count: 2, Resources: actorSize, Launch: stubborn, Replace: true}))
	old := []int{s.pid("1-0", 1), s.pid("1-1", 1)}

	s.Signal("node0", syscall.SIGSTOP)
	for _, end := range s.awaitEnds(master, 2) {
		if end.ExitStatus != status.ExitAborted || !end.Replaced || !strings.Contains(end.Diagnostics, "node0") {
			t.Errorf("a container of the silent node ended as %+v", end)
		}
	}
	if node := s.awaitNode("node0", status.NodeLost); node.Containers != 0 || !s.alive(old[0]) || !s.alive(old[1]) {
		t.Errorf("the lost node is listed with %d containers, or its processes ended while it was suspended", node.Containers)
	}

	s.Signal("node0", syscall.SIGCONT)
	s.awaitNode("node0", status.NodeRunning)
	if s.alive(old[0]) || s.alive(old[1]) {
		t.Error("the node's room was offered again while its old processes ran")
	}
	s.cue("1-0", 0)
	s.cue("1-1", 0)
	s.awaitEnds(master, 2)
	s.must(master.Finish(s.ctx, status.Succeeded, ""))
	s.wantExits(s.curtain(master.Attempt.App, status.AppFinished, status.Succeeded), 1, -100, -100, 0, 0)
	s.wantRuns(2, "1-0", "1-1")
}

func TestNothingExpiresWhileNobodyListens(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{NodeExpiry: shortExpiry, MasterExpiry: shortExpiry, Lease: shortLease})
	app := s.startWaves(client.Submission{MaxAttempts: 1})
	s.Kill(cluster.NATS)
	<-time.After(shortExpiry + shortExpiry/2) // the outage is the fault, and its length is the point
	s.Restart(cluster.NATS)
	for _, task := range append(wave(1), wave(2)...) {
		s.finish(task, 0)
	}
	s.wantExits(s.curtain(app, status.AppFinished, status.Succeeded), 1, 0, 0, 0, 0)
}

func TestASilentMastersAttemptFails(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{MasterExpiry: shortExpiry})
	app := s.startWaves(client.Submission{})
	silent := s.pid("master", 1)
	s.must(syscall.Kill(silent, syscall.SIGSTOP))
	s.cue("master", 0)
	for _, task := range wave(1) {
		s.awaitLine("attempt-2", "handed "+task)
	}
	s.awaitDeath(silent)
	for _, task := range append(wave(1), wave(2)...) {
		s.finish(task, 0)
	}
	report := s.curtain(app, status.AppFinished, status.Succeeded)
	if first := report.Attempts[0].Finish; first.State != status.AttemptFailed || !strings.Contains(first.Diagnostics, shortExpiry.String()) {
		t.Errorf("the first attempt ended as %v, want a failure that says for how long it was silent", first)
	}
	s.wantExits(report, 0, status.ExitKilled, 0)
	s.wantRuns(1, append(wave(1), wave(2)...)...)
}

func TestAGrantThatIsNeverLaunchedExpires(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{LaunchExpiry: 300 * time.Millisecond})
	master := s.direct()
	task := &launch.Spec{Command: s.script(taskPart)}
	s.must(master.Ask(s.ctx, am.Ask{ID: 1, Count: 1, Resources: actorSize, Launch: task}, am.Ask{ID: 2, Count: 1, Resources: actorSize}))
	end := s.awaitEnds(master, 1)[0]
	if end.Ask != 2 || end.ExitStatus != status.ExitAborted || !strings.Contains(end.Diagnostics, "launch") {
		t.Errorf("the first end is %+v, want that of ask 2, which was never launched", end)
	}
	s.must(master.Launch(s.ctx, end.ID, *task)) // too late, so it changes nothing
	s.finish("1-0", 0)
	s.awaitEnds(master, 1)
	s.must(master.Finish(s.ctx, status.Succeeded, ""))
	report := s.curtain(master.Attempt.App, status.AppFinished, status.Succeeded)
	s.wantExits(report, 1, 0)
	s.wantExits(report, 2, status.ExitAborted)
	s.wantRuns(0, "2-0")
}

func TestASecondManagerUnderOneNameIsRefused(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{})
	app := s.startWaves(client.Submission{MaxAttempts: 1})
	second := []string{"serve", "nodemanager", "--config", s.ServiceConfig(), "--name", "node0"}
	for want, args := range map[string][]string{"another node manager is using": nil, "with another folder": {"--dir", t.TempDir()}} {
		if result := cluster.Run(t, cluster.Command(t, append(second, args...)...)); result.Status != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("a second manager with %q ended with %+v, want status 1 and %q", args, result, want)
		}
	}
	for _, task := range append(wave(1), wave(2)...) {
		s.finish(task, 0)
	}
	s.wantExits(s.curtain(app, status.AppFinished, status.Succeeded), 1, 0, 0, 0, 0)
}

func TestAttemptsRunOut(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{LaunchExpiry: shortExpiry})
	// The first master exits, and the second never registers.
	app := s.submit(client.Submission{MaxAttempts: 2}, s.script(`name=master; `+enter+`exit "$cue"`)...)
	s.cue("master", 3)
	report := s.curtain(app, status.AppFailed, status.Failed)
	s.wantExits(report, 0, 3, status.ExitKilled)
	s.wantRuns(2, "master")
	for i, want := range []string{"exit status 3", "did not register"} {
		if end := report.Attempts[i].Finish; end.State != status.AttemptFailed || !strings.Contains(end.Diagnostics, want) {
			t.Errorf("attempt %d ended as %v, want a failure that says %q", i+1, end, want)
		}
	}
}

func TestAFailedAttemptsContainersCanBeDropped(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{})
	app := s.startWaves(client.Submission{DropContainers: true})
	s.must(s.client.FailAttempt(s.ctx, ids.Attempt{App: app, Number: 1}, "by the test"))
	for _, name := range append(wave(1), "master") {
		s.awaitDeath(s.pid(name, 1))
	}
	s.pid("master", 2)
	s.must(s.client.Kill(s.ctx, app))
	report := s.curtain(app, status.AppKilled, status.Killed)
	s.wantExits(report, 1, -100, -100, -100, -100)
	if first := report.Attempts[0].Finish; first.State != status.AttemptFailed || !strings.Contains(first.Diagnostics, "by the test") {
		t.Errorf("the first attempt ended as %v", first)
	}
}

func TestAKilledApplicationEndsWhenItsProcessesHave(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{VCores: "2", KillGrace: 300 * time.Millisecond})
	master := s.direct()
	// The process that matters is a child, and ignores SIGTERM. Two more tasks wait for room.
	parent := &launch.Spec{Command: append([]string{"sh", "-c", `"$@" & wait`, "sh"}, s.script(`trap "" TERM; `+taskPart)...)}
	s.must(master.Ask(s.ctx, am.Ask{ID: 1, Count: 4, Resources: actorSize, Launch: parent, Replace: true}))
	pids := []int{s.pid("1-0", 1), s.pid("1-1", 1)}
	s.MustRun("app", "kill", master.Attempt.App.String())
	_, err := s.client.Wait(s.ctx, master.Attempt.App)
	s.must(err)
	if s.alive(pids[0]) || s.alive(pids[1]) {
		t.Error("the application has ended, and its processes have not")
	}
	if err := master.Ask(s.ctx, am.Ask{ID: 2, Count: 1, Resources: actorSize}); !errors.Is(err, apierr.Stale) {
		t.Errorf("the master of a killed application asked for more, and got %v", err)
	}
	s.wantExits(s.curtain(master.Attempt.App, status.AppKilled, status.Killed), 1, status.ExitKilled, status.ExitKilled)
	s.wantRuns(0, "1-2", "1-3")
}
