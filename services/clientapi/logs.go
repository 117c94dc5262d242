package clientapi

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/bus"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/services/internal/queues"
	"github.com/weftrm/weft/services/internal/retry"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/services/internal/wake"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	// Subjects are weft.logs.<user>.<application>.<container>. With the user in them, the right to read
	// needs no lookup, and holds after the state has forgotten the application.
	logStream = "WEFT_LOGS"
	logPrefix = "weft.logs."
	logBytes  = 1 << 30
	logAge    = 7 * 24 * time.Hour

	// loggedSubject tells every copy of the service which application has new output.
	loggedSubject = "weft.logged"

	// rememberedEnds is for how many ended containers late output is still taken.
	rememberedEnds = 200_000
)

// logs is the service's own data about output.
type logs struct {
	stored wake.Set[string] // by application id

	// Output may come after its container's end. These are under the follower's lock.
	sources map[ids.Container]source
	order   []ids.Container
}

type source struct {
	node ids.Node
	user ids.User
}

func (l *logs) remember(c *state.Container, e *journalpb.ContainerEnded) {
	if !c.Started || e.GetOutputBytes() == 0 && c.Exit >= status.ExitSuccess {
		return // it had none. With a negative status, its node may not have said.
	}
	l.sources[c.ID()], l.order = source{c.Node.Name, c.App().User}, append(l.order, c.ID())
	if len(l.order) > rememberedEnds {
		delete(l.sources, l.order[0])
		l.order = l.order[1:]
	}
}

func (s *Service) openLogs(ctx context.Context) (stop func(), err error) {
	s.logs.sources = map[ids.Container]source{}
	_, err = streams.Ensure(ctx, s.core.JS, jetstream.StreamConfig{
		Name: logStream, Subjects: []string{logPrefix + ">"}, Replicas: s.config.Replicas,
		MaxBytes: logBytes, MaxAge: logAge, AllowDirect: true, AllowAtomicPublish: true,
	}, s.log)
	if err != nil {
		return nil, err
	}
	sub, err := s.core.Subscribe(loggedSubject, func(msg *nats.Msg) { s.logs.stored.Wake(string(msg.Data)) })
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
	refusal := s.journal.ReadFresh(ctx, func(st *state.State) (err error) {
		messages, err = s.logMessages(st, node, containers, r.GetChunks())
		return err
	})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if refusal != nil { // the rest is stored, and sending the request again would change nothing
		s.log.Warn("dropped output", zap.Error(refusal))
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
func (s *Service) logMessages(st *state.State, node ids.Node, containers []ids.Container, chunks []*weftv1.LogChunk) (messages []*nats.Msg, refusal error) {
	for i, id := range containers {
		from := s.logs.sources[id]
		if c := st.Container(id); c != nil {
			from = source{c.Node.Name, c.App().User}
		}
		data, err := proto.Marshal(chunks[i])
		if err != nil || from.node != node {
			refusal = fmt.Errorf("%s is not known to have run on node %s", id, node)
			continue
		}
		messages = append(messages, &nats.Msg{Subject: logSubject(ids.Token(from.user), id.App(), id.String()), Data: data})
	}
	return messages, refusal
}

func logSubject(user string, app ids.App, container string) string {
	return logPrefix + user + "." + app.String() + "." + container
}

func (s *Service) readLog(ctx context.Context, user ids.User, r *weftv1.ReadLogRequest) (proto.Message, error) {
	app, container, err := logTarget(r.GetId())
	if err != nil {
		return nil, err
	}
	var after uint64
	if r.GetCursor() != "" {
		if after, err = strconv.ParseUint(r.GetCursor(), 10, 63); err != nil {
			return nil, apierr.New(apierr.Invalid, "cursor", "%.80q is not a cursor; use one from a reply", r.GetCursor())
		}
	}
	var owner string
	err = s.journal.ReadFresh(ctx, func(st *state.State) (err error) {
		owner, err = s.logOwner(st, user, app)
		return err
	})
	if err != nil {
		return nil, err
	}
	subject := logSubject(owner, app, container)
	reply := &weftv1.ReadLogReply{Cursor: strconv.FormatUint(after, 10)}
	return reply, s.logs.stored.Until(ctx, app.String(), bus.Wait(r.GetWaitMs()), func() (bool, error) {
		page, more, err := streams.Page(ctx, s.core.JS, logStream, subject, after)
		for _, msg := range page {
			chunk := new(weftv1.LogChunk)
			if err := proto.Unmarshal(msg.Data, chunk); err != nil {
				return false, fmt.Errorf("message %d of %s: %w", msg.Sequence, logStream, err)
			}
			reply.Chunks, reply.Cursor, reply.More = append(reply.Chunks, chunk), strconv.FormatUint(msg.Sequence, 10), more
		}
		return len(page) > 0, err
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
func (s *Service) logOwner(st *state.State, user ids.User, id ids.App) (string, error) {
	switch app, err := st.App("id", id); {
	case err == nil:
		return ids.Token(app.User), check.Under("id", queues.MayControl(st, s.caller(user), app))
	case !st.Forgot(id):
		return "", err
	case s.caller(user).GetAdmin():
		return "*", nil
	}
	return ids.Token(user), nil
}
