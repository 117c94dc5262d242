package clientapi

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/check"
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
	return streams.Limit(ctx, s.core.JS, "OBJ_"+fileBucket, s.config.Storage.Files.Bytes(), 0, s.log)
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
	used, err := s.writtenAt(ctx, group+usedMark)
	if err != nil {
		return nil, err
	}
	// One that a sweep may soon remove is sent again, so that no sweep can race this answer.
	idle := min(time.Since(written), time.Since(used))
	if written.IsZero() || idle > s.config.Storage.FilesAge/2 {
		return &weftv1.HasFileReply{}, s.mark(ctx, group+untilMark+path.Base(last))
	}
	if idle > s.markEvery() {
		err = s.mark(ctx, group+usedMark)
	}
	return &weftv1.HasFileReply{Stored: true}, err
}

// writtenAt returns the zero time if there is no such object.
func (s *Service) writtenAt(ctx context.Context, name string) (time.Time, error) {
	info, err := s.files.GetInfo(ctx, name)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, streams.Unavailable(err)
	}
	return info.ModTime, nil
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

func (s *Service) putObject(ctx context.Context, name string, data []byte) error {
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(max(len(data), 1))}}
	var failure error
	err := s.bulk.do(ctx, len(data), func(ctx context.Context) error {
		_, failure = s.files.Put(ctx, meta, bytes.NewReader(data))
		return failure
	})
	if streams.Full(failure) {
		return apierr.New(apierr.Limit, "data", "the cluster's store of files is full, at %s; raise storage.files, or lower storage.files_age", s.config.Storage.Files)
	}
	return err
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

// getObject returns no bytes if there is no such object.
func (s *Service) getObject(ctx context.Context, name string) (data []byte, err error) {
	err = s.bulk.do(ctx, launch.ChunkSize, func(ctx context.Context) (err error) {
		if data, err = s.files.GetBytes(ctx, name); errors.Is(err, jetstream.ErrObjectNotFound) {
			return s.confirmMissing(ctx, name)
		}
		return err
	})
	return data, err
}

func metaSubject(name string) string {
	return "$O." + fileBucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

// confirmMissing fails if the leader has an object, and the replica that answered was only behind.
func (s *Service) confirmMissing(ctx context.Context, name string) error {
	meta, err := streams.LeaderNext(ctx, s.core.Conn, "OBJ_"+fileBucket, metaSubject(name), 0)
	if meta != nil {
		return errors.New("a replica is behind")
	}
	return err
}
