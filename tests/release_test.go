package tests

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
)

// standIn registers in place of the process of an attempt's master, which does nothing.
func (s *stage) standIn(app ids.App, attempt int) *asker {
	s.t.Helper()
	s.pid("master", attempt)
	holder := s.MasterOf(s.Node("node0"), ids.Attempt{App: app, Number: int32(attempt)})
	master, err := am.Register(s.ctx, am.WithEnv(holder.Env))
	s.must(err)
	s.t.Cleanup(master.Close)
	return &asker{Master: master, t: s.t, ctx: s.ctx, client: s.client}
}

func TestAReleaseOutlastsTheScheduler(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Lease: shortLease})
	a := newAsker(t, s.Cluster)
	a.must(a.Ask(a.ctx, am.Ask{ID: 1, Count: 1, Launch: &launch.Spec{Command: s.script(taskPart)}}))
	task, pid := nextUpdate[am.Granted](a), s.pid("1-0", 1)

	core := s.Core()
	stored := func() uint64 {
		stream, err := core.Stream(s.ctx, "WEFT_COMMANDS")
		s.must(err)
		return stream.CachedInfo().State.LastSeq
	}
	s.Kill(cluster.Scheduler)
	before := stored()
	var release errgroup.Group
	release.Go(func() error { return a.Release(a.ctx, task.ID) })
	cluster.Eventually(t, "the stored release", func() bool { return stored() > before })
	s.Restart(cluster.Scheduler)
	s.must(release.Wait())
	if end := nextUpdate[am.Completed](a); end.ExitStatus != status.ExitAborted || s.alive(pid) {
		t.Errorf("got %+v; its process is alive: %v", end, s.alive(pid))
	}
	a.wantTotal(1)
}

func TestANewAttemptReleasesOldContainersAndChangesTheBlacklist(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Dev: true})
	app := s.submit(client.Submission{}, s.script(`name=master; `+enter)...)
	first := s.standIn(app, 1)
	s.must(first.Ask(s.ctx, am.Ask{ID: 1, Count: 1, Launch: &launch.Spec{Command: s.script(taskPart)}}))
	pid := s.pid("1-0", 1)
	s.must(first.SetBlacklist(s.ctx, am.Blacklist{Racks: []string{"r1"}}))
	s.must(first.SetBlacklist(s.ctx, am.Blacklist{Hosts: []ids.Node{"node0"}}))
	s.must(s.client.FailAttempt(s.ctx, first.Attempt, ""))

	second := s.standIn(app, 2)
	if len(second.Containers) != 1 || !slices.Equal(second.Blacklist.Hosts, []ids.Node{"node0"}) || len(second.Blacklist.Racks) > 0 {
		t.Fatalf("it was handed %+v and %+v", second.Containers, second.Blacklist)
	}
	s.must(second.Release(s.ctx, second.Containers[0].ID))
	nextUpdate[am.Granted](second) // which the first never committed
	if end := nextUpdate[am.Completed](second); end.ExitStatus != status.ExitAborted || s.alive(pid) {
		t.Errorf("got %+v; its process is alive: %v", end, s.alive(pid))
	}

	s.must(second.Ask(s.ctx, am.Ask{ID: 2, Count: 1}))
	second.wantWait(status.WaitNoRoom, "1 is blacklisted")
	s.must(second.SetBlacklist(s.ctx, am.Blacklist{}))
	nextUpdate[am.Granted](second)
}
