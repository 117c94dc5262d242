// Package nodes reads a cluster as Slurm's partitions and nodes. It is what sinfo and scontrol share.
package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/hostlist"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Partition is a name that --partition takes: a partition of nodes or, with the nodes that are in none, a leaf queue.
type Partition struct {
	Name                 string
	Nodes                []*Node       // in the order of their names
	MaxTime, DefaultTime time.Duration // 0 is none
}

// IsDefault reports whether jobs that name no partition go here.
func (p *Partition) IsDefault() bool { return p.Name == slurm.DefaultPartition }

// Node is a node, in Slurm's terms.
type Node struct{ client.Node }

// Read returns all nodes in the order of their names, and the partitions with the default first.
func Read(ctx context.Context, c *client.Client) (all []*Node, partitions []*Partition, _ error) {
	reports, err := c.Nodes(ctx)
	if err != nil {
		return nil, nil, err
	}
	config, err := c.QueueConfig(ctx)
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(reports, func(a, b client.Node) int { return layout.CompareNames(string(a.Name), string(b.Name)) })
	members := map[string][]*Node{slurm.DefaultPartition: nil}
	for _, report := range reports {
		node, name := &Node{report}, cmp.Or(report.Partition, slurm.DefaultPartition)
		all, members[name] = append(all, node), append(members[name], node)
	}
	root, leaves := Partition{}.under(config.GetRoot()), map[string]Partition{}
	addLeaves(leaves, root, config.GetRoot())
	names := slices.Concat(slices.Collect(maps.Keys(members)), slices.Collect(maps.Keys(leaves)))
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == slurm.DefaultPartition })
	for _, name := range slices.Insert(names, 0, slurm.DefaultPartition) {
		p, isQueue := leaves[name]
		own, hasNodes := members[name]
		if !isQueue || hasNodes && name != slurm.DefaultPartition {
			p = root
		}
		if !hasNodes {
			own = members[slurm.DefaultPartition]
		}
		p.Name, p.Nodes = name, own
		partitions = append(partitions, &p)
	}
	return all, partitions, nil
}

// under returns the time limits that hold in a queue, given those of its parent.
func (p Partition) under(queue *weftv1.QueueSpec) Partition {
	if own := time.Duration(queue.GetMaxTimeoutMs()) * time.Millisecond; own > 0 {
		p.MaxTime = min(own, cmp.Or(p.MaxTime, own))
	}
	p.DefaultTime = cmp.Or(time.Duration(queue.GetDefaultTimeoutMs())*time.Millisecond, p.DefaultTime)
	return p
}

func addLeaves(leaves map[string]Partition, limits Partition, parent *weftv1.QueueSpec) {
	for _, queue := range parent.GetQueues() {
		if len(queue.GetQueues()) == 0 {
			leaves[queue.GetName()] = limits.under(queue)
		}
		addLeaves(leaves, limits.under(queue), queue)
	}
}

// List returns some nodes as one list, such as n[1-3].
func List(nodes []*Node) string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = string(n.Name)
	}
	return hostlist.Compress(names)
}

// State is a node's state, as sinfo spells it in full.
type State string

// The states of a node. A star says that it does not answer.
const (
	Idle        State = "idle"
	Mixed       State = "mixed"
	Allocated   State = "allocated"
	Draining    State = "draining"
	Drained     State = "drained"
	Down        State = "down*"
	Maintenance State = "maint"
)

// Code returns the short form.
func (s State) Code() string {
	return cmp.Or(map[State]string{Mixed: "mix", Allocated: "alloc", Draining: "drng", Drained: "drain"}[s], string(s))
}

// Condition returns its state.
func (n *Node) Condition() State {
	switch {
	case n.State == status.NodeLost || n.State == status.NodeShutdown:
		return Down
	case n.State == status.NodeRunning:
		return n.Load()
	case n.Containers > 0:
		return Draining
	case n.Window != nil && n.Window.Start.Before(time.Now()):
		return Maintenance
	}
	return Drained
}

// Load returns [Idle], [Mixed] or [Allocated], whether or not it takes more work.
func (n *Node) Load() State {
	switch {
	case n.Containers == 0:
		return Idle
	case n.UsedCPUs() < n.CPUs():
		return Mixed
	}
	return Allocated
}

// InService reports whether it takes work.
func (n *Node) InService() bool { return n.State == status.NodeRunning }

// Why returns why it is out of service, or nothing.
func (n *Node) Why() string {
	if n.Condition() == Down {
		return cmp.Or(n.Reason, "Not responding")
	}
	return n.Reason
}

// CPUs returns how many whole ones it offers.
func (n *Node) CPUs() int { return int(n.Capacity.VCores / resource.Core) }

// UsedCPUs counts one that is partly taken as taken.
func (n *Node) UsedCPUs() int {
	return min(int((n.Used.VCores+resource.Core-1)/resource.Core), n.CPUs())
}

// Features returns its attributes, as --constraint takes them.
func (n *Node) Features() string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(n.Attributes)) {
		items = append(items, strings.TrimSuffix(key+"="+n.Attributes[key], "="))
	}
	return cmp.Or(strings.Join(items, ","), layout.Null)
}

// Gres returns the counted resources of a size, such as gpu:4.
func Gres(size resource.Size) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(size.Others)) {
		items = append(items, fmt.Sprintf("%s:%d", name, size.Others[name]))
	}
	return cmp.Or(strings.Join(items, ","), layout.Null)
}
