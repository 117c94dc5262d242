package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
	"github.com/weftrm/weft/shared/ids"
)

// crashing is a cluster of one application, whose scheduler starts again from a snapshot before each step.
type crashing struct {
	story
	t     *testing.T
	state *state.State
}

const (
	unmanaged = `submit{caller{user:"ann"} request{submission_id:$U unmanaged:true}}` + "\nregister_master{$1}\n"
	managed   = `submit{caller{user:"ann"} request{submission_id:$U master{launch{command:"m"}}}}` + "\n"
	givenUp   = "exit_status:-112"
)

func tasks(count int) string {
	return fmt.Sprintf(`allocate{$1 asks{id:1 count:%d replace:true launch{command:"t"}}}`, count)
}

func newCrashing(t *testing.T, commands string) *crashing {
	t.Helper()
	c := &crashing{t: t, state: state.New(), story: story{now: state.Clock{Wall: time.UnixMilli(1)}}}
	c.do(0, "claim_term{role:ROLE_TRACKER term:1}\n"+commands)
	return c
}

func (c *crashing) do(advance time.Duration, commands string) (events string) {
	c.t.Helper()
	if len(c.journal) > 0 {
		var saved journalpb.SavedState
		data, err := proto.Marshal(c.state.Save())
		c.must(err)
		c.must(proto.Unmarshal(data, &saved))
		c.state, err = state.Load(&saved)
		c.must(err)
	}
	c.engine = engine.New(c.state, nil, engine.Config{LaunchExpiry: time.Hour})
	c.term++
	c.must(c.engine.Lead(c.now, c.term))
	c.now.Engine += advance
	events = c.step(c.t, &datadriven.TestData{Input: commands})
	c.t.Log(commands, "\n", events)
	c.must(c.engine.Audit())
	return events
}

func (c *crashing) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *crashing) start(node string) string {
	return c.do(time.Minute, fmt.Sprintf(`register_node{node:%q request{machine_id:$U incarnation:%d capacity{memory_mib:8192 vcores:8}}}`, node, c.term))
}

func (c *crashing) session(node string) state.Session { return c.state.Node(ids.Node(node)).Session }

// expire loses a node a minute from now. How is further fields of the command.
func (c *crashing) expire(node, how string) string {
	return c.do(time.Minute, fmt.Sprintf(`expire_node{term:1 node:%q session:%d %s}`, node, c.session(node), how))
}

func (c *crashing) indexesOn(node string) (indexes []int32) {
	for _, container := range c.state.Node(ids.Node(node)).Containers {
		indexes = append(indexes, container.Index)
	}
	slices.Sort(indexes)
	return indexes
}

func TestHowManyLossesGiveATaskUp(t *testing.T) {
	expiry := func(how string) func(*crashing, string) string {
		return func(c *crashing, node string) string { return c.expire(node, how) }
	}
	report := func(why, how string) func(*crashing, string) string {
		return func(c *crashing, node string) string {
			exit := fmt.Sprintf(`exits{container_id:%q exit_status:-100 diagnostics:%q}`, c.state.Node(ids.Node(node)).Containers[0].ID(), why)
			return c.do(0, fmt.Sprintf("report_exits{node:%q %s request{session:%d %s}}\nleave_node{node:%[1]q session:%[3]d}", node, how, c.session(node), exit))
		}
	}
	const never = 0
	for name, tc := range map[string]struct {
		nodes string
		lose  func(*crashing, string) string
		want  int
	}{
		"one node after another":      {"abc", expiry(""), 3},
		"machines that restart":       {"abc", report(check.Rebooted, ""), 3},
		"keepers that die":            {"abc", report(check.KeeperDied, "after_stop:true"), 3},
		"always the same node":        {"a", expiry(""), 6},
		"outages":                     {"abc", expiry("outage:true"), 6},
		"managers that were stopped":  {"abc", expiry("stopped:true"), never},
		"machines that were shut off": {"abc", report(check.Rebooted, "after_stop:true"), never},
		"nodes that were down before": {"abc", expiry("down_ms:61000"), never},
		"losses a day apart":          {"abc", func(c *crashing, node string) string { c.do(24*time.Hour, ""); return c.expire(node, "") }, never},
		"nodes that leave": {"abc", func(c *crashing, node string) string {
			return c.do(0, fmt.Sprintf("leave_node{node:%q session:%d}", node, c.session(node)))
		}, never},
		"drains that time out": {"abcdefgh", func(c *crashing, node string) string {
			c.do(0, fmt.Sprintf(`change_node{caller{user:"root" admin:true} drain{node:%q timeout_ms:0}}`, node))
			return c.expire(node, "")
		}, never},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrashing(t, unmanaged+tasks(1))
			var nodes []string
			for loss := 1; loss <= 8; loss++ {
				node := string(tc.nodes[(loss-1)%len(tc.nodes)])
				nodes = append(nodes, node)
				if !strings.Contains(c.start(node), "container_granted") {
					t.Fatalf("it is not granted for the time %d", loss)
				}
				events := tc.lose(c, node)
				if strings.Contains(events, givenUp) != (loss == tc.want) {
					t.Fatalf("at loss %d", loss)
				}
				if loss == tc.want {
					if !strings.Contains(events, "("+strings.Join(nodes, ", ")+")") || strings.Contains(c.start(node), "container_granted") {
						t.Error("the nodes are not named, or it is granted again")
					}
					return
				}
			}
		})
	}
}

