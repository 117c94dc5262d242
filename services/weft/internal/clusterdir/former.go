package clusterdir

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/operator"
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

// FormerUsers is what a backup of another cluster knows of users who lost their names.
type FormerUsers struct {
	revoked  []Member
	disowned map[ids.User]roles.Disowned
}

// FormerUsersIn returns those in the files of a backup of whom the folder has never heard, as when `weft init` has just made
// it. It fails if one who is revoked there has credentials here, since they would get the data with nobody having said so.
func (d Dir) FormerUsersIn(files map[string][]byte) (former FormerUsers, err error) {
	own, err := d.Roster()
	if err != nil {
		return former, err
	}
	var backedUp Roster
	if auth.SameCluster(own.keys.Text(), files[d.keys()]) || json.Unmarshal(files[d.roster()], &backedUp) != nil {
		return former, nil //nolint:nilerr // a backup may have no keys
	}
	backedUp.summarize() // an earlier version did not
	former.disowned = map[ids.User]roles.Disowned{}
	present := own.names(User)
	for _, m := range backedUp.Revoked {
		disowned := backedUp.Roles.Former.Users[ids.User(m.Name)]
		switch {
		case m.Kind != User || slices.ContainsFunc(own.Revoked, func(o Member) bool { return o.Kind == User && o.Name == m.Name }):
		case disowned.Revoked && present[m.Name]:
			return former, fmt.Errorf("the user %q is revoked in the backup, and has credentials in %s, so they would get all that the old holder stored; "+
				"revoke the name there, and after the restore add it again with --keep-data or --delete-data", m.Name, d)
		case disowned != roles.Disowned{}:
			former.disowned[ids.User(m.Name)] = disowned
			if disowned.Revoked {
				former.revoked = append(former.revoked, m)
			}
		}
	}
	return former, nil
}

// Remember has the folder treat the names as the cluster that was backed up did.
func (d Dir) Remember(former FormerUsers) error {
	if len(former.disowned) == 0 {
		return nil
	}
	return d.Change(func(r *Roster) error {
		r.Revoked = append(r.Revoked, former.revoked...)
		for user, disowned := range former.disowned {
			r.Roles.Former.Set(user, disowned)
		}
		return nil
	}, noop)
}

func ask[Q, R any](ctx context.Context, d Dir, call operator.Call[Q, R], request Q) (reply R, err error) {
	conn, err := d.connect(auth.Core)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	return call.Ask(ctx, conn, request)
}
