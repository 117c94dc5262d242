package clientapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

func resultChunk(list string, offset int64) string {
	return fmt.Sprintf("%s/%d", list, offset/launch.ChunkSize)
}

func (s *Service) keepUploads(ctx context.Context, user ids.User, app string, files []*weftv1.File) error {
	err := s.putList(ctx, appGroup(app)+app, user, files)
	if errors.Is(err, apierr.Limit) { // the application exists by now, so its user must hear its id
		s.log.Warn("could not list the files that an application keeps", zap.String("application", app), zap.Error(err))
		return nil
	}
	return err
}

func (s *Service) putList(ctx context.Context, name string, user ids.User, files []*weftv1.File) error {
	data, err := proto.Marshal(&journalpb.KeptFiles{User: string(user), Files: files})
	if err != nil {
		return err
	}
	return s.putObject(ctx, name, data)
}

// getList returns a list with no user if there is none.
func (s *Service) getList(ctx context.Context, name string) (*journalpb.KeptFiles, error) {
	data, err := s.getObject(ctx, name)
	if err != nil {
		return nil, err
	}
	list := new(journalpb.KeptFiles)
	return list, proto.Unmarshal(data, list)
}

func (s *Service) putResult(ctx context.Context, node ids.Node, r *weftv1.PutResultRequest) (proto.Message, error) {
	id, err := check.ID("container_id", r.GetContainerId(), ids.ParseContainer)
	if err != nil {
		return nil, err
	}
	if err := check.Result(r); err != nil {
		return nil, err
	}
	var user ids.User
	err = s.journal.ReadFresh(ctx, func(st *state.State) error {
		c := st.Container(id)
		if c == nil || c.Node.Name != node || len(c.Launch.GetOutputs()) == 0 {
			return apierr.New(apierr.Forbidden, "container_id", "node %s has no container %s with outputs", node, id)
		}
		if c.Phase == state.PhaseStopping && c.Taken { // another waits for its room
			return apierr.New(apierr.Stale, "container_id", "%s is being taken away, so its results are not kept", id)
		}
		user = c.App().User
		return nil
	})
	if err != nil {
		return nil, err
	}
	list := appGroup(id.App().String()) + id.String()
	if err = s.putResultChunk(ctx, user, list, r); errors.Is(err, apierr.Limit) {
		return nil, cmp.Or(s.dropResultChunks(ctx, list, r.GetOffset()), err)
	}
	return nil, err
}

func (s *Service) putResultChunk(ctx context.Context, user ids.User, list string, r *weftv1.PutResultRequest) error {
	// A node that repeats itself must not lose what it stored to a store that has filled since.
	if done, err := s.writtenAt(ctx, list); err != nil || !done.IsZero() {
		return err
	}
	if data := r.GetData(); len(data) > 0 {
		if err := s.findRoom(ctx, "data", int64(len(data)), false); err != nil {
			return err
		}
		if err := s.putObject(ctx, resultChunk(list, r.GetOffset()), data); err != nil {
			return err
		}
	}
	if r.GetSha256() == "" {
		return nil
	}
	var files []*weftv1.File
	if size := r.GetOffset() + int64(len(r.GetData())); size > 0 {
		files = append(files, launch.File{Name: "results", SHA256: r.GetSha256(), Size: size, Archive: true}.Proto())
	}
	return s.putList(ctx, list, user, files)
}

// dropResultChunks frees at once the room of results that will never be whole.
func (s *Service) dropResultChunks(ctx context.Context, list string, last int64) error {
	stream, err := s.core.JS.Stream(ctx, fileStream)
	for offset := last; offset >= 0 && err == nil; offset -= launch.ChunkSize {
		var object *jetstream.ObjectInfo
		if object, err = s.files.GetInfo(ctx, resultChunk(list, offset)); err == nil {
			err = purgeObject(ctx, stream, object, stream.CachedInfo().State.LastSeq+1)
		} else if errors.Is(err, jetstream.ErrObjectNotFound) {
			err = nil
		}
	}
	return streams.Unavailable(err)
}

// kept returns the list of an application or a container, if the user may read it, and how its chunks are named.
func (s *Service) kept(ctx context.Context, user ids.User, id string) (files []*weftv1.File, chunk func(hash string, offset int64) string, err error) {
	app, container, err := logTarget(id)
	if err != nil {
		return nil, nil, err
	}
	owner, err := s.logOwner(ctx, user, app)
	if err != nil {
		return nil, nil, err
	}
	name := appGroup(app.String()) + id
	list, err := s.getList(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	holder := ids.User(list.GetUser())
	if holder == "" || owner != "*" && owner != ids.Token(holder) {
		return nil, nil, apierr.New(apierr.NotFound, "id", "no files of %s are kept: it left none, or they expired %v after its application's end", id, s.config.Storage.FilesAge)
	}
	return list.GetFiles(), func(hash string, offset int64) string {
		if container != "*" {
			return resultChunk(name, offset)
		}
		return chunkName(holder, hash, offset)
	}, nil
}

func (s *Service) listKept(ctx context.Context, user ids.User, r *weftv1.ListKeptRequest) (proto.Message, error) {
	files, _, err := s.kept(ctx, user, r.GetId())
	return &weftv1.ListKeptReply{Files: files}, err
}

func (s *Service) readKept(ctx context.Context, user ids.User, r *weftv1.ReadKeptRequest) (proto.Message, error) {
	if err := check.Chunk(r.GetSha256(), r.GetOffset()); err != nil {
		return nil, err
	}
	files, chunk, err := s.kept(ctx, user, r.GetId())
	if err != nil {
		return nil, err
	}
	var data []byte
	if slices.ContainsFunc(files, func(f *weftv1.File) bool { return f.GetSha256() == r.GetSha256() }) {
		data, err = s.getObject(ctx, chunk(r.GetSha256(), r.GetOffset()))
	}
	if err == nil && len(data) == 0 {
		err = apierr.New(apierr.NotFound, "sha256", "%s keeps no file %s with data at offset %d", r.GetId(), r.GetSha256(), r.GetOffset())
	}
	return &weftv1.ReadKeptReply{Data: data}, err
}
