package masters

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestResizeWaitsForRoomAndIsAccounted(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Memory: "4G"})
	a, dir := stage.NewAsker(t, c), t.TempDir()
	memory := func(gib resource.Memory) resource.Size { return resource.Size{Memory: gib * resource.GiB} }
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 1, Launch: stage.Shell(dir, "touch running; until [ -e go ]; do sleep 0.05; done")}, am.Ask{ID: 2, Count: 1}))
	task, other := stage.NextUpdate[am.Granted](a), stage.NextUpdate[am.Granted](a)
	testfile.Await(t, dir, "running")

	a.Must(a.Resize(a.Ctx, task.Container, memory(5)))
	if got := stage.NextUpdate[am.Refused](a); got.ID != task.ID || got.Reason != status.RefusedRange || !strings.Contains(got.Message, "4 GiB") {
		t.Errorf("got %+v", got)
	}
	a.Must(a.Resize(a.Ctx, task.Container, memory(4)))
	a.WantWait(status.WaitNoRoom, "most free 2 GiB, asked 3 GiB")

	beforeGrowth := time.Now()
	a.Must(a.Release(a.Ctx, other.ID))
	stage.NextUpdate[am.Completed](a)
	grown := stage.NextUpdate[am.Changed](a)
	afterGrowth := time.Now()
	if grown.Version != 1 || grown.Resources.String() != "4 GiB, 1 vcore" {
		t.Errorf("got %+v", grown)
	}
	a.WantHeadroom("", "0 MiB, 15 vcores")
	expect.JSON(t, cluster.ReportOf[any](t, c, "node", "list"), map[string]any{"0.used.memory_mib": 4096.0})
	a.Must(a.Resize(a.Ctx, task.Container, memory(2)))
	if got := stage.NextUpdate[am.Refused](a); got.Reason != status.RefusedVersion || got.Version != 1 {
		t.Errorf("got %+v", got)
	}

	beforeShrink := time.Now()
	a.Must(a.Resize(a.Ctx, grown.Container, memory(1)))
	stage.NextUpdate[am.Changed](a)
	least, most := beforeShrink.Sub(afterGrowth).Seconds(), time.Since(beforeGrowth).Seconds()
	testfile.Put(t, dir, "go", "")
	if end := stage.NextUpdate[am.Completed](a); end.ExitStatus != status.ExitSuccess || end.Version != 2 {
		t.Errorf("got %+v", end)
	}

	// It had one vcore throughout, and three more GiB while it was large.
	end := cluster.HistoryOf(t, c, a.Attempt.App.String()).Containers[0].Finish
	const tick = 0.002 // the engine counts milliseconds
	if large := (end.MemoryMiBSeconds/1024 - end.VCoreSeconds) / 3; large < max(least-tick, tick) || large > most+tick {
		t.Errorf("%+v says that it was large for %.3f s, want from %.3f to %.3f", end, large, least, most)
	}
}

func TestDemotionFreesRoomAndPromotionTakesIt(t *testing.T) {
	t.Parallel()
	a := stage.NewAsker(t, cluster.Start(t, cluster.Options{Dev: true, Memory: "1G", VCores: "1"}))
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 1, Launch: stage.Shell("", "exec sleep 600")}))
	a.Must(a.Demote(a.Ctx, stage.NextUpdate[am.Granted](a).Container))
	demoted := stage.NextUpdate[am.Changed](a)
	a.WantHeadroom("", "1 GiB, 1 vcore")
	a.Must(a.Promote(a.Ctx, demoted.Container))
	promoted := stage.NextUpdate[am.Changed](a)
	a.WantHeadroom("", "0 MiB, 0 vcores")
	if !demoted.Opportunistic || promoted.Opportunistic || promoted.Version != 2 {
		t.Errorf("got %+v, and then %+v", demoted, promoted)
	}
	a.WantTotal(1)
}

// A node does not say what sizes it has, so each sync must: it may have missed the push, or be a new manager.
func TestANodeIsToldOfAResizeAtOnceAndInEverySync(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Lease: cluster.ShortLease})
	a, node := stage.NewAsker(t, c), c.Node("node0")
	a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 2, Launch: stage.Shell("", "exec sleep 600")}))
	resized, other := stage.NextUpdate[am.Granted](a), stage.NextUpdate[am.Granted](a)
	pushes, err := node.SubscribeSync(node.Inbox + ".push")
	a.Must(err)
	a.Must(node.Flush())
	want := &weftv1.Order{ContainerId: resized.ID.String(), Resize: &weftv1.Resources{MemoryMib: 2048, Vcores: 1}}
	isWanted := func(o *weftv1.Order) bool { return proto.Equal(o, want) }

	a.Must(a.Resize(a.Ctx, resized.Container, resource.Size{Memory: 2 * resource.GiB}))
	var push weftv1.Push
	for !slices.ContainsFunc(push.GetOrders(), isWanted) {
		msg, err := pushes.NextMsgWithContext(a.Ctx)
		a.Must(err)
		a.Must(proto.Unmarshal(msg.Data, &push))
	}

	c.Restart(cluster.ResourceTracker)
	c.WaitReady()
	var reply weftv1.SyncReply
	a.Must(node.Call("sync", &weftv1.SyncRequest{Session: push.GetSession(), Containers: []string{resized.ID.String(), other.ID.String()}}, &reply))
	if orders := reply.GetOrders(); len(orders) != 1 || !isWanted(orders[0]) || reply.GetPosition() != 3 {
		t.Errorf("a sync gives %v, want %v at position 3", &reply, want)
	}
}
