package demand

import (
	"iter"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/heap"
)

// userGroups is a user of one leaf with asks that wait.
type userGroups struct {
	member  *state.Member
	groups  []*userGroup
	byClass map[*Class]*userGroup // the same
}

// userGroup is one user's groups in one class.
type userGroup struct {
	heap.Place
	class      *Class
	rank       Rank // of its first group, with the user's own
	groups     heap.Heap[*group]
	groupCount int // counting the held ones, which are not in the heap
	slot       int // in userGroups.groups
}

func (u *userGroup) Before(other *userGroup) bool { return u.rank.compare(&other.rank) < 0 }

func (u *userGroup) head() *state.Ask { return u.groups[0].asks.first() }

// moved follows a change in the user's rank, or in their first group.
func (u *userGroup) moved() {
	class := u.class
	wasFirst := u.Queued() && class.users[0] == u
	if len(u.groups) == 0 {
		class.users.Remove(u)
	} else {
		user := u.rank.User
		u.rank = u.groups[0].rank
		u.rank.User = user
		class.users.Put(u)
	}
	if wasFirst || class.users[0] == u {
		class.moved()
	}
}

func (d *Demand) userGroupsOf(member *state.Member) *userGroups {
	if d.users[member] == nil {
		d.users[member] = &userGroups{member: member, byClass: map[*Class]*userGroup{}}
	}
	return d.users[member]
}

// join counts a new group of the user's in a class.
func (user *userGroups) join(class *Class) *userGroup {
	u := user.byClass[class]
	if u == nil {
		u = &userGroup{class: class, slot: len(user.groups)}
		user.groups, user.byClass[class] = append(user.groups, u), u
		class.userCount++
	}
	u.groupCount++
	return u
}

// dropGroup reverses [userGroups.join], and drops whatever that leaves empty.
func (d *Demand) dropGroup(user *userGroups, u *userGroup) {
	u.groupCount--
	if u.groupCount > 0 {
		return
	}
	last := len(user.groups) - 1
	user.groups[u.slot], user.groups[last].slot = user.groups[last], u.slot
	user.groups[last] = nil
	user.groups = user.groups[:last]
	delete(user.byClass, u.class)
	if last == 0 {
		delete(d.users, user.member)
	}
	u.class.userCount--
	if u.class.userCount == 0 {
		delete(d.classes, u.class.shape)
	}
}

// RankUser gives a user their place in every class.
func (d *Demand) RankUser(member *state.Member, rankIn func(*Set) UserRank) {
	user := d.users[member]
	if user == nil {
		return
	}
	var set *Set
	var rank UserRank
	for _, u := range user.groups {
		if !u.Queued() {
			continue
		}
		if u.class.shape.Set != set {
			set = u.class.shape.Set
			rank = rankIn(set)
		}
		if u.rank.User != rank {
			u.rank.User = rank
			u.moved()
		}
	}
}

// UserHeads yields a user's first eligible ask of each shape in a set, in no particular order.
func (d *Demand) UserHeads(member *state.Member, set *Set) iter.Seq[*state.Ask] {
	return func(yield func(*state.Ask) bool) {
		if user := d.users[member]; user != nil {
			for _, u := range user.groups {
				if u.Queued() && u.class.shape.Set == set && !yield(u.head()) {
					return
				}
			}
		}
	}
}
