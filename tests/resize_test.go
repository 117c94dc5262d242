package tests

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
)

func TestResizeWaitsForRoomAndIsAccounted(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Memory: "4G"})
	a, dir := newAsker(t, c), t.TempDir()
	memory := func(gib resource.Memory) resource.Size { return resource.Size{Memory: gib * resource.GiB} }
	a.must(a.Ask(a.ctx, am.Ask{ID: 1, Count: 1, Launch: shell(dir, "touch running; until [ -e go ]; do sleep 0.05; done")}, am.Ask{ID: 2, Count: 1}))
	task, other := nextUpdate[am.Granted](a), nextUpdate[am.Granted](a)
	awaitFile(t, dir, "running")

	a.must(a.Resize(a.ctx, task.Container, memory(5)))
	if got := nextUpdate[am.Refused](a); got.ID != task.ID || got.Reason != status.RefusedRange || !strings.Contains(got.Message, "4 GiB") {
		t.Errorf("got %+v", got)
	}
	a.must(a.Resize(a.ctx, task.Container, memory(4)))
	a.wantWait(status.WaitNoRoom, "most free 2 GiB, asked 3 GiB")

	beforeGrowth := time.Now()
	a.must(a.Release(a.ctx, other.ID))
	nextUpdate[am.Completed](a)
	grown := nextUpdate[am.Changed](a)
	afterGrowth := time.Now()
	if grown.Version != 1 || grown.Resources.String() != "4 GiB, 1 vcore" {
		t.Errorf("got %+v", grown)
	}
	a.wantHeadroom("", "0 MiB, 15 vcores")
	wantJSON(t, reportOf[any](t, c, "node", "list"), map[string]any{"0.used.memory_mib": 4096.0})
	a.must(a.Resize(a.ctx, task.Container, memory(2)))
	if got := nextUpdate[am.Refused](a); got.Reason != status.RefusedVersion || got.Version != 1 {
		t.Errorf("got %+v", got)
	}

	beforeShrink := time.Now()
	a.must(a.Resize(a.ctx, grown.Container, memory(1)))
	nextUpdate[am.Changed](a)
	least, most := beforeShrink.Sub(afterGrowth).Seconds(), time.Since(beforeGrowth).Seconds()
	putFile(t, dir, "go", "")
	if end := nextUpdate[am.Completed](a); end.ExitStatus != status.ExitSuccess || end.Version != 2 {
		t.Errorf("got %+v", end)
	}

	// It had one vcore throughout, and three more GiB while it was large.
	end := historyOf(t, c, a.Attempt.App.String()).Containers[0].Finish
	const tick = 0.002 // the engine counts milliseconds
	if large := (end.MemoryMiBSeconds/1024 - end.VCoreSeconds) / 3; large < max(least-tick, tick) || large > most+tick {
		t.Errorf("%+v says that it was large for %.3f s, want from %.3f to %.3f", end, large, least, most)
	}
}

func TestDemotionFreesRoomAndPromotionTakesIt(t *testing.T) {
	t.Parallel()
	a := newAsker(t, cluster.Start(t, cluster.Options{Dev: true, Memory: "1G", VCores: "1"}))
	a.must(a.Ask(a.ctx, am.Ask{ID: 1, Count: 1, Launch: shell("", "exec sleep 600")}))
	a.must(a.Demote(a.ctx, nextUpdate[am.Granted](a).Container))
	demoted := nextUpdate[am.Changed](a)
	a.wantHeadroom("", "1 GiB, 1 vcore")
	a.must(a.Promote(a.ctx, demoted.Container))
	promoted := nextUpdate[am.Changed](a)
	a.wantHeadroom("", "0 MiB, 0 vcores")
	if !demoted.Opportunistic || promoted.Opportunistic || promoted.Version != 2 {
		t.Errorf("got %+v, and then %+v", demoted, promoted)
	}
	a.wantTotal(1)
}

// A node does not say what sizes it has, so each sync must: it may have missed the push, or be a new manager.
func TestANodeIsToldOfAResizeAtOnceAndInEverySync(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Lease: shortLease})
	a, node := newAsker(t, c), c.Node("node0")
	a.must(a.Ask(a.ctx, am.Ask{ID: 1, Count: 2, Launch: shell("", "exec sleep 600")}))
	resized, other := nextUpdate[am.Granted](a), nextUpdate[am.Granted](a)
	pushes, err := node.SubscribeSync(node.Inbox + ".push")
	a.must(err)
	a.must(node.Flush())
	want := &weftv1.Order{ContainerId: resized.ID.String(), Resize: &weftv1.Resources{MemoryMib: 2048, Vcores: 1}}
	isWanted := func(o *weftv1.Order) bool { return proto.Equal(o, want) }

	a.must(a.Resize(a.ctx, resized.Container, resource.Size{Memory: 2 * resource.GiB}))
	var push weftv1.Push
	for !slices.ContainsFunc(push.GetOrders(), isWanted) {
		msg, err := pushes.NextMsgWithContext(a.ctx)
		a.must(err)
		a.must(proto.Unmarshal(msg.Data, &push))
	}

	c.Restart(cluster.ResourceTracker)
	c.WaitReady()
	var reply weftv1.SyncReply
	a.must(node.Call("sync", &weftv1.SyncRequest{Session: push.GetSession(), Containers: []string{resized.ID.String(), other.ID.String()}}, &reply))
	if orders := reply.GetOrders(); len(orders) != 1 || !isWanted(orders[0]) || reply.GetPosition() != 3 {
		t.Errorf("a sync gives %v, want %v at position 3", &reply, want)
	}
}
