package clientapi

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/bus"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/services/internal/queues"
	"github.com/weftrm/weft/services/internal/retry"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// Subjects are weft.logs.<user>.<application>.<container>.<out|err>. With the user in them, the right to
	// read needs no lookup, and holds after the state has forgotten the application.
	logStream = streams.Logs
	logPrefix = streams.LogPrefix

	// loggedSubject tells every copy of the service which application has new output.
	loggedSubject = "weft.logged"
)

func (s *Service) openLogs(ctx context.Context) (stop func(), err error) {
	_, err = streams.Ensure(ctx, s.core.JS, streams.Paged(logStream, logPrefix, s.config.Replicas), s.log)
	if err == nil {
		err = streams.Limit(ctx, s.core.JS, logStream, s.config.Storage.Logs.Bytes(), s.config.Storage.LogsAge, s.log)
	}
	if err != nil {
		return nil, err
	}
	sub, err := s.core.Subscribe(loggedSubject, func(msg *nats.Msg) { s.logged.Wake(string(msg.Data)) })
	return func() { _ = sub.Unsubscribe() }, err
}

func (s *Service) putLog(ctx context.Context, node ids.Node, r *weftv1.PutLogRequest) (proto.Message, error) {
	var containers []ids.Container
	err := check.Each("chunks", r.GetChunks(), func(chunk *weftv1.LogChunk) error {
		id, err := check.ID("container_id", chunk.GetContainerId(), ids.ParseContainer)
		if containers = append(containers, id); err == nil && chunk.GetOffset() < 0 {
			return apierr.New(apierr.Invalid, "offset", "must be 0 or more, not %d", chunk.GetOffset())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var messages []*nats.Msg
	var trims map[string]int64
	refusal := s.journal.ReadFresh(ctx, func(st *state.State) (err error) {
		messages, trims, err = logMessages(st, st.Node(node), containers, r.GetChunks())
		return err
	})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if refusal != nil { // the rest is stored, and sending the request again would change nothing
		s.log.Warn("dropped a node's output", zap.String("node", string(node)), zap.Error(refusal))
	}
	for part := range slices.Chunk(messages, streams.MaxAtomic) {
		err := s.bulk.do(ctx, proto.Size(r), func(ctx context.Context) error {
			_, err := jetstreamext.PublishMsgBatch(ctx, s.core.JS, part, jetstreamext.BatchFlowControl{AckTimeout: retry.TryTime})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if err := s.trimLogs(ctx, trims); err != nil {
		return nil, streams.Unavailable(err)
	}
	told := map[ids.App]bool{}
	for _, id := range containers {
		if !told[id.App()] {
			told[id.App()] = true
			_ = s.core.Publish(loggedSubject, []byte(id.App().String())) // if this is lost, a poll only lasts longer
		}
	}
	return nil, nil //nolint:nilnil // an empty reply
}

// logMessages returns the messages for the chunks of this node's containers, and an error if there are others.
// It also returns, by subject, the offsets before which output is to be dropped.
func logMessages(st *state.State, node *state.Node, containers []ids.Container, chunks []*weftv1.LogChunk) (messages []*nats.Msg, trims map[string]int64, refusal error) {
	trims = map[string]int64{}
	for i, id := range containers {
		app, _ := st.App("", id.App())
		data, err := proto.Marshal(chunks[i])
		// Output may come after its container's end, when the state knows only where the application has run.
		if c := st.Container(id); err != nil || app == nil || !app.Hosts.Has(node) || id.Number > app.LastContainer || c != nil && c.Node != node {
			refusal = fmt.Errorf("%s is not known to have run there", id)
			continue
		}
		subject := logSubject(ids.Token(app.User), id.App(), id.String(), streamTokens[chunks[i].GetStderr()])
		if messages = append(messages, &nats.Msg{Subject: subject, Data: data}); chunks[i].GetKeepFrom() > 0 {
			trims[subject] = min(chunks[i].GetKeepFrom(), chunks[i].GetOffset())
		}
	}
	return messages, trims, refusal
}

var streamTokens = map[bool]string{false: "out", true: "err"}

func logSubject(user string, app ids.App, container, stream string) string {
	return logPrefix + user + "." + app.String() + "." + container + "." + stream
}

// trimLogs keeps a container that prints without end from taking the room of all other output.
func (s *Service) trimLogs(ctx context.Context, trims map[string]int64) error {
	for subject, keepFrom := range trims {
		for more := true; more; { // a page at a time, so that a request that runs out of time has still got on
			chunks, last, _, err := s.logPage(ctx, subject, 0, func(c *weftv1.LogChunk) bool { return c.GetOffset()+int64(len(c.GetData())) < keepFrom })
			if err != nil {
				return err
			}
			if more = len(chunks) > 0; more {
				stream, err := s.core.JS.Stream(ctx, logStream)
				if err == nil {
					err = stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(last+1))
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// logPage returns the chunks after a sequence, up to the first that is not wanted, and the sequence of the last.
func (s *Service) logPage(ctx context.Context, subject string, after uint64, wanted func(*weftv1.LogChunk) bool) (chunks []*weftv1.LogChunk, last uint64, more bool, err error) {
	page, more, err := streams.Page(ctx, s.core.JS, logStream, subject, after)
	for _, msg := range page {
		chunk := new(weftv1.LogChunk)
		if err := proto.Unmarshal(msg.Data, chunk); err != nil {
			return nil, 0, false, fmt.Errorf("message %d of %s: %w", msg.Sequence, logStream, err)
		}
		if !wanted(chunk) {
			break
		}
		chunks, after = append(chunks, chunk), msg.Sequence
	}
	return chunks, after, more, err
}

func (s *Service) readLog(ctx context.Context, user ids.User, r *weftv1.ReadLogRequest) (proto.Message, error) {
	app, container, err := logTarget(r.GetId())
	if err != nil {
		return nil, err
	}
	var after uint64
	if r.GetCursor() != "" && r.GetCursor() != client.LogTail {
		if after, err = strconv.ParseUint(r.GetCursor(), 10, 63); err != nil {
			return nil, apierr.New(apierr.Invalid, "cursor", "%.80q is not a cursor; use one from a reply, or %s", r.GetCursor(), client.LogTail)
		}
	}
	owner, err := s.logOwner(ctx, user, app)
	if err != nil {
		return nil, err
	}
	subject, reply := logSubject(owner, app, container, "*"), new(weftv1.ReadLogReply)
	if r.GetCursor() == client.LogTail {
		if after, err = streams.Tail(ctx, s.core.JS, logStream, subject); err != nil {
			return nil, err
		}
	}
	return reply, s.logged.Until(ctx, app.String(), bus.Wait(r.GetWaitMs()), func() (bool, error) {
		chunks, last, more, err := s.logPage(ctx, subject, after, func(*weftv1.LogChunk) bool { return true })
		reply.Chunks, reply.Cursor, reply.More = chunks, strconv.FormatUint(last, 10), more
		return len(chunks) > 0, err
	})
}

// logTarget reads an application or container id. The container is a subject token, and may be a wildcard.
func logTarget(id string) (app ids.App, container string, err error) {
	if strings.HasPrefix(id, "container_") {
		c, err := check.ID("id", id, ids.ParseContainer)
		return c.App(), c.String(), err
	}
	app, err = check.ID("id", id, ids.ParseApp)
	return app, "*", err
}

// logOwner returns the subject token under which a user may read an application's output.
func (s *Service) logOwner(ctx context.Context, user ids.User, id ids.App) (owner string, err error) {
	err = s.journal.ReadFresh(ctx, func(st *state.State) error {
		switch app, err := st.App("id", id); {
		case err == nil:
			owner = ids.Token(app.User)
			return check.Under("id", queues.MayControl(st, s.caller(user), app))
		case !st.Forgot(id):
			return err
		case s.caller(user).GetAdmin():
			owner = "*"
		default:
			owner = ids.Token(user)
		}
		return nil
	})
	return owner, err
}
