package clusterdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/auth"
	"github.com/weftrm/weft/services/internal/flock"
	"github.com/weftrm/weft/services/internal/roles"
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

// Member is a holder of credentials.
type Member struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	auth.Credentials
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

	keys *auth.Keys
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
	r.keys, err = auth.LoadKeys(d.keys())
	return &r, err
}

func (d Dir) explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not a folder that `weft init` or `weft dev` made: %w", d, err)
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
	r, err := d.Roster()
	if err != nil {
		return err
	}
	at, err := d.endpoint()
	if err != nil {
		return err
	}
	if err := edit(r); err != nil {
		return err
	}
	if err := d.save(r, at); err != nil {
		return err
	}
	return after(r)
}

func nothing(*Roster) error { return nil }

// Admit makes credentials for those of the nodes that have none, and for the admin, if one is named.
func (d Dir) Admit(admin ids.User, nodes []ids.Node) error {
	return d.Change(func(r *Roster) error { return r.admit(admin, nil, nodes) }, nothing)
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

// Add makes credentials for distinct names that have none. Only a user has a role.
func (r *Roster) Add(kind Kind, names []string, role roles.Role) (err error) {
	present := r.names(kind)
	for _, name := range names {
		if present[name] {
			return fmt.Errorf("the %s %q has credentials already; to replace them, revoke them first", kind, name)
		}
		m := Member{Kind: kind, Name: name, Added: time.Now().UTC().Truncate(time.Second)}
		switch kind {
		case User:
			m.Credentials, err = r.keys.ForUser(ids.User(name))
			r.setRole(ids.User(name), role)
		case Auditor:
			m.Credentials, err = r.keys.ForAuditor(name)
		case Node:
			m.Credentials, err = r.keys.ForNode(ids.Node(name))
		}
		if err != nil {
			return err
		}
		r.Members = append(r.Members, m)
	}
	return nil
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
	if r.Roles.Users[user] = role; role.Plain() {
		delete(r.Roles.Users, user)
	}
}

// Revoke takes away credentials. Names that have lost theirs already are passed over, so that it can be repeated.
func (r *Roster) Revoke(kind Kind, names []string) (err error) {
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
		r.Members, r.Revoked, keys = slices.Delete(r.Members, i, i+1), append(r.Revoked, m), append(keys, m.Key)
		if kind == User {
			r.setRole(ids.User(name), roles.Role{})
		}
	}
	if len(keys) == 0 {
		return nil
	}
	account := auth.Edge
	if kind == Auditor {
		account = auth.Audit
	}
	r.Trust.Accounts[account], err = r.keys.Revoke(r.Trust.Accounts[account], keys)
	return err
}

func unknown(kind Kind, name string) error {
	return fmt.Errorf("there is no %s %q; `weft creds list` shows who there is", kind, name)
}
