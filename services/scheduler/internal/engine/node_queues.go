package engine

import (
	"cmp"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/status"
)

// An opportunistic container is granted to a node at once, waits there for spare room, and is ended when
// a guaranteed one needs that. The engine keeps each node's queue, so node managers need no policy.

// nodeQueues is the nodes that have queued or opportunistic containers, and have changed since they were looked at.
type nodeQueues struct {
	dirty   []*state.Node
	isDirty map[*state.Node]bool
}

func (q *nodeQueues) sync(node *state.Node) {
	if (node.Queued > 0 || !node.InSpare.IsZero()) && !q.isDirty[node] {
		q.isDirty[node], q.dirty = true, append(q.dirty, node)
	}
}

// mustQueue reports whether a container that is launched must first go through its node's queue.
func mustQueue(node *state.Node, opportunistic bool) bool {
	return opportunistic || !node.InSpare.IsZero()
}

// runNodeQueues evicts or starts one container on the first dirty node, or finds that that needs neither.
func (e *Engine) runNodeQueues() bool {
	q := &e.nodeQueues
	if len(q.dirty) == 0 {
		return false
	}
	switch evict, start := nextOnNode(q.dirty[0]); {
	case evict != nil:
		e.stopContainer(evict, ending{exit: status.ExitEvicted, why: "a guaranteed container needed its room", taken: true})
	case start != nil:
		e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerStarted{ContainerStarted: &journalpb.ContainerStarted{
			App: start.App().ID.Number, Container: int64(start.Number),
		}}})
	default:
		delete(q.isDirty, q.dirty[0])
		q.dirty = q.dirty[1:]
	}
	return true
}

// nextOnNode returns the container that a node must evict, or else the one that it may start, or neither.
func nextOnNode(node *state.Node) (evict, start *state.Container) {
	if !node.Running() {
		return nil, nil
	}
	var stopping state.Vector
	var first *state.Container
	for _, c := range node.Containers {
		if c.Opportunistic && c.Phase == state.PhaseStopping {
			stopping = stopping.Plus(c.Size())
		}
		if c.Phase == state.PhaseQueued && (first == nil || startsBefore(c, first)) {
			first = c
		}
	}
	busy := node.Used.Plus(node.InSpare)
	if newest := newestInSpare(node, busy.Minus(stopping).Beyond(node.Capacity)); newest != nil {
		return newest, nil
	}
	switch {
	case first == nil:
		return nil, nil
	case first.Opportunistic && rules.Exceeds(busy, first.Size(), node.Capacity):
		return nil, nil
	case !first.Opportunistic && stopping.Overlaps(busy.Beyond(node.Capacity)): // the evicted still hold their memory
		return nil, nil
	}
	return nil, first
}

// startsBefore puts guaranteed containers first, and then the oldest.
func startsBefore(a, b *state.Container) bool {
	if a.Opportunistic != b.Opportunistic {
		return b.Opportunistic
	}
	return older(a, b)
}

// newestInSpare returns the newest running opportunistic container that has some of excess.
func newestInSpare(node *state.Node, excess state.Vector) (newest *state.Container) {
	for _, c := range node.Containers {
		if c.Opportunistic && c.Phase == state.PhaseStarted && c.Size().Overlaps(excess) && (newest == nil || older(newest, c)) {
			newest = c
		}
	}
	return newest
}

func older(a, b *state.Container) bool {
	return cmp.Or(cmp.Compare(a.GrantedAt, b.GrantedAt), cmp.Compare(a.App().Arrival, b.App().Arrival), cmp.Compare(a.Number, b.Number)) < 0
}
