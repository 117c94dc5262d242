package masters

import (
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
)

func TestAReleaseOutlastsTheScheduler(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Lease: cluster.ShortLease})
	a := stage.NewAsker(t, s.Cluster)
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 1, Launch: &launch.Spec{Command: s.Script(stage.TaskPart)}}))
	task, pid := stage.NextUpdate[am.Granted](a), s.AwaitPid("1-0", 1)

	core := s.Core()
	stored := func() uint64 {
		stream, err := core.Stream(s.Ctx, "WEFT_COMMANDS")
		s.Must(err)
		return stream.CachedInfo().State.LastSeq
	}
	s.Kill(cluster.Scheduler)
	before := stored()
	var release errgroup.Group
	release.Go(func() error { return a.Release(a.Ctx, task.ID) })
	cluster.Eventually(t, "the stored release", func() bool { return stored() > before })
	s.Restart(cluster.Scheduler)
	s.Must(release.Wait())
	if end := stage.NextUpdate[am.Completed](a); end.ExitStatus != status.ExitAborted || s.Alive(pid) {
		t.Errorf("got %+v; its process is alive: %v", end, s.Alive(pid))
	}
	a.WantTotal(1)
}

func TestANewAttemptReleasesOldContainersAndChangesTheBlacklist(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true})
	app := s.Submit(client.Submission{}, s.Script(`name=master; `+stage.Enter)...)
	first := s.StandIn(app, 1)
	s.Must(first.Ask(s.Ctx, am.Ask{ID: 1, Count: 1, Launch: &launch.Spec{Command: s.Script(stage.TaskPart)}}))
	pid := s.AwaitPid("1-0", 1)
	s.Must(first.SetBlacklist(s.Ctx, am.Blacklist{Racks: []string{"r1"}}))
	s.Must(first.SetBlacklist(s.Ctx, am.Blacklist{Hosts: []ids.Node{"node0"}}))
	s.Must(s.Client.FailAttempt(s.Ctx, first.Attempt, ""))

	second := s.StandIn(app, 2)
	if len(second.Containers) != 1 || !slices.Equal(second.Blacklist.Hosts, []ids.Node{"node0"}) || len(second.Blacklist.Racks) > 0 {
		t.Fatalf("it was handed %+v and %+v", second.Containers, second.Blacklist)
	}
	s.Must(second.Release(s.Ctx, second.Containers[0].ID))
	stage.NextUpdate[am.Granted](second) // which the first never committed
	if end := stage.NextUpdate[am.Completed](second); end.ExitStatus != status.ExitAborted || s.Alive(pid) {
		t.Errorf("got %+v; its process is alive: %v", end, s.Alive(pid))
	}

	s.Must(second.Ask(s.Ctx, am.Ask{ID: 2, Count: 1}))
	second.WantWait(status.WaitNoRoom, "1 is blacklisted")
	s.Must(second.SetBlacklist(s.Ctx, am.Blacklist{}))
	stage.NextUpdate[am.Granted](second)
}
