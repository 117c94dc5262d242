package nodemanager

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

const (
	// maxQueued bounds the successors that wait. More are returned at once.
	maxQueued = 10_000

	// The node counts as out of contact, and starts no successor, once an exit has gone unacknowledged for contactTimeout,
	// or maxAhead containers have followed each other in one room since the last that was acknowledged.
	contactTimeout = time.Second
	maxAhead       = 1024
)

// succession is a container's place in the line of those that have followed each other in one room.
type succession struct {
	queueState queueState // the queue's lock guards it
	group      groupKey

	// The rest belongs to the container's goroutine.
	predecessor *container // until that one's exit is queued
	ahead       []handover // those before it that may be unacknowledged, the oldest first
	ran         bool       // a keeper has told of its end
	successor   string     // the id of the one that has taken its room
	unhurried   bool       // enough successors are queued for its exit to wait for others
}

type queueState int

const (
	unqueued queueState = iota // it is no successor, or has started
	queued
	returned
)

// groupKey is the same for all containers that may take each other's room.
type groupKey struct {
	app    ids.App
	number uint64
	size   string
}

// handover is the end of a container whose room a successor has taken.
type handover struct {
	at           time.Time
	acknowledged <-chan struct{}
}

func groupOf(id ids.Container, order *weftv1.Start) groupKey {
	return groupKey{id.App(), order.GetSuccessorGroup(), resource.FromProto(order.GetResources()).String()}
}

// queueSuccessor carries out an order to start a container when there is room for it.
func (m *Manager) queueSuccessor(c *container, order *weftv1.Start) {
	c.order, c.group = order, groupOf(c.id, order)
	if !m.successors.add(c) {
		m.exits.addReturned(c)
	}
}

// handOver starts the next successor in the room of a container that has ended, if there is one and it may.
// It comes before the exit is queued, which then names the successor.
func (m *Manager) handOver(lifetime context.Context, c *container, exit store.Exit) {
	defer c.slot.release()
	if c.order.GetSuccessorGroup() == 0 || !c.endedByItself(exit) || !m.inContact(c) {
		return
	}
	if m.problem() != "" {
		m.returnSuccessors()
		return
	}
	if c.group == (groupKey{}) {
		c.group = groupOf(c.id, c.order)
	}
	next, plenty := m.successors.take(c.group)
	if next == nil {
		return
	}
	var err error
	if next.folder, err = m.store.Begin(next.id, c.folder); err != nil {
		m.log.Warn("could not record a successor's start", zap.Stringer("container", next.id), zap.Error(err))
		m.successors.markReturned(next)
		m.exits.addReturned(next)
		return
	}
	c.successor, c.unhurried = next.id.String(), plenty
	c.ahead = append(c.ahead, handover{time.Now(), c.acknowledged})
	next.predecessor, next.ahead, c.ahead = c, c.ahead, nil
	passSlot(c, next)
	m.goroutines.Go(func() { m.runContainer(lifetime, next) })
}

// endedByItself is false for one that could not be started too: the next would fail likewise, before the cluster could keep them off the node.
func (c *container) endedByItself(exit store.Exit) bool {
	lost := exit.Status == status.ExitAborted || exit.Status == status.ExitNodeFault
	return c.ran && !lost && !exit.Stopped && c.ctx.Err() == nil && !c.everResized.Load()
}

// inContact reports whether the cluster keeps up with the node, and with the containers that have had this one's room.
func (m *Manager) inContact(c *container) bool {
	for len(c.ahead) > 0 && isClosed(c.ahead[0].acknowledged) {
		c.ahead = c.ahead[1:]
	}
	if len(c.ahead) >= maxAhead || len(c.ahead) > 0 && time.Since(c.ahead[0].at) > m.contactTimeout {
		return false
	}
	return m.exits.unansweredFor() <= m.contactTimeout && m.conn.IsConnected()
}

// returnSuccessors gives back all that are queued.
func (m *Manager) returnSuccessors() []*container {
	all := m.successors.removeAll()
	for _, c := range all {
		m.exits.addReturned(c)
	}
	return all
}

// awaitReturn gives the reporter a little time, since the cluster would otherwise wait for the next manager to get successors back.
func (m *Manager) awaitReturn(successors []*container) {
	if len(successors) > 0 {
		select {
		case <-successors[len(successors)-1].acknowledged:
		case <-time.After(m.contactTimeout):
		}
	}
}

// successorQueue holds the successors that have not started. The loop adds them, and the goroutines of containers take them.
type successorQueue struct {
	mu     sync.Mutex
	groups map[groupKey]*successorGroup
	count  int
}

type successorGroup struct {
	waiting []*container // by number
	most    int          // how many waited when the last was added, or when the cluster was last told in a hurry
}

func byNumber(a, b *container) int {
	return cmp.Or(cmp.Compare(a.id.Number, b.id.Number), cmp.Compare(a.id.Attempt.Number, b.id.Attempt.Number))
}

// add reports whether there was room.
func (q *successorQueue) add(c *container) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.count == maxQueued {
		c.queueState = returned
		return false
	}
	if q.groups == nil {
		q.groups = map[groupKey]*successorGroup{}
	}
	g := q.groups[c.group]
	if g == nil {
		g = &successorGroup{}
		q.groups[c.group] = g
	}
	at, _ := slices.BinarySearchFunc(g.waiting, c, byNumber)
	g.waiting = slices.Insert(g.waiting, at, c)
	g.most, c.queueState = len(g.waiting), queued
	q.count++
	return true
}

// take returns the first of a group, if any, and whether plenty are left. Each time that half are gone, it is time to let the cluster send more.
func (q *successorQueue) take(key groupKey) (c *container, plenty bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	g := q.groups[key]
	if g == nil {
		return nil, false
	}
	c = g.waiting[0]
	q.removeAt(g, 0, unqueued)
	plenty = 2*len(g.waiting) > g.most
	if !plenty {
		g.most = len(g.waiting)
	}
	return c, plenty
}

// remove takes a container out, and reports whether it was queued.
func (q *successorQueue) remove(c *container, becomes queueState) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if c.queueState != queued {
		return false
	}
	g := q.groups[c.group]
	at, _ := slices.BinarySearchFunc(g.waiting, c, byNumber)
	q.removeAt(g, at, becomes)
	return true
}

func (q *successorQueue) removeAt(g *successorGroup, at int, becomes queueState) {
	c := g.waiting[at]
	c.queueState, g.waiting = becomes, slices.Delete(g.waiting, at, at+1)
	q.count--
	if len(g.waiting) == 0 {
		delete(q.groups, c.group)
	}
}

func (q *successorQueue) removeAll() (all []*container) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, g := range q.groups {
		all = append(all, g.waiting...)
	}
	for _, c := range all {
		c.queueState = returned
	}
	q.groups, q.count = nil, 0
	return all
}

func (q *successorQueue) markReturned(c *container) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c.queueState = returned
}

func (q *successorQueue) wasReturned(c *container) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return c.queueState == returned
}
