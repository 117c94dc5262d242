package resourcetracker_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/digest"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/ids"
)

func syncWith(node *servicetest.Node, held *weftv1.SyncRequest) *weftv1.SyncReply {
	held.Session = node.Session
	return servicetest.Get[weftv1.SyncReply](node.Caller, "sync", "%s", protojson.Format(held))
}

// summary returns what each order tells its node to do, in a word.
func summary(orders []*weftv1.Order) (list []string) {
	for _, order := range orders {
		verb := "stop "
		if order.GetStart() != nil {
			verb = "start "
		} else if order.GetResize() != nil {
			verb = "resize "
		}
		list = append(list, verb+order.GetContainerId())
	}
	return list
}

func TestOrdersFollowOneAnotherWithNoGap(t *testing.T) {
	t.Parallel()
	c, master, node := withNode(t)
	var position uint64
	want := func(what string) *weftv1.Push {
		t.Helper()
		push := node.Push()
		if got := summary(push.GetOrders()); !slices.Equal(got, []string{what}) || push.GetPrevious() != position || push.GetSession() != node.Session {
			t.Fatalf("got %v, want %s after position %d", push, what, position)
		}
		position++
		return push
	}

	container := master.Grant(1, `"resources": {"memory_mib": 200, "vcores": 1}`) // its node hears nothing until it is launched
	master.Allocate(`{"launches": [{"container_id": %q, %s}]}`, container, task)
	first := want("start " + container)
	if start := first.GetOrders()[0].GetStart(); start.GetUser() != "ann" || start.GetMaster() || start.GetAskId() != 1 || start.GetResources().GetMemoryMib() != 200 {
		t.Errorf("it is to start %v", start)
	}
	master.Allocate(`{"resizes": [{"container_id": %q, "resources": {"memory_mib": 100}}]}`, container)
	if size := want("resize " + container).GetOrders()[0].GetResize(); size.GetMemoryMib() != 100 || size.GetVcores() != 1 {
		t.Errorf("its size is to be %v", size)
	}

	c.Restart(auth.ResourceTracker)
	if push := node.Push(); push.GetTerm() <= first.GetTerm() || push.GetPrevious() != position || len(push.GetOrders()) > 0 {
		t.Errorf("after term %d, a new leader announces %v", first.GetTerm(), push)
	}
	master.Allocate(`{"releases": [%q]}`, container)
	want("stop " + container)

	ann := c.User("ann")
	if start := want("start " + ann.AwaitLaunch(ann.Submit(servicetest.Managed))).GetOrders()[0].GetStart(); !start.GetMaster() {
		t.Errorf("a master is to start as %v", start)
	}
}

func TestAnInstanceIsLaidOverItsLaunch(t *testing.T) {
	t.Parallel()
	_, master, node := withNode(t)
	master.Allocate(`{"skip_updates": true, "asks": [{"id": 1, "count": 2,
		"launch": {"command": ["all"], "env": {"A": "all", "B": "all"}, "cwd": "/all", "outputs": ["all"]},
		"instances": [{"command": ["own"], "env": {"B": "own"}, "cwd": "/own", "outputs": ["own"]}, {}]}]}`)
	var orders []*weftv1.Order
	for len(orders) < 2 {
		orders = append(orders, node.Push().GetOrders()...)
	}
	for _, order := range orders {
		word := []string{"own", "all"}[order.GetStart().GetAskIndex()]
		want := &weftv1.Launch{Command: []string{word}, Env: map[string]string{"A": "all", "B": word}, Cwd: new("/" + word), Outputs: []string{word}}
		if !proto.Equal(order.GetStart().GetLaunch(), want) {
			t.Errorf("got %v, want %v", order, want)
		}
	}
}

func TestSyncBringsANodeToTheState(t *testing.T) {
	t.Parallel()
	c, master, node := withNode(t)
	missed, fine, resized, released, stopping := master.Grant(1, task), master.Grant(2, task), master.Grant(3, task), master.Grant(4, task), master.Grant(5, task)
	master.Grant(6, `"priority": 0`) // it is not launched
	c.RegisteredNode("b")
	elsewhere, unknown := master.Grant(7, task+`, "hosts": ["b"], "strict": "NODE"`), ids.Container{Attempt: master.Attempt, Number: 999}.String()
	master.Allocate(`{"releases": [%q, %q], "resizes": [{"container_id": %q, "resources": {"memory_mib": 1}}]}`, released, stopping, resized)

	reply := syncWith(node, &weftv1.SyncRequest{Containers: []string{fine, resized, released, elsewhere, unknown}, Stopping: []string{stopping}})
	got, want := summary(reply.GetOrders()), []string{"resize " + resized, "stop " + released, "stop " + elsewhere, "stop " + unknown, "start " + missed}
	slices.Sort(got[:len(got)-1]) // what frees room comes first, in any order
	if !slices.Equal(got, want) || reply.GetPosition() != 5+2+1 || reply.GetMore() {
		t.Errorf("got %v up to position %d, want %v", got, reply.GetPosition(), want)
	}
}

func TestManyLargeOrdersComeInParts(t *testing.T) {
	t.Parallel()
	const n = 8
	_, master, node := withNode(t)
	master.Allocate(`{"skip_updates": true, "asks": [{"id": 1, "count": %d, "resources": {"memory_mib": 1}, "launch": {"command": [%q]}}]}`, n, apitest.Text(200<<10))
	for position := 0; position < n; {
		push := node.Push()
		if int(push.GetPrevious()) != position || proto.Size(push) > bus.MaxRequest {
			t.Fatalf("after position %d comes a push of %d bytes that follows %d", position, proto.Size(push), push.GetPrevious())
		}
		position += len(push.GetOrders())
	}
	var held weftv1.SyncRequest
	for reply := (&weftv1.SyncReply{More: true}); reply.GetMore(); {
		reply = syncWith(node, &held)
		if proto.Size(reply) > bus.MaxRequest {
			t.Fatalf("a reply has %d bytes", proto.Size(reply))
		}
		for _, order := range reply.GetOrders() {
			held.Containers = append(held.Containers, order.GetContainerId())
		}
	}
	if len(held.GetContainers()) != n {
		t.Errorf("the syncs started %v", held.GetContainers())
	}
}

func TestOnlyADifferenceThatLastsCallsForASync(t *testing.T) {
	t.Parallel()
	_, master, node := withNode(t)
	container, _ := ids.ParseContainer(master.Grant(1, task)) // the cluster wrote it
	node.Order(container.String())
	var right digest.Sum
	right.Add(container, false)
	agrees, behind, lacks := fmt.Sprintf(`"position": 1, "digest": "%d"`, right), `"position": 0`, `"position": 1`

	for _, fields := range []string{agrees, agrees, behind, agrees, behind, lacks, agrees} {
		beat(node, fields)
	}
	master.Grant(2, task) // a call for a sync would be ahead of this one's order
	if push := node.Push(); push.GetSync() {
		t.Fatalf("no difference lasted, and the node is sent %v", push)
	}
	for _, fields := range []string{agrees, `"position": 2`} { // it has missed an order, or has taken it and lacks containers
		beat(node, fields)
		beat(node, fields)
		if push := node.Push(); !push.GetSync() {
			t.Errorf("after %s twice, the node is sent %v", fields, push)
		}
	}
}
