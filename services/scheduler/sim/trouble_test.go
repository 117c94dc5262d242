package sim

import (
	"maps"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// troubleNodes has nodes sicken, heal and fail launches, and be drained, resumed and resized.
func troubleNodes(s *sim, d dice) {
	for range maybe(d, 0.6, d.between(1, 8)) {
		s.agenda.add(d.seconds(1, 70), clusterEvents, func() {
			node := oneOf(d, s.cluster.view().Nodes...)
			if d.chance(0.15) {
				failLaunches(s, node, oneOf(d, status.ExitNodeFault, status.ExitNotFound))
			} else {
				_ = s.send(trouble(d, node)) // the node may be lost, or have containers that keep it in its partition
			}
		})
	}
}

// crashNodes has nodes go down and come back so often that tasks become suspects, and are given up.
func crashNodes(s *sim, d dice) {
	for range d.between(5, 25) {
		node, at := oneOf(d, s.scenario.Nodes...), d.seconds(1, 120)
		s.agenda.add(at, clusterEvents, func() { _ = s.loseNode(node.Name) }) // it may be lost already
		s.agenda.add(at+d.seconds(0, 5), clusterEvents, func() { s.startNodes([]scenario.Node{node}) })
	}
}

// planAhead gives some applications begin times, and plans, moves and cancels maintenance windows.
func planAhead(sc *scenario.Scenario, d dice) {
	for i := range sc.Apps {
		sc.Apps[i].Begin = maybe(d, 0.3, d.seconds(1, 90))
	}
	add := func(at time.Duration, a scenario.Action) {
		sc.Events = append(sc.Events, scenario.Event{At: at, App: scenario.NoApp, Action: a})
	}
	for number := range int32(d.between(1, 3)) {
		at := d.seconds(0, 40)
		w := &weftv1.Window{
			Nodes: maybe(d, 0.5, []string{string(oneOf(d, sc.Nodes...).Name)}), LengthMs: d.seconds(10, 40).Milliseconds(),
			TimeoutMs: maybe(d, 0.3, new(d.seconds(0, 9).Milliseconds())), AllowUnlimited: d.chance(0.4),
		}
		w.All = w.GetNodes() == nil
		add(at, scenario.PlanWindow{Window: w, Start: new(at + d.seconds(0, 60))})
		if later := at + d.seconds(1, 60); d.chance(0.3) {
			add(later, scenario.PlanWindow{Window: &weftv1.Window{Number: number + 1}, Start: new(later + d.seconds(0, 30))})
		} else if d.chance(0.2) {
			add(later, scenario.CancelWindow{Number: number + 1})
		}
	}
}

func trouble(d dice, node *state.Node) *journalpb.Command {
	name := string(node.Name)
	change := &journalpb.ChangeNode{Caller: operator, Version: node.Version}
	switch d.IntN(5) {
	case 0:
		change.Kind = &journalpb.ChangeNode_Drain{Drain: &weftv1.DrainNodeRequest{Node: name, TimeoutMs: maybe(d, 0.6, new(d.seconds(0, 20).Milliseconds()))}}
	case 1:
		change.Kind = &journalpb.ChangeNode_Resume{Resume: &weftv1.ResumeNodeRequest{Node: name}}
	case 2:
		change.Kind = &journalpb.ChangeNode_Set{Set: &weftv1.SetNodeRequest{Node: name, Clear: d.chance(0.2), Settings: &weftv1.NodeSettings{
			Capacity:  &weftv1.Resources{MemoryMib: 1024 * int64(d.IntN(9)), Vcores: float64(d.IntN(7))},
			Partition: maybe(d, 0.2, new(oneOf(d, "", "p"))), RemovedAttributes: maybe(d, 0.3, []string{"disk"}),
		}}}
	default:
		return &journalpb.Command{Kind: &journalpb.Command_ReportHealth{ReportHealth: &journalpb.ReportHealth{
			Node: name, Session: uint64(node.Session), Reports: node.Reports, Problem: maybe(d, 0.8, map[bool]string{true: "sick"}[node.Problem == ""]),
		}}}
	}
	return &journalpb.Command{Kind: &journalpb.Command_ChangeNode{ChangeNode: change}}
}

// failLaunches ends the tasks of a node as if they had never started.
func failLaunches(s *sim, node *state.Node, how status.Exit) {
	report := &weftv1.ReportRequest{Session: uint64(node.Session)}
	ordered := func(id ids.Container) bool { // a node knows of no others
		return slices.ContainsFunc(node.Containers, func(c *state.Container) bool { return c.ID() == id && c.Started })
	}
	for _, m := range s.masters {
		for _, number := range slices.Sorted(maps.Keys(m.processes)) {
			if p := m.processes[number]; p.group != nil && !p.gone && ordered(p.id) {
				p.gone = true // so that it ends only once
				report.Exits = append(report.Exits, &weftv1.ContainerExit{ContainerId: p.id.String(), ExitStatus: int32(how), Diagnostics: "broken"})
			}
		}
	}
	_ = s.send(&journalpb.Command{Kind: &journalpb.Command_ReportExits{ReportExits: &journalpb.ReportExits{Node: string(node.Name), Request: report}}})
}

// chainApps has applications wait for some that are submitted before them.
func chainApps(sc *scenario.Scenario, d dice) {
	for i := range sc.Apps {
		for earlier := range i {
			if app := &sc.Apps[i]; sc.Apps[earlier].At <= app.At && maybe(d, 0.4, true) {
				app.After = append(app.After, scenario.Dependency{App: earlier, Kind: oneOf(d, weftv1.Dependency_SUCCEEDED, weftv1.Dependency_ENDED)})
			}
		}
	}
}
