package clientapi

import (
	"context"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

func (s *Service) keep(ctx context.Context, user ids.User, id string, files []*weftv1.File, batch *journalpb.BatchAdded, after []*weftv1.Dependency) error {
	app, err := ids.ParseApp(id)
	if err != nil {
		return err
	}
	return s.store.Keep(ctx, user, app, files, batch, after...)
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
	var wanted bool
	err = s.journal.ReadFresh(ctx, func(st *state.State) (err error) {
		switch c := st.Container(id); {
		case c != nil && len(c.Launch.GetOutputs()) == 0:
			return apierr.New(apierr.Forbidden, "container_id", "%s has no outputs", id)
		case c != nil && c.Node.Name == node && c.Phase == state.PhaseStopping && (c.Taken || c.Backfilled && c.Exit == status.ExitTimeout): // another waits for its room
			return apierr.New(apierr.Stale, "container_id", "%s is being taken away, so its results are not kept", id)
		}
		wanted = r.Begin != nil && wantedAsInputs(st, id.App())
		user, err = userOf(st, node, id)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer func() { s.store.NoteWait(id.App(), err) }()
	switch results := storage.Results(user, id); {
	case r.Begin != nil:
		return &weftv1.PutReply{Direct: s.store.S3 != nil, Wanted: wanted}, s.store.BeginResults(ctx, results, r.GetBegin())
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

// keeper is an application or a container whose files are asked for.
type keeper struct {
	storage.Source
	id    string
	owner ids.User

	// onlyOutline is for an admin of an application's queue. Its uploads and its batch may hold its user's data, commands and variables.
	onlyOutline bool
}

// keeperOf refuses a user who may read none of the files.
func (s *Service) keeperOf(ctx context.Context, user ids.User, id string) (k keeper, err error) {
	if k.Source, err = sourceOf(id); err != nil {
		return k, err
	}
	if err := s.mayRead(ctx, user, k.App); err != nil {
		return k, err
	}
	owner, removed, err := s.store.Owner(ctx, k.App)
	if removed {
		err = apierr.New(apierr.NotFound, "id", "the files of %s have been removed with `weft files rm`", k.App)
	}
	k.id, k.owner, k.onlyOutline = id, owner, k.Container.Number == 0 && user != owner && !s.caller(user).GetAdmin()
	return k, err
}

// keptFiles returns the files of a keeper, and the object that has each.
func (s *Service) keptFiles(ctx context.Context, k keeper) (files []*weftv1.File, object func(sha256 string) storage.Object, err error) {
	var stored bool
	if k.Container.Number == 0 {
		object = func(sha256 string) storage.Object { return storage.Upload(k.owner, sha256) }
		files, err = s.store.KeptUploads(ctx, k.App)
		stored = files != nil
	} else {
		object = func(string) storage.Object { return storage.Results(k.owner, k.Container) }
		files, stored, err = s.store.ResultsFile(ctx, object(""))
	}
	switch {
	case err != nil:
	case !stored:
		err = apierr.New(apierr.NotFound, "id", "no files of %s are kept: it left none, or they expired %v after its application's end", k.id, s.config.Storage.FilesAge)
	case k.onlyOutline:
		err = apierr.New(apierr.Forbidden, "id", "only %s and the cluster's admins may read the uploads of %s; `weft logs %[2]s` has its output", k.owner, k.App)
	}
	return files, object, err
}

func (s *Service) listKept(ctx context.Context, user ids.User, r *weftv1.ListKeptRequest) (proto.Message, error) {
	k, err := s.keeperOf(ctx, user, r.GetId())
	if err != nil {
		return nil, err
	}
	if k.Container.Number == 0 {
		kept, err := s.store.Kept(ctx, k.App)
		if err != nil {
			return nil, err
		} else if kept.GetBatch() != nil {
			return s.listBatch(ctx, k, kept, int(r.GetFirstTask()))
		}
	}
	files, _, err := s.keptFiles(ctx, k)
	return &weftv1.ListKeptReply{Files: files}, err
}

func (s *Service) readKept(ctx context.Context, user ids.User, r *weftv1.ReadKeptRequest) (proto.Message, error) {
	if err := check.Chunk(r.GetSha256(), r.GetOffset()); err != nil {
		return nil, err
	}
	k, err := s.keeperOf(ctx, user, r.GetId())
	if err != nil {
		return nil, err
	}
	files, object, err := s.keptFiles(ctx, k)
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
