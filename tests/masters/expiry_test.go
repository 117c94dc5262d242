package masters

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
	"github.com/weftrm/weft/tests/internal/stage"
)

func TestASilentNodesContainersAreLostOnceAndKilledOnItsReturn(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{NodeExpiry: cluster.ShortExpiry, KillGrace: 300 * time.Millisecond})
	master := s.Direct()
	stubborn := &launch.Spec{Command: s.Script(`trap "" TERM; ` + stage.TaskPart)}
	s.Must(master.Ask(s.Ctx, am.Ask{ID: 1, Count: 2, Resources: stage.ActorSize, Launch: stubborn, Replace: true}))
	old := []int{s.AwaitPid("1-0", 1), s.AwaitPid("1-1", 1)}

	s.Signal("node0", syscall.SIGSTOP)
	for _, end := range s.AwaitEnds(master, 2) {
		if end.ExitStatus != status.ExitAborted || !end.Replaced || !strings.Contains(end.Diagnostics, "node0") {
			t.Errorf("a container of the silent node ended as %+v", end)
		}
	}
	if node := s.AwaitNode("node0", status.NodeLost); node.Containers != 0 || !s.Alive(old[0]) || !s.Alive(old[1]) {
		t.Errorf("the lost node is listed with %d containers, or its processes ended while it was suspended", node.Containers)
	}

	s.Signal("node0", syscall.SIGCONT)
	s.AwaitNode("node0", status.NodeRunning)
	if s.Alive(old[0]) || s.Alive(old[1]) {
		t.Error("the node's room was offered again while its old processes ran")
	}
	s.Cue("1-0", 0)
	s.Cue("1-1", 0)
	s.AwaitEnds(master, 2)
	s.Must(master.Finish(s.Ctx, status.Succeeded, ""))
	s.WantExits(s.Curtain(master.Attempt.App, status.AppFinished, status.Succeeded), 1, -100, -100, 0, 0)
	s.WantRuns(2, "1-0", "1-1")
}

func TestNothingExpiresWhileNobodyListens(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{NodeExpiry: cluster.ShortExpiry, MasterExpiry: cluster.ShortExpiry, Lease: cluster.ShortLease})
	app := s.StartWaves(client.Submission{MaxAttempts: 1})
	s.Kill(cluster.NATS)
	<-time.After(cluster.ShortExpiry + cluster.ShortExpiry/2) // the outage is the fault, and its length is the point
	s.Restart(cluster.NATS)
	for _, task := range append(stage.Wave(1), stage.Wave(2)...) {
		s.Finish(task, 0)
	}
	s.WantExits(s.Curtain(app, status.AppFinished, status.Succeeded), 1, 0, 0, 0, 0)
}

func TestASilentMastersAttemptFails(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true, MasterExpiry: cluster.ShortExpiry})
	app := s.StartWaves(client.Submission{})
	silent := s.AwaitPid("master", 1)
	s.Must(syscall.Kill(silent, syscall.SIGSTOP))
	s.Cue("master", 0)
	for _, task := range stage.Wave(1) {
		s.AwaitLine("attempt-2", "handed "+task)
	}
	s.AwaitDeath(silent)
	for _, task := range append(stage.Wave(1), stage.Wave(2)...) {
		s.Finish(task, 0)
	}
	report := s.Curtain(app, status.AppFinished, status.Succeeded)
	if first := report.Attempts[0].Finish; first.State != status.AttemptFailed || !strings.Contains(first.Diagnostics, cluster.ShortExpiry.String()) {
		t.Errorf("the first attempt ended as %v, want a failure that says for how long it was silent", first)
	}
	s.WantExits(report, 0, status.ExitKilled, 0)
	s.WantRuns(1, append(stage.Wave(1), stage.Wave(2)...)...)
}

func TestAGrantThatIsNeverLaunchedExpires(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true, LaunchExpiry: cluster.ShortExpiry})
	master := s.Direct()
	task := &launch.Spec{Command: s.Script(stage.TaskPart)}
	s.Must(master.Ask(s.Ctx, am.Ask{ID: 1, Count: 1, Resources: stage.ActorSize, Launch: task}, am.Ask{ID: 2, Count: 1, Resources: stage.ActorSize}))
	end := s.AwaitEnds(master, 1)[0]
	if end.Ask != 2 || end.ExitStatus != status.ExitAborted || !strings.Contains(end.Diagnostics, "launch") {
		t.Errorf("the first end is %+v, want that of ask 2, which was never launched", end)
	}
	s.Must(master.Launch(s.Ctx, end.ID, *task)) // too late, so it changes nothing
	s.Finish("1-0", 0)
	s.AwaitEnds(master, 1)
	s.Must(master.Finish(s.Ctx, status.Succeeded, ""))
	report := s.Curtain(master.Attempt.App, status.AppFinished, status.Succeeded)
	s.WantExits(report, 1, 0)
	s.WantExits(report, 2, status.ExitAborted)
	s.WantRuns(0, "2-0")
}

