package clientapi

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) keepUploads(ctx context.Context, user ids.User, id string, files []*weftv1.File) error {
	app, err := ids.ParseApp(id)
	if err != nil {
		return err
	}
	return s.store.Keep(ctx, user, app, files)
}

func (s *Service) putResult(ctx context.Context, node ids.Node, r *weftv1.PutResultRequest) (_ proto.Message, err error) {
	id, err := check.ID("container_id", r.GetContainerId(), ids.ParseContainer)
	if err != nil {
		return nil, err
	}
	if err := check.Result(r); err != nil {
		return nil, err
	}
	var user ids.User
	err = s.journal.ReadFresh(ctx, func(st *state.State) (err error) {
		switch c := st.Container(id); {
		case c != nil && len(c.Launch.GetOutputs()) == 0:
			return apierr.New(apierr.Forbidden, "container_id", "%s has no outputs", id)
		case c != nil && c.Node.Name == node && c.Phase == state.PhaseStopping && c.Taken: // another waits for its room
			return apierr.New(apierr.Stale, "container_id", "%s is being taken away, so its results are not kept", id)
		}
		user, err = userOf(st, node, id)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer func() { s.store.NoteWait(id.App(), err) }()
	switch results := storage.Results(user, id); {
	case r.Begin != nil:
		return &weftv1.PutReply{Direct: s.store.S3 != nil}, s.store.BeginResults(ctx, results, r.GetBegin())
	case r.GetPart() != nil:
		return s.store.PutPart(ctx, results, r.GetOffset(), r.GetPart())
	default:
		return nil, s.store.PutChunk(ctx, results, r.GetOffset(), r.GetData(), r.GetSha256())
	}
}

// userOf returns the user of a container that ran on a node. Its output and results may come after its end, when the
// state knows only where the application has run.
func userOf(st *state.State, name ids.Node, id ids.Container) (ids.User, error) {
	app, _ := st.App("", id.App())
	node, c := st.Node(name), st.Container(id)
	if app == nil || !app.Hosts.Has(node) || id.Number == 0 || id.Number > app.LastContainer || c != nil && c.Node != node {
		return "", apierr.New(apierr.Forbidden, "container_id", "%s is not known to have run on node %s", id, name)
	}
	return app.User, nil
}

// kept returns the list of an application or a container, if the user may read it, and the object that has each file.
func (s *Service) kept(ctx context.Context, user ids.User, id string) (files []*weftv1.File, object func(sha256 string) storage.Object, err error) {
	from, err := sourceOf(id)
	if err != nil {
		return nil, nil, err
	}
	if err := s.mayRead(ctx, user, from.App); err != nil {
		return nil, nil, err
	}
	owner, removed, err := s.store.Owner(ctx, from.App)
	var stored bool
	switch {
	case err != nil:
	case removed:
		err = apierr.New(apierr.NotFound, "id", "the files of %s have been removed with `weft files rm`", from.App)
	case from.Container.Number == 0:
		object = func(sha256 string) storage.Object { return storage.Upload(owner, sha256) }
		files, err = s.store.Kept(ctx, from.App)
		stored = len(files) > 0
		if stored && user != owner && !s.caller(user).GetAdmin() {
			files, err = outlineOf(files, from.App, owner)
		}
	default:
		object = func(string) storage.Object { return storage.Results(owner, from.Container) }
		files, stored, err = s.store.ResultsFile(ctx, object(""))
	}
	if err == nil && !stored {
		err = apierr.New(apierr.NotFound, "id", "no files of %s are kept: it left none, or they expired %v after its application's end", id, s.config.Storage.FilesAge)
	}
	return files, object, err
}

// outlineOf returns all that a queue's admin may read of the uploads that an application keeps. The rest may hold its
// user's data, commands and variables.
func outlineOf(kept []*weftv1.File, app ids.App, owner ids.User) ([]*weftv1.File, error) {
	i := slices.IndexFunc(kept, func(f *weftv1.File) bool { return f.GetName() == client.KeptOutline })
	if i < 0 {
		return nil, apierr.New(apierr.Forbidden, "id", "only %s and the cluster's admins may read the uploads of %s; `weft logs %[2]s` has its output", owner, app)
	}
	return kept[i : i+1], nil
}

func (s *Service) listKept(ctx context.Context, user ids.User, r *weftv1.ListKeptRequest) (proto.Message, error) {
	files, _, err := s.kept(ctx, user, r.GetId())
	return &weftv1.ListKeptReply{Files: files}, err
}

func (s *Service) readKept(ctx context.Context, user ids.User, r *weftv1.ReadKeptRequest) (proto.Message, error) {
	if err := check.Chunk(r.GetSha256(), r.GetOffset()); err != nil {
		return nil, err
	}
	files, object, err := s.kept(ctx, user, r.GetId())
	if err != nil {
		return nil, err
	}
	reply := new(weftv1.ReadKeptReply)
	if hasContent(files, r.GetSha256()) {
		reply.Data, reply.Signed, err = s.store.ReadChunk(ctx, object(r.GetSha256()), r.GetOffset(), r.GetDirect())
	}
	if err == nil && len(reply.GetData()) == 0 && reply.GetSigned() == nil {
		err = apierr.New(apierr.NotFound, "sha256", "%s keeps no file %s with data at offset %d", r.GetId(), r.GetSha256(), r.GetOffset())
	}
	return reply, err
}
