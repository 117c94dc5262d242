package clientapi

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/services/internal/retry"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// Each chunk of a file is an object of its own, so any copy of the service can take any chunk. Its name
// starts with its user, so nobody can read or replace another's. Nodes check the hash of the whole.
const fileBucket = streams.Files

// Objects are removed in groups, which are the first two parts of their names:
//
//	USER/HASH/N              a chunk of an upload
//	USER/HASH/until-N        says which chunk will be its last
//	/APP/APP                 the list of the uploads that an application keeps
//	/APP/CONTAINER           the list of a container's results, written after them
//	/APP/CONTAINER/N         a chunk of those
//	USER/HASH/used, /APP/used   say when the group was last wanted
const usedMark, untilMark = "used", "until-"

func uploadGroup(user ids.User, hash string) string { return ids.Token(user) + "/" + hash + "/" }

func appGroup(app string) string { return "/" + app + "/" }

func chunkName(user ids.User, hash string, offset int64) string {
	return fmt.Sprint(uploadGroup(user, hash), offset/launch.ChunkSize)
}

func (s *Service) openFiles(ctx context.Context) (err error) {
	s.files, err = streams.EnsureObjects(ctx, s.core.JS, jetstream.ObjectStoreConfig{Bucket: fileBucket, Replicas: s.config.Replicas}, s.log)
	if err != nil {
		return err
	}
	err = retry.Do(ctx, s.log, "open "+fileStream, func(ctx context.Context) (err error) {
		s.contents, err = s.core.JS.Stream(ctx, fileStream)
		return err
	})
	if err != nil {
		return err
	}
	return streams.Limit(ctx, s.core.JS, fileStream, s.config.Storage.Files.Bytes(), 0, s.log)
}

func (s *Service) hasFile(ctx context.Context, user ids.User, r *weftv1.HasFileRequest) (proto.Message, error) {
	if err := check.SHA256(r.GetSha256()); err != nil {
		return nil, err
	}
	if r.GetSize() < 0 {
		return nil, apierr.New(apierr.Invalid, "size", "must be 0 or more, not %d", r.GetSize())
	}
	if r.GetSize() == 0 {
		return &weftv1.HasFileReply{Stored: true}, nil
	}
	group, last := uploadGroup(user, r.GetSha256()), chunkName(user, r.GetSha256(), r.GetSize()-1)
	written, err := s.writtenAt(ctx, last)
	if err != nil {
		return nil, err
	}
	// An upload that stalled for so long that it was removed, and then went on, has its end but not its start.
	begun, err := s.writtenAt(ctx, chunkName(user, r.GetSha256(), 0))
	if err != nil {
		return nil, err
	}
	if begun.IsZero() {
		if err := s.findRoom(ctx, "size", r.GetSize(), r.GetSize() <= launch.ChunkSize); err != nil {
			return nil, err
		}
	}
	used, err := s.writtenAt(ctx, group+usedMark)
	if err != nil {
		return nil, err
	}
	// One that a sweep may soon remove is sent again, so that no sweep can race this answer.
	idle := min(time.Since(written), time.Since(used))
	if written.IsZero() || begun.IsZero() || idle > s.config.Storage.FilesAge/2 {
		return &weftv1.HasFileReply{}, s.mark(ctx, group+untilMark+path.Base(last))
	}
	if idle > s.markEvery() {
		err = s.mark(ctx, group+usedMark)
	}
	return &weftv1.HasFileReply{Stored: true}, err
}

// findRoom refuses early what would not fit. Only small uploads may use the store's last twentieth, so that
// a run can still store its list of tasks when large files or results have filled the rest.
func (s *Service) findRoom(ctx context.Context, field string, size int64, small bool) error {
	stream, err := s.core.JS.Stream(ctx, fileStream)
	if err != nil {
		return streams.Unavailable(err)
	}
	room := s.config.Storage.Files.Bytes()
	if !small {
		room -= room / 20
	}
	if size > room-int64(stream.CachedInfo().State.Bytes) {
		return s.full(field, size)
	}
	return nil
}

func (s *Service) full(field string, size int64) error {
	return apierr.New(apierr.Limit, field, "the cluster's store of files, of %s, is too full for %d more bytes; raise storage.files, or lower storage.files_age", s.config.Storage.Files, size)
}

// mark writes an empty object. A full store goes without, so that what it holds can still be used.
func (s *Service) mark(ctx context.Context, name string) error {
	if err := s.putObject(ctx, name, nil); !errors.Is(err, apierr.Limit) {
		return err
	}
	return nil
}

func (s *Service) putFile(ctx context.Context, user ids.User, r *weftv1.PutFileRequest) (proto.Message, error) {
	if err := check.Chunk(r.GetSha256(), r.GetOffset()); err != nil {
		return nil, err
	}
	if n := len(r.GetData()); n == 0 || n > launch.ChunkSize {
		return nil, apierr.New(apierr.Invalid, "data", "must have from 1 to %d bytes, not %d", launch.ChunkSize, n)
	}
	return nil, s.putObject(ctx, chunkName(user, r.GetSha256(), r.GetOffset()), r.GetData())
}

func (s *Service) getFile(ctx context.Context, node ids.Node, r *weftv1.GetFileRequest) (proto.Message, error) {
	id, err := check.ID("container_id", r.GetContainerId(), ids.ParseContainer)
	if err != nil {
		return nil, err
	}
	if err := check.Chunk(r.GetSha256(), r.GetOffset()); err != nil {
		return nil, err
	}
	var user ids.User
	err = s.journal.ReadFresh(ctx, func(st *state.State) error {
		c, wanted := st.Container(id), func(f *weftv1.File) bool { return f.GetSha256() == r.GetSha256() }
		if c == nil || c.Node.Name != node || !slices.ContainsFunc(c.Launch.GetFiles(), wanted) {
			return apierr.New(apierr.Forbidden, "container_id", "node %s has no container %s that needs this file", node, id)
		}
		user = c.App().User
		return nil
	})
	if err != nil {
		return nil, err
	}
	data, err := s.getObject(ctx, chunkName(user, r.GetSha256(), r.GetOffset()))
	if err == nil && len(data) == 0 {
		err = apierr.New(apierr.NotFound, "sha256", "%s has uploaded no file %s with data at offset %d", user, r.GetSha256(), r.GetOffset())
	}
	return &weftv1.GetFileReply{Data: data}, err
}
