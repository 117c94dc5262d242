package rules

import (
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/resource"
)

// LeaveRoom makes further masters in a partition leave room for a task of this size. A zero size ends that.
func (f *Filter) LeaveRoom(p *state.Partition, task state.Vector) {
	if f.tasks[p] == task {
		return
	}
	if f.tasks == nil {
		f.tasks = map[*state.Partition]state.Vector{}
	}
	f.clock++
	f.tasks[p], f.tasksChanged = task, f.clock
}

// CrowdsOutTasks reports whether one more master would leave a node too little for a task, for as long as the others there live.
func (f *Filter) CrowdsOutTasks(master *state.Ask, node *state.Node, others state.Vector) bool {
	if others.IsZero() {
		return false
	}
	ordinary := queues.TaskSize(master.App.Queue, resource.Size{})
	left := node.Capacity.Minus(others).Minus(master.Size)
	for _, task := range []state.Vector{{state.Memory: int64(ordinary.Memory), state.VCores: int64(ordinary.VCores)}, f.tasks[node.Partition]} {
		if !task.IsZero() && task.Within(&node.Capacity) && !task.Within(&left) {
			return true
		}
	}
	return false
}
