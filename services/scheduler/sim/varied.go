package sim

import (
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// maxHeld keeps a master below the limit on asks that wait or run.
const maxHeld = 90_000

// askEach asks for tasks that differ, each in an ask of its own, and makes them only then: a day of a
// trace has millions. The cluster grants a lost one again, so it keeps its hosts and its length.
func (m *master) askEach(g *group) {
	for g.due = false; g.ready > 0 && g.waiting < maxItems && g.waiting+g.placed < maxHeld; m.flushIfFull() {
		length, hosts := g.Each(int64(len(g.asks)))
		g.ready, g.waiting, m.asks = g.ready-1, g.waiting+1, append(m.asks, ask{group: g, length: length})
		id := ids.Ask(len(m.asks))
		g.asks = append(g.asks, id)
		*addReused(&m.request.Asks) = weftv1.Ask{
			Id: int64(id), Count: 1, Resources: g.Ask.GetResources(), Hosts: hosts, Replace: true, Launch: launch,
		}
	}
}

func (p *process) length() time.Duration {
	a := &p.master.asks[p.ask-1]
	if a.lengths != nil {
		if p.queued != nil {
			return a.lengths[p.queued.index]
		}
		// One that has ended in the step that started it needs no length.
		if app := p.master.view(); app != nil && app.Containers.Get(p.id.Number) != nil {
			return a.lengths[app.Containers.Get(p.id.Number).Index]
		}
	}
	return a.length
}

// beginLast lets the last tasks come, if all the others have finished.
func (m *master) beginLast() {
	if last := m.last; len(last) == m.unended {
		m.last = nil
		for _, g := range last {
			g.begin()
		}
	}
}
