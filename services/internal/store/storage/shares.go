package storage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// A quarter of storage.files is divided equally among the users, as their floors. Beyond that a user borrows,
// but at most four fifths of what the others have left of the rest. So the last to come still finds room.
const (
	floorsDivisor  = 4
	reserveDivisor = 5
)

// Logs are dropped when they pass the first of these percentages of storage.logs, down to the second. The slack
// is for blobs that have yet to be deleted.
const logsHigh, logsLow = 95, 85

// held is what counts against a user's share. What a client has taken is dropped to make room.
func (h holding) held() int64 { return h.files - h.taken + h.writing }

// allowance returns how much a user may hold just now, and what sets that limit.
func (s *Store) allowance(c *catalog, user ids.User) (limit int64, cause string) {
	capacity, own, holders := s.Limits.Files.Bytes(), c.account(user), 1
	for _, a := range c.accounts {
		if a != own && a.held() > 0 {
			holders++
		}
	}
	limit, cause = capacity-(c.total.held()-own.held()), "is left of the cluster's storage.files"
	// Users who have stored nothing have floors too. If they were never counted, there is taken to be one.
	if users := max(cmp.Or(s.Users(), holders+1), holders); users > 1 {
		floor, lendable := capacity/floorsDivisor/int64(users), capacity-capacity/floorsDivisor
		for _, a := range c.accounts {
			if a != own {
				lendable -= max(a.held()-floor, 0)
			}
		}
		if share := floor + max(lendable-lendable/reserveDivisor, 0); share < limit {
			limit, cause = share, "is their share of the cluster's storage.files"
		}
		limit = max(limit, floor) // even if others hold more than they may, as of what is stored without asking
	}
	if own.quota > 0 && own.quota < limit {
		return own.quota, "is their quota"
	}
	return max(limit, 0), cause
}

// noRoom starts the refusal.
const noRoom = "no room"

// checkRoom refuses bytes that a user has no room for.
func (s *Store) checkRoom(c *catalog, user ids.User, bytes int64) error {
	limit, cause := s.allowance(c, user)
	if held := c.account(user).held(); bytes > limit-held {
		return apierr.New(apierr.Limit, "", noRoom+" for %s more: %s holds %s, and %s %s; `weft files list` shows what takes it, and `weft files rm` frees it",
			size(bytes), user, size(held), size(limit), cause)
	}
	return nil
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// admit sets room aside for a piece of a user's files, until release is called.
func (s *Store) admit(ctx context.Context, user ids.User, length int64) (release func(), err error) {
	var cost int64
	reserve := func(c *catalog, cost int64) {
		c.account(user).writing += cost
		c.total.writing += cost
	}
	s.look(func(c *catalog) {
		cost = c.cost(journalpb.Piece_UPLOAD, length)
		if err = s.checkRoom(c, user, cost); err == nil {
			reserve(c, cost)
		}
	})
	if err != nil {
		return nil, err
	}
	release = func() { s.look(func(c *catalog) { reserve(c, -cost) }) }
	if err := s.evict(ctx, s.takenToDrop); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// evict writes the drops that choose returns. One caller does so at a time, so that two do not free the same room.
func (s *Store) evict(ctx context.Context, choose func(*catalog) []entry) error {
	if err := s.evicting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.evicting.Release(1)
	var drops []entry
	s.look(func(c *catalog) { drops = choose(c) })
	return s.append(ctx, drops...)
}

// takenToDrop makes room for what is being written. The largest go first, so that a flood costs only itself.
func (s *Store) takenToDrop(c *catalog) (drops []entry) {
	excess := c.total.files + c.total.writing - s.Limits.Files.Bytes()
	if excess <= 0 || c.total.taken == 0 {
		return nil
	}
	groups := slices.DeleteFunc(slices.Collect(maps.Values(c.groups)), func(g *group) bool { return g.taken == 0 })
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Or(cmp.Compare(b.taken, a.taken), cmp.Compare(a.latest, b.latest)) })
	// Each search looks at every group, so it frees a little more than is needed.
	excess += s.Limits.Files.Bytes() / 100
	for _, g := range groups {
		drops = append(drops, s.dropEntry(g.user, g.name, &journalpb.Drop{Class: string(stdoutClass), Through: g.takenThrough}))
		excess -= g.taken
		if excess <= 0 {
			break
		}
	}
	return drops
}

// logsToDrop cuts the users who hold the most logs down to one level, each from their oldest on.
func (s *Store) logsToDrop(c *catalog) (drops []entry) {
	capacity := s.Limits.Logs.Bytes()
	if c.total.logs <= capacity/100*logsHigh {
		return nil
	}
	level := c.logLevel(capacity / 100 * logsLow)
	logs := map[ids.User][]*piece{}
	for _, g := range c.groups {
		if g.logBytes() == 0 || c.account(g.user).logs <= level {
			continue
		}
		for _, p := range after(g.output, g.logsDropped) {
			if !p.dropped && classOf(p.object.kind) == logClass {
				logs[g.user] = append(logs[g.user], p)
			}
		}
	}
	for user, pieces := range logs {
		slices.SortFunc(pieces, bySequence)
		drop := &journalpb.Drop{Class: string(logClass)}
		for held := c.account(user).logs; held > level; pieces = pieces[1:] {
			held, drop.Through = held-c.costOf(pieces[0]), pieces[0].sequence
		}
		drops = append(drops, s.dropEntry(user, "", drop))
	}
	return drops
}

func bySequence(a, b *piece) int { return cmp.Compare(a.sequence, b.sequence) }

// logLevel returns the most logs that each user may keep, if all together are to keep no more than room.
func (c *catalog) logLevel(room int64) int64 {
	var held []int64
	for _, a := range c.accounts {
		held = append(held, a.logs)
	}
	slices.Sort(held)
	for i, bytes := range held {
		if level := room / int64(len(held)-i); bytes > level {
			return level
		}
		room -= bytes
	}
	return room
}

// SetQuota limits a user's files. 0 is no limit.
func (s *Store) SetQuota(ctx context.Context, user ids.User, bytes int64) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	if err := s.append(ctx, quotaEntry(user, bytes)); err != nil {
		return fmt.Errorf("store the quota: %w", err)
	}
	return nil
}
