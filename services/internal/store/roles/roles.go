// Package roles owns the running cluster's record of who is an admin, who is in which group, who has been revoked,
// how many users there are, and which keys are being replaced.
// `weft creds` writes it, and clientapi puts what it says into each command, so the engine never reads it.
package roles

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weftrm/weft/shared/ids"
)

const (
	// Bucket holds one key, whose value is a [Table].
	Bucket = "WEFT_ROLES"
	key    = "roles"
)

// Role is what a user is, beyond a name.
type Role struct {
	Admin  bool     `json:"admin,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// Equal needs the groups in the same order.
func (r Role) Equal(other Role) bool {
	return r.Admin == other.Admin && slices.Equal(r.Groups, other.Groups)
}

// Plain reports whether the role gives nothing.
func (r Role) Plain() bool { return !r.Admin && len(r.Groups) == 0 }

// Table has every user whose role is not plain. Of two, the roles with the higher serial hold.
type Table struct {
	Serial uint64            `json:"serial"`
	Users  map[ids.User]Role `json:"users"`
	Count  Count             `json:"count,omitzero"`
	Former Former            `json:"former,omitzero"`

	Unfinished Unfinished `json:"unfinished,omitzero"`
}

// Former has every name that a user has lost. Like [Count], it has a serial of its own.
type Former struct {
	Serial uint64                `json:"serial"`
	Users  map[ids.User]Disowned `json:"users"`
}

// Disowned says which work under a name belongs to nobody. The zero value is none.
type Disowned struct {
	Revoked  bool  `json:"revoked,omitempty"`   // all of it, since nobody has the name now
	ErasedMs int64 `json:"erased_ms,omitempty"` // all from before this time of the cluster's, when an admin had it deleted
}

// Includes reports whether work from some time is disowned.
func (d Disowned) Includes(at time.Time) bool { return d.Revoked || at.UnixMilli() < d.ErasedMs }

// Set records what is disowned under a name.
func (f *Former) Set(user ids.User, d Disowned) {
	if f.Users[user] == d {
		return
	}
	if f.Users == nil {
		f.Users = map[ids.User]Disowned{}
	}
	f.Serial++
	f.Users[user] = d
	if d == (Disowned{}) {
		delete(f.Users, user)
	}
}

// Count is how many users have credentials. It has a serial of its own, so that adding plain users in an old
// copy of the cluster's folder cannot bring back that copy's admins.
type Count struct {
	Serial uint64 `json:"serial"`
	Users  int    `json:"users"` // admins included; 0 is not known
}

// SetCount records how many users there are.
func (t *Table) SetCount(users int) {
	if t.Count.Users != users {
		t.Count = Count{Serial: t.Count.Serial + 1, Users: users}
	}
}

// merge takes the parts of other that are newer, and reports whether there were any.
func (t *Table) merge(other Table) (changed bool) {
	if other.Serial > t.Serial {
		t.Serial, t.Users, changed = other.Serial, other.Users, true
	}
	if other.Count.Serial > t.Count.Serial {
		t.Count, changed = other.Count, true
	}
	if other.Former.Serial > t.Former.Serial {
		t.Former, changed = other.Former, true
	}
	if other.Unfinished.Serial > t.Unfinished.Serial {
		t.Unfinished, changed = other.Unfinished, true
	}
	return changed
}

// Same reports whether two tables give everyone the same role, and have the same former users.
func (t Table) Same(other Table) bool {
	return maps.EqualFunc(t.Users, other.Users, Role.Equal) && maps.Equal(t.Former.Users, other.Former.Users)
}

// Offer stores what is newer in the table than in the cluster's, and returns the one that the cluster then has.
func Offer(ctx context.Context, bucket jetstream.KeyValue, offered Table) (Table, error) {
	var (
		stored   Table
		revision uint64
	)
	switch entry, err := bucket.Get(ctx, key); {
	case err == nil:
		// One that cannot be read has no serial, and is replaced.
		revision = entry.Revision()
		if json.Unmarshal(entry.Value(), &stored) != nil {
			stored = Table{}
		}
	case !errors.Is(err, jetstream.ErrKeyNotFound):
		return stored, fmt.Errorf("read %s: %w", Bucket, err)
	}
	merged := stored
	if !merged.merge(offered) {
		return stored, nil
	}
	value, err := json.Marshal(merged)
	if err != nil {
		return stored, err
	}
	if _, err := bucket.Update(ctx, key, value, revision); err != nil {
		return stored, fmt.Errorf("write %s: %w", Bucket, err)
	}
	return merged, nil
}
