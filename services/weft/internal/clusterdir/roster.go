package clusterdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/system/flock"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/ids"
)

// Kind is a kind of holder of credentials. Each has names of its own.
type Kind string

// The kinds. An admin is a user with a role.
const (
	User    Kind = "user"
	Auditor Kind = "auditor"
	Node    Kind = "node"
)

func (k Kind) account() auth.Account {
	if k == Auditor {
		return auth.Audit
	}
	return auth.Edge
}

// Member is a holder of credentials.
type Member struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	auth.Credentials
	OldKey  string    `json:"old_key,omitempty"` // the one that is being replaced, and still works
	Added   time.Time `json:"added"`
	Revoked time.Time `json:"revoked,omitzero"`
}

// Roster is the record of everyone who has or had credentials. Their files, and what the servers
// and clientapi are told of them, are all made from it.
type Roster struct {
	Servers   int         `json:"servers"`
	PublicURL string      `json:"public_url,omitempty"` // for users' files, if it is not the services'
	Roles     roles.Table `json:"roles"`
	Trust     auth.Trust  `json:"trust"`
	Members   []Member    `json:"members"`
	Revoked   []Member    `json:"revoked"`

	OldMirrorKey string             `json:"old_mirror_key,omitempty"` // see [auth.Folder.MirrorKey]; it is being replaced
	Authority    *AuthorityRotation `json:"authority,omitempty"`      // nil unless one is under way
	Unwritten    map[string][]byte  `json:"unwritten,omitempty"`      // see [Dir.stage]

	keys        *auth.Keys
	newAccounts bool // the staged files hold keys that servers do not know yet
}

// Roster reads the roster.
func (d Dir) Roster() (*Roster, error) {
	text, err := os.ReadFile(d.roster())
	if err != nil {
		return nil, d.explain(err)
	}
	var r Roster
	if err := json.Unmarshal(text, &r); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", d.roster(), err)
	}
	if r.Servers < 1 || len(r.Trust.Accounts) == 0 {
		return nil, fmt.Errorf("%s is damaged: it has no servers or no accounts", d.roster())
	}
	for name := range r.Unwritten { // it may have come in a backup
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s is damaged: it names the file %q, which is outside the folder", d.roster(), name)
		}
	}
	r.keys, err = auth.LoadKeys(d.keys())
	return &r, err
}

// summarize puts in the table of roles what follows from the lists of members.
func (r *Roster) summarize() {
	users := r.names(User)
	r.Roles.SetCount(len(users))
	for _, m := range r.Revoked {
		if m.Kind == User {
			disowned := r.Roles.Former.Users[ids.User(m.Name)]
			disowned.Revoked = !users[m.Name]
			r.Roles.Former.Set(ids.User(m.Name), disowned)
		}
	}
}

func (d Dir) explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not a folder that `weft init` or `weft dev` made, so give that one with --dir: %w", d, err)
	}
	return err
}

// Change edits the roster and rewrites what is made from it. If edit fails, nothing changes. Changes
// take turns, and the turn lasts through after, so that what that tells the cluster arrives in order.
func (d Dir) Change(edit, after func(*Roster) error) error {
	lock, err := flock.AwaitFolder(string(d))
	if err != nil {
		return d.explain(err)
	}
	defer lock.Close()
	return d.change(edit, after)
}

// change needs the folder's lock.
func (d Dir) change(edit, after func(*Roster) error) error {
	r, err := d.Roster()
	if err == nil && len(r.Unwritten) > 0 { // the last change was cut short
		if err = d.writeStaged(r); err == nil {
			r, err = d.Roster()
		}
	}
	if err != nil {
		return err
	}
	if _, err := d.endpoint(); err != nil {
		return err
	}
	known := r.Roles.Unfinished.Serial
	if err := edit(r); err != nil {
		return err
	}
	if err := d.saveRoster(r); err != nil {
		return err
	}
	if r.newAccounts { // a service uses a key as soon as it is in its file
		_, _ = d.PushAccounts(r) // after tries again, and reports
	}
	if err := d.writeStaged(r); err != nil {
		return err
	}
	at, err := d.endpoint() // which the staged files may have changed
	if err == nil {
		err = d.saveDerived(r, at)
	}
	if err != nil {
		return err
	}
	if r.Roles.Unfinished.Serial != known {
		defer d.pushUnfinished(r) // last, since the servers may first have to hear of new keys
	}
	return after(r)
}

func noop(*Roster) error { return nil }