func TestAGangsMasterHearsThatAMemberItReleasedWasLost(t *testing.T) {
	const released = "released by its master"
	for _, tc := range []struct{ ask, report, want string }{
		{"gang:true", fmt.Sprintf("diagnostics:%q", check.Rebooted), check.Rebooted},
		{"gang:true", fmt.Sprintf("diagnostics:%q", check.KeeperDied), check.KeeperDied},
		{"gang:true", `diagnostics:"stopped by order"`, released},
		{"gang:true", `diagnostics:"lost: Docker's engine failed" stopped:true`, released},
		{"replace:true", fmt.Sprintf("diagnostics:%q", check.Rebooted), released},
	} {
		c := newCrashing(t, unmanaged+fmt.Sprintf(`allocate{$1 asks{id:1 count:2 %s launch{command:"t"}}}`, tc.ask))
		c.start("a")
		member := c.state.Node("a").Containers[0]
		c.do(0, fmt.Sprintf("allocate{$1 releases:%d}", member.Number))
		events := c.do(0, fmt.Sprintf(`report_exits{node:"a" request{session:%d exits{container_id:%q exit_status:-100 %s}}}`, c.session("a"), member.ID(), tc.report))
		if !strings.Contains(events, "exit_status:-100 diagnostics:"+tc.want) {
			t.Errorf("%+v: got %s", tc, events)
		}
	}
}

func TestNeighboursArePartedFromTheTaskThatBringsNodesDown(t *testing.T) {
	for culprit := range int32(3) {
		c := newCrashing(t, unmanaged+tasks(3))
		for _, node := range []string{"a", "b"} {
			c.start(node)
			if len(c.indexesOn(node)) != 3 {
				t.Fatalf("%s has %v", node, c.indexesOn(node))
			}
			c.expire(node, "")
		}
		c.start("a")
		why, err := c.engine.Why(c.state.Now, c.state.AppID(1))
		c.must(err)
		if !strings.Contains(why.GetWaits()[0].GetReason(), "kept apart") {
			t.Errorf("the others wait for %v", why)
		}
		c.start("b")
		c.start("c")
		for _, node := range []string{"a", "b", "c"} {
			if indexes := c.indexesOn(node); len(indexes) != 1 {
				t.Fatalf("%s has %v", node, indexes)
			} else if indexes[0] == culprit && strings.Count(c.expire(node, ""), givenUp) != 1 {
				t.Error("the culprit is not given up")
			}
		}
		if app := c.state.Apps.Get(1); app.Running != 2 || app.Pending != 0 {
			t.Errorf("%d tasks run, and %d wait", app.Running, app.Pending)
		}
	}
}

func TestSuspectsShareANodeInTheEndAndNeitherIsBlamedForIt(t *testing.T) {
	c := newCrashing(t, unmanaged+tasks(2))
	for _, node := range []string{"a", "b"} {
		c.start(node)
		c.expire(node, "")
	}
	c.start("c")
	if len(c.indexesOn("c")) != 1 {
		t.Fatal("the suspects are together at once")
	}
	c.do(10*time.Minute, "")
	if len(c.indexesOn("c")) != 2 {
		t.Fatal("a suspect still waits")
	}
	if events := c.expire("c", ""); strings.Count(events, "replaced:true") != 2 {
		t.Error("one of two suspects is given up")
	}
}

func TestAMasterThatBringsNodesDownFailsItsApplication(t *testing.T) {
	for withTask, want := range map[bool]int{false: 3, true: 6} {
		c := newCrashing(t, managed)
		for loss := 1; loss <= want; loss++ {
			node := fmt.Sprint("n", loss)
			c.start(node)
			if withTask {
				target := fmt.Sprintf("target{cluster:1 app:1 attempt:%d}", loss)
				c.do(0, fmt.Sprintf("register_master{%s}\nallocate{%[1]s asks{id:%d count:1 launch{command:\"t\"}}}", target, loss))
			}
			if events := c.expire(node, ""); strings.Contains(events, "app_ending app:1 state:FAILED") != (loss == want) {
				t.Fatalf("with a task: %v; at loss %d", withTask, loss)
			}
		}
		if app := c.state.Apps.Get(1); !app.Ended() || !strings.Contains(app.Verdict.Diagnostics, "(n1, n2, n3") {
			t.Errorf("its verdict is %+v", app.Verdict)
		}
	}
}

// Its master starts it again under a new ask each time, and has released it by the time that the node expires.
func TestAGangThatBringsNodesDownIsGivenUp(t *testing.T) {
	c := newCrashing(t, unmanaged)
	for round := 1; round <= 3; round++ {
		node := fmt.Sprint("n", round)
		c.start(node)
		c.do(0, fmt.Sprintf(`allocate{$1 asks{id:%d count:2 gang:true launch{command:"t"}}}`, round))
		members := c.state.Node(ids.Node(node)).Containers
		c.do(0, fmt.Sprintf(`allocate{$1 releases:[%d, %d]}`, members[0].Number, members[1].Number))
		if events := c.expire(node, ""); strings.Contains(events, givenUp) != (round == 3) {
			t.Fatalf("in round %d", round)
		}
	}
}
