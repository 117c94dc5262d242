package recovery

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
	"github.com/weftrm/weft/tests/internal/stage"
)

// handNode is a node whose requests the test makes itself.
type handNode struct {
	*stage.Stage
	caller               *cluster.Caller
	machine              string
	incarnation, session uint64
}

func (n *handNode) register(cores resource.Cores) {
	n.T.Helper()
	n.incarnation++
	var reply weftv1.RegisterNodeReply
	capacity := resource.Size{Memory: 8192, VCores: cores * resource.Core}
	n.Must(n.caller.Call("register", &weftv1.RegisterNodeRequest{MachineId: n.machine, Incarnation: n.incarnation, Capacity: capacity.Proto()}, &reply))
	n.session = reply.GetSession()
}

func (n *handNode) report(containers ...ids.Container) {
	n.T.Helper()
	request := &weftv1.ReportRequest{Session: n.session}
	for _, id := range containers {
		request.Exits = append(request.Exits, &weftv1.ContainerExit{ContainerId: id.String()})
	}
	n.Must(n.caller.Call("report", request, &weftv1.ReportReply{}))
}

// wantLive checks that history has so many live containers, and that every total is their sum.
func wantLive(s *stage.Stage, app ids.App, want int) (live []ids.Container) {
	s.T.Helper()
	cluster.Eventually(s.T, fmt.Sprint(want, " live containers"), func() bool {
		live = nil
		for _, c := range s.History(app).Containers {
			if c.Finish == nil {
				live = append(live, c.ID)
			}
		}
		return len(live) == want
	})
	sum := resource.Size{Memory: resource.Memory(want) * stage.ActorSize.Memory, VCores: resource.Cores(want) * stage.ActorSize.VCores}
	cluster.Eventually(s.T, fmt.Sprint("the node, the application and the queues to use ", sum), func() bool {
		report, err := s.Client.App(s.Ctx, app)
		s.Must(err)
		queues, err := s.Client.Queues(s.Ctx, "")
		s.Must(err)
		if report.Headroom.VCores < 0 {
			s.T.Fatalf("the headroom is %v", report.Headroom)
		}
		return fmt.Sprint(s.AwaitNode("node0", status.NodeRunning).Used, report.Used, queues[0].Used, queues[1].Used) == fmt.Sprint(sum, sum, sum, sum)
	})
	return live
}

func TestTotalsAreTheSumOfLiveContainersThroughRepeatsShrinkingAndAKill(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{NodeExpiry: time.Hour})
	s.Stop("node0")
	node := &handNode{Stage: s, caller: s.Node("node0"), machine: uuid.NewString()}
	node.register(8)
	master, task := s.Direct(), &launch.Spec{Command: []string{"true"}}
	app := master.Attempt.App
	s.Must(master.Ask(s.Ctx, am.Ask{ID: 1, Count: 6, Resources: stage.ActorSize, Launch: task}))
	first := wantLive(s, app, 6)
	for range 2 {
		node.register(8)
		wantLive(s, app, 6)
	}
	for range 2 {
		node.report(first[0])
		wantLive(s, app, 5)
	}

	node.register(4)
	s.Must(master.Ask(s.Ctx, am.Ask{ID: 2, Count: 3, Resources: stage.ActorSize, Launch: task}))
	wantLive(s, app, 5)
	node.report(first[1])
	wantLive(s, app, 4)
	if granted := len(s.History(app).Containers); granted != 6 {
		t.Errorf("%d containers were granted, though the node has had no room since the sixth", granted)
	}
	node.report(first[2])
	live := wantLive(s, app, 4) // the node has not yet been seen to start the newest

	s.Must(s.Client.Kill(s.Ctx, app))
	wantLive(s, app, 4)
	node.report(live...)
	wantLive(s, app, 0)
	if report := s.Curtain(app, status.AppKilled, status.Killed); len(report.Containers) != 7 {
		t.Errorf("%d containers were granted, want 7", len(report.Containers))
	}
}

// Every service is away for longer than any expiry. A fourth node, which runs nothing, falls silent meanwhile.
func TestAnOutageOfEveryServiceCostsNoWorkAndRestartsTheExpiries(t *testing.T) {
	cluster.Slow(t, "it waits out an outage and an expiry")
	t.Parallel()
	const tasks, expiry = 12, 3 * time.Second
	s := stage.New(t, cluster.Options{Nodes: 4, VCores: "4", NodeExpiry: expiry, MasterExpiry: expiry, Lease: cluster.ShortLease})
	master := s.Direct()
	three := []ids.Node{"node0", "node1", "node2"}
	s.Must(master.Ask(s.Ctx,
		am.Ask{ID: 1, Count: 2, Resources: stage.ActorSize, Hosts: three, Strict: status.LocalityNode, Launch: &launch.Spec{Command: s.Script(stage.TaskPart)}},
		am.Ask{ID: 2, Count: tasks - 2, Resources: stage.ActorSize, Hosts: three, Strict: status.LocalityNode, Launch: &launch.Spec{Command: s.Script(`name=batch; ` + stage.Enter)}},
	))
	s.AwaitPid("batch", tasks-2)
	s.AwaitPid("1-0", 1)
	s.AwaitPid("1-1", 1)
	last, err := s.Client.Submit(s.Ctx, client.Submission{Unmanaged: true})
	s.Must(err)

	s.Kill(cluster.Services...)
	s.Signal("node3", syscall.SIGSTOP)
	s.Finish("1-0", 10)
	s.Finish("1-1", 11)
	<-time.After(expiry + expiry/3) // the outage is the fault, and its length is the point
	recovered := time.Now()
	s.Restart(cluster.Services...)

	for _, end := range s.AwaitEnds(master, 2) {
		if end.Ask != 1 || int(end.ExitStatus) != 10+end.Index {
			t.Errorf("the master heard of %+v, want the two that ended in the outage", end)
		}
	}
	if _, err := s.Client.App(s.Ctx, last); err != nil {
		t.Errorf("the last application that was acknowledged: %v", err)
	}
	if s.AwaitNode("node3", status.NodeLost); time.Since(recovered) < expiry {
		t.Errorf("a node was lost %v after the outage, and its expiry is %v", time.Since(recovered), expiry)
	}
	s.CueBatch(tasks - 2)
	s.AwaitEnds(master, tasks-2)
	s.Must(master.Finish(s.Ctx, status.Succeeded, ""))
	report := s.Curtain(master.Attempt.App, status.AppFinished, status.Succeeded)
	s.WantExits(report, 2, make([]status.Exit, tasks-2)...)
	s.WantRuns(tasks-2, "batch")
}
