package clientapi

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/stream"
	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// Each copy relays this many bytes a second for one user, both ways together, and drops the rest, which the ends send
// again. A frame counts as at least leastFrame, and one above mostFrame is dropped.
const (
	streamBytesPerSecond = 256 << 20
	leastFrame           = 16 << 10
	mostFrame            = stream.MaxData + 1<<10
)

// relay passes frames between users and the nodes of their containers. It knows nothing of streams, and checks each frame
// against the state, so any copy can pass on any frame.
type relay struct {
	*Service
	mu    sync.Mutex
	paces map[ids.User]*rate.Limiter
}

func (s *Service) serveStreams(server *bus.Server) {
	r := &relay{Service: s, paces: map[ids.User]*rate.Limiter{}}
	server.HearNodeFrames(r.fromNode)
	bus.HearFrames(server, bus.Client, "stream-send", r.fromUser)
	bus.Route(server, bus.Client, "stream-open", r.open)
}

func (r *relay) ownContainer(st *state.State, user ids.User, id ids.Container) (*state.Container, error) {
	c, err := st.OwnContainer(user, id)
	if err == nil && r.ofRevokedUser(c.App()) {
		return nil, apierr.New(apierr.Forbidden, "", "%s belongs to an earlier holder of the name %s", id, user)
	}
	return c, err
}

func (r *relay) open(ctx context.Context, user ids.User, request *weftv1.OpenStreamRequest) (proto.Message, error) {
	id, err := check.ID("container_id", request.GetContainerId(), ids.ParseContainer)
	if err != nil {
		return nil, err
	}
	if err := check.OpenStream(request); err != nil {
		return nil, err
	}
	var (
		node     ids.Node
		recorded bool
	)
	err = r.journal.ReadFresh(ctx, func(st *state.State) error {
		c, err := r.ownContainer(st, user, id)
		switch {
		case err != nil:
			return err
		case c.Node.WeftVersion == "":
			return apierr.New(apierr.Conflict, "", "the manager of node %s, or the cluster's scheduler, is too old for streams; finish the upgrade", c.Node.Name)
		case request.GetExec() != nil && st.Full:
			return apierr.New(apierr.Limit, "", "%s; %s", state.FullCause, state.FullRemedy)
		}
		node, recorded = c.Node.Name, c.HasExec(request.GetStream())
		return nil
	})
	if exec := request.GetExec(); err == nil && exec != nil && !recorded {
		_, err = r.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_RecordExec{RecordExec: &journalpb.RecordExec{
			User: string(user), ContainerId: id.String(), Stream: request.GetStream(), Program: check.Cut(exec.GetCommand()[0], check.MaxProgram),
		}}})
	}
	if err == nil {
		r.publish(user, bus.StreamSubject(node), &weftv1.StreamPush{Open: request})
	}
	return nil, err
}

func (r *relay) fromUser(user ids.User, frame *weftv1.StreamFrame) {
	id, err := ids.ParseContainer(frame.GetContainerId())
	if err != nil || proto.Size(frame) > mostFrame {
		return
	}
	var (
		node ids.Node
		over bool
	)
	err = r.journal.Read(func(st *state.State) error {
		c, err := r.ownContainer(st, user, id)
		if err == nil {
			node = c.Node.Name
		}
		over = hasEnded(st, id)
		return err
	})
	push := &weftv1.StreamPush{Frame: frame}
	if err == nil {
		r.publish(user, bus.StreamSubject(node), push)
	} else if refusal := stream.Refusal(push, apierr.New(apierr.NotFound, "", "%s has ended", id)); over && refusal != nil {
		r.toUser(user, refusal)
	}
}

// hasEnded is false of a container that this copy, being behind, has yet to hear of.
func hasEnded(st *state.State, id ids.Container) bool {
	app, _ := st.App("", id.App())
	if app == nil {
		return st.Forgot(id.App())
	}
	if st.Container(id) != nil || id.Number > app.LastContainer {
		return false
	}
	for _, queue := range app.SuccessorQueues {
		if st.Successor(queue.Node, id) != nil {
			return false
		}
	}
	return true
}

// fromNode takes the user from the state, so a node reaches only the owners of its own containers, and only with frames.
func (r *relay) fromNode(node ids.Node, frame *weftv1.StreamFrame) {
	id, err := ids.ParseContainer(frame.GetContainerId())
	if err != nil || proto.Size(frame) > mostFrame {
		return
	}
	var user ids.User
	_ = r.journal.Read(func(st *state.State) error { // which fails only as its argument does
		if c := st.Container(id); c != nil && c.Node.Name == node && !r.ofRevokedUser(c.App()) {
			user = c.App().User
		}
		return nil
	})
	if user != "" {
		r.toUser(user, frame)
	}
}

func (r *relay) toUser(user ids.User, frame *weftv1.StreamFrame) {
	r.publish(user, stream.Inbox(bus.Client.Inbox(ids.Token(user)), frame.GetStream()), frame)
}

// publish drops what it cannot send at once, or what is past the user's limit.
func (r *relay) publish(user ids.User, subject string, message proto.Message) {
	body, err := proto.Marshal(message)
	if err == nil && r.edge.IsConnected() && r.pace(user).AllowN(time.Now(), max(len(body), leastFrame)) {
		_ = r.edge.Publish(subject, body)
	}
}

func (r *relay) pace(user ids.User) *rate.Limiter {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.paces[user] == nil {
		r.paces[user] = rate.NewLimiter(streamBytesPerSecond, streamBytesPerSecond/4)
	}
	return r.paces[user]
}
