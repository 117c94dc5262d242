package api

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// The scheduler is paused, so that the command stream shows how much of the flood another master waits behind.
func TestAFloodFromOneMasterIsHeldBackAndStallsNoOther(t *testing.T) {
	t.Parallel()
	const requests, size = 50, 250 << 10
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c := cluster.Start(t, cluster.Options{})
	flooder, other := c.Unmanaged(), c.Unmanaged()
	send := func(m *cluster.Master, request *weftv1.AllocateRequest) {
		body, err := proto.Marshal(request)
		must(err)
		must(m.PublishRequest(m.Prefix+"allocate", m.Inbox+".replies", body))
	}
	listen := func(m *cluster.Master) func() *weftv1.AllocateReply {
		must(m.Call("register", &weftv1.RegisterRequest{}, &weftv1.RegisterReply{}))
		replies, err := m.SubscribeSync(m.Inbox + ".replies")
		must(err)
		return func() *weftv1.AllocateReply {
			msg, err := replies.NextMsg(cluster.Patience)
			must(err)
			var reply weftv1.AllocateReply
			must(proto.Unmarshal(msg.Data, &reply))
			return &reply
		}
	}
	floodReply, otherReply := listen(flooder), listen(other)
	commands, err := c.Core().Stream(t.Context(), "WEFT_COMMANDS")
	must(err)

	c.Signal(cluster.Scheduler, syscall.SIGSTOP)
	defer c.Signal(cluster.Scheduler, syscall.SIGCONT)
	launch := &weftv1.Launch{Command: []string{"true", strings.Repeat("x", size)}}
	for id := range int64(requests) {
		send(flooder, &weftv1.AllocateRequest{Asks: []*weftv1.Ask{{Id: id + 1, Count: 1, Partition: "absent", Launch: launch}}})
	}
	if e, _ := errors.AsType[*apierr.Error](apierr.FromProto(floodReply().GetError())); e == nil || e.Code != apierr.Limit || !e.Retry {
		t.Fatalf("the flood got %+v", e)
	}
	const tag = "of-the-other-master"
	send(other, &weftv1.AllocateRequest{WaitMs: 30_000, Asks: []*weftv1.Ask{{Id: 1, Count: 1, Tags: []string{tag}}}})
	ahead, next := 0, uint64(1)
	cluster.Eventually(t, "the other master's command", func() bool {
		for ; ; next++ {
			msg, err := commands.GetMsg(t.Context(), next)
			if err != nil {
				return false
			}
			if ahead += len(msg.Data); strings.Contains(string(msg.Data), tag) {
				return true
			}
		}
	})
	if ahead > 2*size {
		t.Errorf("%d bytes are ahead of the other master, which is more than one request", ahead)
	}

	c.Signal(cluster.Scheduler, syscall.SIGCONT)
	if reply := otherReply(); len(reply.GetUpdates()) != 1 || reply.GetUpdates()[0].GetGranted() == nil {
		t.Errorf("the other master got %v", reply)
	}
	for range requests - 1 { // each is answered in its turn
		floodReply()
	}
}
