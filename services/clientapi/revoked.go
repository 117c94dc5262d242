package clientapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/internal/transport/operator"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// revoker is who an application of a revoked user is said to be killed by.
	revoker = "weft creds revoke"

	revokedCheckEvery = time.Second // between looks for such applications
	killsAtOnce       = 256
)

// serveRevocations keeps revoked users from having applications. It works from the table of roles and the state, so it
// also ends those that were in flight, or that an outage or a restore brings back.
func (s *Service) serveRevocations(server *bus.Server) {
	server.Go(s.watchRevoked)
	serve := func(serve func(context.Context) error) {
		server.Go(func(ctx context.Context) {
			if err := serve(ctx); ctx.Err() == nil {
				s.log.Error("cannot answer weft creds", zap.Error(err))
			}
		})
	}
	serve(func(ctx context.Context) error { return operator.EndApps.Serve(ctx, s.core.Conn, s.endApps) })
	serve(func(ctx context.Context) error { return operator.Erase.Serve(ctx, s.core.Conn, s.erase) })
}

func (s *Service) ofRevokedUser(app *state.App) bool {
	return s.roles.Former()[app.User].Includes(app.SubmittedAt)
}

// checkNotRevoked is for a request that was sent before NATS cut its caller off, or through a server that has not heard.
func (s *Service) checkNotRevoked(ctx context.Context, user ids.User) error {
	if !s.roles.Former()[user].Revoked {
		return nil
	}
	if err := s.roles.Refresh(ctx); err != nil { // the name may have been added again
		return apierr.New(apierr.Unavailable, "", "cannot tell whether %s is still revoked: %v", user, err)
	} else if s.roles.Former()[user].Revoked {
		return apierr.New(apierr.Forbidden, "", "the credentials of %s are revoked", user)
	}
	return nil
}

func (s *Service) noteSubmitted(app *state.App) {
	if s.ofRevokedUser(app) {
		select {
		case s.revokedSubmitted <- struct{}{}:
		default:
		}
	}
}

func (s *Service) watchRevoked(ctx context.Context) {
	for ctx.Err() == nil {
		if len(s.roles.Former()) > 0 && len(s.liveAppsOfRevoked()) > 0 {
			_ = retry.Do(ctx, s.log, "end the applications of revoked users", func(ctx context.Context) error { // it fails only when ctx ends
				if err := s.roles.Refresh(ctx); err != nil {
					return err
				}
				return s.killAllAsRevoker(ctx, s.liveAppsOfRevoked())
			})
		}
		select {
		case <-ctx.Done():
		case <-time.After(retry.UntilTick(revokedCheckEvery)):
		case <-s.revokedSubmitted:
		}
	}
}

// findApps returns some applications, in order.
func (s *Service) findApps(chosen func(*state.App) bool) (apps []operator.EndedApp) {
	_ = s.journal.Read(func(st *state.State) error { // which fails only as its argument does
		for app := range st.Apps.All() {
			if chosen(app) {
				apps = append(apps, operator.EndedApp{ID: app.ID, User: app.User})
			}
		}
		return nil
	})
	return apps
}

func (s *Service) liveAppsOfRevoked() []operator.EndedApp {
	return s.findApps(func(app *state.App) bool { return app.Verdict == nil && s.ofRevokedUser(app) })
}

func (s *Service) killAllAsRevoker(ctx context.Context, apps []operator.EndedApp) error {
	var group errgroup.Group
	group.SetLimit(killsAtOnce)
	for _, app := range apps {
		group.Go(func() error { return s.killAsRevoker(ctx, app.ID) })
	}
	return group.Wait()
}

func (s *Service) killAsRevoker(ctx context.Context, id ids.App) error {
	_, err := s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_Kill{
		Kill: &journalpb.Kill{Caller: &journalpb.Caller{User: revoker, Admin: true}, Target: journal.Target(ids.Attempt{App: id})},
	}})
	if errors.Is(err, apierr.NotFound) {
		return nil
	} else if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the scheduler does not answer")
	}
	return err
}

// settleRevocations returns when no revoked user has an application that may go on, with those that it has killed for that.
func (s *Service) settleRevocations(ctx context.Context) ([]operator.EndedApp, error) {
	if err := s.roles.Refresh(ctx); err != nil {
		return nil, err
	}
	// Commands are taken in order, so the answer to this one comes after every submission that was waiting.
	if err := s.killAsRevoker(ctx, ids.App{}); err != nil {
		return nil, err
	}
	apps := s.liveAppsOfRevoked()
	return apps, s.killAllAsRevoker(ctx, apps)
}

func (s *Service) endApps(ctx context.Context, users []operator.FormerUser) ([]operator.EndedApp, error) {
	added := map[ids.User]time.Time{}
	for _, user := range users {
		added[user.Name] = user.Added
	}
	killed, err := s.settleRevocations(ctx)
	if err != nil {
		return nil, err
	}
	// Another copy may have been quicker to kill some, and the state may have forgotten others already.
	apps := slices.Concat(killed, s.findApps(func(app *state.App) bool {
		return app.Verdict != nil && app.Verdict.Diagnostics == "killed by "+revoker && (!app.Ended() || app.EndedAt.After(added[app.User]))
	}))
	apps = slices.DeleteFunc(apps, func(app operator.EndedApp) bool { return added[app.User].IsZero() })
	slices.SortFunc(apps, func(a, b operator.EndedApp) int { return int(a.ID.Number - b.ID.Number) })
	return slices.Compact(apps), nil
}

// erase waits for the user's containers to go, since until then they store more.
func (s *Service) erase(ctx context.Context, user ids.User) (at time.Time, err error) {
	if _, err := s.settleRevocations(ctx); err != nil {
		return at, err
	} else if !s.roles.Former()[user].Revoked {
		return at, fmt.Errorf("the cluster does not have %s as revoked", user)
	}
	var apps []ids.App
	for _, app := range s.findApps(func(app *state.App) bool { return app.User == user }) {
		err := s.ended.Until(ctx, app.ID, time.Hour, func() (bool, error) { return s.hasEnded(app.ID), nil })
		if err != nil {
			return at, fmt.Errorf("%s still has containers; try again when it has ended: %w", app.ID, err)
		}
		apps = append(apps, app.ID)
	}
	if err := s.store.RemoveUser(ctx, user, apps); err != nil {
		return at, err
	}
	if err := s.killAsRevoker(ctx, ids.App{}); err != nil { // the state's time is that of its last batch
		return at, err
	}
	err = s.journal.Read(func(st *state.State) error {
		at = st.Now.Wall
		return nil
	})
	return at, err
}
