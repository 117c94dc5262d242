package engine

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/placement"
	"github.com/weftrm/weft/services/scheduler/internal/engine/preempt"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// A successor is granted ahead of need, and waits on a node, which starts it the moment that a container like it ends.
// That saves short tasks the two synced rounds for which their room would idle. Its life:
//
//	queued --recall--> recalled --its node returns it, or is gone--> its index is open again
//	   |                  |
//	   +------------------+--the exit of another names it--> a container, in the room of that one
//
// A node gets some when it reports that short tasks have succeeded ([Engine.queueSuccessors]). They are recalled as
// soon as placement would do something else with the room ([Engine.reviewSuccessors]). A recall cannot take back one that
// has started, so whoever wants the room waits for a running task, and never for the queue behind it.
const (
	shortTask     = 500 * time.Millisecond // after a longer one, the rounds cost too little to matter
	successorLead = 100 * time.Millisecond // how much work a node is given ahead
	successorLife = 2 * time.Second        // one that waits longer is behind long tasks after all, and is recalled

	maxQueueSuccessors = 256
	maxQueueBytes      = 2 << 20 // of their launches
	maxNodeSuccessors  = 1024
)

// successorWork is what Schedule has to do about successors.
type successorWork struct {
	apps     []*state.App // that have any, by number
	reviewed bool         // since anything last changed
	refills  []refill
}

// refill is what one report has told of an application's tasks on a node.
type refill struct {
	app   *state.App
	node  *state.Node
	group state.SuccessorGroup
	tasks int
	took  time.Duration // together
}

func (e *Engine) syncSuccessors(q *state.SuccessorQueue) {
	w := &e.successors
	i, listed := slices.BinarySearchFunc(w.apps, q.App, func(a, b *state.App) int { return cmp.Compare(a.Number(), b.Number()) })
	if has := len(q.App.SuccessorQueues) > 0; has && !listed {
		w.apps = slices.Insert(w.apps, i, q.App)
	} else if listed && !has {
		w.apps = slices.Delete(w.apps, i, i+1)
	}
	if q.Recalled || len(q.Successors) == 0 {
		e.timers.Clear(successorTimer{q})
	} else {
		e.timers.Set(successorTimer{q}, q.Successors[0].QueuedAt+successorLife)
	}
}

// noteSuccess adds a container that is ending to the refills of its report, which start at first.
func (e *Engine) noteSuccess(c *state.Container, first int) {
	w, group := &e.successors, c.Ask.SuccessorGroup()
	if group == 0 || e.state.Full {
		return
	}
	i := slices.IndexFunc(w.refills[first:], func(r refill) bool { return r.app == c.App() && r.group == group })
	if i < 0 {
		i, w.refills = len(w.refills)-first, append(w.refills, refill{app: c.App(), node: c.Node, group: group})
	}
	w.refills[first+i].tasks++
	w.refills[first+i].took += e.state.Now.Engine - c.GrantedAt
}

// queueSuccessors fills the queue of one refill.
func (e *Engine) queueSuccessors() bool {
	w := &e.successors
	if len(w.refills) == 0 {
		return false
	}
	r := w.refills[0]
	w.refills = slices.Delete(w.refills, 0, 1)
	for wanted := successorsWanted(r); wanted > 0; {
		ask := e.nextToSucceed(r)
		if ask == nil || !e.placer.SuccessionOf(ask).Allows(r.node) {
			break
		}
		launchBytes := proto.Size(ask.Launch)
		for ; wanted > 0 && ask.Pending() > 0; wanted-- {
			if (queueLength(r.app.SuccessorsOn(r.node))+1)*(launchBytes+instanceBytes(ask)) > maxQueueBytes {
				return true
			}
			e.emit(&journalpb.Event{Kind: &journalpb.Event_SuccessorQueued{SuccessorQueued: &journalpb.SuccessorQueued{
				App: r.app.ID.Number, Container: int64(e.nextNumber(r.app)), Ask: int64(ask.ID), Node: int32(r.node.Number),
			}}})
		}
	}
	return true
}

func instanceBytes(ask *state.Ask) int {
	if len(ask.Instances) == 0 {
		return 0
	}
	return proto.Size(ask.Instances[ask.NextIndex()])
}

func queueLength(q *state.SuccessorQueue) int {
	if q == nil {
		return 0
	}
	return len(q.Successors)
}

// successorsWanted returns how many more a node should have.
func successorsWanted(r refill) int {
	q, mean := r.app.SuccessorsOn(r.node), max(r.took/time.Duration(r.tasks), time.Microsecond)
	if mean > shortTask || q != nil && (q.Recalled || q.Newest().Ask.SuccessorGroup() != r.group) {
		return 0
	}
	slots, onNode := 0, 0
	for _, c := range r.node.Containers {
		if c.App() == r.app && c.Phase == state.PhaseStarted && !c.Doomed && c.Version == 0 && c.Ask.SuccessorGroup() == r.group {
			slots++
		}
	}
	if slots == 0 {
		return 0
	}
	for _, other := range r.node.SuccessorQueues {
		onNode += len(other.Successors)
	}
	// A node gets its part of what waits, and a task for each running one is left for room that frees elsewhere.
	running := int64(r.app.Running)
	part := int(min((r.app.Pending-running)*int64(slots)/running, maxQueueSuccessors))
	lead := int((successorLead + mean - 1) / mean)
	return min(min(part, slots*lead)-queueLength(q), maxNodeSuccessors-onNode)
}