func TestASecondManagerUnderOneNameIsRefused(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{})
	app := s.StartWaves(client.Submission{MaxAttempts: 1})
	second := []string{"serve", "nodemanager", "--config", s.ServiceConfig(), "--name", "node0"}
	for want, args := range map[string][]string{"another node manager is using": nil, "with another folder": {"--dir", t.TempDir()}} {
		if result := cluster.Run(t, cluster.Command(t, append(second, args...)...)); result.Status != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("a second manager with %q ended with %+v, want status 1 and %q", args, result, want)
		}
	}
	for _, task := range append(stage.Wave(1), stage.Wave(2)...) {
		s.Finish(task, 0)
	}
	s.WantExits(s.Curtain(app, status.AppFinished, status.Succeeded), 1, 0, 0, 0, 0)
}

func TestAttemptsRunOut(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true, LaunchExpiry: cluster.ShortExpiry})
	// The first master exits, and the second never registers.
	app := s.Submit(client.Submission{MaxAttempts: 2}, s.Script(`name=master; `+stage.Enter+`exit "$cue"`)...)
	s.Cue("master", 3)
	report := s.Curtain(app, status.AppFailed, status.Failed)
	s.WantExits(report, 0, 3, status.ExitKilled)
	s.WantRuns(2, "master")
	for i, want := range []string{"exit status 3", "did not register"} {
		if end := report.Attempts[i].Finish; end.State != status.AttemptFailed || !strings.Contains(end.Diagnostics, want) {
			t.Errorf("attempt %d ended as %v, want a failure that says %q", i+1, end, want)
		}
	}
}

func TestAFailedAttemptsContainersCanBeDropped(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true})
	app := s.StartWaves(client.Submission{DropContainers: true})
	s.Must(s.Client.FailAttempt(s.Ctx, ids.Attempt{App: app, Number: 1}, "by the test"))
	for _, name := range append(stage.Wave(1), "master") {
		s.AwaitDeath(s.AwaitPid(name, 1))
	}
	s.AwaitPid("master", 2)
	s.Must(s.Client.Kill(s.Ctx, app))
	report := s.Curtain(app, status.AppKilled, status.Killed)
	s.WantExits(report, 1, -100, -100, -100, -100)
	if first := report.Attempts[0].Finish; first.State != status.AttemptFailed || !strings.Contains(first.Diagnostics, "by the test") {
		t.Errorf("the first attempt ended as %v", first)
	}
}

func TestAKilledApplicationEndsWhenItsProcessesHave(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true, VCores: "2", KillGrace: 300 * time.Millisecond})
	master := s.Direct()
	// The process that matters is a child, and ignores SIGTERM. Two more tasks wait for room.
	parent := &launch.Spec{Command: append([]string{"sh", "-c", `"$@" & wait`, "sh"}, s.Script(`trap "" TERM; `+stage.TaskPart)...)}
	s.Must(master.Ask(s.Ctx, am.Ask{ID: 1, Count: 4, Resources: stage.ActorSize, Launch: parent, Replace: true}))
	pids := []int{s.AwaitPid("1-0", 1), s.AwaitPid("1-1", 1)}
	s.MustRun("app", "kill", master.Attempt.App.String())
	_, err := s.Client.Wait(s.Ctx, master.Attempt.App)
	s.Must(err)
	if s.Alive(pids[0]) || s.Alive(pids[1]) {
		t.Error("the application has ended, and its processes have not")
	}
	if err := master.Ask(s.Ctx, am.Ask{ID: 2, Count: 1, Resources: stage.ActorSize}); !errors.Is(err, apierr.Stale) {
		t.Errorf("the master of a killed application asked for more, and got %v", err)
	}
	s.WantExits(s.Curtain(master.Attempt.App, status.AppKilled, status.Killed), 1, status.ExitKilled, status.ExitKilled)
	s.WantRuns(0, "1-2", "1-3")
}
