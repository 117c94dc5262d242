package streams

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/weftrm/weft/services/internal/service/retry"
)

// PageMessages is the most in a [Page].
const PageMessages = 2000

// Page returns about a megabyte of the messages on a subject that come after a sequence, and whether
// there are more. It needs no consumer, so readers cost the server nothing between requests.
//
// Any replica may answer, and may be behind. So only the leader is believed that there are no more.
func Page(ctx context.Context, js jetstream.JetStream, stream, subject string, after uint64) (page []*jetstream.RawStreamMsg, more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	page, more, err = replicaPage(ctx, js, stream, subject, after)
	if err != nil || more || js.Conn().ConnectedClusterName() == "" && js.Conn().IsConnected() {
		return page, more, err
	}
	if len(page) > 0 {
		after = page[len(page)-1].Sequence
	}
	next, err := LeaderNext(ctx, js.Conn(), stream, subject, after)
	if err != nil {
		return nil, false, Unavailable(err)
	}
	if next == nil {
		return page, false, nil
	}
	return append(page, next), true, nil
}

func replicaPage(ctx context.Context, js jetstream.JetStream, stream, subject string, after uint64) (page []*jetstream.RawStreamMsg, more bool, err error) {
	messages, err := jetstreamext.GetBatch(ctx, js, stream, PageMessages,
		jetstreamext.GetBatchSeq(after+1), jetstreamext.GetBatchSubject(subject), jetstreamext.GetBatchMaxBytes(1<<20))
	if err != nil {
		return nil, false, Unavailable(err)
	}
	for msg, err := range messages {
		if errors.Is(err, jetstreamext.ErrNoMessages) {
			return page, false, nil
		}
		if err != nil {
			return nil, false, Unavailable(err)
		}
		page = append(page, msg)
	}
	if len(page) == 0 {
		return nil, false, Unavailable(context.DeadlineExceeded)
	}
	return page, page[len(page)-1].Header.Get("Nats-Num-Pending") != "0", nil
}

// LeaderNext returns the first message on a subject after a sequence, or nil. The client's own GetMsg would ask any replica.
func LeaderNext(ctx context.Context, conn *nats.Conn, stream, subject string, after uint64) (*jetstream.RawStreamMsg, error) {
	request, err := json.Marshal(map[string]any{"seq": after + 1, "next_by_subj": subject})
	if err != nil {
		return nil, err
	}
	answer, err := conn.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+stream, request)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Error   *jetstream.APIError
		Message struct {
			Subject    string
			Seq        uint64
			Hdrs, Data []byte
			Time       time.Time
		}
	}
	switch err := json.Unmarshal(answer.Data, &reply); {
	case err != nil:
		return nil, err
	case reply.Error != nil && reply.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return nil, nil
	case reply.Error != nil:
		return nil, reply.Error
	}
	m := reply.Message
	next := &jetstream.RawStreamMsg{Subject: m.Subject, Sequence: m.Seq, Data: m.Data, Time: m.Time, Header: nats.Header{}}
	if len(m.Hdrs) > 0 {
		next.Header, err = nats.DecodeHeadersMsg(m.Hdrs)
	}
	return next, err
}
