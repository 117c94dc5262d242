package sim

import (
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/ids"
)

// amongUsers crowds a workload's applications into one queue, with more users and priorities, and gives its queues the keys for those.
func amongUsers(sc *scenario.Scenario, d dice) {
	var vary func(q *weftv1.QueueSpec)
	vary = func(q *weftv1.QueueSpec) {
		if len(q.GetQueues()) == 0 && d.chance(0.15) {
			q.Policy = weftv1.QueueSpec_FAIR_APPS
		}
		if q.GetPolicy() == weftv1.QueueSpec_FAIR {
			q.HalfLifeMs = maybe(d, 0.4, d.seconds(1, 60).Milliseconds())
		}
		q.MaxPriority, q.Admin = maybe(d, 0.3, new(int32(d.IntN(3)))), maybe(d, 0.1, &weftv1.Access{Users: []string{"ann"}})
		for _, child := range q.GetQueues() {
			vary(child)
		}
	}
	vary(sc.Queues.GetRoot())
	for _, e := range sc.Events {
		if apply, ok := e.Action.(scenario.ApplyQueues); ok {
			vary(apply.Config.GetRoot())
		}
	}
	for i := range sc.Apps {
		app := &sc.Apps[i]
		app.User, app.Request.Priority = oneOf[ids.User](d, "ann", "ann", "bob", "cy"), maybe(d, 0.5, int32(d.IntN(4)))
		if d.chance(0.6) {
			app.Request.Queue = sc.Apps[0].Request.GetQueue()
		}
	}
}

func TestCheckerSeesUsersOutOfTurn(t *testing.T) {
	const contested = `
nodes: [{name: n, resources: {memory: 2G, vcores: 2}}]
max_apps: 2
apps:
  - {user: ann, priority: 9, tasks: [{count: 9, duration: forever}]}
  - {user: bob, at: 1s, tasks: [{duration: forever}]}
  - {user: ann, at: 2s, priority: 9, tasks: [{duration: forever}]}
  - {user: cy, at: 3s, tasks: [{duration: forever}]}
`
	for want, text := range map[string]string{
		"whose turn it is, waits for the same": "container_granted {app: 1 container: 3 ask: 1}",
		"is admitted before":                   "app_admitted {app: 3}",
	} {
		c, event := newChecked(), new(journalpb.Event)
		if err := newSim(load(t, contested), c).run(nil); err != nil {
			t.Fatal(err)
		}
		if err := prototext.Unmarshal([]byte(text), event); err != nil {
			t.Fatal(err)
		}
		wantError(t, want, c.checker.batch(time.Minute, []*journalpb.Event{event}), want)
	}
}
