package tests

import (
	"context"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// asker is the master of an unmanaged application. Any failure ends the test.
type asker struct {
	*am.Master
	t       *testing.T
	ctx     context.Context //nolint:containedctx // it is the test's patience
	client  *client.Client
	pending []am.Update
}

// newAsker registers a master. Each of env replaces one of its variables.
func newAsker(t *testing.T, c *cluster.Cluster, env ...string) *asker {
	return newAskerIn(t, c, "", env...)
}

func newAskerIn(t *testing.T, c *cluster.Cluster, queue string, env ...string) *asker {
	ctx, cancel := context.WithTimeout(t.Context(), cluster.Patience)
	t.Cleanup(cancel)
	a := &asker{t: t, ctx: ctx}
	var err error
	a.client, err = client.Open(ctx, c.Config)
	a.must(err)
	t.Cleanup(a.client.Close)
	id, err := a.client.Submit(ctx, client.Submission{Unmanaged: true, Queue: queue})
	a.must(err)
	own, err := a.client.MasterEnv(ctx, id, t.TempDir())
	a.must(err)
	a.Master, err = am.Register(ctx, am.WithEnv(append(own, env...)))
	a.must(err)
	t.Cleanup(a.Close)
	return a
}

func (a *asker) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// nextUpdate returns the next update, which must be a U.
func nextUpdate[U am.Update](a *asker) U {
	a.t.Helper()
	if len(a.pending) == 0 {
		var err error
		a.pending, err = a.Next(a.ctx)
		a.must(err)
	}
	update, ok := a.pending[0].(U)
	if !ok {
		a.t.Fatalf("got %#v, want a %T", a.pending[0], update)
	}
	a.pending = a.pending[1:]
	return update
}

// wantTotal ends the application, and counts every container that it ever had.
func (a *asker) wantTotal(containers int) {
	a.t.Helper()
	app, err := a.client.App(a.ctx, a.Attempt.App)
	a.must(err)
	a.must(a.Finish(a.ctx, status.Succeeded, ""))
	_, err = a.client.Wait(a.ctx, app.ID)
	a.must(err)
	report, err := history.Load(a.ctx, a.client, app.ID)
	a.must(err)
	if len(report.Containers) != containers || app.Pending != 0 {
		a.t.Errorf("%d containers were granted and %d were to come; want %d in all", len(report.Containers), app.Pending, containers)
	}
}

func askOf(id ids.Ask, memory resource.Memory, priority int32) am.Ask {
	return am.Ask{ID: id, Count: 1, Priority: priority, Resources: resource.Size{Memory: memory, VCores: resource.Millicore}}
}

func TestAsksOfDifferentSizesAtOnePriorityAreExact(t *testing.T) {
	t.Parallel()
	a := newAsker(t, cluster.Start(t, cluster.Options{Dev: true}))
	want := map[ids.Ask]resource.Memory{1: 1024, 2: 1024, 3: 2048}
	a.must(a.Ask(a.ctx, askOf(1, 1024, 5), askOf(2, 1024, 5), askOf(3, 2048, 5)))
	for range 3 {
		got := nextUpdate[am.Granted](a)
		if got.Resources.Memory != want[got.Ask] || got.Resources.VCores != resource.Millicore || got.Priority != 5 {
			t.Errorf("got %+v", got)
		}
		delete(want, got.Ask)
	}
	a.wantTotal(3)
}

func TestAsksAreServedLowestPriorityNumberFirst(t *testing.T) {
	t.Parallel()
	a := newAsker(t, cluster.Start(t, cluster.Options{Dev: true, Memory: "1G"}))
	a.must(a.Ask(a.ctx, askOf(1, 1024, 2), askOf(2, 1024, 1), askOf(3, 1024, 3)))
	first := nextUpdate[am.Granted](a)
	a.must(a.Cancel(a.ctx, 3))
	a.must(a.Launch(a.ctx, first.ID, launch.Spec{Command: []string{"sh", "-c", "exit 9"}}))
	exited, second := nextUpdate[am.Completed](a), nextUpdate[am.Granted](a)
	a.must(a.Release(a.ctx, second.ID))
	released := nextUpdate[am.Completed](a)
	if first.Priority != 1 || exited.ExitStatus != 9 || second.Priority != 2 || released.ExitStatus != status.ExitAborted {
		t.Errorf("got %+v, %+v, %+v, %+v", first, exited, second, released)
	}
	a.wantTotal(2)
}

func TestAsksThatNameHostsGetOneContainer(t *testing.T) {
	t.Parallel()
	a := newAsker(t, cluster.Start(t, cluster.Options{Dev: true, Nodes: 4}))
	three := askOf(1, 1024, 0)
	three.Hosts = []ids.Node{"node1", "node2", "node3"}
	a.must(a.Ask(a.ctx, three))
	if got := nextUpdate[am.Granted](a); got.Node == "node0" || got.Locality != status.LocalityNode {
		t.Errorf("got %+v", got)
	}
	a.must(a.Ask(a.ctx, am.Ask{ID: 2, Count: 1, Hosts: []ids.Node{"node3"}}))
	if got := nextUpdate[am.Granted](a); got.Node != "node3" || got.Resources.String() != "1 GiB, 1 vcore" {
		t.Errorf("with hosts and nothing else: got %+v", got)
	}
	a.wantTotal(2)
}

func TestAsksOverALossyLinkGetNoSurplus(t *testing.T) {
	t.Parallel()
	const asks, perRequest, seed = 1000, 10, 1
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2})
	link := startLossyLink(t, c.URL, seed)
	a := newAsker(t, c, "NATS_URL="+link.url)

	var senders errgroup.Group
	for first := ids.Ask(1); first <= asks; first += perRequest {
		var batch []am.Ask
		for id := range ids.Ask(perRequest) {
			batch = append(batch, askOf(first+id, resource.MiB, 0))
		}
		senders.Go(func() error { return a.Ask(a.ctx, batch...) })
	}
	granted := map[ids.Ask]ids.Container{}
	for range asks {
		got := nextUpdate[am.Granted](a)
		if before, twice := granted[got.Ask]; twice {
			t.Fatalf("ask %d got %s, and then %s", got.Ask, before, got.ID)
		}
		granted[got.Ask] = got.ID
	}
	a.must(senders.Wait())
	a.wantTotal(asks)
	link.wantEveryFault(t)
}
