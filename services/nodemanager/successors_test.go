package nodemanager

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/digest"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

// grouped lets a container have a successor.
func grouped(order *weftv1.Order) *weftv1.Order {
	order.Start.SuccessorGroup = 1
	order.Start.Launch.KeepStdout = new(true)
	order.Start.Resources = resource.Size{Memory: 256, VCores: resource.Core}.Proto()
	return order
}

func successor(order *weftv1.Order) *weftv1.Order {
	return &weftv1.Order{ContainerId: order.GetContainerId(), Successor: grouped(order).GetStart()}
}

func recall(n int) *weftv1.Order {
	return &weftv1.Order{ContainerId: containerID(n).String(), Recall: true}
}

// line orders the first container, with the others as its successors.
func (c *cluster) line(orders ...*weftv1.Order) {
	var all []*weftv1.Order
	for _, order := range orders[1:] {
		all = append(all, successor(order))
	}
	c.order(append(all, grouped(orders[0]))...)
}

// wantSuccessor takes 0 for none.
func (c *cluster) wantSuccessor(n, next int) {
	c.t.Helper()
	want := ""
	if next != 0 {
		want = containerID(next).String()
	}
	if got := c.exit(n).GetSuccessorId(); got != want {
		c.t.Errorf("container %d names the successor %q, want %q", n, got, want)
	}
}

func (c *cluster) awaitReturned(numbers ...int) {
	c.t.Helper()
	for _, n := range numbers {
		c.await(fmt.Sprint("the return of container ", n), func() bool { return c.returned[containerID(n).String()] })
	}
}

// awaitHeld waits until the node has taken every order, and holds just these.
func (c *cluster) awaitHeld(running []int, stopping ...int) {
	c.t.Helper()
	var held digest.Sum
	for _, n := range slices.Concat(running, stopping) {
		held.Add(containerID(n), slices.Contains(stopping, n))
	}
	want := &weftv1.Heartbeat{Digest: uint64(held)}
	c.with(func() { want.Session, want.Term, want.Position = c.session, c.term, c.position })
	c.awaitHeartbeat(want)
}

func (c *cluster) awaitRecord(n int, part string) {
	c.t.Helper()
	c.await(fmt.Sprintf("%s in the record of container %d", part, n), func() bool { return strings.Contains(c.record(n), `"`+part+`"`) })
}

func TestSuccessorsStartInOrderInTheRoomOfTheirOwnGroup(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, c *cluster) {
		runs := newTally(t)
		c.startManager()
		otherGroup, otherSize, otherApp := successor(runs.order(2, "")), successor(runs.order(3, "")), successor(runs.order(4, ""))
		otherGroup.Successor.SuccessorGroup = 2
		otherSize.Successor.Resources = resource.Size{Memory: 257, VCores: resource.Core}.Proto()
		foreign := containerID(4)
		foreign.Attempt.App.Number++
		otherApp.ContainerId = foreign.String()
		c.order(otherGroup, otherSize, otherApp)
		c.line(runs.order(1, "echo one; exit 3"), runs.order(7, "echo $WEFT_CONTAINER_ID"), runs.order(5, "kill -9 $$"), runs.order(6, "echo six >&2"))
		c.wantExit(1, 3, "")
		c.wantExit(5, 137, "signal 9")
		c.wantExit(6, 0, "")
		c.wantStdout(1, "one\n")
		c.wantStdout(7, containerID(7).String()+"\n")
		for n, next := range map[int]int{1: 5, 5: 6, 6: 7, 7: 0} {
			c.wantSuccessor(n, next)
		}
		c.awaitNoFolders()
		runs.want(t, 1, 0, 0, 0, 1, 1, 1)
		if report, _ := c.sent("report")[0].(*weftv1.ReportRequest); !report.GetTakesSuccessors() {
			t.Error("the node does not ask for successors")
		}
	})
}

