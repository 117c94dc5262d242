package request

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/resource"
)

// maxNodes is the most members that a batch's gang may have.
const maxNodes = 1024

var errNoFit = errors.New("Requested node configuration is not available") //nolint:staticcheck // Slurm's words

func divideUp[T int | int64](a, b T) T { return (a + b - 1) / b }

// nodeCounts returns how many nodes the job may have.
func (r *Request) nodeCounts() (least, most int) {
	least, most = max(r.MinNodes, 1), r.MaxNodes
	if most == 0 {
		most = max(r.Tasks, int(r.GPUs), 1)
	}
	if r.Tasks > 0 && r.Tasks < least {
		r.Warn(fmt.Sprintf("can't run %d processes on %d nodes, setting nnodes to %[1]d", r.Tasks, least))
		return r.Tasks, r.Tasks
	}
	if r.Tasks > 0 && r.TasksPerNode > 0 {
		least = max(least, divideUp(r.Tasks, r.TasksPerNode))
	}
	return least, min(most, cmp.Or(r.Tasks, most), maxNodes)
}

// spread fills in the size of a job that has so many nodes. All get what the one with the most tasks needs.
func (r *Request) spread(s *slurm.Summary, nodes int) {
	gpus := max(r.Gres[resource.GPU], r.GPUsPerNode, divideUp(r.GPUs, int64(nodes)))
	s.Nodes, s.Tasks = nodes, cmp.Or(r.Tasks, r.TasksPerNode*nodes, r.TasksPerGPU*int(gpus)*nodes, nodes)
	if r.GPUsPerTask > 0 && r.Tasks+r.TasksPerNode == 0 {
		s.Tasks = max(int(gpus/r.GPUsPerTask), 1) * nodes
	}
	tasks := s.TasksOn(0)
	gpus = max(gpus, r.GPUsPerTask*int64(tasks))
	if r.TasksPerGPU > 0 {
		gpus = max(gpus, int64(divideUp(tasks, r.TasksPerGPU)))
	}
	s.CPUsPerTask = cmp.Or(r.CPUsPerTask, divideUp(r.CPUsPerGPU*int(gpus), tasks), 1)

	s.Gres = map[string]int64{}
	maps.Copy(s.Gres, r.Gres)
	s.Gres[resource.GPU] = gpus
	maps.DeleteFunc(s.Gres, func(_ string, n int64) bool { return n == 0 })

	const tooMany = 1 << 30 // more than any node has, and yet too few to overflow
	switch s.Memory = r.Memory; r.MemoryUnit {
	case PerCPU:
		s.Memory *= resource.Memory(min(tasks*s.CPUsPerTask, tooMany))
	case PerGPU:
		s.Memory *= resource.Memory(min(gpus, tooMany))
	default:
	}
}

// fit gives a job the fewest nodes with which some of the cluster's could hold it.
func (r *Request) fit(s *slurm.Summary, nodes []client.Node) error {
	least, most := r.nodeCounts()
	for count := least; count <= most; count++ {
		r.spread(s, count)
		if s.TasksOn(0) > 1<<countBits || s.CPUsPerTask > 1<<countBits {
			continue
		}
		if err := r.takeWholeNodes(s, nodes); err != nil {
			return err
		}
		size, room := s.NodeSize(), int64(0)
		for _, node := range nodes {
			room += timesIn(size, node.Capacity)
		}
		if room >= int64(count) {
			return nil
		}
	}
	return errNoFit
}

// takeWholeNodes is for --exclusive and --mem=0. A container's size is fixed before its node is chosen, so those that could
// hold the job must be alike.
func (r *Request) takeWholeNodes(s *slurm.Summary, nodes []client.Node) error {
	allMemory := r.MemoryUnit != "" && r.Memory == 0
	if !r.Exclusive && !allMemory {
		return nil
	}
	s.WholeCPUs = 0
	size := s.NodeSize()
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n client.Node) bool { return timesIn(size, n.Capacity) == 0 })
	if len(nodes) == 0 {
		return nil
	}
	if allMemory || r.MemoryUnit == "" { // nodes of one kind differ by a little, so it takes the least
		s.Memory = slices.MinFunc(nodes, func(a, b client.Node) int { return cmp.Compare(a.Capacity.Memory, b.Capacity.Memory) }).Capacity.Memory
	}
	if r.Exclusive {
		cores := nodes[0].Capacity.VCores
		if slices.ContainsFunc(nodes, func(n client.Node) bool { return n.Capacity.VCores != cores }) {
			return refusal("--exclusive on nodes of different sizes", "choose one kind with --partition or --constraint")
		}
		s.WholeCPUs = int(cores / resource.Core)
	}
	return nil
}

// timesIn returns how many containers of a size a node could hold.
func timesIn(size, capacity resource.Size) int64 {
	times := int64(capacity.VCores / size.VCores)
	if size.Memory > 0 {
		times = min(times, int64(capacity.Memory/size.Memory))
	}
	for name, amount := range size.Others {
		times = min(times, capacity.Others[name]/amount)
	}
	return times
}
