package clientapi

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) putLog(ctx context.Context, node ids.Node, r *weftv1.PutLogRequest) (proto.Message, error) {
	var chunks []storage.Output
	err := check.Each("chunks", r.GetChunks(), func(chunk *weftv1.LogChunk) error {
		id, err := check.ID("container_id", chunk.GetContainerId(), ids.ParseContainer)
		chunks = append(chunks, storage.Output{Container: id, LogChunk: chunk})
		if err == nil && chunk.GetOffset() < 0 {
			return apierr.New(apierr.Invalid, "offset", "must be 0 or more, not %d", chunk.GetOffset())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	refusals := make([]error, len(chunks))
	err = s.journal.ReadFresh(ctx, func(st *state.State) error {
		for i := range chunks {
			chunks[i].User, refusals[i] = userOf(st, node, chunks[i].Container)
		}
		return errors.Join(refusals...)
	})
	if err != nil && !errors.Is(err, apierr.Forbidden) {
		return nil, err
	}
	if err := s.store.PutOutput(ctx, chunks, refusals); err != nil {
		return nil, err
	}
	reply := &weftv1.PutLogReply{Refused: map[int32]*weftv1.Error{}}
	for i, refusal := range refusals {
		if refusal != nil {
			reply.Refused[int32(i)] = apierr.Proto(refusal)
			s.store.NoteWait(chunks[i].Container.App(), refusal)
		}
	}
	return reply, nil
}

func (s *Service) readLog(ctx context.Context, user ids.User, r *weftv1.ReadLogRequest) (proto.Message, error) {
	from, err := sourceOf(r.GetId())
	if err != nil {
		return nil, err
	}
	var cursor uint64
	if r.GetCursor() != "" && r.GetCursor() != client.LogTail {
		if cursor, err = strconv.ParseUint(r.GetCursor(), 10, 63); err != nil {
			return nil, apierr.New(apierr.Invalid, "cursor", "%.80q is not a cursor; use one from a reply, or %s", r.GetCursor(), client.LogTail)
		}
	}
	taken := r.GetTaken() || r.GetRelease()
	if taken && from.Container.Number != 0 {
		return nil, apierr.New(apierr.Invalid, "taken", "is for the output of a whole application, not of one container")
	}
	if err := s.mayRead(ctx, user, from.App); err != nil {
		return nil, err
	}
	switch {
	case r.GetRelease():
		return nil, s.store.Release(ctx, user, from.App)
	case r.GetCursor() == client.LogTail:
		cursor, err = s.store.OutputTail(ctx, from)
	case taken:
		err = s.store.Take(ctx, user, from.App, cursor)
	}
	if err != nil {
		return nil, err
	}
	reply := new(weftv1.ReadLogReply)
	reply.Chunks, cursor, reply.More, err = s.store.ReadOutput(ctx, from, cursor, bus.Wait(r.GetWaitMs()))
	reply.Cursor = strconv.FormatUint(cursor, 10)
	return reply, err
}

// sourceOf reads an application's id, or a container's.
func sourceOf(id string) (from storage.Source, err error) {
	if strings.HasPrefix(id, "container_") {
		from.Container, err = check.ID("id", id, ids.ParseContainer)
		from.App = from.Container.App()
		return from, err
	}
	from.App, err = check.ID("id", id, ids.ParseApp)
	return from, err
}

// mayRead refuses a user who may not read an application's output and files. Once the state has forgotten the
// application, and so its queue, only its user and the cluster's admins may.
func (s *Service) mayRead(ctx context.Context, user ids.User, id ids.App) error {
	var forgotten bool
	err := s.journal.ReadFresh(ctx, func(st *state.State) error {
		app, err := st.App("id", id)
		if err == nil && app.User == user && s.ofRevokedUser(app) {
			return apierr.New(apierr.Forbidden, "id", "%s is an application of an earlier holder of the name %s", id, user)
		} else if err == nil {
			return check.Under("id", queues.MayControl(st, s.caller(user), app))
		}
		forgotten = st.Forgot(id)
		if forgotten {
			return nil
		}
		return err
	})
	if err != nil || !forgotten || s.caller(user).GetAdmin() {
		return err
	}
	owner, _, err := s.store.Owner(ctx, id)
	if err == nil && owner != "" && owner != user {
		return apierr.New(apierr.Forbidden, "id", "%s is an application of %s, and only they and the cluster's admins may read its output and files", id, owner)
	}
	return err
}
