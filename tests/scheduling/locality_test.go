package scheduling

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
)

func TestAsksWaitForTheirHostsAndThenRelax(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{
		Nodes: 3, VCores: "1", Queues: "locality_wait: {node: 1h}\nqueues: [{name: default}]",
		NodeFlags: map[string][]string{"node0": {"--rack", "east"}, "node1": {"--rack", "east"}, "node2": {"--rack", "west"}},
	})
	a, host := stage.NewAsker(t, c), []ids.Node{"node0"}
	app := a.Attempt.App.String()
	wantGrant := func(ask ids.Ask, node ids.Node, locality status.Locality) am.Granted {
		t.Helper()
		got := stage.NextUpdate[am.Granted](a)
		if got.Ask != ask || got.Node != node || got.Locality != locality {
			t.Fatalf("got %+v, want ask %d on %s, as %s", got, ask, node, locality)
		}
		return got
	}
	release := func(g am.Granted) {
		a.Must(a.Release(a.Ctx, g.ID))
		stage.NextUpdate[am.Completed](a)
	}
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 2, Hosts: host, Launch: stage.Shell(t.TempDir(), "exec sleep 600")}))
	first := wantGrant(1, "node0", status.LocalityNode)

	// The second passes up two idle nodes, for as long as the cluster says.
	why := cluster.ReportOf[client.Explanation](t, c, "app", "why", app)
	if len(why.Waits) != 1 || why.Waits[0].Cause != status.WaitLocality || why.Waits[0].MissedOpportunities < 1 {
		t.Errorf("got %+v", why)
	}
	if text := c.MustRun("app", "why", app); !strings.Contains(text, "missed opportunities: ") {
		t.Errorf("got %s", text)
	}
	release(first)
	second := wantGrant(1, "node0", status.LocalityNode)

	brief := am.LocalityWait{Node: new(50 * time.Millisecond), Rack: new(50 * time.Millisecond)}
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 2, Count: 1, Hosts: host, LocalityWait: brief, Strict: status.LocalityNode}))
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 3, Count: 2, Hosts: host, LocalityWait: brief}))
	wantGrant(3, "node1", status.LocalityRack)
	release(wantGrant(3, "node2", status.LocalityAny))
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 4, Count: 1, Racks: []string{"west"}}))
	wantGrant(4, "node2", status.LocalityRack)
	release(second)
	wantGrant(2, "node0", status.LocalityNode)

	if err := a.Ask(a.Ctx, am.Ask{ID: 5, Count: 1, Hosts: host, Strict: "host"}); !errors.Is(err, apierr.Invalid) {
		t.Errorf("with an unknown strictness: got %v", err)
	}
	counts := cluster.ReportOf[client.App](t, c, "app", "show", app).Usage.Locality
	for _, want := range []client.LocalityCount{
		{Asked: status.LocalityNode, Got: status.LocalityNode, Containers: 3},
		{Asked: status.LocalityNode, Got: status.LocalityRack, Containers: 1},
		{Asked: status.LocalityNode, Got: status.LocalityAny, Containers: 1},
		{Asked: status.LocalityRack, Got: status.LocalityRack, Containers: 1},
	} {
		if len(counts) != 4 || !slices.Contains(counts, want) {
			t.Errorf("got %+v, want four with %+v", counts, want)
		}
	}
	if text := c.MustRun("app", "show", app); !strings.Contains(text, "3 on a named host, 1 in a wanted rack, 1 elsewhere") {
		t.Errorf("got %s", text)
	}
}
