package tests

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// handNode is a node whose requests the test makes itself.
type handNode struct {
	*stage
	caller               *cluster.Caller
	machine              string
	incarnation, session uint64
}

func (n *handNode) register(cores resource.Cores) {
	n.t.Helper()
	n.incarnation++
	var reply weftv1.RegisterNodeReply
	capacity := resource.Size{Memory: 8192, VCores: cores * resource.Core}
	n.must(n.caller.Call("register", &weftv1.RegisterNodeRequest{MachineId: n.machine, Incarnation: n.incarnation, Capacity: capacity.Proto()}, &reply))
	n.session = reply.GetSession()
}

func (n *handNode) report(containers ...ids.Container) {
	n.t.Helper()
	request := &weftv1.ReportRequest{Session: n.session}
	for _, id := range containers {
		request.Exits = append(request.Exits, &weftv1.ContainerExit{ContainerId: id.String()})
	}
	n.must(n.caller.Call("report", request, &weftv1.ReportReply{}))
}

// wantLive checks that history has so many live containers, and that every total is their sum.
func (s *stage) wantLive(app ids.App, want int) (live []ids.Container) {
	s.t.Helper()
	cluster.Eventually(s.t, fmt.Sprint(want, " live containers"), func() bool {
		live = nil
		for _, c := range s.history(app).Containers {
			if c.Finish == nil {
				live = append(live, c.ID)
			}
		}
		return len(live) == want
	})
	sum := resource.Size{Memory: resource.Memory(want) * actorSize.Memory, VCores: resource.Cores(want) * actorSize.VCores}
	cluster.Eventually(s.t, fmt.Sprint("the node, the application and the queues to use ", sum), func() bool {
		report, err := s.client.App(s.ctx, app)
		s.must(err)
		queues, err := s.client.Queues(s.ctx, "")
		s.must(err)
		if report.Headroom.VCores < 0 {
			s.t.Fatalf("the headroom is %v", report.Headroom)
		}
		return fmt.Sprint(s.awaitNode("node0", status.NodeRunning).Used, report.Used, queues[0].Used, queues[1].Used) == fmt.Sprint(sum, sum, sum, sum)
	})
	return live
}

func TestTotalsAreTheSumOfLiveContainersThroughRepeatsShrinkingAndAKill(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{NodeExpiry: time.Hour})
	s.Stop("node0")
	node := &handNode{stage: s, caller: s.Node("node0"), machine: uuid.NewString()}
	node.register(8)
	master, task := s.direct(), &launch.Spec{Command: []string{"true"}}
	app := master.Attempt.App
	s.must(master.Ask(s.ctx, am.Ask{ID: 1, Count: 6, Resources: actorSize, Launch: task}))
	first := s.wantLive(app, 6)
	for range 2 {
		node.register(8)
		s.wantLive(app, 6)
	}
	for range 2 {
		node.report(first[0])
		s.wantLive(app, 5)
	}

	node.register(4)
	s.must(master.Ask(s.ctx, am.Ask{ID: 2, Count: 3, Resources: actorSize, Launch: task}))
	s.wantLive(app, 5)
	node.report(first[1])
	s.wantLive(app, 4)
	if granted := len(s.history(app).Containers); granted != 6 {
		t.Errorf("%d containers were granted, though the node has had no room since the sixth", granted)
	}
	node.report(first[2])
	live := s.wantLive(app, 4) // the node has not yet been seen to start the newest

	s.must(s.client.Kill(s.ctx, app))
	s.wantLive(app, 4)
	node.report(live...)
	s.wantLive(app, 0)
	if report := s.curtain(app, status.AppKilled, status.Killed); len(report.Containers) != 7 {
		t.Errorf("%d containers were granted, want 7", len(report.Containers))
	}
}

// Every service is away for longer than any expiry. A fourth node, which runs nothing, falls silent meanwhile.
func TestAnOutageOfEveryServiceCostsNoWorkAndRestartsTheExpiries(t *testing.T) {
	t.Parallel()
	const tasks, expiry = 12, 3 * time.Second
	s := newStage(t, cluster.Options{Nodes: 4, VCores: "4", NodeExpiry: expiry, MasterExpiry: expiry, Lease: shortLease})
	master := s.direct()
	three := []ids.Node{"node0", "node1", "node2"}
	s.must(master.Ask(s.ctx,
		am.Ask{ID: 1, Count: 2, Resources: actorSize, Hosts: three, Strict: status.LocalityNode, Launch: &launch.Spec{Command: s.script(taskPart)}},
		am.Ask{ID: 2, Count: tasks - 2, Resources: actorSize, Hosts: three, Strict: status.LocalityNode, Launch: &launch.Spec{Command: s.script(`name=batch; ` + enter)}},
	))
	s.pid("batch", tasks-2)
	s.pid("1-0", 1)
	s.pid("1-1", 1)
	last, err := s.client.Submit(s.ctx, client.Submission{Unmanaged: true})
	s.must(err)

	s.Kill(cluster.Services...)
	s.Signal("node3", syscall.SIGSTOP)
	s.finish("1-0", 10)
	s.finish("1-1", 11)
	<-time.After(expiry + expiry/3) // the outage is the fault, and its length is the point
	recovered := time.Now()
	s.Restart(cluster.Services...)

	for _, end := range s.awaitEnds(master, 2) {
		if end.Ask != 1 || int(end.ExitStatus) != 10+end.Index {
			t.Errorf("the master heard of %+v, want the two that ended in the outage", end)
		}
	}
	if _, err := s.client.App(s.ctx, last); err != nil {
		t.Errorf("the last application that was acknowledged: %v", err)
	}
	if s.awaitNode("node3", status.NodeLost); time.Since(recovered) < expiry {
		t.Errorf("a node was lost %v after the outage, and its expiry is %v", time.Since(recovered), expiry)
	}
	s.cueBatch(tasks - 2)
	s.awaitEnds(master, tasks-2)
	s.must(master.Finish(s.ctx, status.Succeeded, ""))
	report := s.curtain(master.Attempt.App, status.AppFinished, status.Succeeded)
	s.wantExits(report, 2, make([]status.Exit, tasks-2)...)
	s.wantRuns(tasks-2, "batch")
}
