package batchmaster

import (
	"iter"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// View is what the cluster holds for a master.
type View struct {
	Checkpoint []byte
	Updates    iter.Seq[Update] // those after the checkpoint
	Asked      func(ids.Ask) bool
	Phase      func(ids.Container) state.Phase
	Dropped    int // how many killed tasks the cluster has ever taken out of its asks

	// Upstream has each batch for whose tasks this one's wait, lineages included. No verdict depends on it.
	Upstream []Progress
}

// UpdateKind says which fields of an [Update] are set.
type UpdateKind int

// The kinds.
const (
	Ignored UpdateKind = iota
	Granted
	Completed
	Unplaceable
	NodeLeaving // it is gone, or is drained with a timeout
	NodeStaying
)

// Update is what a batch's master needs of one. It is a plain value, since each is read many times.
type Update struct {
	Kind      UpdateKind
	Container ids.Container
	Ask       ids.Ask
	Index     int
	Node      ids.Node
	Exit      status.Exit
	Replaced  bool
	Awaited   bool   // it is the first of a gang, and its node has yet to choose the rendezvous
	Text      string // a container's diagnostics, or why an ask is unplaceable
}

// NodeUpdate returns the update for a node that has changed.
func NodeUpdate(node ids.Node, now status.Node, hasDeadline bool) Update {
	if now == status.NodeLost || now == status.NodeShutdown || hasDeadline {
		return Update{Kind: NodeLeaving, Node: node}
	}
	return Update{Kind: NodeStaying, Node: node}
}

// NewView returns the view of a batch that has yet to be submitted.
func NewView() View {
	return View{Updates: func(func(Update) bool) {}, Asked: func(ids.Ask) bool { return false }}
}

// ViewOf returns the view of a hosted master. It is good only until the state changes.
func ViewOf(app *state.App) View {
	return View{
		Checkpoint: app.Updates.Checkpoint,
		Asked:      app.Seen.Has,
		Dropped:    int(app.Kills.Dropped),
		Updates: func(yield func(Update) bool) {
			for _, u := range app.Updates.Uncommitted {
				if !yield(updateOf(u)) {
					return
				}
			}
		},
		Phase: func(id ids.Container) state.Phase {
			if c := app.Containers.Get(id.Number); c != nil {
				return c.Phase
			}
			return state.PhaseEnded
		},
	}
}

func updateOf(u state.Update) Update {
	if c := u.Granted; c != nil {
		awaited := c.Index == 0 && c.Ask.HasRendezvous() && c.Ask.Rendezvous == nil && c.Node.GivesPorts()
		return Update{Kind: Granted, Container: c.ID(), Ask: c.Ask.ID, Index: int(c.Index), Node: c.Node.Name, Awaited: awaited}
	}
	if c := u.Completed; c != nil {
		return Update{Kind: Completed, Ask: c.Ask.ID, Index: int(c.Index), Node: c.Node.Name, Exit: c.Exit, Replaced: c.Taken, Text: c.Diagnostics}
	}
	switch rare := u.Rare.GetKind().(type) {
	case *weftv1.Update_Unplaceable:
		return Update{Kind: Unplaceable, Text: rare.Unplaceable.GetReason()}
	case *weftv1.Update_NodeChanged:
		n := rare.NodeChanged
		return NodeUpdate(ids.Node(n.GetNode()), status.Node(n.GetState().String()), n.GraceMs != nil)
	}
	return Update{}
}
