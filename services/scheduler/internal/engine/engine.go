// Package engine makes every decision of a cluster.
//
// It is a pure state machine: no I/O, clock, lock or goroutine, and nothing depends on map order. The
// caller feeds it commands ([Engine.Handle]) and the time ([Engine.Schedule]), takes the events that come out, and
// stores them. It changes state only by emitting an event.
//
// This package has all that emits. Its subpackages only read the state, and what they derive from it is never stored:
// [New] builds it again. To see how an ask is placed, read schedule.go and then package placement. The life of a
// reservation is in reservations.go, that of a container in containers.go, that of a successor in successors.go, and that
// of a maintenance window in windows.go.
//
// A grant or a release walks a few paths in trees of nodes, queues and waiting sizes, and takes a step for each
// application that wants the freed node by name. In a leaf with several users, it walks a path for each size that its
// user waits for. These cost more: the first miss of a size on a fragmented cluster, a search whose constraints or
// blacklist refuse most nodes, a change of capacity or of the queue file, a move, and explaining a wait.
//
// A resize is an ask that is pinned to one node, so the same code orders it, limits it, reserves for it and says why it
// waits.
package engine

import (
	"fmt"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/admission"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/placement"
	"github.com/weftrm/weft/services/scheduler/internal/engine/preempt"
	"github.com/weftrm/weft/services/scheduler/internal/engine/quota"
	"github.com/weftrm/weft/services/scheduler/internal/engine/timers"
	"github.com/weftrm/weft/services/scheduler/internal/engine/why"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// Config is what the caller chooses.
type Config struct {
	// LaunchExpiry is how long a granted container may wait to be launched, and a master to register.
	LaunchExpiry time.Duration
	// Emitted, if set, is told of each event just after it has been applied. It must change nothing.
	Emitted func(*journalpb.Event, state.Change)
}

// Engine owns a state. It is not safe for concurrent use.
type Engine struct {
	config   Config
	state    *state.State
	ceilings map[ids.App]ids.ContainerNumber
	pending  []*journalpb.Event

	index     *index.Index
	placer    *placement.Placer
	preemptor *preempt.Preemptor
	explainer *why.Explainer
	admission *admission.Queue
	quota     *quota.Quota

	// Work for Schedule.
	timers     *timers.Timers[timer]
	begins     *timers.Timers[*state.App] // in wall time, since the Unix epoch
	releases   *timers.Timers[*state.App] // those whose wait for others is over, by arrival
	windows    windowPass
	sweeps     []sweep
	nodeQueues nodeQueues
	successors successorWork
	unlaunched map[*state.App]ids.ContainerNumber // no container below this waits to be launched

	staleStarts staleness // of the holders' reserved starts
	noStarts    bool      // the last review found no time limits, so it left no reserved starts
}

// New returns an engine that goes on from s. Container numbers will be above their application's ceiling.
func New(s *state.State, ceilings map[ids.App]ids.ContainerNumber, config Config) *Engine {
	indexes := index.New(s)
	placer, applicants := placement.New(indexes), admission.New(s)
	e := &Engine{
		config: config, state: s, ceilings: ceilings,
		index: indexes, placer: placer, preemptor: preempt.New(indexes), explainer: why.New(placer, applicants),
		admission: applicants, quota: quota.New(s),
		timers: timers.New[timer](), begins: timers.New[*state.App](), releases: timers.New[*state.App](),
		nodeQueues: nodeQueues{isDirty: map[*state.Node]bool{}}, unlaunched: map[*state.App]ids.ContainerNumber{},
	}
	e.rebuild()
	return e
}

// Lead starts a scheduler's term and, in a new cluster, the first epoch.
func (e *Engine) Lead(now state.Clock, term state.Term) error {
	e.state.Now = now
	if e.state.Cluster == 0 {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_EpochStarted{EpochStarted: &journalpb.EpochStarted{Cluster: now.Wall.UnixMilli()}}})
	}
	if last := e.state.Terms[journalpb.Role_ROLE_SCHEDULER]; term <= last {
		return fmt.Errorf("term %d is not above the journal's term %d", term, last)
	}
	first := justRestored(e.state)
	e.startTerm(journalpb.Role_ROLE_SCHEDULER, term)
	if first {
		e.endRestoredWork()
	}
	return nil
}

// SetFull stops new work, so that the rest of the journal is left for ends, or lets it go on.
func (e *Engine) SetFull(now state.Clock, full bool) {
	e.state.Now = now
	if full != e.state.Full {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_SpaceChanged{SpaceChanged: &journalpb.SpaceChanged{Full: full}}})
	}
}

