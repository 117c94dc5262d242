package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/weftrm/weft/services/internal/retry"
)

// unchallenged is less than the silence after which the replicas of a stream elect another leader.
const unchallenged = 3 * time.Second

// Current returns a stream with the state that its present leader gives. A deposed one that was suspended
// or cut off answers too, as does every replica while there is none, and being behind would pass for a loss.
func Current(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if info := stream.CachedInfo(); info.Config.Replicas > 1 && !hasQuorum(info.Cluster) {
		return nil, fmt.Errorf("%s has no leader that most of its replicas follow", name)
	}
	return stream, nil
}

func hasQuorum(group *jetstream.ClusterInfo) bool {
	if group == nil || group.Leader == "" {
		return false
	}
	heard := 1
	for _, replica := range group.Replicas {
		if replica.Active > 0 && replica.Active < unchallenged {
			heard++
		}
	}
	return 2*heard > 1+len(group.Replicas)
}

// Next asks a stream's leader for the first message on a subject after a sequence. It returns nil if there
// is none. The library would ask any replica.
func Next(ctx context.Context, js jetstream.JetStream, stream, subject string, after uint64) (*jetstream.RawStreamMsg, error) {
	request, err := json.Marshal(map[string]any{"seq": after + 1, "next_by_subj": subject})
	if err != nil {
		return nil, err
	}
	answer, err := js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+stream, request)
	if err != nil {
		return nil, Unavailable(err)
	}
	var reply struct {
		Error   *jetstream.APIError
		Message struct {
			Subject    string
			Seq        uint64
			Hdrs, Data []byte
		}
	}
	switch err := json.Unmarshal(answer.Data, &reply); {
	case err != nil:
		return nil, err
	case reply.Error != nil && reply.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return nil, nil //nolint:nilnil // there is none
	case reply.Error != nil:
		return nil, Unavailable(reply.Error)
	}
	msg := &jetstream.RawStreamMsg{Subject: reply.Message.Subject, Sequence: reply.Message.Seq, Data: reply.Message.Data}
	if len(reply.Message.Hdrs) > 0 {
		msg.Header, err = nats.DecodeHeadersMsg(reply.Message.Hdrs)
	}
	return msg, err
}

// Page returns about a megabyte of the messages on a subject that come after a sequence, and whether
// there are more. It needs no consumer, so readers cost the server nothing between requests.
func Page(ctx context.Context, js jetstream.JetStream, stream, subject string, after uint64) (page []*jetstream.RawStreamMsg, more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	if page, more, err = replicaPage(ctx, js, stream, subject, after); err != nil || more {
		return page, more, err
	}
	// Any replica may have answered, so only the leader can say that this is the end.
	if len(page) > 0 {
		after = page[len(page)-1].Sequence
	}
	next, err := Next(ctx, js, stream, subject, after)
	if next == nil {
		return page, false, err
	}
	return append(page, next), true, nil
}

func replicaPage(ctx context.Context, js jetstream.JetStream, stream, subject string, after uint64) (page []*jetstream.RawStreamMsg, more bool, err error) {
	messages, err := jetstreamext.GetBatch(ctx, js, stream, 2000,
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
