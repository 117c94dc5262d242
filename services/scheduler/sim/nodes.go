package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	trackerTerm = 1
	// maxItems is how many things one request may hold.
	maxItems = 10_000

	exitCrashed    status.Exit = 1
	exitTerminated status.Exit = 143
)

// process is a container as its node knows it.
type process struct {
	master *master
	group  *group // nil for a master
	ask    ids.Ask
	id     ids.Container
	node   state.NodeNumber
	gone   bool
	queued *successor // set if it is, or was, one
}

// exit is the end of a process, which its node has yet to report.
type exit struct {
	*process
	status  status.Exit
	stopped bool

	successor *process // that has started in its room
	returned  bool     // it is a successor that never started
}

func (s *sim) startNodes(nodes []scenario.Node) {
	for _, node := range nodes {
		err := s.registerNode(node)
		if errors.Is(err, apierr.Unavailable) { // its lost containers are still being ended, so it tries again
			for more := true; more && s.err == nil; {
				more = s.schedule()
			}
			err = s.registerNode(node)
		}
		s.refused(node.Line, err)
	}
}

func (s *sim) registerNode(node scenario.Node) error {
	incarnation := uint64(1)
	if known := s.cluster.view().Node(node.Name); known != nil {
		incarnation += known.Incarnation
	}
	return s.send(&journalpb.Command{Kind: &journalpb.Command_RegisterNode{RegisterNode: &journalpb.RegisterNode{
		Node: string(node.Name), Request: node.Request(incarnation),
	}}})
}

func (s *sim) loseNode(name ids.Node) error {
	node := s.cluster.view().Node(name)
	if node == nil || !node.Running() {
		return fmt.Errorf("node %s is not running", name)
	}
	return s.send(&journalpb.Command{Kind: &journalpb.Command_ExpireNode{ExpireNode: &journalpb.ExpireNode{
		Term: trackerTerm, Node: string(name), Session: uint64(node.Session),
	}}})
}

// start runs a process.
func (s *sim) start(p *process) {
	m, g := p.master, p.group
	if g == nil {
		m.process, m.alive = p, true
		m.wake()
		return
	}
	if m.report.Started == nil {
		m.report.Started = new(seconds(s.now))
	}
	if limit := m.timeLimits[p.ask]; limit > 0 && (g.Duration == scenario.Forever || p.length() > limit) {
		s.agenda.add(s.now+limit, work, func() { s.exit(p, status.ExitTimeout, false) })
	} else if g.Duration != scenario.Forever {
		s.agenda.add(s.now+p.length(), work, func() { s.exit(p, status.ExitSuccess, false) })
	}
	for _, r := range g.Resizes {
		s.agenda.add(s.now+r.After, work, func() { m.later(func() { m.resize(p, r) }) })
	}
}

func (s *sim) exit(p *process, how status.Exit, stopped bool) {
	if p.gone {
		return
	}
	e := exit{process: p, status: how, stopped: stopped}
	if !stopped {
		e.successor = s.startSuccessor(p)
	}
	p.gone, s.exits = true, append(s.exits, e)
}

// reportExits sends one report for each node that has some. A node that has been lost sends none.
func (s *sim) reportExits() {
	due := len(s.exits) // those that these cause are for the next call
	exits, report := s.exits[:due], s.outbox.report
	slices.SortStableFunc(exits, func(a, b exit) int { return cmp.Compare(a.node, b.node) })
	for len(exits) > 0 {
		node := s.cluster.view().Nodes[exits[0].node]
		report.Node = string(node.Name)
		request := report.GetRequest()
		*request = weftv1.ReportRequest{Session: uint64(node.Session), TakesSuccessors: true, Exits: request.GetExits()[:0]}
		for ; len(exits) > 0 && exits[0].node == node.Number; exits = exits[1:] {
			exits[0].addTo(request)
		}
		if node.Running() {
			s.must(s.outbox.reportCommand)
		}
	}
	s.exits = slices.Delete(s.exits, 0, due)
}

func (e exit) addTo(request *weftv1.ReportRequest) {
	if e.returned {
		request.Returned = append(request.Returned, e.id.String())
		return
	}
	report := addReused(&request.Exits)
	*report = weftv1.ContainerExit{ContainerId: e.id.String(), ExitStatus: int32(e.status), Stopped: e.stopped}
	if e.successor != nil {
		report.SuccessorId = e.successor.id.String()
	}
}
