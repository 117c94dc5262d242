package clientapi

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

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

func chunkName(user ids.User, hash string, offset int64) string {
	return fmt.Sprintf("%s/%s/%d", ids.Token(user), hash, offset/launch.ChunkSize)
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
	_, err := s.files.GetInfo(ctx, chunkName(user, r.GetSha256(), r.GetSize()-1))
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return &weftv1.HasFileReply{}, nil
	}
	return &weftv1.HasFileReply{Stored: true}, streams.Unavailable(err)
}

func (s *Service) putFile(ctx context.Context, user ids.User, r *weftv1.PutFileRequest) (proto.Message, error) {
	if err := check.Chunk(r.GetSha256(), r.GetOffset()); err != nil {
		return nil, err
	}
	if n := len(r.GetData()); n == 0 || n > launch.ChunkSize {
		return nil, apierr.New(apierr.Invalid, "data", "must have from 1 to %d bytes, not %d", launch.ChunkSize, n)
	}
	meta := jetstream.ObjectMeta{Name: chunkName(user, r.GetSha256(), r.GetOffset()), Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(len(r.GetData()))}}
	var failure error
	err := s.bulk.do(ctx, len(r.GetData()), func(ctx context.Context) error {
		_, failure = s.files.Put(ctx, meta, bytes.NewReader(r.GetData()))
		return failure
	})
	if streams.Full(failure) {
		return nil, apierr.New(apierr.Limit, "data", "the cluster's store of files is full, at %s; raise storage.files", s.config.Storage.Files)
	}
	return nil, err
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
	reply := new(weftv1.GetFileReply)
	err = s.bulk.do(ctx, launch.ChunkSize, func(ctx context.Context) (err error) {
		if reply.Data, err = s.files.GetBytes(ctx, chunkName(user, r.GetSha256(), r.GetOffset())); errors.Is(err, jetstream.ErrObjectNotFound) {
			return s.confirmMissing(ctx, chunkName(user, r.GetSha256(), r.GetOffset()))
		}
		return err
	})
	if err == nil && len(reply.GetData()) == 0 {
		err = apierr.New(apierr.NotFound, "sha256", "%s has uploaded no file %s with data at offset %d", user, r.GetSha256(), r.GetOffset())
	}
	return reply, err
}

// confirmMissing fails if the leader has an object, and the replica that answered was only behind.
func (s *Service) confirmMissing(ctx context.Context, name string) error {
	subject := "$O." + fileBucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
	meta, err := streams.LeaderNext(ctx, s.core.Conn, "OBJ_"+fileBucket, subject, 0)
	if meta != nil {
		return errors.New("a replica is behind")
	}
	return err
}
