package sim

import (
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/report"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	maxDrawnApps       = 100
	maxDrawnContainers = 256 // of each
)

// course records a simulation for drawing.
type course struct {
	capacity curve
	queues   map[string]*curve
	changed  map[string]bool // queues whose use may have changed since they were last measured
	samples  map[*master]*sample
}

// sample keeps every stride-th container of an application, and doubles the stride when it is full.
type sample struct {
	seen, stride int
	numbers      []ids.ContainerNumber
	containers   map[ids.ContainerNumber]*report.Container
}

func newCourse(masters []*master) *course {
	c := &course{queues: map[string]*curve{}, changed: map[string]bool{}, samples: map[*master]*sample{}}
	drawn := min(len(masters), maxDrawnApps)
	for i := range drawn {
		c.samples[masters[i*len(masters)/drawn]] = &sample{stride: 1, containers: map[ids.ContainerNumber]*report.Container{}}
	}
	return c
}

// deliver gets an event before the simulation itself does, so a moved application still has its old queue.
func (c *course) deliver(s *sim, event *journalpb.Event) {
	switch kind := event.GetKind().(type) {
	case *journalpb.Event_ContainerGranted:
		e := kind.ContainerGranted
		m := s.master(e.GetApp())
		c.changed[m.report.Queue] = true
		if sample := c.samples[m]; sample != nil {
			node := s.cluster.view().Nodes[e.GetNode()].Name
			sample.add(ids.ContainerNumber(e.GetContainer()), report.Container{From: seconds(s.now), Node: string(node), Master: e.GetAsk() < 0})
		}
	case *journalpb.Event_ContainerEnded:
		e := kind.ContainerEnded
		m := s.master(e.GetApp())
		c.changed[m.report.Queue] = true
		if sample := c.samples[m]; sample != nil {
			if kept := sample.containers[ids.ContainerNumber(e.GetContainer())]; kept != nil {
				kept.To, kept.Exit = new(seconds(s.now)), new(status.Exit(e.GetExitStatus()))
			}
		}
	case *journalpb.Event_ContainerResized:
		c.changed[s.master(kind.ContainerResized.GetApp()).report.Queue] = true
	case *journalpb.Event_AppChanged:
		c.changed[s.master(kind.AppChanged.GetApp()).report.Queue] = true
		c.changed[kind.AppChanged.GetQueue()] = true
	}
}

func (s *sample) add(number ids.ContainerNumber, container report.Container) {
	if s.seen%s.stride == 0 && len(s.numbers) == maxDrawnContainers {
		for i := range maxDrawnContainers / 2 {
			delete(s.containers, s.numbers[2*i+1])
			s.numbers[i] = s.numbers[2*i]
		}
		s.numbers, s.stride = s.numbers[:maxDrawnContainers/2], 2*s.stride
	}
	if s.seen%s.stride == 0 {
		s.numbers, s.containers[number] = append(s.numbers, number), &container
	}
	s.seen++
}

func (c *course) measure(view *state.State, now time.Duration) {
	c.capacity.set(now, view.Capacity)
	for path := range c.changed {
		var used state.Vector
		if queue := view.Queue(path); queue != nil { // a removed one goes with its last application
			for _, p := range view.Partitions {
				used = used.Plus(queue.Usage(p).Used)
			}
		}
		if c.queues[path] == nil {
			c.queues[path] = new(curve)
		}
		c.queues[path].set(now, used)
	}
	clear(c.changed)
}

// report takes the applications as they were reported, in the order of their masters.
func (c *course) report(masters []*master, apps []report.App, now time.Duration) *report.Course {
	c.capacity.advance(now)
	r := &report.Course{Step: seconds(c.capacity.step), Capacity: c.capacity.means(), Queues: largest(c.queues, now), Apps: []report.AppHistory{}}
	for i, m := range masters {
		if sample := c.samples[m]; sample != nil {
			app := report.AppHistory{App: apps[i], Containers: make([]report.Container, len(sample.numbers))}
			for j, number := range sample.numbers {
				app.Containers[j] = *sample.containers[number]
			}
			r.Apps = append(r.Apps, app)
		}
	}
	return r
}
