package nodemanager

import (
	"context"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/stream"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/ids"
)

// maxWaitingFrames bounds the frames that wait, each way. More are dropped, and the ends of their streams send them again.
const maxWaitingFrames = 1024

// passFrames passes the frames of streams between the cluster and the keepers, until ctx ends.
func (m *Manager) passFrames(ctx context.Context) {
	pushes := make(chan *nats.Msg, maxWaitingFrames)
	sub, err := m.conn.ChanSubscribe(bus.StreamSubject(m.cfg.Node.Name), pushes)
	if err != nil {
		m.log.Error("cannot serve streams", zap.Error(err))
		return
	}
	defer func() { _ = sub.Unsubscribe() }() // fails only on a closed connection
	for {
		select {
		case <-ctx.Done():
			return
		case frame := <-m.frames:
			m.sendFrame(frame)
		case msg := <-pushes:
			m.passPush(msg.Data)
		}
	}
}

// queueFrame takes a frame from a keeper, whose news of ends must not wait for NATS.
func (m *Manager) queueFrame(body []byte) {
	select {
	case m.frames <- body:
	default:
	}
}

func (m *Manager) passPush(body []byte) {
	push := new(weftv1.StreamPush)
	if proto.Unmarshal(body, push) != nil {
		return
	}
	id, err := ids.ParseContainer(push.GetOpen().GetContainerId() + push.GetFrame().GetContainerId())
	if err != nil {
		return
	}
	if err := m.keepers.Push(id, body, push.GetOpen() != nil); err != nil {
		if refusal, _ := proto.Marshal(stream.Refusal(push, err)); len(refusal) > 0 {
			m.sendFrame(refusal)
		}
	}
}

func (m *Manager) sendFrame(body []byte) {
	if m.conn.IsConnected() { // or it would be buffered, and be stale when it went out
		_ = m.conn.PublishMsg(&nats.Msg{ // what is lost is sent again
			Subject: bus.Node.Subject(ids.Token(m.cfg.Node.Name), bus.NodeFrames), Header: nats.Header{bus.FrameHeader: {"1"}}, Data: body,
		})
	}
}
