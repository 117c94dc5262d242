package resourcetracker_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/internal/testkit/waittest"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// task is the fields of an ask whose containers start when they are granted.
const task = `"launch": {"command": ["task"]}`

func refusal(op, body string, code apierr.Code, field, text string) servicetest.Refusal {
	return servicetest.Refusal{Op: op, Body: body, Code: code, Field: field, Text: text}
}

func withNode(t *testing.T, changes ...func(*config.Config)) (*servicetest.Cluster, *servicetest.Master, *servicetest.Node) {
	t.Helper()
	c := servicetest.Start(t, changes...)
	return c, c.RegisteredMaster(c.User("ann")), c.RegisteredNode("a")
}

// beat asks for a reply, as a manager does not, so that the test knows when the heartbeat has been dealt with.
func beat(node *servicetest.Node, fields string) {
	node.Must("heartbeat", `{"session": %d, %s}`, node.Session, fields)
}

// beatUntil keeps a node alive until something has happened.
func beatUntil(t *testing.T, node *servicetest.Node, what string, done func() bool) {
	t.Helper()
	ticks := time.Tick(50 * time.Millisecond)
	waittest.Until(t, what, func() bool {
		<-ticks
		beat(node, `"position": 0`)
		return done()
	})
}

// The subtests share one cluster, since a refusal changes nothing.
func TestRefusals(t *testing.T) {
	t.Parallel()
	c, master, node := withNode(t)
	container := master.Grant(1, task)
	session := func(fields string) string { return fmt.Sprintf(`{"session": %d, %s}`, node.Session, fields) }
	const badExit = `"exits": [{"container_id": "nonsense"}]`

	t.Run("malformed bodies", func(t *testing.T) {
		c.WantNoCommands(t, func() {
			node.WantMalformedRefused(t, []string{"register", "heartbeat", "sync", "report", "leave"}, nil)
		})
	})
	t.Run("before anything is stored", func(t *testing.T) {
		c.WantNoCommands(t, func() {
			node.WantRefusals(t,
				refusal("register", "{}", apierr.Invalid, "machine_id", "UUID"),
				refusal("heartbeat", session(`"problem": "`+apitest.Text(1025)+`"`), apierr.Limit, "problem", "1024"),
				refusal("sync", `{"session": "18446744073709551615"}`, apierr.Stale, "session", "node a is in session"),
				refusal("sync", session(`"containers": ["nonsense"]`), apierr.Invalid, "containers[0]", "nonsense"),
				refusal("sync", session(`"stopping": ["nonsense"]`), apierr.Invalid, "stopping[0]", "nonsense"),
				refusal("report", session(badExit), apierr.Invalid, "exits[0].container_id", "nonsense"),
				refusal("leave", session(badExit), apierr.Invalid, "exits[0].container_id", "nonsense"),
			)
			c.Node("stranger").WantRefusals(t, refusal("sync", `{"session": 1}`, apierr.Stale, "session", "not registered"))
		})
	})
	t.Run("by the scheduler", func(t *testing.T) {
		exit := fmt.Sprintf(`{"session": %d, "exits": [{"container_id": %q}]}`, node.Session+1, container)
		node.WantRefusals(t, refusal("report", exit, apierr.Stale, "session", "node a is in session"))
		apitest.WantRefusal(t, c.Node("a").Register(), apierr.Conflict, "machine_id", "with another folder")
		c.RegisteredNode("b").Exit(container, 0) // it is not that node's to end
	})

	if got := c.User("ann").Node("a"); got.GetState() != weftv1.NodeState_RUNNING || got.GetContainers() != 1 {
		t.Errorf("after only refusals, the node is %v", got)
	}
}

func TestARestartedManagerIsToldFromOneOnACopyOfItsFolder(t *testing.T) {
	t.Parallel()
	c, master, node := withNode(t)
	container := master.Grant(1, task)
	twin := c.Node("a")
	twin.Registration = proto.CloneOf(node.Registration)
	twin.Registration.Host = "copy.test"
	answer := make(chan error, 1)
	go func() { answer <- twin.Register() }()
	beatUntil(t, node, "the twin is answered", func() bool { return len(answer) > 0 })
	apitest.WantRefusal(t, <-answer, apierr.Conflict, "machine_id", "live on a.test, so the manager on copy.test")

	old := node.Session
	if err := node.Register(); err != nil || node.Session <= old {
		t.Fatalf("once the heartbeats have stopped, session %d is followed by %d, %v", old, node.Session, err)
	}
	node.WantRefusals(t, refusal("sync", fmt.Sprintf(`{"session": %d}`, old), apierr.Stale, "session", "node a is in session"))
	if orders := syncWith(node, &weftv1.SyncRequest{Containers: []string{container}}).GetOrders(); len(orders) > 0 {
		t.Errorf("its task should go on, and it is told %v", orders)
	}
}

