package clusterdir

import (
	"context"
	"fmt"

	"github.com/weftrm/weft/services/internal/auth"
	"github.com/weftrm/weft/services/internal/operator"
	"github.com/weftrm/weft/services/internal/roles"
	"github.com/weftrm/weft/shared/ids"
)

// EndApps returns the applications of some revoked users, once the cluster has ended them. It must have been told the roles.
func (d Dir) EndApps(ctx context.Context, r *Roster, names []string) ([]operator.EndedApp, error) {
	users := make([]operator.FormerUser, len(names))
	for i, name := range names {
		for _, m := range r.Revoked { // the last is the latest
			if m.Kind == User && m.Name == name {
				users[i] = operator.FormerUser{Name: ids.User(name), Added: m.Added}
			}
		}
	}
	return ask(ctx, d, operator.EndApps, users)
}

// Erase has the running cluster delete what a revoked user has stored, and notes that their work is not the next holder's.
func (d Dir) Erase(ctx context.Context, r *Roster, user ids.User) error {
	r.summarize() // an earlier version did not
	if err := d.PushRoles(ctx, r); err != nil {
		return fmt.Errorf("the data of %q can be deleted only while the cluster runs: %w", user, err)
	}
	at, err := ask(ctx, d, operator.Erase, user)
	if err != nil {
		return fmt.Errorf("delete the data of %q: %w", user, err)
	}
	r.Roles.Former.Set(user, roles.Disowned{Revoked: true, ErasedMs: at.UnixMilli()})
	return nil
}

func ask[Q, R any](ctx context.Context, d Dir, call operator.Call[Q, R], request Q) (reply R, err error) {
	conn, err := d.connect(auth.Core)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	return call.Ask(ctx, conn, request)
}