// nextToSucceed returns the application's first ask of the group, or nil.
//
// An index that has been granted before is left to placement. If its task brings nodes down, that is then counted against it.
func (e *Engine) nextToSucceed(r refill) (first *state.Ask) {
	for ask := range e.index.Pending.Heads(r.app) {
		if ask.SuccessorGroup() == r.group && (first == nil || ask.Compare(first) < 0) {
			first = ask
		}
	}
	if first == nil || len(first.Lost) > 0 {
		return nil
	}
	return first
}

// reviewSuccessors recalls the queues that may no longer have the room that they wait for.
func (e *Engine) reviewSuccessors() (recalled bool) {
	w := &e.successors
	if w.reviewed || len(w.apps) == 0 {
		return false
	}
	e.index.Refresh()
	decided := map[*state.Ask]placement.Succession{}
	allowed := func(ask *state.Ask, node *state.Node) bool {
		if _, ok := decided[ask]; !ok {
			decided[ask] = e.placer.SuccessionOf(ask)
		}
		return decided[ask].Allows(node)
	}
	for _, app := range w.apps {
		for _, q := range app.SuccessorQueues {
			var last *state.Ask
			for i := 0; i < len(q.Successors) && !q.Recalled; i++ {
				if ask := q.Successors[i].Ask; ask != last && !allowed(ask, q.Node) {
					e.recall(q)
					recalled = true
				}
				last = q.Successors[i].Ask
			}
		}
	}
	w.reviewed = true
	return recalled
}

func (e *Engine) recall(q *state.SuccessorQueue) {
	if q != nil && !q.Recalled {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_SuccessorsRecalled{SuccessorsRecalled: &journalpb.SuccessorsRecalled{
			App: q.App.ID.Number, Node: int32(q.Node.Number),
		}}})
	}
}

// returnSuccessor opens the index of a successor that will never start.
func (e *Engine) returnSuccessor(s *state.Successor, node *state.Node) {
	ask, app := s.Ask, s.Ask.App
	e.emit(&journalpb.Event{Kind: &journalpb.Event_SuccessorReturned{SuccessorReturned: &journalpb.SuccessorReturned{
		App: app.ID.Number, Container: int64(s.Number), Node: int32(node.Number),
	}}})
	e.dropKilled(ask, killedEarlier, false)
	e.endAppIfDone(app)
}

// namedSuccessor returns the successor that a container's exit names, or nil if there is none that may follow it.
func namedSuccessor(s *state.State, c *state.Container, report *weftv1.ContainerExit) *state.Successor {
	if report.GetSuccessorId() == "" {
		return nil
	}
	id, _ := ids.ParseContainer(report.GetSuccessorId())
	next := s.Successor(c.Node, id)
	if next == nil || next.Ask.App != c.App() || next.Ask.Size != c.Ask.Size || next.Ask.SuccessorGroup() != c.Ask.SuccessorGroup() {
		return nil
	}
	return next
}

// startSuccessor makes a container of one that its node has started. Before is its predecessor, as that was before its
// end. What had been decided about that room, and had not reached the node in time, holds for the successor.
func (e *Engine) startSuccessor(s *state.Successor, before *state.Container) {
	node := before.Node
	c := e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerGranted{ContainerGranted: &journalpb.ContainerGranted{
		App: s.Ask.App.ID.Number, Container: int64(s.Number), Ask: int64(s.Ask.ID), Node: int32(node.Number),
		Locality: e.state.LocalityOn(s.Ask, node), Successor: true,
	}}}).Container
	end, unwanted := leftOver(c)
	switch {
	case unwanted:
		e.stopContainer(c, end)
	case c.Ask.Killed(c.Index):
		e.stopContainer(c, ending{exit: status.ExitKilled, why: killedEarlier})
	case before.Version > 0 && e.overcommitted(c):
		e.stopContainer(c, ending{exit: status.ExitAborted, why: "it was started in the room of " + before.ID().String() + ", which a resize had given back", taken: true})
	case before.Doomed && preempt.MayTake(e.state, c):
		e.doom(c, before.Diagnostics)
	case before.Phase == state.PhaseStopping && before.Taken && before.Exit == status.ExitAborted: // as by a drain
		e.stopContainer(c, orderedEnding(before))
	}
}

func (e *Engine) overcommitted(c *state.Container) bool {
	e.index.Refresh()
	return c.Size().Overlaps(c.Node.Used.Beyond(c.Node.Capacity)) || rules.OverLimit(e.index.Partitions[c.Partition.Number].Leaf(c.Ask), c.Ask)
}
