package placement

import (
	"cmp"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// NextOpportunistic decides for one opportunistic container: in spare room if there is any, or else in the shortest queue.
func (pl *Placer) NextOpportunistic() Decision {
	for _, p := range pl.Partitions {
		if !p.Opportunistic.Waiting() {
			continue
		}
		for i := range p.Spare {
			if d := pl.opportunisticIn(p, &p.Spare[i]); d.Action == Grant {
				return d
			}
		}
	}
	return Decision{}
}

func (pl *Placer) opportunisticIn(p *index.Partition, room *fit.Index) Decision {
	if room.Full() {
		return Decision{}
	}
	most := room.Most()
	var node *state.Node
	first := p.Opportunistic.First(&demand.Bounds{All: most, Missed: most}, func(class *demand.Class) bool {
		ask := class.Head()
		if rules.MaxBelow(p.Leaf(ask), ask.Size) != nil {
			return false
		}
		pl.invalidate(ask, &class.Cache)
		slot, ok := room.Find(class.In(room), pl.query(p, ask))
		if ok {
			node = p.Nodes[slot]
		}
		return ok
	})
	if first == nil {
		return Decision{}
	}
	return grant(first.Head(), cmp.Or(pl.firstHostWithRoom(p, room, first.Head()), node))
}
