package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// One node is two hours ahead and one two behind. The services step an hour forward and then two back,
// while a node, a master, a grant and a lifetime could each expire.
func TestClockSkewExpiresNothingAndMakesNoDurationNegative(t *testing.T) {
	p, ctx := build(t), t.Context()
	c := cluster.Start(t, cluster.Options{Binary: p.weft, Nodes: 2, NodeExpiry: 10 * time.Second, MasterExpiry: 10 * time.Second})
	p.setClock(c.Pid("node0"), 2*time.Hour)
	p.setClock(c.Pid("node1"), -2*time.Hour)
	user, err := client.Open(ctx, c.Config)
	must(t, err)
	defer user.Close()
	app, err := user.Submit(ctx, client.Submission{Unmanaged: true, MaxLifetime: 30 * time.Minute})
	must(t, err)
	master, err := am.Register(ctx, am.WithEnv(c.MasterOf(c.Admin(), ids.Attempt{App: app, Number: 1}).Env))
	must(t, err)
	defer master.Close()
	began := time.Now()
	for i, node := range c.Nodes {
		must(t, master.Ask(ctx, am.Ask{ID: ids.Ask(1 + i), Count: 1, Resources: batchSize, Hosts: []ids.Node{ids.Node(node)}, Strict: status.LocalityNode}))
	}
	grants := awaitUpdates[am.Granted](t, master, 2)
	awaitSkews := func(services time.Duration) {
		cluster.Eventually(t, "the list of nodes to show their skews", func() bool {
			nodes, err := user.Nodes(ctx)
			must(t, err)
			own := map[ids.Node]time.Duration{"node0": 2 * time.Hour, "node1": -2 * time.Hour}
			return !slices.ContainsFunc(nodes, func(n client.Node) bool {
				return (time.Duration(n.ClockSkewMillis)*time.Millisecond - (own[n.Name] - services)).Abs() > 2*time.Second
			})
		})
	}
	awaitSkews(0)

	for i, offset := range []time.Duration{time.Hour, -time.Hour} {
		for _, service := range cluster.Services {
			p.setClock(c.Pid(service), offset)
		}
		<-time.After(6 * time.Second) // together they outlast the expiries, which are not looked at sooner
		awaitSkews(offset)
		must(t, master.Launch(ctx, grants[i].ID, launch.Spec{Command: []string{"true"}}))
		if end := awaitUpdates[am.Completed](t, master, 1)[0]; end.ID != grants[i].ID || end.ExitStatus != 0 {
			t.Fatalf("after a step to %v, a container ended as %+v", offset, end)
		}
	}
	must(t, master.Finish(ctx, status.Succeeded, ""))
	ended, err := user.Wait(ctx, app)
	must(t, err)
	report, err := history.Load(ctx, user, app)
	must(t, err)

	if ahead := time.Until(report.Containers[0].Finish.FinishedAt); ahead < 50*time.Minute {
		t.Errorf("the first end is dated %v from now, so the scheduler's clock did not move", ahead)
	}
	spans := map[string]time.Duration{
		"the report":      ended.FinishedAt.Sub(ended.StartedAt),
		"the application": report.Application.Finish.FinishedAt.Sub(report.Application.Start.StartedAt),
		"the attempt":     report.Attempts[0].Finish.FinishedAt.Sub(report.Attempts[0].Start.StartedAt),
	}
	for _, c := range report.Containers {
		spans[c.ID.String()] = c.Finish.FinishedAt.Sub(c.Start.StartedAt)
		if held := c.Finish.MemoryMiBSeconds / float64(batchSize.Memory); held <= 0 || held > time.Since(began).Seconds() {
			t.Errorf("%s is charged for %.1f s, of a run of %v", c.ID, held, time.Since(began))
		}
	}
	for what, span := range spans {
		if span < 0 {
			t.Errorf("%s ends %v before it starts", what, -span)
		}
	}
}

func awaitUpdates[U am.Update](t testing.TB, master *am.Master, n int) (got []U) {
	t.Helper()
	for len(got) < n {
		updates, err := master.Next(t.Context())
		must(t, err)
		for _, update := range updates {
			if u, ok := update.(U); ok {
				got = append(got, u)
			}
		}
	}
	return got
}
