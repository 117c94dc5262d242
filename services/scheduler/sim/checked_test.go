package sim

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// The nodes are numbered n0 0, n1 1 and p0 2. In root.small, application 1 is at the maximum. Application 2 fills n0.
const crowded = `
nodes:
  - {name: n, count: 2, resources: {memory: 4G, vcores: 4}}
  - {name: p, partition: p, resources: {memory: 4G, vcores: 4}}
queues: [{name: small, max: {vcores: 1}, protected: true}, {name: default}]
apps:
  - {queue: small, tasks: [{count: 2, hosts: [n1], tags: [db], duration: forever}]}
  - tasks:
      - {count: 4, hosts: [n0], duration: forever}
      - {count: 2, gang: true, resources: {vcores: 2}, duration: forever}
      - {attributes: {disk: ssd}, duration: forever}
      - {constraints: [{tag: db, min: 2, any_application: true}], duration: forever}
      - {resources: {vcores: 4}, duration: forever}
`

func crowdedCluster(t testing.TB) *checked {
	t.Helper()
	c := newChecked()
	if err := newSim(load(t, crowded), c).run(nil); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestCheckerRefusesBadEvents(t *testing.T) {
	for text, want := range map[string]string{
		"container_granted {app: 2 container: 9 ask: 5 node: 0}":     "past its capacity",
		"container_granted {app: 1 container: 9 ask: 1 node: 1}":     "past its maximum",
		"container_granted {app: 2 container: 9 ask: 5 node: 2}":     "another partition",
		"container_granted {app: 2 container: 9 ask: 3 node: 1}":     "lacks an attribute",
		"container_granted {app: 2 container: 9 ask: 4 node: 1}":     "constraint is broken",
		"container_granted {app: 2 container: 9 ask: 2 node: 1}":     "part of a gang",
		"container_granted {app: 2 container: 9 ask: 1 node: 1}":     "no open ask",
		"container_granted {app: 2 container: 3 ask: 2 node: 1}":     "not above container 4",
		"container_resized {app: 2 container: 1 size: [2048, 1000]}": "past its capacity",
		"container_resized {app: 1 container: 1 size: [1024, 2000]}": "past its maximum",
		`app_changed {app: 2 queue: "root.small"}`:                   "past its maximum",
		"container_doomed {app: 1 container: 1}":                     "safe from preemption",
		"container_stopping {app: 2 container: 1 exit_status: -102}": "no notice",
		"container_ended {app: 2 container: 1}":                      "its parts give",
	} {
		event := new(journalpb.Event)
		if err := prototext.Unmarshal([]byte(text), event); err != nil {
			t.Fatal(err)
		}
		wantError(t, text, crowdedCluster(t).step(time.Second, []*journalpb.Event{event}), want)
	}
}

func TestCheckerSeesDamage(t *testing.T) {
	for name, damage := range map[string]func(*state.State){
		"node":     func(s *state.State) { s.Nodes[0].Used[state.Memory]-- },
		"app":      func(s *state.State) { s.Apps.Get(1).Pending++ },
		"queue":    func(s *state.State) { s.Queue("root.small").Usage(s.Partitions[0]).Reserved[state.VCores]++ },
		"capacity": func(s *state.State) { s.Partitions[1].Capacity[state.VCores]++ },
	} {
		c := crowdedCluster(t)
		damage(c.state)
		wantError(t, name, checkSums(c.state, c.checker.state), "its")
		wantError(t, name, c.sameAsReplayed(), "differs from the replayed")
	}
}

func TestCheckerWantsCauses(t *testing.T) {
	app := crowdedCluster(t).state.Apps.Get(1)
	wantError(t, "no wait", checkWaits(app, &weftv1.WhyReply{}), "why does not show it")
	wantError(t, "no cause", checkWaits(app, &weftv1.WhyReply{Waits: []*weftv1.Wait{{AskId: 1, Reason: "none"}}}), "waits for no cause")
}

func TestStoriesCanFail(t *testing.T) {
	subject := []facts{{"running": 3.0, "reason": "no room", "started_s": nil}}
	for _, claim := range []string{"running=2|4", "running<=2", "running>=4", "started_s<=5", `reason~"no node"`, "unknown=3", "running"} {
		if unmet(subject, claim) == "" {
			t.Errorf("%s passes", claim)
		}
	}
}

func wantError(t *testing.T, name string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}