// Admit makes credentials that work for some nodes, and for the admin, if one is named. It is for those that run
// in the process that has the folder, so it also lets in any that a restore holds.
func (d Dir) Admit(admin ids.User, nodes []ids.Node) error {
	return d.Change(func(r *Roster) error {
		err := r.release(func(m Member) bool {
			return m.Kind == User && ids.User(m.Name) == admin || m.Kind == Node && slices.Contains(nodes, ids.Node(m.Name))
		})
		return errors.Join(err, r.admit(admin, nil, nodes))
	}, noop)
}

func (r *Roster) admit(admin ids.User, users []ids.User, nodes []ids.Node) error {
	if admin != "" {
		if err := r.Add(User, missing(r, User, []ids.User{admin}), roles.Role{Admin: true}); err != nil {
			return err
		}
	}
	return errors.Join(r.Add(User, missing(r, User, users), roles.Role{}), r.Add(Node, missing(r, Node, nodes), roles.Role{}))
}

func missing[Name ~string](r *Roster, kind Kind, names []Name) (absent []string) {
	present := r.names(kind)
	for _, name := range names {
		if !present[string(name)] {
			absent = append(absent, string(name))
		}
	}
	return absent
}

func (r *Roster) names(kind Kind) map[string]bool {
	names := map[string]bool{}
	for _, m := range r.Members {
		if m.Kind == kind {
			names[m.Name] = true
		}
	}
	return names
}

// CheckFree refuses names that have credentials.
func (r *Roster) CheckFree(kind Kind, names []string) error {
	present := r.names(kind)
	for _, name := range names {
		if present[name] {
			return fmt.Errorf("the %s %q has credentials already; `weft creds rotate %[1]s` replaces them", kind, name)
		}
	}
	return nil
}

// Add makes credentials for distinct names that have none. Only a user has a role.
func (r *Roster) Add(kind Kind, names []string, role roles.Role) (err error) {
	if err := r.CheckFree(kind, names); err != nil {
		return err
	}
	for _, name := range names {
		m := Member{Kind: kind, Name: name, Added: time.Now().UTC().Truncate(time.Second)}
		if m.Credentials, err = r.issue(m); err != nil {
			return err
		}
		if kind == User {
			r.setRole(ids.User(name), role)
		}
		r.Members = append(r.Members, m)
	}
	return nil
}

// issue makes a member a new key.
func (r *Roster) issue(m Member) (auth.Credentials, error) {
	switch m.Kind {
	case User:
		return r.keys.ForUser(ids.User(m.Name))
	case Node:
		return r.keys.ForNode(ids.Node(m.Name))
	default:
		return r.keys.ForAuditor(m.Name)
	}
}

// Former reports whether a user has had this name and lost it, and nobody has it now.
func (r *Roster) Former(user string) bool {
	is := func(m Member) bool { return m.Kind == User && m.Name == user }
	return slices.ContainsFunc(r.Revoked, is) && !slices.ContainsFunc(r.Members, is)
}

// SetRole changes what a user is. Their credentials stay.
func (r *Roster) SetRole(user ids.User, role roles.Role) error {
	if !r.names(User)[string(user)] {
		return unknown(User, string(user))
	}
	r.setRole(user, role)
	return nil
}

func (r *Roster) setRole(user ids.User, role roles.Role) {
	if r.Roles.Users[user].Equal(role) {
		return
	}
	if r.Roles.Users == nil {
		r.Roles.Users = map[ids.User]roles.Role{}
	}
	r.Roles.Serial++
	r.Roles.Users[user] = role
	if role.Plain() {
		delete(r.Roles.Users, user)
	}
}

// Revoke takes away credentials. Names that have lost theirs already are passed over, so that it can be repeated.
func (r *Roster) Revoke(kind Kind, names []string) error {
	var keys []string
	for _, name := range names {
		is := func(m Member) bool { return m.Kind == kind && m.Name == name }
		i := slices.IndexFunc(r.Members, is)
		if i < 0 {
			if !slices.ContainsFunc(r.Revoked, is) {
				return unknown(kind, name)
			}
			continue
		}
		m := r.Members[i]
		m.Text, m.Revoked = "", time.Now().UTC().Truncate(time.Second)
		r.Members, r.Revoked, keys = slices.Delete(r.Members, i, i+1), append(r.Revoked, m), append(keys, m.Key, m.OldKey)
		if kind == User {
			r.setRole(ids.User(name), roles.Role{})
		}
	}
	return r.revokeKeys(kind.account(), keys...)
}

// revokeKeys passes over those that are empty.
func (r *Roster) revokeKeys(account auth.Account, keys ...string) (err error) {
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == "" })
	if len(keys) > 0 {
		r.Trust.Accounts[account], err = r.keys.Revoke(r.Trust.Accounts[account], keys)
	}
	return err
}

func unknown(kind Kind, name string) error {
	return fmt.Errorf("there is no %s %q; `weft creds list` shows who there is", kind, name)
}
