package bus

import (
	"strings"

	"github.com/nats-io/nats.go"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// A node's credentials, and clientapi's, allow only certain operations between the two, and outlive upgrades. So a node
// sends the frames of streams to the subject of NodeFrames, and FrameHeader sets them apart from the requests there.
const (
	NodeFrames  = "log-put"
	FrameHeader = "Weft-Stream"
)

// StreamSubject returns where a node hears of streams.
func StreamSubject(node ids.Node) string { return Node.Inbox(ids.Token(node)) + ".stream" }

// HearFrames passes on the frames that are sent to an operation of their own. They count against no limit on requests, so
// hear must limit them, and it must not wait. A frame that cannot be read is dropped.
func HearFrames[C any](s *Server, role Role[C], op string, hear func(C, *weftv1.StreamFrame)) {
	s.subscribe(role.Subject("*", op), frameHandler(role, hear))
}

// HearNodeFrames is [HearFrames] for nodes. It must come before the [Route] of [NodeFrames].
func (s *Server) HearNodeFrames(hear func(ids.Node, *weftv1.StreamFrame)) {
	s.frames = map[string]nats.MsgHandler{Node.Subject("*", NodeFrames): frameHandler(Node, hear)}
}

func frameHandler[C any](role Role[C], hear func(C, *weftv1.StreamFrame)) nats.MsgHandler {
	return func(msg *nats.Msg) {
		var frame weftv1.StreamFrame
		if caller, err := role.parse(strings.Split(msg.Subject, ".")[3]); err == nil && decode(msg.Data, &frame, false) == nil {
			hear(caller, &frame)
		}
	}
}
