package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// Turn orders users whose use is equal: the lowest goes first. No two users have the same.
type Turn uint64

// Member is a user in one leaf queue, who has live applications there, or past use that still counts.
type Member struct {
	User     ids.User
	Apps     []*App // the live ones, oldest first
	Admitted int32  // how many of them max_apps has let in

	// Turn is taken on coming to the queue, and again whenever a guaranteed container ends. So of two
	// users who tie for freed room, the one who did not just have it goes first.
	Turn Turn

	leftAt time.Duration // when an application last left Apps
	usages
}

func byArrival(a, b *App) int { return cmp.Compare(a.Arrival, b.Arrival) }

func (s *State) takeTurn(m *Member) {
	s.LastTurn++
	m.Turn = s.LastTurn
}

// UsedBy returns what a user's guaranteed containers in a leaf come to, in a partition.
func (q *Queue) UsedBy(user ids.User, p *Partition) Vector {
	if m := q.Members[user]; m != nil {
		return m.Usage(p).Used
	}
	return Vector{}
}

func (q *Queue) member(user ids.User) *Member {
	if q.Members[user] == nil {
		if q.Members == nil {
			q.Members = map[ids.User]*Member{}
		}
		q.Members[user] = &Member{User: user}
	}
	return q.Members[user]
}

// join counts a live application, with no containers yet, in its queue.
func (s *State) join(app *App) {
	m := app.Queue.member(app.User)
	if len(m.Apps) == 0 {
		app.Queue.Users++
		s.takeTurn(m)
	}
	i, _ := slices.BinarySearchFunc(m.Apps, app, byArrival)
	app.Member, m.Apps = m, slices.Insert(m.Apps, i, app)
	app.countInQueue(1)
}

// leave reverses [State.join].
func (s *State) leave(app *App) {
	app.countInQueue(-1)
	m, q := app.Member, app.Queue
	i, _ := slices.BinarySearchFunc(m.Apps, app, byArrival)
	app.Member, m.Apps, m.leftAt = nil, slices.Delete(m.Apps, i, i+1), s.Now.Engine
	if len(m.Apps) == 0 {
		q.Users--
		s.forgetIfGone(q, m)
	}
}

func (s *State) forgetIfGone(q *Queue, m *Member) {
	if len(m.Apps) == 0 && (s.Now.Engine-m.leftAt)/rememberedHalfLives >= q.usersHalfLife() {
		delete(q.Members, m.User)
	}
}

func (q *Queue) saveMembers() []*journalpb.SavedMember {
	return convert(slices.Sorted(maps.Keys(q.Members)), func(user ids.User) *journalpb.SavedMember {
		m := q.Members[user]
		return &journalpb.SavedMember{User: string(user), Turn: uint64(m.Turn), LeftAtNs: int64(m.leftAt), PastUse: m.savePastUse()}
	})
}

// loadMembers comes after the applications, whose loading takes turns. A snapshot that
// lists no members leaves them in the order of their applications, with no past use.
func (s *State) loadMembers(saved *journalpb.SavedState, queues []*Queue) {
	s.LastTurn = cmp.Or(Turn(saved.GetLastTurn()), s.LastTurn)
	for i, entry := range saved.GetQueues() {
		s.loadPastUse(&queues[i].usages, entry.GetPastUse())
		for _, member := range entry.GetMembers() {
			m := queues[i].member(ids.User(member.GetUser()))
			m.Turn, m.leftAt = Turn(member.GetTurn()), time.Duration(member.GetLeftAtNs())
			s.loadPastUse(&m.usages, member.GetPastUse())
		}
	}
}
