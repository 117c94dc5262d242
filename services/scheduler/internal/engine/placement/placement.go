// Package placement decides which waiting ask gets which node. It returns a [Decision], and the engine carries that out.
//
// Start at [Placer.Next], which serves asks in fair order. Holders of reservations have had their turn in that order,
// and are served before it, by [Placer.OnReservedNodes] and [Placer.OnOtherNodes]. Then
// [Placer.Backfill] lends out the room that they hold, and [Placer.NextOpportunistic] comes last.
package placement

import (
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/plan"
)

// Action is what a decision calls for.
type Action int

// The actions.
const (
	None    Action = iota // no ask can be placed
	Grant                 // give the ask its node, or its members
	Reserve               // hold the node for the ask, which does not fit yet
	Delay                 // nothing: the ask has passed up its turn, to wait for room nearer to its data
)

// Decision is the next thing to do for one ask.
type Decision struct {
	Action  Action
	Ask     *state.Ask
	Node    *state.Node
	Members []*state.Node // for a gang, the node of each member; the first is Node. A reservation may have several too.

	Backfilled bool // the grant goes ahead of an earlier ask, because it ends before that can start

	class *demand.Class // whose turn it is
}

// Nodes returns the members, or else the one node.
func (d Decision) Nodes() []*state.Node {
	if d.Members == nil {
		return []*state.Node{d.Node}
	}
	return d.Members
}

func grant(ask *state.Ask, node *state.Node) Decision {
	return Decision{Action: Grant, Ask: ask, Node: node}
}

// Placer makes the decisions for one index. It changes no state, and of the index only caches and delays.
type Placer struct {
	*index.Index
	pass pass

	plans    map[*state.Ask]*plan.Plan // nil for an ask that has none
	backfill backfillRound
}

// New returns a placer.
func New(x *index.Index) *Placer { return &Placer{Index: x, plans: map[*state.Ask]*plan.Plan{}} }

// A stage takes a proposed grant, and returns it, a better one, or another action, which is final.
type stage func(*Placer, Decision) Decision

// stages refine the grant that [Placer.firstThatFits] proposes.
var stages = [...]stage{
	(*Placer).chooseNode,           // take the node nearest to the ask's data, or delay the ask for a nearer one
	(*Placer).reserveForEarlierAsk, // let it overtake no larger ask that has waited for this node
	(*Placer).preferMatchedAsk,     // between equals, give the node to the ask whose data is there
	(*Placer).preferBackfill,       // under fifo, let backfilling say who goes ahead of a gang
}

// Next decides for the first ask in fair order for which there is room.
func (pl *Placer) Next() Decision {
	pl.matchAsksToHosts()
	d := pl.firstThatFits()
	for _, refine := range stages {
		if d.Action != Grant {
			break
		}
		d = refine(pl, d)
	}
	return d
}

// chooseNode swaps a node that will do for the best one.
func (pl *Placer) chooseNode(d Decision) Decision {
	if g := pl.Locality.Group(d.class); g != nil {
		return pl.nearestOrDelay(g, d)
	}
	return pl.preferredNode(d)
}