func TestOnlyASilentNodeIsLost(t *testing.T) {
	t.Parallel()
	c, master, inherited := withNode(t, func(cfg *config.Config) { cfg.Timeouts.NodeExpiry = 2 * time.Second })
	container := master.Grant(1, task)
	c.Restart(auth.ResourceTracker) // a new leader must watch those that registered before it
	ann, beating, silent := c.User("ann"), c.RegisteredNode("beating"), c.RegisteredNode("silent")
	for _, node := range []*servicetest.Node{inherited, silent} {
		beatUntil(t, beating, "a silent node is lost", func() bool { return ann.Node(node.Name).GetState() == weftv1.NodeState_LOST })
	}
	if got := ann.Node("beating").GetState(); got != weftv1.NodeState_RUNNING {
		t.Errorf("the node that sends heartbeats is %s", got)
	}
	if end := awaitEnds(master, 1)[container]; end != status.ExitAborted {
		t.Errorf("its container ended with %d", end)
	}

	beat(silent, `"position": 0`)
	if push := silent.Push(); !push.GetSync() {
		t.Errorf("when it is heard again, it is sent %v", push)
	}
	silent.WantRefusals(t, refusal("sync", fmt.Sprintf(`{"session": %d}`, silent.Session), apierr.Stale, "session", "LOST"))
	if err := silent.Register(); err != nil {
		t.Errorf("it cannot come back: %v", err)
	}
}

// awaitEnds returns the exit statuses of the next n containers to end.
func awaitEnds(master *servicetest.Master, n int) map[string]status.Exit {
	ends := map[string]status.Exit{}
	for len(ends) < n {
		for _, update := range master.Updates(1) {
			if end := update.GetCompleted(); end != nil {
				ends[end.GetContainer().GetId()] = status.Exit(end.GetExitStatus())
			}
		}
	}
	return ends
}

func TestANodeThatLeavesLosesOnlyWhatItHasNotReported(t *testing.T) {
	t.Parallel()
	c, master, node := withNode(t)
	early, last, lost := master.Grant(1, task), master.Grant(2, task), master.Grant(3, task)
	node.Exit(early, 1)
	node.Exit(early, 2) // the first report stands
	node.Must("leave", `{"session": %d, "exits": [{"container_id": %q, "exit_status": 3}]}`, node.Session, last)
	if got, want := awaitEnds(master, 3), (map[string]status.Exit{early: 1, last: 3, lost: status.ExitAborted}); !maps.Equal(got, want) {
		t.Errorf("the containers ended as %v, want %v", got, want)
	}
	if got := c.User("ann").Node("a").GetState(); got != weftv1.NodeState_SHUTDOWN {
		t.Errorf("the node is %s", got)
	}
	node.Registration.Incarnation-- // as if its first request had been held up until now
	apitest.WantRefusal(t, node.Register(), apierr.Stale, "incarnation", "higher")
}

func TestHeartbeatsWriteOnlyAChangeOfHealth(t *testing.T) {
	t.Parallel()
	c, _, node := withNode(t)
	ann := c.User("ann")
	for _, step := range []struct {
		problem string
		state   weftv1.NodeState_Value
	}{{"the disk is full", weftv1.NodeState_UNHEALTHY}, {"", weftv1.NodeState_RUNNING}} {
		fields := fmt.Sprintf(`"problem": %q, "weft_version": "v2"`, step.problem)
		beat(node, fields)
		if got := ann.Node("a"); got.GetState() != step.state || !strings.Contains(got.GetReason(), step.problem) || got.GetVersion() != "v2" {
			t.Errorf("with the problem %q, the node is %v", step.problem, got)
		}
		c.WantNoCommands(t, func() { beat(node, fields) })
	}
	c.WantNoCommands(t, func() { beat(node, `"problem": "for a newer tracker to record", "term": 1000000`) })
}

func TestLimitsOnWhatNodesDeclare(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	for _, tc := range []struct {
		row, field string
		declare    func(r *weftv1.RegisterNodeRequest, name string)
	}{
		{"Kinds of resource", "capacity.others", func(r *weftv1.RegisterNodeRequest, name string) { r.Capacity.Others = map[string]int64{name: 1} }},
		{"Partitions", "partition", func(r *weftv1.RegisterNodeRequest, name string) { r.Partition = name }},
	} {
		add := func(i int) error {
			node := c.Node(ids.Node(fmt.Sprint(tc.field, i)))
			tc.declare(node.Registration, fmt.Sprint("a", i))
			return node.Register()
		}
		limit := apitest.Stated(t, tc.row, 0)
		for i := range limit {
			if err := add(i); err != nil {
				t.Fatalf("%s: number %d got %v", tc.row, i+1, err)
			}
		}
		apitest.WantRefusal(t, add(limit), apierr.Limit, tc.field, fmt.Sprint("a cluster can have ", limit))
	}
}
