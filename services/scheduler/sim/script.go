package sim

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
)

// operator is the admin behind a scenario's events.
var operator = &journalpb.Caller{User: "operator", Admin: true}

// plan puts the scenario on the agenda.
func (s *sim) plan() {
	add := func(at time.Duration, p phase, do func()) {
		s.script++
		s.agenda.add(at, p, func() {
			s.script, s.stall = s.script-1, 0
			s.mark()
			do()
		})
	}
	add(0, clusterEvents, func() {
		s.fail(s.applyQueues(scenario.ApplyQueues{Config: s.scenario.Queues}))
		s.startNodes(s.scenario.Nodes)
	})
	for i := range s.scenario.Apps {
		m := newMaster(s, &s.scenario.Apps[i])
		s.masters = append(s.masters, m)
		add(m.app.At, submissions, m.submit)
	}
	for _, e := range s.scenario.Events {
		if e.App == scenario.NoApp {
			add(e.At, clusterEvents, func() { s.refused(e.Line, s.changeCluster(e.Action)) })
		} else {
			add(e.At, appEvents, func() { s.refused(e.Line, s.changeApp(s.masters[e.App], e.Action)) })
		}
	}
}

func (s *sim) changeCluster(action scenario.Action) error {
	switch a := action.(type) {
	case scenario.LoseNode:
		return s.loseNode(a.Name)
	case scenario.StartNodes:
		s.startNodes(a.Nodes)
	case scenario.ApplyQueues:
		return s.applyQueues(a)
	case scenario.PlanWindow:
		w := proto.CloneOf(a.Window)
		if a.Start != nil {
			w.Start = timestamppb.New(clock(*a.Start).Wall)
		}
		return s.changeWindow(&journalpb.ChangeWindow{Kind: &journalpb.ChangeWindow_Plan{Plan: w}})
	case scenario.CancelWindow:
		return s.changeWindow(&journalpb.ChangeWindow{Kind: &journalpb.ChangeWindow_Cancel{Cancel: a.Number}})
	}
	return nil
}

func (s *sim) changeWindow(c *journalpb.ChangeWindow) error {
	c.Caller, c.Version = operator, uint32(s.cluster.view().WindowsVersion)
	return s.send(&journalpb.Command{Kind: &journalpb.Command_ChangeWindow{ChangeWindow: c}})
}

func (s *sim) applyQueues(a scenario.ApplyQueues) error {
	return s.send(&journalpb.Command{Kind: &journalpb.Command_ApplyQueues{ApplyQueues: &journalpb.ApplyQueues{
		Caller: operator, Config: a.Config, Version: s.cluster.view().ConfigVersion,
	}}})
}

func (s *sim) changeApp(m *master, action scenario.Action) error {
	app := m.view()
	if app == nil || app.Verdict != nil {
		return fmt.Errorf("%s has ended", m.app.Name)
	}
	switch a := action.(type) {
	case scenario.Kill:
		return s.send(&journalpb.Command{Kind: &journalpb.Command_Kill{Kill: &journalpb.Kill{Caller: operator, Target: m.target()}}})
	case scenario.Move:
		return s.send(&journalpb.Command{Kind: &journalpb.Command_Move{Move: &journalpb.Move{
			Caller: operator, Target: m.target(), Queue: a.Queue, Version: app.Version,
		}}})
	case scenario.SetPriority:
		return s.send(&journalpb.Command{Kind: &journalpb.Command_SetPriority{SetPriority: &journalpb.SetPriority{
			Caller: operator, Target: m.target(), Priority: a.Priority, Version: app.Version,
		}}})
	case scenario.FailMaster:
		return s.failMaster(m, app)
	case scenario.SetBlacklist:
		m.later(func() { m.setBlacklist(a.Blacklist) })
	case scenario.Cancel:
		m.later(func() { m.cancel(a.Tasks) })
	}
	return nil
}

func (s *sim) failMaster(m *master, app *state.App) error {
	switch {
	case !m.alive:
		return errors.New(m.app.Name + " has no master running")
	case app.Unmanaged:
		return s.send(&journalpb.Command{Kind: &journalpb.Command_FailAttempt{FailAttempt: &journalpb.FailAttempt{Caller: operator, Target: m.target()}}})
	}
	s.exit(m.process, exitCrashed, false)
	s.reportExits()
	return nil
}
