package storage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/store/blobs"
	"github.com/weftrm/weft/services/internal/system/lazyregexp"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// Accounts returns what a user holds, and every other who holds anything or has a quota, in order of name.
func (s *Store) Accounts(ctx context.Context, user ids.User) (users []*weftv1.UserStorage, err error) {
	err = s.fresh(ctx)
	s.look(func(c *catalog) {
		c.account(user)
		for _, name := range slices.Sorted(maps.Keys(c.accounts)) {
			if a := c.accounts[name]; name == user || a.files+a.logs+a.quota > 0 {
				limit, _ := s.allowance(c, name)
				users = append(users, &weftv1.UserStorage{User: string(name), Files: a.files, Taken: a.taken, Logs: a.logs, Room: max(limit-a.held(), 0), Quota: a.quota})
			}
		}
	})
	return users, err
}

// ownership is one user's groups, or everyone's, and which of them need which uploads.
type ownership struct {
	Needs
	groups  []*group
	keepers map[Object][]*group
	unsaid  map[ids.User][]time.Time // when live applications were submitted that keep nothing, and so may name any upload
}

func (s *Store) ownership(ctx context.Context, user ids.User, n Needs) (o ownership, err error) {
	if err := s.fresh(ctx); err != nil {
		return o, err
	}
	o = ownership{Needs: n, unsaid: map[ids.User][]time.Time{}}
	s.look(func(c *catalog) {
		for _, g := range c.groups {
			if user == "" || g.user == user {
				o.groups = append(o.groups, g)
			}
		}
		for id, app := range n.Live {
			if c.groups[id.String()].only(journalpb.Piece_KEPT_FILES) == nil {
				o.unsaid[app.User] = append(o.unsaid[app.User], app.Submitted)
			}
		}
	})
	slices.SortFunc(o.groups, func(a, b *group) int { return CompareHoldings(a.user, a.name, b.user, b.name) })
	o.keepers, err = s.keepers(ctx, o.groups)
	return o, err
}

