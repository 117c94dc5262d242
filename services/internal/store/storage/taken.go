package storage

import (
	"context"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// shortRoom is how little room a user has when their next writes are about to be refused.
const shortRoom = 2 * pageBytes

// Take hears that an application's user holds its standard output up to a cursor, and drops that if the user has no other
// room. It does not count as free until then: the client has not printed it, and may yet be interrupted.
func (s *Store) Take(ctx context.Context, user ids.User, app ids.App, cursor uint64) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	waiting := s.waits.apps()
	return s.onOutput(ctx, user, app, func(c *catalog, g *group) []entry {
		limit, _ := s.allowance(c, user)
		short := limit-c.account(user).held() < min(shortRoom, limit/4)
		for _, other := range waiting { // results may need far more
			short = short || c.groups[other] != nil && c.groups[other].user == user
		}
		if !short || !g.hasStdoutThrough(cursor) {
			return nil
		}
		return []entry{s.dropEntry(user, g.name, &journalpb.Drop{Class: string(stdoutClass), Through: min(cursor, c.position)})}
	})
}

func (g *group) hasStdoutThrough(sequence uint64) bool {
	for _, p := range after(g.output, g.stdoutDropped) {
		if p.sequence > sequence {
			break
		} else if !p.dropped && p.object.kind == journalpb.Piece_STDOUT {
			return true
		}
	}
	return false
}

// Release notes that an application's user has printed all of its standard output, which may then be dropped for anyone's room.
func (s *Store) Release(ctx context.Context, user ids.User, app ids.App) error {
	if err := s.fresh(ctx); err != nil {
		return err
	}
	return s.onOutput(ctx, user, app, func(c *catalog, g *group) []entry {
		if g.bytes[journalpb.Piece_STDOUT] == g.taken {
			return nil
		}
		return []entry{takenEntry(g, c.position)}
	})
}

// onOutput writes the records that decide returns, if the application has stored anything and is the user's.
func (s *Store) onOutput(ctx context.Context, user ids.User, app ids.App, decide func(*catalog, *group) []entry) (err error) {
	var entries []entry
	s.look(func(c *catalog) {
		if g := c.groups[app.String()]; g != nil && g.user != user {
			err = apierr.New(apierr.Forbidden, "taken", "only %s, whose output it is, may take it", g.user)
		} else if g != nil {
			entries = decide(c, g)
		}
	})
	if err != nil {
		return err
	}
	return s.append(ctx, entries...)
}

// takenEntry is purged with the application's files.
func takenEntry(g *group, through uint64) entry {
	return entry{subject(g.user, g.name, fileClass, noRun), &record{User: string(g.user), Group: g.name, Kind: &journalpb.CatalogRecord_Taken{Taken: through}}}
}
