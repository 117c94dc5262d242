package sim

import (
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

// successor is what a node is told of a container that the cluster does not have yet.
type successor struct {
	group state.SuccessorGroup
	index int32
}

// queueSuccessor gives a node a successor.
func (s *sim) queueSuccessor(e *journalpb.SuccessorQueued) {
	m, view := s.master(e.GetApp()), s.cluster.view()
	node, id := view.Nodes[e.GetNode()], m.containerID(e.GetContainer())
	p := &process{master: m, node: node.Number, id: id, group: m.asks[e.GetAsk()-1].group, ask: ids.Ask(e.GetAsk())}
	m.processes[id.Number] = p
	if queued := view.Successor(node, id); queued != nil { // else its node was lost in the same step
		p.queued = &successor{queued.Ask.SuccessorGroup(), queued.Index}
		if m.successors == nil {
			m.successors = map[state.NodeNumber][]*process{}
		}
		m.successors[p.node] = append(m.successors[p.node], p)
	}
}

// recallSuccessors has a node return those that it has not started.
func (s *sim) recallSuccessors(e *journalpb.SuccessorsRecalled) {
	m, node := s.master(e.GetApp()), state.NodeNumber(e.GetNode())
	for _, p := range m.successors[node] {
		p.gone, s.exits = true, append(s.exits, exit{process: p, returned: true})
	}
	delete(m.successors, node)
}

// dropSuccessor forgets one that will never be a container. If its node is lost, it may have started there.
func (s *sim) dropSuccessor(e *journalpb.SuccessorReturned) {
	p := s.process(e)
	m := p.master
	p.gone = true
	delete(m.processes, p.id.Number)
	if queue := m.successors[p.node]; queue != nil {
		m.successors[p.node] = slices.DeleteFunc(queue, func(other *process) bool { return other == p })
	}
}

// startSuccessor starts the one that follows a process that has ended by itself, and returns it, or nil.
func (s *sim) startSuccessor(after *process) *process {
	m := after.master
	queue := m.successors[after.node]
	if len(queue) == 0 {
		return nil
	}
	var group state.SuccessorGroup
	if c := m.view().Containers.Get(after.id.Number); c != nil && c.Version == 0 {
		group = c.Ask.SuccessorGroup()
	} else if c == nil && after.queued != nil { // the cluster has yet to hear that it started
		group = after.queued.group
	}
	next := queue[0]
	if group != next.queued.group {
		return nil
	}
	m.successors[after.node] = queue[1:]
	s.start(next)
	return next
}
