package bench

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// patience is longer than a service takes over any request.
	patience = 30 * time.Second

	// maxWaitingPushes is small, since there are many nodes. More are dropped, and a sync makes up for them.
	maxWaitingPushes = 256
)

// node is a node manager whose containers end as soon as they start. It holds one only while it reports
// that, so its heartbeats and syncs name none.
type node struct {
	name    ids.Node
	started *atomic.Int64

	conn     *nats.Conn
	pushes   chan *nats.Msg
	interval time.Duration
	beat     weftv1.Heartbeat
}

// join registers. If it succeeds, run must follow.
func (n *node) join(ctx context.Context, url, creds string, slots int) (err error) {
	n.conn, err = nats.Connect(url, nats.UserCredentials(creds), nats.Timeout(patience), nats.CustomInboxPrefix(bus.Node.Inbox(ids.Token(n.name))))
	if err != nil {
		return err
	}
	n.pushes = make(chan *nats.Msg, maxWaitingPushes)
	var reply weftv1.RegisterNodeReply
	if _, err = n.conn.ChanSubscribe(bus.PushSubject(n.name), n.pushes); err == nil {
		capacity := &weftv1.Resources{MemoryMib: int64(slots) << 10, Vcores: float64(slots)}
		err = n.call(ctx, "register", &weftv1.RegisterNodeRequest{MachineId: uuid.NewString(), Incarnation: 1, Capacity: capacity}, &reply)
	}
	if err == nil {
		n.beat.Session, n.beat.Term = reply.GetSession(), reply.GetTerm()
		n.interval = time.Duration(reply.GetHeartbeatMs()) * time.Millisecond
		err = n.sync(ctx)
	}
	if err != nil {
		n.conn.Close()
	}
	return err
}

// run returns when ctx ends or the node is refused.
func (n *node) run(ctx context.Context) (err error) {
	defer n.conn.Close()
	due := time.NewTimer(rand.N(n.interval)) // as machines that were not started together
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case first := <-n.pushes:
			err = n.take(ctx, first)
		case at := <-due.C:
			due.Reset(time.Until(at.Add(n.interval)))
			var body []byte
			if body, err = proto.Marshal(&n.beat); err == nil {
				err = n.conn.Publish(n.subject("heartbeat"), body)
			}
		}
	}
	return err
}

// take obeys a push, and those that wait behind it.
func (n *node) take(ctx context.Context, first *nats.Msg) error {
	waiting := []*nats.Msg{first}
	for range len(n.pushes) {
		waiting = append(waiting, <-n.pushes)
	}
	var orders []*weftv1.Order
	differs := false
	for _, msg := range waiting {
		var push weftv1.Push
		if err := proto.Unmarshal(msg.Data, &push); err != nil {
			return err
		}
		end := push.GetPrevious() + uint64(len(push.GetOrders()))
		if push.GetPrevious() == n.beat.GetPosition() {
			orders, n.beat.Position = append(orders, push.GetOrders()...), end
		}
		differs = differs || push.GetSync() || end > n.beat.GetPosition()
	}
	if err := n.applyOrders(ctx, orders); err != nil || !differs {
		return err
	}
	return n.sync(ctx)
}

func (n *node) sync(ctx context.Context) error {
	for {
		var reply weftv1.SyncReply
		if err := n.call(ctx, "sync", &weftv1.SyncRequest{Session: n.beat.GetSession()}, &reply); err != nil {
			return err
		}
		n.beat.Position = reply.GetPosition()
		if err := n.applyOrders(ctx, reply.GetOrders()); err != nil || !reply.GetMore() {
			return err
		}
	}
}

func (n *node) applyOrders(ctx context.Context, orders []*weftv1.Order) error {
	if len(orders) == 0 {
		return nil
	}
	report := &weftv1.ReportRequest{Session: n.beat.GetSession()}
	for _, order := range orders {
		if order.GetStart() != nil {
			n.started.Add(1)
		}
		report.Exits = append(report.Exits, &weftv1.ContainerExit{ContainerId: order.GetContainerId(), Stopped: order.GetStart() == nil})
	}
	return n.call(ctx, "report", report, &weftv1.ReportReply{})
}

func (n *node) subject(op string) string { return bus.Node.Subject(ids.Token(n.name), op) }

type reply interface {
	proto.Message
	GetError() *weftv1.Error
}

// call waits for a tracker that has yet to start, but no longer than its patience.
func (n *node) call(ctx context.Context, op string, request proto.Message, r reply) error {
	body, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		msg, err := n.conn.RequestWithContext(ctx, n.subject(op), body)
		if err == nil {
			err = proto.Unmarshal(msg.Data, r)
		}
		if err == nil && !r.GetError().GetRetry() {
			return apierr.FromProto(r.GetError())
		}
		if err != nil && !errors.Is(err, nats.ErrNoResponders) {
			return err
		}
		if err := retry.Pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}
