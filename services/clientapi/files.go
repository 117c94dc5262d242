package clientapi

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) hasFile(ctx context.Context, user ids.User, r *weftv1.HasFileRequest) (proto.Message, error) {
	if err := check.SHA256(r.GetSha256()); err != nil {
		return nil, err
	}
	if r.GetSize() < 0 {
		return nil, apierr.New(apierr.Invalid, "size", "must be 0 or more, not %d", r.GetSize())
	}
	stored, err := s.store.HasUpload(ctx, storage.Upload(user, r.GetSha256()), r.GetSize())
	return &weftv1.HasFileReply{Stored: stored, Direct: s.store.S3 != nil}, err
}

func (s *Service) putFile(ctx context.Context, user ids.User, r *weftv1.PutFileRequest) (proto.Message, error) {
	if err := cmp.Or(check.Chunk(r.GetSha256(), r.GetOffset()), check.FileData(r)); err != nil {
		return nil, err
	}
	upload := storage.Upload(user, r.GetSha256())
	if r.GetPart() != nil {
		return s.store.PutPart(ctx, upload, r.GetOffset(), r.GetPart())
	}
	return nil, s.store.PutChunk(ctx, upload, r.GetOffset(), r.GetData(), "")
}

func (s *Service) getFile(ctx context.Context, node ids.Node, r *weftv1.GetFileRequest) (proto.Message, error) {
	id, err := check.ID("container_id", r.GetContainerId(), ids.ParseContainer)
	if err != nil {
		return nil, err
	} else if r.InputsPage != nil || r.GetResultsOf() != "" {
		return s.getInput(ctx, node, id, r)
	}
	if err := check.Chunk(r.GetSha256(), r.GetOffset()); err != nil {
		return nil, err
	}
	var user ids.User
	err = s.journal.ReadFresh(ctx, func(st *state.State) error {
		var launch *weftv1.Launch
		if c := st.Container(id); c != nil && c.Node.Name == node {
			user, launch = c.App().User, c.Launch
		} else if successor := st.Successor(st.Node(node), id); successor != nil {
			user, launch = successor.Ask.App.User, successor.Ask.Launch
		}
		if !hasContent(launch.GetFiles(), r.GetSha256()) {
			return apierr.New(apierr.Forbidden, "container_id", "node %s has no container %s that needs this file", node, id)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	data, signed, err := s.store.ReadChunk(ctx, storage.Upload(user, r.GetSha256()), r.GetOffset(), r.GetDirect())
	s.store.NoteWait(id.App(), err)
	if err == nil && len(data) == 0 && signed == nil {
		err = apierr.New(apierr.NotFound, "sha256", "%s has uploaded no file %s with data at offset %d, or the stored copy was damaged; upload it again", user, r.GetSha256(), r.GetOffset())
	}
	return &weftv1.GetFileReply{Data: data, Signed: signed}, err
}

func hasContent(files []*weftv1.File, sha256 string) bool {
	return slices.ContainsFunc(files, func(f *weftv1.File) bool { return f.GetSha256() == sha256 })
}
