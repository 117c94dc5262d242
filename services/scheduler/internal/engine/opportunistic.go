package engine

import (
	"cmp"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/status"
)

// An opportunistic container is granted to a node at once, waits there for spare room, and is ended when
// a guaranteed one needs that. The engine keeps each node's queue, so node managers need no policy.

// nodeQueue is how many opportunistic containers may wait at one node.
const nodeQueue = 2

// placeOpportunistic grants one container: in spare room if there is any, or else in the shortest queue.
func (e *Engine) placeOpportunistic() bool {
	for _, p := range e.pools {
		if !p.opportunistic.Waiting() {
			continue
		}
		for i := range p.spare {
			if e.placeSpare(p, &p.spare[i]) {
				return true
			}
		}
	}
	return false
}

func (e *Engine) placeSpare(p *pool, index *fit.Index) bool {
	if index.Full() {
		return false
	}
	most := index.Most()
	var node *state.Node
	line := p.opportunistic.First(&demand.Bounds{All: most, Asleep: most}, func(line *demand.Line) bool {
		ask := line.Head()
		if tooSmall(p.tree.Of(ask.App.Queue), ask.Size) != nil {
			return false
		}
		e.freshen(ask, &line.Memo)
		slot, ok := index.Find(line.In(index), e.query(p, ask))
		if ok {
			node = p.nodes[slot]
		}
		return ok
	})
	if line == nil {
		return false
	}
	for host := range e.hostsWithRoom(p, index, line.Head()) {
		node = host
		break
	}
	e.grantOn(line.Head(), node)
	return true
}

// mustQueue reports whether a container that is launched must first go through [Engine.settle].
func mustQueue(node *state.Node, opportunistic bool) bool {
	return opportunistic || !node.InSpare.IsZero()
}

// settleStep deals with one container on a node that has opportunistic or queued ones.
func (e *Engine) settleStep() bool {
	if len(e.unsettled) == 0 {
		return false
	}
	if node := e.unsettled[0]; !node.Running() || !e.settle(node) {
		e.seats[node.Number].unsettled, e.unsettled = false, e.unsettled[1:]
	}
	return true
}

// settle evicts or starts one container, and reports whether there was one.
func (e *Engine) settle(node *state.Node) bool {
	var stopping state.Vector
	var next *state.Container // guaranteed ones first, and then the oldest
	for _, c := range node.Containers {
		if c.Opportunistic && c.Phase == state.PhaseStopping {
			stopping = stopping.Plus(c.Size())
		}
		if c.Phase == state.PhaseQueued && (next == nil || next.Opportunistic && !c.Opportunistic || next.Opportunistic == c.Opportunistic && older(c, next)) {
			next = c
		}
	}
	busy := node.Used.Plus(node.InSpare)
	if newest := newestInSpare(node, busy.Minus(stopping).Beyond(node.Capacity)); newest != nil {
		e.stop(newest, ending{exit: status.ExitEvicted, why: "a guaranteed container needed its room", taken: true})
		return true
	}
	switch {
	case next == nil:
		return false
	case next.Opportunistic && rules.Passes(busy, next.Size(), node.Capacity):
		return false
	case !next.Opportunistic && stopping.Overlaps(busy.Beyond(node.Capacity)): // the evicted still hold their memory
		return false
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerStarted{ContainerStarted: &journalpb.ContainerStarted{
		App: next.App().ID.Number, Container: int64(next.Number),
	}}})
	return true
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