func TestOnlyASuccessorThatHasNotStartedIsReturned(t *testing.T) {
	t.Parallel()
	c, runs := newCluster(t), newTally(t)
	c.startManager()
	back := c.away("report")
	c.line(runs.order(1, ""), runs.order(2, "echo $$; "+waitFor), runs.order(3, ""), runs.order(4, ""), runs.order(5, ""))
	c.pid(2)
	c.order(recall(2), recall(3), stop(4), recall(9))
	c.awaitHeld([]int{1, 2, 5}, 3, 4, 9)
	back()
	c.awaitReturned(3, 4, 9)
	c.awaitHeld([]int{2, 5})
	runs.release()
	c.wantSuccessor(1, 2)
	c.wantSuccessor(2, 5)
	c.wantExit(5, 0, "")
	runs.want(t, 1, 1, 0, 0, 1)
}

func TestOnlyAContainerThatEndsByItselfHasASuccessor(t *testing.T) {
	t.Parallel()
	c, runs := newCluster(t), newTally(t)
	c.startManager()
	c.order(successor(runs.order(9, "")), grouped(shell(1, "echo $$; exec sleep 600")), grouped(runs.order(2, "echo $$; "+waitFor)))
	c.order(shell(3, ""), grouped(start(4, launch.Spec{Command: []string{"no-such-program"}})))
	c.pid(1)
	c.pid(2)
	c.order(stop(1), &weftv1.Order{ContainerId: containerID(2).String(), Resize: resource.Size{Memory: 256, VCores: resource.Core}.Proto()})
	c.awaitHeld([]int{2, 9})
	runs.release()
	for n := 1; n <= 4; n++ {
		c.wantSuccessor(n, 0)
	}
	timed := grouped(shell(5, "exec sleep 600"))
	timed.Start.Launch.TimeoutMs = proto.Int64(50)
	c.order(timed)
	c.wantExit(5, -110, "timeout")
	c.wantSuccessor(5, 9)
	c.wantExit(9, 0, "")
}

func TestANodeThatIsOutOfContactStartsNoSuccessor(t *testing.T) {
	t.Parallel()
	for _, op := range []string{"report", "log-put"} {
		c, runs := newCluster(t), newTally(t)
		c.contactTimeout = contactTimeout
		c.startManager()
		back := c.away(op)
		c.line(runs.order(1, "echo data"), runs.order(2, fmt.Sprint("sleep ", (contactTimeout+100*time.Millisecond).Seconds())), runs.order(3, ""))
		c.awaitRecord(2, "exit")
		c.order(shell(4, "echo $$")) // of which the cluster hears, one way or the other, after the manager has heard of the second
		c.await("a later container", func() bool {
			id := containerID(4).String()
			return c.exits[id] != nil || len(c.output[streamKey(id, false)]) > 0
		})
		back()
		c.wantSuccessor(1, 2)
		c.wantSuccessor(2, 0)
		c.awaitHeld([]int{3})
		runs.want(t, 1, 1, 0)
	}
}

func TestAnExitWaitsForItsOutputAndForThatOfItsPredecessor(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	c.refuse(1, apierr.New(apierr.Limit, "", "no room"))
	c.line(shell(1, "echo one"), shell(2, ""))
	c.awaitRecord(2, "exit")
	c.order(shell(3, ""))
	c.exit(3)
	c.with(func() {
		if len(c.exits) != 1 {
			t.Errorf("the exits %v came before the first container's output", c.exits)
		}
	})
	c.refuse(1, nil)
	c.wantStdout(1, "one\n")
	c.wantExit(2, 0, "")
}

