package nodemanager

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/digest"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/shared/apierr"
)

// tally makes containers that note each run of theirs in a file.
type tally string

func newTally(t *testing.T) tally {
	t.Helper()
	return tally(filepath.Join(t.TempDir(), "runs"))
}

func (y tally) order(n int, script string) *weftv1.Order {
	return shell(n, `echo "$WEFT_CONTAINER_ID" >> "$1"; `+script, string(y))
}

// want checks how often containers 1, 2 and so on have run.
func (y tally) want(t *testing.T, runs ...int) {
	t.Helper()
	data, _ := os.ReadFile(string(y))
	for i, want := range runs {
		if got := strings.Count(string(data), containerID(i+1).String()); got != want {
			t.Errorf("container %d ran %d times, want %d", i+1, got, want)
		}
	}
}

func (c *cluster) awaitHeartbeat(want *weftv1.Heartbeat) {
	c.t.Helper()
	c.await("the heartbeat "+want.String(), func() bool {
		beats := c.requests["heartbeat"]
		if len(beats) == 0 {
			return false
		}
		last, _ := beats[len(beats)-1].(*weftv1.Heartbeat)
		want.ClockMs, want.WeftVersion = last.GetClockMs(), last.GetWeftVersion()
		return proto.Equal(last, want)
	})
}

func TestOnlyAPushAtThePositionApplies(t *testing.T) {
	t.Parallel()
	c, runs := newCluster(t), newTally(t)
	c.with(func() { c.term = 5 })
	c.startManager()
	first := c.decide(runs.order(1, ""))
	c.push(first)
	c.exit(1)
	c.awaitNoFolders()

	syncs := c.count("sync")
	c.push(first)
	c.push(&weftv1.Push{Term: 4, Session: 1, Previous: 1, Orders: []*weftv1.Order{runs.order(2, "")}})
	c.push(&weftv1.Push{Term: 5, Session: 9, Previous: 1, Orders: []*weftv1.Order{runs.order(3, "")}})
	c.order(runs.order(4, ""))
	c.exit(4)
	c.awaitNoFolders()
	runs.want(t, 1, 0, 0, 1)
	if more := c.count("sync") - syncs; more != 0 {
		t.Errorf("pushes that are to be ignored caused %d syncs", more)
	}
}

func TestSyncMakesUpForLostPushes(t *testing.T) {
	t.Parallel()
	c, runs := newCluster(t), newTally(t)
	c.decide(runs.order(1, ""), runs.order(2, "echo $$; exec sleep 600"))
	conn, _ := c.startManager()
	c.exit(1)
	c.pid(2)

	c.decide(runs.order(3, ""))
	c.order(runs.order(4, "")) // after a gap
	c.exit(3)
	c.exit(4)

	c.decide(runs.order(5, ""))
	c.push(&weftv1.Push{Term: 1, Session: 1, Sync: true})
	c.exit(5)

	c.decide(stop(2))
	must(conn.ForceReconnect())
	c.wantExit(2, 143, "signal 15")
	c.awaitHeartbeat(&weftv1.Heartbeat{Session: 1, Term: 1, Position: 6})
	runs.want(t, 1, 1, 1, 1, 1)
}

func TestADeposedTrackersSyncIsIgnored(t *testing.T) {
	t.Parallel()
	c, runs := newCluster(t), newTally(t)
	c.startManager()
	c.push(&weftv1.Push{Term: 2, Session: 1})
	c.awaitHeartbeat(&weftv1.Heartbeat{Session: 1, Term: 2})
	c.decide(runs.order(1, ""))
	c.push(&weftv1.Push{Term: 2, Session: 1, Sync: true})
	c.awaitRequests("sync", c.count("sync")+3)
	if c.record(1) != "" {
		t.Error("the node took an order of term 1 after it had seen term 2")
	}
	runs.want(t, 0)
	c.with(func() { c.term = 2 })
	c.wantExit(1, 0, "")
}

