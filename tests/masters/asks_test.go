package masters

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
)

func TestAsksOfDifferentSizesAtOnePriorityAreExact(t *testing.T) {
	t.Parallel()
	a := stage.NewAsker(t, cluster.Shared(t))
	want := map[ids.Ask]resource.Memory{1: 1024, 2: 1024, 3: 2048}
	a.Must(a.Ask(a.Ctx, stage.AskOf(1, 1024, 5), stage.AskOf(2, 1024, 5), stage.AskOf(3, 2048, 5)))
	for range 3 {
		got := stage.NextUpdate[am.Granted](a)
		if got.Resources.Memory != want[got.Ask] || got.Resources.VCores != resource.Millicore || got.Priority != 5 {
			t.Errorf("got %+v", got)
		}
		delete(want, got.Ask)
	}
	a.WantTotal(3)
}

func TestAsksAreServedLowestPriorityNumberFirst(t *testing.T) {
	t.Parallel()
	a := stage.NewAsker(t, cluster.Start(t, cluster.Options{Dev: true, Memory: "1G"}))
	a.Must(a.Ask(a.Ctx, stage.AskOf(1, 1024, 2), stage.AskOf(2, 1024, 1), stage.AskOf(3, 1024, 3)))
	first := stage.NextUpdate[am.Granted](a)
	a.Must(a.Cancel(a.Ctx, 3))
	a.Must(a.Launch(a.Ctx, first.ID, launch.Spec{Command: []string{"sh", "-c", "exit 9"}}))
	exited, second := stage.NextUpdate[am.Completed](a), stage.NextUpdate[am.Granted](a)
	a.Must(a.Release(a.Ctx, second.ID))
	released := stage.NextUpdate[am.Completed](a)
	if first.Priority != 1 || exited.ExitStatus != 9 || second.Priority != 2 || released.ExitStatus != status.ExitAborted {
		t.Errorf("got %+v, %+v, %+v, %+v", first, exited, second, released)
	}
	a.WantTotal(2)
}

func TestAsksThatNameHostsGetOneContainer(t *testing.T) {
	t.Parallel()
	a := stage.NewAsker(t, cluster.Shared(t))
	three := stage.AskOf(1, 1024, 0)
	three.Hosts = []ids.Node{"node1", "node2", "node3"}
	a.Must(a.Ask(a.Ctx, three))
	if got := stage.NextUpdate[am.Granted](a); got.Node == "node0" || got.Locality != status.LocalityNode {
		t.Errorf("got %+v", got)
	}
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 2, Count: 1, Hosts: []ids.Node{"node3"}}))
	if got := stage.NextUpdate[am.Granted](a); got.Node != "node3" || got.Resources.String() != "1 GiB, 1 vcore" {
		t.Errorf("with hosts and nothing else: got %+v", got)
	}
	a.WantTotal(2)
}

func TestAsksOverALossyLinkGetNoSurplus(t *testing.T) {
	t.Parallel()
	const asks, perRequest, seed = 1000, 10, 1
	c := cluster.Shared(t)
	link := startLossyLink(t, c.URL, seed)
	a := stage.NewAsker(t, c, "NATS_URL="+link.url)

	var senders errgroup.Group
	for first := ids.Ask(1); first <= asks; first += perRequest {
		var batch []am.Ask
		for id := range ids.Ask(perRequest) {
			batch = append(batch, stage.AskOf(first+id, resource.MiB, 0))
		}
		senders.Go(func() error { return a.Ask(a.Ctx, batch...) })
	}
	granted := map[ids.Ask]ids.Container{}
	for range asks {
		got := stage.NextUpdate[am.Granted](a)
		if before, twice := granted[got.Ask]; twice {
			t.Fatalf("ask %d got %s, and then %s", got.Ask, before, got.ID)
		}
		granted[got.Ask] = got.ID
	}
	a.Must(senders.Wait())
	a.WantTotal(asks)
	link.wantEveryFault(t)
}
