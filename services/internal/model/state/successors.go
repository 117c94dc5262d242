package state

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// Successor is a grant that waits on a node for the room of a running container. It has its number and its index, holds
// no room, and becomes a [Container] when its node reports that it has started. The engine's successors.go tells its life.
type Successor struct {
	Ask      *Ask
	Number   ids.ContainerNumber
	Attempt  int32
	Index    int32
	QueuedAt time.Duration
}

// ID returns the id that its container will have.
func (s *Successor) ID() ids.Container {
	return ids.Container{Attempt: ids.Attempt{App: s.Ask.App.ID, Number: s.Attempt}, Number: s.Number}
}

// SuccessorQueue is an application's successors on one node. They are of one group. It is dropped when it is empty.
type SuccessorQueue struct {
	App        *App
	Node       *Node
	Successors []*Successor // by number
	Recalled   bool         // the node has been told to return them, and no more are added
}

// SuccessorGroup is the same for two asks of an application if a container of one may take the place of one of the other.
type SuccessorGroup uint64

// SuccessorGroup returns 0 for an ask that neither has successors nor is followed by any.
func (a *Ask) SuccessorGroup() SuccessorGroup {
	// Whether a constraint holds may change between a successor's grant and its start.
	if a.Launch == nil || a.Master() || a.Gang() || a.Placement.GetOpportunistic() || len(a.Placement.GetConstraints()) > 0 {
		return 0
	}
	key := binary.AppendVarint(make([]byte, 0, 64), int64(a.Priority))
	for _, amount := range a.Size {
		key = binary.AppendVarint(key, amount)
	}
	for _, tag := range a.Placement.GetTags() { // on which the constraints of others depend
		key = append(append(key, tag...), 0)
	}
	sum := fnv.New64a()
	sum.Write(key)
	return SuccessorGroup(sum.Sum64() | 1)
}

func queueOn(q *SuccessorQueue, node *Node) int { return byNodeNumber(q.Node, node) }

func queueOf(q *SuccessorQueue, app *App) int { return byAppNumber(q.App, app) }

// SuccessorsOn returns the application's queue on a node, or nil.
func (a *App) SuccessorsOn(node *Node) *SuccessorQueue {
	if i, ok := slices.BinarySearchFunc(a.SuccessorQueues, node, queueOn); ok {
		return a.SuccessorQueues[i]
	}
	return nil
}

// Successor returns the successor with this id on a node, which may be nil, or else nil.
func (s *State) Successor(node *Node, id ids.Container) *Successor {
	app := s.Apps.Get(AppNumber(id.App().Number))
	if app == nil || node == nil {
		return nil
	}
	q := app.SuccessorsOn(node)
	if i, ok := q.find(id.Number); ok && q.Successors[i].ID() == id {
		return q.Successors[i]
	}
	return nil
}

// find takes a nil queue for an empty one.
func (q *SuccessorQueue) find(number ids.ContainerNumber) (i int, ok bool) {
	if q == nil {
		return 0, false
	}
	return slices.BinarySearchFunc(q.Successors, number, func(s *Successor, n ids.ContainerNumber) int { return cmp.Compare(s.Number, n) })
}

// Newest returns the successor that is last in line.
func (q *SuccessorQueue) Newest() *Successor { return q.Successors[len(q.Successors)-1] }

func addSuccessor(node *Node, successor *Successor) *SuccessorQueue {
	app := successor.Ask.App
	q := app.SuccessorsOn(node)
	if q == nil {
		q = &SuccessorQueue{App: app, Node: node}
		i, _ := slices.BinarySearchFunc(app.SuccessorQueues, node, queueOn)
		j, _ := slices.BinarySearchFunc(node.SuccessorQueues, app, queueOf)
		app.SuccessorQueues, node.SuccessorQueues = slices.Insert(app.SuccessorQueues, i, q), slices.Insert(node.SuccessorQueues, j, q)
	}
	q.Successors = append(q.Successors, successor)
	successor.Ask.countSuccessor(1)
	return q
}

// takeSuccessor removes one from its queue. Its index stays taken.
func takeSuccessor(app *App, node *Node, number ids.ContainerNumber) (Successor, *SuccessorQueue, error) {
	q := app.SuccessorsOn(node)
	at, ok := q.find(number)
	if !ok {
		return Successor{}, nil, fmt.Errorf("%s has no successor %d on node %s", app.ID, number, node.Name)
	}
	successor := q.Successors[at]
	q.Successors = slices.Delete(q.Successors, at, at+1)
	if len(q.Successors) == 0 {
		i, _ := slices.BinarySearchFunc(app.SuccessorQueues, node, queueOn)
		j, _ := slices.BinarySearchFunc(node.SuccessorQueues, app, queueOf)
		app.SuccessorQueues, node.SuccessorQueues = slices.Delete(app.SuccessorQueues, i, i+1), slices.Delete(node.SuccessorQueues, j, j+1)
	}
	successor.Ask.countSuccessor(-1)
	return *successor, q, nil
}

func (a *Ask) countSuccessor(delta int32) {
	a.Successors += delta
	if !a.Cancelled {
		a.countPending(delta)
	}
}

func (s *State) queueSuccessor(app *App, e *journalpb.SuccessorQueued) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	successor, err := s.takeGrant(app, ids.Ask(e.GetAsk()), ids.ContainerNumber(e.GetContainer()))
	if err != nil {
		return Change{}, err
	}
	node.Orders++
	return Change{Ask: successor.Ask, Successors: addSuccessor(node, &successor)}, nil
}

func (s *State) recallSuccessors(app *App, e *journalpb.SuccessorsRecalled) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	q := app.SuccessorsOn(node)
	if q == nil || q.Recalled {
		return Change{}, fmt.Errorf("%s has no successors to recall from node %s", app.ID, node.Name)
	}
	q.Recalled = true
	node.Orders += uint64(len(q.Successors))
	return Change{Successors: q}, nil
}

func (s *State) returnSuccessor(app *App, e *journalpb.SuccessorReturned) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	successor, q, err := takeSuccessor(app, node, ids.ContainerNumber(e.GetContainer()))
	if err != nil {
		return Change{}, err
	}
	ask := successor.Ask
	ask.returnIndex(successor.Index, !ask.Cancelled, s.Now.Engine)
	return Change{Ask: ask, Successors: q}, nil
}

func (q *SuccessorQueue) save(asks *table[Ask]) *journalpb.SavedSuccessors {
	return &journalpb.SavedSuccessors{
		Node: nodeNumber(q.Node), Recalled: q.Recalled,
		Successors: convert(q.Successors, func(s *Successor) *journalpb.SavedSuccessor {
			return &journalpb.SavedSuccessor{Number: int64(s.Number), Ask: asks.place(s.Ask), Attempt: s.Attempt, Index: s.Index, QueuedNs: int64(s.QueuedAt)}
		}),
	}
}

func (s *State) loadSuccessors(saved *journalpb.SavedSuccessors, asks []*Ask) {
	for _, entry := range saved.GetSuccessors() {
		ask := asks[entry.GetAsk()]
		ask.Live++
		successor := &Successor{ask, ids.ContainerNumber(entry.GetNumber()), entry.GetAttempt(), entry.GetIndex(), time.Duration(entry.GetQueuedNs())}
		addSuccessor(s.Nodes[saved.GetNode()], successor).Recalled = saved.GetRecalled()
	}
}