func TestContainersAndHeartbeatsGoOnWhileTheTrackerIsAway(t *testing.T) {
	t.Parallel()
	c, runs := newCluster(t), newTally(t)
	c.startManager()
	reportsBack := c.away("report")
	c.order(runs.order(1, "echo $$; exec sleep 600"), runs.order(2, "exit 4"), stop(3))
	pid := c.pid(1)
	c.order(runs.order(2, "")) // it is held, though it has ended
	var held digest.Sum
	held.Add(containerID(1), false)
	held.Add(containerID(2), false)
	held.Add(containerID(3), true)
	c.awaitHeartbeat(&weftv1.Heartbeat{Session: 1, Term: 1, Position: 4, Digest: uint64(held)})

	syncsBack := c.away("sync")
	c.push(&weftv1.Push{Term: 1, Session: 1, Sync: true})
	c.awaitRequests("sync", c.count("sync")+2)
	c.awaitRequests("heartbeat", c.count("heartbeat")+3)

	reportsBack()
	c.wantExit(2, 4, "")
	syncsBack()
	held = 0
	held.Add(containerID(1), false)
	c.awaitHeartbeat(&weftv1.Heartbeat{Session: 1, Term: 1, Position: 4, Digest: uint64(held)})
	runs.want(t, 1, 1)
	if !alive(pid) {
		t.Error("a container was killed")
	}
}

func TestEndsBeyondOneRequestAreAllReported(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	back := c.away("report")
	orders := make([]*weftv1.Order, 25_000)
	for n := range orders {
		orders[n] = stop(n)
	}
	c.order(orders...)
	var held digest.Sum
	for n := range orders {
		held.Add(containerID(n), true)
	}
	c.awaitHeartbeat(&weftv1.Heartbeat{Session: 1, Term: 1, Position: uint64(len(orders)), Digest: uint64(held)})
	back()
	c.await("every end", func() bool { return len(c.exits) == len(orders) })
}

func TestAStaleNodeKillsEverythingBeforeItRegistersAgain(t *testing.T) {
	t.Parallel()
	for _, heardFrom := range []string{"sync", "report"} {
		t.Run(heardFrom, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			c.startManager()
			c.order(shell(1, `trap "" TERM; echo $$; exec sleep 600`))
			pid := c.pid(1)
			c.override("register", func(proto.Message) error {
				if alive(pid) {
					t.Error("the node registered again while a container ran")
				}
				return nil
			})
			push := &weftv1.Push{Term: 1, Session: 1, Sync: true}
			if heardFrom == "report" {
				push = c.decide(stop(2))
			}
			c.with(func() {
				c.session++
				clear(c.ordered)
			})
			c.push(push)
			c.wantExit(1, -100, "silent for too long")
			c.order(shell(3, ""))
			c.wantExit(3, 0, "")
			c.awaitNoFolders()
		})
	}
}

func TestIncarnationsRiseWithEachRegistrationButNotEachTry(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	refusals := make(chan error, 2)
	refusals <- apierr.New(apierr.Unavailable, "", "away")
	refusals <- apierr.New(apierr.Stale, "", "expired")
	close(refusals)
	c.override("register", func(proto.Message) error { return <-refusals })
	_, stop := c.startManager()
	must(stop())
	c.startManager()

	var incarnations []uint64
	machines := map[string]bool{}
	for _, request := range c.sent("register") {
		r, _ := request.(*weftv1.RegisterNodeRequest)
		incarnations, machines[r.GetMachineId()] = append(incarnations, r.GetIncarnation()), true
	}
	if want := []uint64{1, 1, 2, 3}; !slices.Equal(incarnations, want) || len(machines) != 1 || machines[""] {
		t.Errorf("registered with incarnations %v and machine ids %v, want %v and one", incarnations, machines, want)
	}
}

func TestASecondManagerIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	err := New(c.cfg, host.Edge{Conn: c.connect()}, host.NewMonitor(), zap.NewNop()).Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "another node manager is using "+c.cfg.Node.Dir) {
		t.Errorf("in the same folder: %v", err)
	}

	c.override("register", func(proto.Message) error { return apierr.New(apierr.Conflict, "", "it is live on another host") })
	cfg := c.cfg
	cfg.Node.Dir = t.TempDir()
	err = New(cfg, host.Edge{Conn: c.connect()}, host.NewMonitor(), zap.NewNop()).Run(t.Context())
	if !errors.Is(err, apierr.Conflict) || !strings.Contains(err.Error(), "it is live on another host") {
		t.Errorf("under the same name: %v", err)
	}
}
