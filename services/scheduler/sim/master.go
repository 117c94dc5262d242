package sim

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/report"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// master is the masters of one application. What one knew, the next knows too, as if from a checkpoint.
type master struct {
	sim *sim
	app *scenario.App
	id  ids.App // zero until it has been accepted

	report    report.App
	verdict   status.App
	processes map[ids.ContainerNumber]*process
	process   *process // its own, if it runs in the cluster

	successors map[state.NodeNumber][]*process // that wait on each node
	timeLimits map[ids.Ask]time.Duration       // of the asks that have one

	alive, registered, woken bool
	mortal                   bool // the application has a lifetime

	groups  []*group // nil until a master has registered
	unended int      // groups that have tasks left
	due     []*group // groups that may have tasks to ask for
	asks    []ask    // by id, from 1
	plans   []func() // what is to be done as soon as a master runs
	surplus map[ids.ContainerNumber]bool
	serial  uint64 // of the last blacklist

	last []*group // groups that wait for all the others

	lingers, lingered bool

	request *journalpb.Allocate // the one in the outbox, which is empty between turns
	refusal error
}

func newMaster(s *sim, app *scenario.App) *master {
	return &master{
		sim: s, app: app, request: s.outbox.allocate,
		report: report.App{Name: app.Name, Queue: app.Request.GetQueue(), State: report.NotSubmitted, Submitted: seconds(app.At)},
	}
}

// view returns the application as the cluster has it, or nil if it does not.
func (m *master) view() *state.App {
	return m.sim.cluster.view().Apps.Get(state.AppNumber(m.id.Number))
}

// containerID returns the id of a container that is granted now.
func (m *master) containerID(number int64) ids.Container {
	return ids.Container{Attempt: ids.Attempt{App: m.id, Number: m.report.Attempts}, Number: ids.ContainerNumber(number)}
}

func (m *master) target() *journalpb.Target {
	return &journalpb.Target{Cluster: m.id.Cluster, App: m.id.Number, Attempt: m.report.Attempts}
}

func (m *master) submit() {
	s := m.sim
	s.submissions++
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[8:], s.submissions)
	request := proto.CloneOf(m.app.Request)
	if m.app.Begin > 0 || len(m.app.After) > 0 {
		request.Begin = &weftv1.Begin{SubmissionId: id.String()}
	} else {
		request.SubmissionId = id.String()
	}
	if m.app.Begin > 0 {
		request.Begin.At = timestamppb.New(clock(m.app.Begin).Wall)
	}
	var upstreams []*journalpb.Upstream
	for _, d := range m.app.After {
		u := s.masters[d.App].asUpstream(d.Kind)
		upstreams, request.Begin.After = append(upstreams, u), append(request.Begin.After, u.GetDependency())
	}
	s.byNumber, m.processes = append(s.byNumber, m), map[ids.ContainerNumber]*process{}
	err := s.send(&journalpb.Command{Kind: &journalpb.Command_Submit{Submit: &journalpb.Submit{
		Caller: &journalpb.Caller{User: string(m.app.User)}, Request: request, Upstreams: upstreams,
	}}})
	if err != nil {
		s.byNumber, m.report.Reason = s.byNumber[:len(s.byNumber)-1], "its submission was refused: "+err.Error()
		m.end(status.AppFailed)
		return
	}
	m.id, m.alive = ids.App{Cluster: clusterID, Number: int32(len(s.byNumber))}, request.GetUnmanaged()
	m.wake()
}

// asUpstream is what clientapi would say of the application to the scheduler, which may have forgotten it.
func (m *master) asUpstream(kind weftv1.Dependency_Kind) *journalpb.Upstream {
	u := &journalpb.Upstream{Dependency: &weftv1.Dependency{ApplicationId: m.id.String(), Kind: kind}, Failure: new(string)}
	if m.report.State != status.AppFinished || m.refusal != nil {
		*u.Failure = m.app.Name + " did not succeed"
	}
	return u
}

func (m *master) end(final status.App) {
	m.report.State, m.report.Finished = final, new(seconds(m.sim.now))
	m.processes, m.groups, m.due, m.asks, m.plans = nil, nil, nil, nil, nil
	m.sim.endedApps++
}

func (m *master) wake() {
	if m.alive && !m.woken {
		m.woken, m.sim.woken = true, append(m.sim.woken, m)
	}
}

// later does something as soon as a master runs, and has read its updates.
func (m *master) later(do func()) {
	if m.verdict == "" {
		m.plans = append(m.plans, do)
		m.wake()
	}
}

