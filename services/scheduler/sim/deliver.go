package sim

import (
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// deliver does what the services do with a batch: it gives nodes their orders, wakes masters that have
// updates, and keeps the history. It sends no command.
func (s *sim) deliver(events []*journalpb.Event) {
	for _, event := range events {
		if event.GetTermStarted() == nil {
			s.mark()
		}
		if s.course != nil {
			s.course.deliver(s, event)
		}
		s.hearOfContainer(event)
		s.hearOfApp(event)
	}
	if len(events) > 0 {
		s.measure()
	}
}

func (s *sim) master(app int32) *master { return s.byNumber[app-1] }

type containerEvent interface {
	GetApp() int32
	GetContainer() int64
}

func (s *sim) process(e containerEvent) *process {
	return s.master(e.GetApp()).processes[ids.ContainerNumber(e.GetContainer())]
}

func (s *sim) hearOfContainer(event *journalpb.Event) {
	switch kind := event.GetKind().(type) {
	case *journalpb.Event_ContainerGranted:
		s.granted(kind.ContainerGranted)
	case *journalpb.Event_ContainerLaunched:
		if !kind.ContainerLaunched.GetQueued() {
			s.start(s.process(kind.ContainerLaunched))
		}
	case *journalpb.Event_ContainerStarted:
		s.start(s.process(kind.ContainerStarted))
	case *journalpb.Event_ContainerStopping:
		s.exit(s.process(kind.ContainerStopping), exitTerminated, true)
	case *journalpb.Event_ContainerEnded:
		s.ended(kind.ContainerEnded)
	case *journalpb.Event_SuccessorQueued:
		s.queueSuccessor(kind.SuccessorQueued)
	case *journalpb.Event_SuccessorsRecalled:
		s.recallSuccessors(kind.SuccessorsRecalled)
	case *journalpb.Event_SuccessorReturned:
		s.dropSuccessor(kind.SuccessorReturned)
	case *journalpb.Event_ContainerDoomed:
		s.master(kind.ContainerDoomed.GetApp()).wake()
	case *journalpb.Event_ResizeRefused:
		s.master(kind.ResizeRefused.GetApp()).wake()
	}
}

func (s *sim) granted(e *journalpb.ContainerGranted) {
	m := s.master(e.GetApp())
	var p *process
	if e.GetSuccessor() {
		p = s.process(e)
		m.report.Successors++
	} else {
		p = &process{master: m, node: state.NodeNumber(e.GetNode()), id: m.containerID(e.GetContainer())}
		m.processes[p.id.Number] = p
	}
	if e.GetAsk() > 0 {
		p.group, p.ask = m.asks[e.GetAsk()-1].group, ids.Ask(e.GetAsk())
		m.report.Granted++
		if e.GetBackfilled() {
			m.report.Backfilled++
		}
		m.report.Running++
		m.report.Locality.Count(e.GetLocality())
		s.locality.Count(e.GetLocality())
		m.wake()
	}
	if !e.GetQueued() && !e.GetSuccessor() && (p.group == nil || p.group.LaunchAfter == 0) {
		s.start(p)
	}
}

func (s *sim) ended(e *journalpb.ContainerEnded) {
	p := s.process(e)
	m := p.master
	p.gone = true
	delete(m.processes, p.id.Number)
	if p.group == nil {
		return
	}
	m.report.Running--
	m.wake()
	switch exit := status.Exit(e.GetExitStatus()); {
	case exit == status.ExitSuccess:
		m.report.Succeeded++
		s.succeeded++
		s.progress(p.group)
	case exit == status.ExitTimeout:
		m.report.TimedOut++
		s.progress(p.group)
	case e.GetPreempted():
		m.report.Preempted++
	case exit == status.ExitAborted || exit == status.ExitEvicted || exit == status.ExitNodesLost:
		m.report.Lost++
	}
}

func (s *sim) hearOfApp(event *journalpb.Event) {
	switch kind := event.GetKind().(type) {
	case *journalpb.Event_AppSubmitted:
		m := s.master(kind.AppSubmitted.GetApp())
		m.report.Queue, m.mortal = kind.AppSubmitted.GetQueue(), kind.AppSubmitted.GetMaxLifetimeMs() > 0
	case *journalpb.Event_AskAdded:
		if e, m := kind.AskAdded, s.master(kind.AskAdded.GetApp()); e.GetTimeoutMs() > 0 {
			if m.timeLimits == nil {
				m.timeLimits = map[ids.Ask]time.Duration{}
			}
			m.timeLimits[ids.Ask(e.GetAsk())] = state.Millis(e.GetTimeoutMs())
		}
	case *journalpb.Event_AppChanged:
		s.master(kind.AppChanged.GetApp()).report.Queue = kind.AppChanged.GetQueue()
	case *journalpb.Event_AttemptStarted:
		s.master(kind.AttemptStarted.GetApp()).report.Attempts++
	case *journalpb.Event_AttemptEnded:
		m := s.master(kind.AttemptEnded.GetApp())
		m.alive, m.registered = false, false
	case *journalpb.Event_AppEnding:
		e := kind.AppEnding
		m := s.master(e.GetApp())
		m.alive, m.verdict, m.report.Reason = false, status.App(e.GetState().String()), e.GetDiagnostics()
		if e.GetFinalStatus() == weftv1.FinalStatus_FAILED { // the report has no final status, so this must not pass for success
			m.verdict = status.AppFailed
		}
	case *journalpb.Event_AppEnded:
		m := s.master(kind.AppEnded.GetApp())
		m.end(m.verdict)
	}
}
