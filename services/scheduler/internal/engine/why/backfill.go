package why

import (
	"fmt"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
)

// backfillBound returns the holder with the latest reserved start among those that keep room idle in a partition, or nil.
func (e *Explainer) backfillBound(p *index.Partition) (latest *state.Ask) {
	idle := func(r *state.Reservation) bool {
		free := r.Node.Free()
		return min(free[state.Memory], free[state.VCores]) > 0
	}
	for _, h := range e.Reservations.Holders {
		if ask := h.Ask; ask.StartBy > e.State.Now.Engine && e.PartitionOf(ask) == p && (latest == nil || ask.StartBy > latest.StartBy) && slices.ContainsFunc(ask.Reservations, idle) {
			latest = ask
		}
	}
	return latest
}

// explainBackfill adds to a lack of room that the ask is too long for what a holder keeps idle, if it is.
func explainBackfill(x explanation, ask, holder *state.Ask, now time.Duration) explanation {
	left := holder.StartBy - now
	if ask.TimeLimit == 0 || ask.TimeLimit > left {
		x.reason += fmt.Sprintf("; idle room is held for %s, which starts within %s, and only work that ends by then may use it", holder.App.ID, left.Round(time.Second))
		x.remedy = "give it a shorter timeout, or " + x.remedy
	}
	return x
}
