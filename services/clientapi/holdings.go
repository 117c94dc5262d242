package clientapi

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const holdingsPage = 4000

// needs returns what the state says of applications, and of the uploads that live ones name.
func (s *Service) needs(ctx context.Context) (storage.Needs, error) {
	n := storage.Needs{Live: map[ids.App]storage.LiveApp{}, Ended: map[ids.App]time.Time{}, Uploads: map[storage.Object]bool{}, Upstreams: map[ids.App]ids.App{}}
	return n, s.read(ctx, func(st *state.State) error {
		for app := range st.Apps.All() {
			if app.Ended() {
				n.Ended[app.ID] = app.EndedAt
				continue
			}
			n.Live[app.ID] = storage.LiveApp{User: app.User, Submitted: app.SubmittedAt}
			noteUpstreams(st, app, n.Upstreams)
			named := func(launch *weftv1.Launch) {
				for _, file := range launch.GetFiles() {
					n.Uploads[storage.Upload(app.User, file.GetSha256())] = true
				}
			}
			named(app.MasterLaunch)
			named(&weftv1.Launch{Files: uploadsOf(app.Batch.GetBatch())})
			for _, ask := range app.Asks {
				named(ask.Launch)
			}
			for c := range app.Containers.All() {
				named(c.Launch)
			}
		}
		return nil
	})
}

// targetUser returns the user whom a request names, or else its caller. Only admins may name another.
func (s *Service) targetUser(caller ids.User, name string) (ids.User, error) {
	user, err := ids.User(cmp.Or(name, string(caller))), check.User(cmp.Or(name, string(caller)))
	if err == nil && user != caller && !s.caller(caller).GetAdmin() {
		err = apierr.New(apierr.Forbidden, "user", "only an admin may see or remove the files of another user")
	}
	return user, err
}

func (s *Service) listFiles(ctx context.Context, caller ids.User, r *weftv1.ListFilesRequest) (proto.Message, error) {
	user, err := s.targetUser(caller, r.GetUser())
	if err != nil {
		return nil, err
	}
	reply := &weftv1.ListFilesReply{FilesCapacity: s.store.Limits.Files.Bytes(), LogsCapacity: s.store.Limits.Logs.Bytes()}
	if r.GetPage() == "" {
		if reply.Users, err = s.store.Accounts(ctx, user); err != nil {
			return nil, err
		}
	}
	if r.GetUser() == "" && s.caller(caller).GetAdmin() {
		user = ""
	}
	needs, err := s.needs(ctx)
	if err != nil {
		return nil, err
	}
	holdings, err := s.store.Holdings(ctx, user, needs)
	lastID, lastUser, _ := strings.Cut(r.GetPage(), " ")
	holdings = slices.DeleteFunc(holdings, func(h *weftv1.Holding) bool {
		return storage.CompareHoldings(ids.User(h.GetUser()), h.GetId(), ids.User(lastUser), lastID) <= 0
	})
	reply.Holdings, reply.More = holdings, len(holdings) > holdingsPage
	if reply.GetMore() {
		last := holdings[holdingsPage-1]
		reply.Holdings, reply.NextPage = holdings[:holdingsPage], last.GetId()+" "+last.GetUser()
	}
	return reply, err
}

func (s *Service) removeFiles(ctx context.Context, caller ids.User, r *weftv1.RemoveFilesRequest) (proto.Message, error) {
	user, err := s.targetUser(caller, r.GetUser())
	if err = cmp.Or(err, check.RemoveFiles(r)); err != nil {
		return nil, err
	}
	reply := new(weftv1.RemoveFilesReply)
	if r.GetUnknown() {
		if !s.caller(caller).GetAdmin() {
			return nil, apierr.New(apierr.Forbidden, "unknown", "only an admin may delete blobs that the cluster does not know of")
		}
		deleted, more, err := s.store.RemoveUnknown(ctx)
		reply.Blobs, reply.More = int64(deleted), more
		return reply, err
	}
	needs, err := s.needs(ctx)
	if err != nil {
		return nil, err
	}
	app, err := ids.ParseApp(r.GetId())
	if err != nil {
		reply.Freed, err = s.store.RemoveUploads(ctx, user, r.GetId(), needs)
		return reply, err
	}
	owner, _, err := s.store.Owner(ctx, app)
	switch {
	case err != nil:
	case owner == "":
		err = apierr.New(apierr.NotFound, "id", "no files or output of %s are stored", app)
	case owner != caller && !s.caller(caller).GetAdmin():
		err = apierr.New(apierr.Forbidden, "id", "only %s and the cluster's admins may remove the files of %s", owner, app)
	default:
		reply.Freed, err = s.store.RemoveApp(ctx, owner, app, needs)
	}
	return reply, err
}

func (s *Service) setQuota(ctx context.Context, caller ids.User, r *weftv1.SetQuotaRequest) (proto.Message, error) {
	switch err := check.User(r.GetUser()); {
	case err != nil:
		return nil, err
	case r.GetBytes() < 0:
		return nil, apierr.New(apierr.Invalid, "bytes", "must be 0 or more, not %d", r.GetBytes())
	case !s.caller(caller).GetAdmin():
		return nil, apierr.New(apierr.Forbidden, "", "only an admin may set a quota")
	}
	return nil, s.store.SetQuota(ctx, ids.User(r.GetUser()), r.GetBytes())
}
