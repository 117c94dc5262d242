package resourcetracker_test

import (
	"slices"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

func TestSuccessorsAreOrderedAndRecalled(t *testing.T) {
	t.Parallel()
	_, master, node := withNode(t)
	master.Allocate(`{"skip_updates": true, "asks": [{"id": 1, "count": 100000, "resources": {"vcores": 2}, "launch": {"command": ["t"]}}]}`)
	var position uint64
	var queued, recalled []string
	var group uint64
	take := func() (started []string) {
		push := node.Push()
		if push.GetPrevious() != position {
			t.Fatalf("after position %d comes %v", position, push)
		}
		position += uint64(len(push.GetOrders()))
		for _, order := range push.GetOrders() {
			switch id := order.GetContainerId(); {
			case order.GetStart() != nil:
				started, group = append(started, id), order.GetStart().GetSuccessorGroup()
			case order.GetRecall():
				recalled = append(recalled, id)
			case group == 0 || order.GetSuccessor().GetSuccessorGroup() != group || order.GetSuccessor().GetLaunch() == nil:
				t.Fatalf("behind containers of the group %d comes %v", group, order)
			default:
				queued = append(queued, id)
			}
		}
		return started
	}
	running := take()
	for len(queued) == 0 { // on a busy machine the first tasks may not be short
		node.Must("report", `{"session": %d, "takes_successors": true, "exits": [{"container_id": %q}]}`, node.Session, running[0])
		running = append(running[1:], take()...)
	}
	master.Allocate(`{"skip_updates": true, "cancels": [1]}`)
	for len(recalled) == 0 {
		take()
	}
	if !slices.Equal(recalled, queued) {
		t.Fatalf("%v were queued, and %v recalled", queued, recalled)
	}

	// The node has started the first, missed the recall of the second, and is returning the rest.
	first, rest := queued[:min(2, len(queued))], queued[min(2, len(queued)):]
	orders := syncWith(node, &weftv1.SyncRequest{Containers: slices.Concat(running, first), Stopping: rest}).GetOrders()
	if !slices.EqualFunc(orders, first, func(o *weftv1.Order, id string) bool { return o.GetContainerId() == id && o.GetRecall() }) {
		t.Errorf("a sync gives %v, want the recall of %v", orders, first)
	}
	node.Must("report", `{"session": %d, "exits": [{"container_id": %q, "successor_id": %q}]}`, node.Session, running[0], queued[0])
	reply := syncWith(node, &weftv1.SyncRequest{Containers: append(running[1:], queued[0]), Stopping: queued[1:]})
	if len(reply.GetOrders()) > 0 || reply.GetPosition() != position {
		t.Errorf("a successor's start is no order, and yet a sync gives %v after position %d", reply, position)
	}
}
