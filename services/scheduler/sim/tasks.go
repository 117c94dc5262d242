package sim

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

var launch = scenario.Launch()

// group is what a master knows of some tasks. Each task that has not finished is in one of the four counts.
type group struct {
	*scenario.Tasks
	master *master

	coming  int64 // their time has not come
	ready   int64 // they are to be asked for
	waiting int64 // they have been asked for
	placed  int64 // they have a container

	unasked               []time.Duration // with Durations, those of the tasks that are coming or ready
	asks                  []ids.Ask
	due, cancelled, ended bool
}

// ask is what a master remembers of one that it has sent.
type ask struct {
	group   *group
	length  time.Duration   // of each of its tasks
	lengths []time.Duration // in place of that, by index, if they differ
}

// begin starts the clocks of an application's tasks.
func (m *master) begin() {
	m.groups, m.unended = make([]*group, len(m.app.Tasks)), len(m.app.Tasks)
	if m.app.Blacklist != nil {
		m.setBlacklist(m.app.Blacklist)
	}
	for i := range m.app.Tasks {
		g := &group{Tasks: &m.app.Tasks[i], master: m, coming: m.app.Tasks[i].Count, unasked: slices.Clip(m.app.Tasks[i].Durations)}
		m.groups[i] = g
		if g.Last {
			m.last = append(m.last, g)
		} else {
			g.begin()
		}
	}
	m.beginLast()
}

func (g *group) begin() {
	if s := g.master.sim; g.At == 0 || g.Count == 0 {
		g.come()
	} else {
		s.agenda.add(s.now+g.At, work, g.come)
	}
}

// come makes tasks ready: all of them or, if they are staggered, the next.
func (g *group) come() {
	m, n := g.master, g.coming
	if m.verdict != "" || g.cancelled {
		return
	}
	if g.Every > 0 && n > 1 {
		n = 1
		m.sim.agenda.add(m.sim.now+g.Every, work, g.come)
	}
	g.coming, g.ready = g.coming-n, g.ready+n
	m.sim.progress(g)
	g.changed()
	m.wake()
}

func (g *group) changed() {
	m := g.master
	if g.ready > 0 && !g.due {
		g.due, m.due = true, append(m.due, g)
	}
	if !g.ended && g.coming == 0 && g.ready == 0 && g.waiting == 0 && g.placed == 0 {
		g.ended = true
		m.unended--
		m.beginLast()
	}
}

// goesOn reports whether the group is one that nothing but an event could end.
func (g *group) goesOn() bool {
	return g.Count == scenario.Endless && !g.cancelled && g.master.verdict == "" && !g.master.mortal
}

// ask asks for the tasks that are ready. While plenty wait already it saves them up, since asks are limited.
func (m *master) ask(g *group) {
	if g.Each != nil {
		m.askEach(g)
		return
	}
	plenty := int64(scenario.MaxAsk) // more than one step can grant
	if g.Every > 0 {
		plenty = maxItems // each came as an ask of its own
	}
	for g.due = false; g.ready > 0 && g.waiting < plenty; m.flushIfFull() {
		n := min(g.ready, scenario.MaxAsk)
		g.ready, g.waiting, m.asks = g.ready-n, g.waiting+n, append(m.asks, ask{group: g, length: g.Duration})
		sent := proto.CloneOf(g.Ask)
		sent.Id, sent.Count = int64(len(m.asks)), int32(n)
		if g.LaunchAfter == 0 {
			sent.Launch = launch
		}
		if g.Durations != nil {
			m.asks[len(m.asks)-1].lengths, g.unasked = g.unasked[:n], g.unasked[n:]
		}
		g.asks, m.request.Asks = append(g.asks, ids.Ask(sent.GetId())), append(m.request.Asks, sent)
	}
}

func (m *master) granted(c *state.Container) {
	g, number := m.asks[c.Ask.ID-1].group, c.Number
	if g.cancelled && c.Successor { // it was granted before the cancel
		g.waiting++
	}
	if g.waiting == 0 {
		if m.surplus == nil {
			m.surplus = map[ids.ContainerNumber]bool{}
		}
		m.surplus[number] = true
		m.sim.surplus++
		m.release(number)
		return
	}
	g.waiting, g.placed = g.waiting-1, g.placed+1
	g.changed()
	if g.LaunchAfter > 0 {
		m.sim.agenda.add(m.sim.now+g.LaunchAfter, work, func() {
			m.later(func() {
				m.request.Launches = append(m.request.Launches, &journalpb.LaunchContainer{Container: int64(number), Launch: launch})
			})
		})
	}
}

func (m *master) completed(c *state.Container) {
	if m.surplus[c.Number] {
		delete(m.surplus, c.Number)
		return
	}
	g := m.asks[c.Ask.ID-1].group
	g.placed--
	switch {
	case c.Exit == status.ExitSuccess || c.Exit == status.ExitTimeout || g.cancelled:
	case c.Taken: // the ask opted in, so the cluster grants it again
		g.waiting++
	default:
		g.ready++
		if g.Durations != nil {
			g.unasked = append(g.unasked, m.asks[c.Ask.ID-1].lengths[c.Index])
		}
	}
	g.changed()
}

func (m *master) cancel(name string) {
	for _, g := range m.groups {
		if name != "" && g.Name != name {
			continue
		}
		for _, id := range g.asks {
			if m.view().Asks[id] != nil {
				m.request.Cancels = append(m.request.Cancels, int64(id))
				m.flushIfFull()
			}
		}
		g.coming, g.ready, g.waiting, g.asks, g.cancelled = 0, 0, 0, nil, true
		g.changed()
	}
}