// Handle applies a command, or refuses it and changes nothing. It places nothing: [Engine.Schedule] does.
func (e *Engine) Handle(now state.Clock, command *journalpb.Command) *journalpb.Outcome {
	e.state.Now = now
	outcome := &journalpb.Outcome{Ticket: command.GetTicket()}
	outcome.Error = apierr.Proto(e.dispatch(command, outcome))
	return outcome
}

func (e *Engine) dispatch(command *journalpb.Command, outcome *journalpb.Outcome) error {
	switch kind := command.GetKind().(type) {
	case *journalpb.Command_Allocate:
		return e.allocate(kind.Allocate, outcome)
	case *journalpb.Command_ReportExits:
		return e.reportExits(kind.ReportExits)
	case *journalpb.Command_Submit:
		return e.submit(kind.Submit, outcome)
	case *journalpb.Command_ReserveId:
		return e.reserveID(kind.ReserveId, outcome)
	case *journalpb.Command_Kill:
		return e.kill(kind.Kill)
	case *journalpb.Command_KillTasks:
		return e.killTasks(kind.KillTasks)
	case *journalpb.Command_FailAttempt:
		return e.failByUser(kind.FailAttempt)
	case *journalpb.Command_RegisterMaster:
		return e.registerMaster(kind.RegisterMaster)
	case *journalpb.Command_Finish:
		return e.finish(kind.Finish)
	case *journalpb.Command_ExpireMaster:
		return e.expireMaster(kind.ExpireMaster)
	case *journalpb.Command_RegisterNode:
		return e.registerNode(kind.RegisterNode, outcome)
	case *journalpb.Command_LeaveNode:
		return e.leaveNode(kind.LeaveNode)
	case *journalpb.Command_ExpireNode:
		return e.expireNode(kind.ExpireNode)
	case *journalpb.Command_ReportHealth:
		return e.reportHealth(kind.ReportHealth)
	case *journalpb.Command_ChangeNode:
		return e.changeNode(kind.ChangeNode)
	case *journalpb.Command_ChangeWindow:
		return e.changeWindow(kind.ChangeWindow, outcome)
	case *journalpb.Command_ApplyQueues:
		return e.applyQueues(kind.ApplyQueues)
	case *journalpb.Command_Move:
		return e.move(kind.Move)
	case *journalpb.Command_SetPriority:
		return e.setPriority(kind.SetPriority)
	case *journalpb.Command_RecordExec:
		return e.recordExec(kind.RecordExec)
	case *journalpb.Command_JudgeInherited:
		return e.judgeInherited(kind.JudgeInherited)
	case *journalpb.Command_ClaimTerm:
		return e.claimTerm(kind.ClaimTerm)
	}
	return apierr.New(apierr.Invalid, "", "the scheduler does not know this command; it may be older than the other services")
}

// Take returns the events since the last call.
func (e *Engine) Take() []*journalpb.Event {
	events := e.pending
	e.pending = nil
	return events
}

// Why says what an application waits for. It changes no state.
func (e *Engine) Why(now state.Clock, id ids.App) (*weftv1.WhyReply, error) {
	defer func(batch state.Clock) { e.state.Now = batch }(e.state.Now)
	e.state.Now = now
	app, err := e.state.App("application_id", id)
	if err != nil {
		return nil, err
	}
	return e.explainer.App(app), nil
}

func (e *Engine) claimTerm(c *journalpb.ClaimTerm) error {
	role, term := c.GetRole(), state.Term(c.GetTerm())
	if role != journalpb.Role_ROLE_TRACKER && role != journalpb.Role_ROLE_APPMASTER {
		return apierr.New(apierr.Invalid, "role", "%s cannot be claimed", role)
	}
	if term <= e.state.Terms[role] {
		return checkTerm(e.state, role, term)
	}
	e.startTerm(role, term)
	return nil
}

func (e *Engine) startTerm(role journalpb.Role, term state.Term) {
	e.emit(&journalpb.Event{Kind: &journalpb.Event_TermStarted{TermStarted: &journalpb.TermStarted{Role: role, Term: uint64(term)}}})
}

func checkTerm(s *state.State, role journalpb.Role, term state.Term) error {
	if current := s.Terms[role]; term != current {
		return apierr.New(apierr.Stale, "term", "is %d, and the leader's is %d", term, current)
	}
	return nil
}

func attemptID(t *journalpb.Target) ids.Attempt {
	return ids.Attempt{App: ids.App{Cluster: t.GetCluster(), Number: t.GetApp()}, Number: t.GetAttempt()}
}
