package sim

import (
	"maps"
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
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
	for _, m := range s.masters {
		for _, number := range slices.Sorted(maps.Keys(m.processes)) {
			if p := m.processes[number]; p.node == node.Number && p.group != nil && !p.gone {
				report.Exits = append(report.Exits, &weftv1.ContainerExit{ContainerId: p.id.String(), ExitStatus: int32(how), Diagnostics: "broken"})
			}
		}
	}
	_ = s.send(&journalpb.Command{Kind: &journalpb.Command_ReportExits{ReportExits: &journalpb.ReportExits{Node: string(node.Name), Request: report}}})
}