func TestAManagerThatStopsGivesItsSuccessorsBack(t *testing.T) {
	t.Parallel()
	for _, onStop := range []config.OnStop{config.OnStopKeep, config.OnStopKill} {
		c, runs := newCluster(t), newTally(t)
		c.cfg.Node.OnStop = onStop
		_, stop := c.startManager()
		c.line(runs.order(1, ""), runs.order(2, "echo $$; "+waitFor), runs.order(3, ""))
		c.pid(2)
		must(stop())
		if onStop == config.OnStopKeep {
			c.awaitReturned(3)
			runs.release()
			c.startManager()
		}
		c.wantSuccessor(1, 2)
		c.wantSuccessor(2, 0)
		runs.want(t, 1, 1, 0)
	}
}

func TestTheNextManagerReportsSuccessorsThroughTheirPredecessors(t *testing.T) {
	t.Parallel()
	for _, event := range []string{"crash", "dead keeper", "reboot"} {
		c, runs := newCluster(t), newTally(t)
		crash := c.startManagerProcess()
		keeper := c.keeperOf(9)
		c.exit(9)
		c.refuseReportsOfThisSession()
		c.line(runs.order(1, "echo one; exit 5"), runs.order(2, "echo $$; "+waitFor+"exit 6"), runs.order(3, ""))
		pid := c.pid(2)
		crash()
		if event != "crash" {
			must(syscall.Kill(keeper, syscall.SIGKILL))
			c.await("the keeper to die", func() bool { return !alive(keeper) })
		}
		if event == "reboot" {
			must(os.WriteFile(filepath.Join(c.cfg.Node.Dir, "boot"), []byte("an earlier one"), 0o600))
		}
		c.startManager()
		c.wantSuccessor(1, 2)
		c.awaitReturned(3)
		runs.release()
		switch event {
		case "crash":
			c.wantExit(1, 5, "")
			c.wantStdout(1, "one\n")
			c.wantExit(2, 6, "")
		case "dead keeper":
			c.wantExit(1, 5, "")
			c.wantExit(2, -100, "its keeper")
		case "reboot":
			c.wantExit(1, -100, "its machine was restarted")
			c.wantExit(2, -100, "its machine was restarted")
		}
		if alive(pid) {
			t.Errorf("after a %s, a successor runs on", event)
		}
		c.awaitNoFolders()
		runs.want(t, 1, 1, 0)
	}
}

// The fake tracker checks the order of the exits, and that none which was named is returned.
func TestASuccessorRunsOnceOrIsReturnedWheneverTheManagerIsKilled(t *testing.T) {
	t.Parallel()
	const rounds, rooms, each = 8, 4, 60
	c, runs := newCluster(t), newTally(t)
	for round := range rounds {
		crash := c.startManagerProcess()
		var orders []*weftv1.Order
		for i := each; i > 0; i-- {
			if order := runs.order(round*each+i, "echo out"); i > rooms {
				orders = append(orders, successor(order))
			} else {
				orders = append(orders, grouped(order))
			}
		}
		c.order(orders...)
		c.await("some tasks to run", func() bool {
			data, _ := os.ReadFile(string(runs))
			return strings.Contains(string(data), containerID(round*each+1+3*round).String())
		})
		crash()
	}
	c.startManager()
	c.await("every container to end or be returned", func() bool { return len(c.ordered) == 0 })
	want := make([]int, rounds*each)
	for i := range want {
		var gone bool
		if c.with(func() { gone = c.returned[containerID(i+1).String()] && c.exits[containerID(i+1).String()] == nil }); !gone {
			want[i] = 1
			c.wantExit(i+1, 0, "")
			c.wantStdout(i+1, "out\n")
		}
	}
	c.awaitNoFolders()
	runs.want(t, want...)
}

func TestTheLogDropsWhatIsDone(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	orders := make([]*weftv1.Order, 2500)
	for n := range orders {
		orders[n] = start(n, launch.Spec{})
	}
	c.order(orders...)
	c.await("every end", func() bool { return len(c.exits) == len(orders) })
	c.await("one segment to be left", func() bool {
		segments, _ := os.ReadDir(filepath.Join(c.cfg.Node.Dir, "log"))
		return len(segments) == 1
	})
}
