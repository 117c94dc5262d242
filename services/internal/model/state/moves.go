package state

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// maxMoves is how many moves an application remembers. History counts a container that outlives more for the
// queue of its grant, up to the oldest move that is left.
const maxMoves = 8

// Moves are the moves that an application made with containers, oldest first. History needs them to count each
// container for the queue that it was in at each time. The slice is replaced and never changed, so it may be shared.
type Moves []*journalpb.SavedMove

// Of returns the moves that came after a container's grant.
func (m Moves) Of(container ids.ContainerNumber) (later []*weftv1.QueueMove) {
	for _, move := range m {
		if int64(container) <= move.GetLastContainer() {
			later = append(later, &weftv1.QueueMove{Queue: move.GetQueue(), MovedAt: timestamppb.New(time.UnixMilli(move.GetMovedMs()))})
		}
	}
	return later
}

// noteMove follows a change of the application's queue.
func (a *App) noteMove(at time.Time) {
	if a.Containers.Len() == 0 {
		a.Moves = nil
		return
	}
	kept := a.Moves[max(len(a.Moves)+1-maxMoves, 0):]
	a.Moves = slices.Concat(kept, Moves{{Queue: a.Queue.Path, MovedMs: at.UnixMilli(), LastContainer: int64(a.LastContainer)}})
}
