// Package recent owns what the gateway remembers of each user's last few applications. It is only a cache.
package recent

import (
	"context"
	"slices"
	"sync"

	"github.com/weftrm/weft/shared/ids"
)

// perUser is how many values a user has. One more pushes out the one that was used longest ago.
const perUser = 4

// Cache keeps users apart: none sees another's values, pushes them out, or waits while they are made.
// Its zero value is empty.
type Cache[V any] struct {
	users sync.Map // of *shelf[V] by ids.User
}

type shelf[V any] struct {
	turn    chan struct{} // a lock that can be given up
	entries []entry[V]    // the latest is last
}

type entry[V any] struct {
	app   ids.App
	value V
}

// Get returns a user's value for an application. If there is none, or it is stale, load makes it.
// A user has one load at a time.
func (c *Cache[V]) Get(ctx context.Context, user ids.User, app ids.App, stale func(V) bool, load func() (V, error)) (value V, err error) {
	found, _ := c.users.LoadOrStore(user, &shelf[V]{turn: make(chan struct{}, 1)})
	s := found.(*shelf[V])
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	i := slices.IndexFunc(s.entries, func(e entry[V]) bool { return e.app == app })
	if i >= 0 {
		value = s.entries[i].value
		s.entries = slices.Delete(s.entries, i, i+1)
	}
	if i < 0 || stale(value) {
		if value, err = load(); err != nil {
			return value, err
		}
	}
	if len(s.entries) == perUser {
		s.entries = slices.Delete(s.entries, 0, 1)
	}
	s.entries = append(s.entries, entry[V]{app, value})
	return value, nil
}