// act is one turn of a master's loop.
func (m *master) act() {
	if !m.alive || m.process != nil && (m.process.gone || !m.sim.cluster.view().Nodes[m.process.node].Running()) {
		return
	}
	if !m.registered {
		m.register()
	}
	m.read()
	for _, do := range m.plans {
		do()
		m.flushIfFull()
	}
	for _, g := range m.due {
		m.ask(g)
	}
	m.plans, m.due = nil, m.due[:0]
	m.flush()
	switch {
	case m.refusal != nil || m.unended == 0 && (m.app.Linger == 0 || m.lingered):
		m.finish()
	case m.unended == 0 && !m.lingers:
		m.lingers = true
		m.sim.agenda.add(m.sim.now+m.app.Linger, work, func() { m.later(func() { m.lingered = true }) })
	}
}

func (m *master) register() {
	m.registered = true
	m.sim.must(&journalpb.Command{Kind: &journalpb.Command_RegisterMaster{RegisterMaster: &journalpb.RegisterMaster{Target: m.target()}}})
	if m.groups == nil {
		m.begin()
	}
}

// read deals with every update, and commits them.
func (m *master) read() {
	view, app := m.sim.cluster.view(), m.view()
	cursor, updates := view.Committed(app), app.Updates.Uncommitted
	for _, u := range updates {
		cursor = view.Next(cursor, u)
		switch {
		case u.Granted != nil:
			m.granted(u.Granted)
		case u.Completed != nil:
			m.completed(u.Completed)
		case u.Rare.GetPreempting() != nil && m.app.Yield:
			if p := m.named(u.Rare.GetPreempting().GetContainer().GetId()); p != nil && p.group != nil {
				m.release(p.id.Number)
			}
		case u.Rare.GetRefused() != nil:
			if refusal := u.Rare.GetRefused(); m.named(refusal.GetContainerId()) != nil {
				m.sim.refused(m.named(refusal.GetContainerId()).group.Line, errors.New("a resize was refused: "+refusal.GetMessage()))
			}
		}
	}
	if len(updates) > 0 {
		m.request.Commit = &m.sim.outbox.cursor
		*m.request.Commit = journalpb.Cursor{Epoch: cursor.Epoch, Term: uint64(cursor.Term), Count: cursor.Count}
	}
}

// named returns the live process with an id, or nil.
func (m *master) named(text string) *process {
	id, err := ids.ParseContainer(text)
	m.sim.fail(err)
	return m.processes[id.Number]
}

func (m *master) release(number ids.ContainerNumber) {
	m.plans = append(m.plans, func() { m.request.Releases = append(m.request.Releases, int64(number)) })
}

func (m *master) items() int {
	r := m.request
	return len(r.GetAsks()) + len(r.GetCancels()) + len(r.GetLaunches()) + len(r.GetReleases()) + len(r.GetResizes())
}

func (m *master) flushIfFull() {
	if m.items() >= maxItems {
		m.flush()
	}
}

// flush sends the request, unless it has nothing to say. Like `weft run`, a master gives up when an ask is refused.
func (m *master) flush() {
	r, empty := m.request, m.items() == 0 && m.request.GetCommit() == nil && m.request.GetBlacklist() == nil
	if empty {
		return
	}
	defer func() { *r = journalpb.Allocate{Asks: r.GetAsks()[:0]} }()
	if m.refusal != nil {
		return
	}
	r.Target = &m.sim.outbox.target
	*r.Target = journalpb.Target{Cluster: m.id.Cluster, App: m.id.Number, Attempt: m.report.Attempts}
	err := m.sim.send(m.sim.outbox.allocateCommand)
	if e, ok := errors.AsType[*apierr.Error](err); ok && len(r.GetAsks()) > 0 && (e.Code == apierr.Limit || e.Code == apierr.NotFound) {
		m.refusal = errors.New("an ask was refused: " + e.Message)
	} else {
		m.sim.fail(err)
	}
}

func (m *master) finish() {
	request := &weftv1.FinishRequest{FinalStatus: weftv1.FinalStatus_SUCCEEDED}
	if m.refusal != nil {
		request.FinalStatus, request.Diagnostics = weftv1.FinalStatus_FAILED, m.refusal.Error()
	}
	m.sim.must(&journalpb.Command{Kind: &journalpb.Command_Finish{Finish: &journalpb.Finish{Target: m.target(), Request: request}}})
	if m.process != nil {
		m.sim.exit(m.process, status.ExitSuccess, false)
	}
}

func (m *master) setBlacklist(list *weftv1.Blacklist) {
	m.serial++
	m.request.Blacklist = &weftv1.Blacklist{Hosts: list.GetHosts(), Racks: list.GetRacks(), Serial: m.serial}
}

func (m *master) resize(p *process, r scenario.Resize) {
	if c := m.view().Containers.Get(p.id.Number); c != nil && !p.gone {
		m.request.Resizes = append(m.request.Resizes, &journalpb.ResizeContainer{Container: int64(c.Number), Request: &weftv1.Resize{
			ContainerId: p.id.String(), Version: c.Version, Resources: r.Resources, Opportunistic: r.Opportunistic,
		}})
	}
}
