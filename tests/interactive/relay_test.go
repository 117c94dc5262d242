package interactive

import (
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
)

func TestFramesPassOnlyBetweenAContainersOwnerAndItsNode(t *testing.T) {
	t.Parallel()
	c, other := cluster.Shared(t), cluster.Shared(t)
	app := idle(c)
	container := firstContainer(t, c, app).String()
	c.MustRun("exec", app, "--", "true")
	home := string(cluster.HistoryOf(t, c, app).Containers[0].Start.Node)
	elsewhere := c.Nodes[slices.IndexFunc(c.Nodes, func(node string) bool { return node != home })]
	user := func(c *cluster.Cluster) *cluster.Caller { return c.User(string(cluster.ClientOf(t, c.Config).User())) }
	owner, node := user(c), c.Node(home)

	// The relay keeps frames in order, so the first that arrives must be the last that is sent.
	const wrong, right = 2, 4
	for _, way := range []struct {
		op       string
		from     map[uint64]*cluster.Caller
		to       *cluster.Caller
		subject  string
		received func([]byte) *weftv1.StreamFrame
	}{
		{"stream-send", map[uint64]*cluster.Caller{wrong: user(other), right: owner}, node, ".stream", func(body []byte) *weftv1.StreamFrame {
			var push weftv1.StreamPush
			expect.NoError(t, proto.Unmarshal(body, &push))
			return push.GetFrame()
		}},
		{"log-put", map[uint64]*cluster.Caller{wrong: c.Node(elsewhere), right: node}, owner, ".stream.*", func(body []byte) *weftv1.StreamFrame {
			var frame weftv1.StreamFrame
			expect.NoError(t, proto.Unmarshal(body, &frame))
			return &frame
		}},
	} {
		inbox, err := way.to.SubscribeSync(way.to.Inbox + way.subject)
		expect.NoError(t, err)
		expect.NoError(t, way.to.Flush())
		for _, stream := range []uint64{wrong, right} {
			body, err := proto.Marshal(&weftv1.StreamFrame{ContainerId: &container, Stream: &stream})
			expect.NoError(t, err)
			from := way.from[stream]
			expect.NoError(t, from.PublishMsg(&nats.Msg{Subject: from.Prefix + way.op, Header: nats.Header{"Weft-Stream": {"1"}}, Data: body}))
			expect.NoError(t, from.Flush())
		}
		for got := uint64(0); got != right; { // other tests' frames come too
			msg, err := inbox.NextMsg(cluster.Patience)
			expect.NoError(t, err)
			if got = way.received(msg.Data).GetStream(); got == wrong {
				t.Errorf("%s from a stranger was passed on", way.op)
			}
		}
		expect.NoError(t, inbox.Unsubscribe())
	}
}

// The cluster takes a request with a number that it has recorded for a repeat, so a second command would go unrecorded.
func TestAStreamsNumberIsGoodForOneCommand(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	app := idle(c)
	c.MustRun("exec", app, "--", "true") // so it runs
	container, user := firstContainer(t, c, app).String(), c.User(string(cluster.ClientOf(t, c.Config).User()))
	inbox, err := user.SubscribeSync(user.Inbox + ".stream.7")
	expect.NoError(t, err)
	open := func() *weftv1.StreamFrame {
		expect.NoError(t, user.Call("stream-open", &weftv1.OpenStreamRequest{
			ContainerId: &container, Stream: new(uint64(7)), Target: &weftv1.OpenStreamRequest_Exec{Exec: &weftv1.StreamProcess{Command: []string{"true"}}},
		}, new(weftv1.Reply)))
		frame := new(weftv1.StreamFrame)
		if msg, err := inbox.NextMsg(100 * time.Millisecond); err == nil {
			expect.NoError(t, proto.Unmarshal(msg.Data, frame))
		}
		return frame
	}
	var key uint64
	cluster.Repeat(t, "the stream's first frame", func() bool {
		key = open().GetKey()
		return key != 0
	})
	end, err := proto.Marshal(&weftv1.StreamFrame{ContainerId: &container, Stream: new(uint64(7)), Key: &key, Error: apierr.Proto(io.EOF)})
	expect.NoError(t, err)
	expect.NoError(t, user.Publish(user.Prefix+"stream-send", end))
	cluster.Repeat(t, "a refusal", func() bool {
		frame := open()
		if frame.GetKey() != 0 && frame.GetKey() != key {
			t.Fatal("the node has opened it again")
		}
		return errors.Is(apierr.FromProto(frame.GetError()), apierr.Conflict)
	})
}

func TestAStreamWaitsForAContainerThatIsGrantedButNotYetLaunched(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	a := stage.NewAsker(t, c)
	a.Must(a.Ask(a.Ctx, stage.AskOf(1, 64, 0)))
	id := stage.NextUpdate[am.Granted](a).ID
	said := make(chan string, 1)
	go func() {
		defer close(said)
		stream, err := a.Client.Exec(a.Ctx, id, []string{"echo", "in"}, client.Process{})
		if err != nil {
			said <- err.Error()
			return
		}
		defer stream.Close()
		output, _ := io.ReadAll(stream) // what is missing shows
		said <- string(output)
	}()

	refusal := c.User(string(a.Client.User())).Call("stream-open", &weftv1.OpenStreamRequest{
		ContainerId: new(id.String()), Stream: new(uint64(9)), Target: &weftv1.OpenStreamRequest_Exec{Exec: &weftv1.StreamProcess{Command: []string{"true"}}},
	}, new(weftv1.Reply))
	if e, ok := errors.AsType[*apierr.Error](refusal); !ok || e.Code != apierr.Conflict || !e.Retry {
		t.Errorf("before the launch, a request gets %#v", refusal)
	}
	a.Must(a.Launch(a.Ctx, id, launch.Spec{Command: []string{"sleep", "600"}}))
	if got := <-said; got != "in\n" {
		t.Errorf("the command gave %q", got)
	}
}