// CompareHoldings is the order of a list: by user, then applications by number, then uploads.
func CompareHoldings(userA ids.User, a string, userB ids.User, b string) int {
	return cmp.Or(cmp.Compare(userA, userB), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// live reports whether a live application needs a group. The lock must be held.
func (s *Store) live(o ownership, g *group) bool {
	live, _ := o.of(g)
	return live || !isApp(g.name) && s.mayBeNamed(g, o.unsaid[g.user])
}

// Holdings returns what takes room: a user's or, with none, everyone's.
func (s *Store) Holdings(ctx context.Context, user ids.User, n Needs) (holdings []*weftv1.Holding, err error) {
	o, err := s.ownership(ctx, user, n)
	s.look(func(*catalog) {
		apps := map[*group]*weftv1.Holding{}
		for _, g := range o.groups {
			if keepers := o.keepers[Upload(g.user, g.name)]; keepers != nil {
				apps[keepers[len(keepers)-1]].Uploads += g.filesBytes()
				continue
			}
			_, used := o.of(g)
			h := &weftv1.Holding{
				Id: g.name, User: string(g.user), UsedAt: timestamppb.New(used), Live: s.live(o, g),
				Output: g.bytes[journalpb.Piece_STDOUT], Logs: g.logBytes(),
			}
			apps[g] = h
			if isApp(g.name) {
				h.Results = g.filesBytes() - h.GetOutput()
			} else {
				h.Uploads = g.filesBytes()
			}
			if g.filesBytes()+h.GetLogs() > 0 {
				holdings = append(holdings, h)
			}
		}
	})
	return holdings, err
}

// RemoveApp drops all that an application has stored, and the uploads that only it keeps. It returns their charge.
func (s *Store) RemoveApp(ctx context.Context, user ids.User, app ids.App, n Needs) (freed int64, err error) {
	if _, live := n.Live[app]; live {
		return 0, apierr.New(apierr.Conflict, "id", "%s has not ended, and needs its files; use `weft app kill %[1]s` first", app)
	}
	if dependent, needed := n.Upstreams[app]; needed {
		return 0, apierr.New(apierr.Conflict, "id", "%s has not ended, and needs the files of %s; wait for it, or use `weft app kill %[1]s` first", dependent, app)
	}
	// The mark makes a node that still keeps some of its results give them up.
	mark := Object{user: user, group: app.String(), kind: journalpb.Piece_REMOVAL}.entry(new(journalpb.Piece))
	return s.remove(ctx, user, n, []entry{mark}, func(o ownership, g *group) (bool, error) {
		keepers := o.keepers[Upload(g.user, g.name)]
		return g.name == app.String() || len(keepers) == 1 && keepers[0].name == app.String() && !s.live(o, g), nil
	})
}

// RemoveUser drops all that a user has stored, and their quota. It takes those of their applications for which a node may
// still keep something, none of which may be live.
func (s *Store) RemoveUser(ctx context.Context, user ids.User, apps []ids.App) error {
	then := []entry{quotaEntry(user, 0)}
	for _, app := range apps {
		then = append(then, Object{user: user, group: app.String(), kind: journalpb.Piece_REMOVAL}.entry(new(journalpb.Piece)))
	}
	_, err := s.remove(ctx, user, Needs{}, then, func(ownership, *group) (bool, error) { return true, nil })
	return err
}

// RemoveUploads drops a user's upload or, with no hash, every one that no application keeps or needs.
func (s *Store) RemoveUploads(ctx context.Context, user ids.User, sha256 string, n Needs) (freed int64, err error) {
	freed, err = s.remove(ctx, user, n, nil, func(o ownership, g *group) (bool, error) {
		switch keepers := o.keepers[Upload(g.user, g.name)]; {
		case sha256 == "":
			return !isApp(g.name) && keepers == nil && !s.live(o, g), nil
		case g.name != sha256:
			return false, nil
		case keepers != nil:
			return false, apierr.New(apierr.Conflict, "id", "%s keeps this upload; remove that application's files", keepers[len(keepers)-1].name)
		case s.live(o, g):
			return false, apierr.New(apierr.Conflict, "id", "a live application of %s may still need this upload", user)
		}
		return true, nil
	})
	if err == nil && freed == 0 && sha256 != "" {
		err = apierr.New(apierr.NotFound, "id", "%s has no upload %s", user, sha256)
	}
	return freed, err
}

// remove drops the groups that are chosen, and then writes some more records.
func (s *Store) remove(ctx context.Context, user ids.User, n Needs, then []entry, chosen func(ownership, *group) (bool, error)) (freed int64, err error) {
	o, err := s.ownership(ctx, user, n)
	if err != nil {
		return 0, err
	}
	var drops []entry
	s.look(func(c *catalog) {
		for _, g := range o.groups {
			var goes bool
			if goes, err = chosen(o, g); err != nil {
				return
			} else if goes {
				drops = append(drops, s.dropEntry(g.user, g.name, &journalpb.Drop{Through: c.position}))
				for _, bytes := range g.bytes {
					freed += bytes
				}
			}
		}
	})
	if err != nil {
		return 0, err
	}
	return freed, s.append(ctx, append(drops, then...)...)
}

// ownKey is what every key of Weft's is like, so that other things in the bucket are left alone.
var ownKey = lazyregexp.New(`^[a-z2-7]{10}/[a-z2-7]{26}$`)

// RemoveUnknown deletes some of the blobs in S3 that were written before a restore, and that the catalog does not have.
func (s *Store) RemoveUnknown(ctx context.Context) (deleted int, more bool, err error) {
	const most = 1000
	if s.S3 == nil {
		return 0, false, apierr.New(apierr.Conflict, "unknown", "the cluster has no S3 store, and so no blobs that it does not know of")
	}
	if err := s.fresh(ctx); err != nil {
		return 0, false, err
	}
	known := map[blobs.Key]bool{}
	s.look(func(c *catalog) {
		for _, p := range c.pieces() {
			if p.s3 && !strings.HasPrefix(string(p.blob), s.folder) {
				known[p.blob] = true
			}
		}
	})
	var keys []blobs.Key
	for key, err := range s.S3.List(ctx) {
		if err != nil {
			return 0, false, refusedByS3(err)
		}
		more = len(keys) == most
		if more {
			break
		}
		if ownKey.MatchString(string(key)) && !strings.HasPrefix(string(key), s.folder) && !known[key] {
			keys = append(keys, key)
		}
	}
	if err := s.S3.Delete(ctx, keys); err != nil {
		return 0, false, refusedByS3(err)
	}
	return len(keys), more, nil
}
