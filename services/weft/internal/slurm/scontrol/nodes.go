package scontrol

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/slurm/hostlist"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
	"github.com/weftrm/weft/services/weft/internal/slurm/nodes"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/resource"
)

func (s shower) nodes(ctx context.Context, c *client.Client, list string) error {
	named, err := hostlist.Expand(list)
	if err != nil {
		return err
	}
	all, partitions, err := nodes.Read(ctx, c)
	if err != nil {
		return err
	}
	byName, memberOf := map[string]*nodes.Node{}, map[*nodes.Node][]string{}
	for _, p := range partitions {
		for _, n := range p.Nodes {
			byName[string(n.Name)], memberOf[n] = n, append(memberOf[n], p.Name)
		}
	}
	if len(named) > 0 {
		all = nil
	}
	for _, name := range named {
		if byName[name] == nil {
			return notFound("Node", name)
		}
		all = append(all, byName[name])
	}
	out := layout.NewWriter()
	for _, n := range all {
		s.print(out, nodeLines(n, memberOf[n]))
	}
	return out.Flush()
}

func notFound(kind, name string) error { return layout.Verbatim(kind + " " + name + " not found") }

func nodeLines(n *nodes.Node, partitions []string) []string {
	state, allocated := strings.ToUpper(string(n.Load())), ""
	switch condition := n.Condition(); {
	case condition == nodes.Down:
		state = "DOWN+NOT_RESPONDING"
	case condition == nodes.Maintenance:
		state += "+MAINTENANCE"
	case !n.InService():
		state += "+DRAIN"
	}
	if n.Used.VCores > 0 {
		allocated = fmt.Sprintf("cpu=%d,mem=%s%s", n.UsedCPUs(), layout.Memory(n.Used.Memory), gres(n.Used.Others))
	}
	lines := []string{
		fmt.Sprintf("NodeName=%s CoresPerSocket=1", n.Name),
		fmt.Sprintf("CPUAlloc=%d CPUEfctv=%d CPUTot=%[2]d", n.UsedCPUs(), n.CPUs()),
		"AvailableFeatures=" + n.Features(),
		"ActiveFeatures=" + n.Features(),
		"Gres=" + nodes.Gres(n.Capacity),
		fmt.Sprintf("NodeAddr=%s NodeHostName=%[1]s", cmp.Or(n.Host, string(n.Name))),
		fmt.Sprintf("RealMemory=%d AllocMem=%d Sockets=%d Boards=1", int64(n.Capacity.Memory), int64(n.Used.Memory), n.CPUs()),
		fmt.Sprintf("State=%s ThreadsPerCore=1", state),
		"Partitions=" + strings.Join(partitions, ","),
		fmt.Sprintf("CfgTRES=cpu=%d,mem=%s,billing=%[1]d%[3]s", n.CPUs(), layout.Memory(n.Capacity.Memory), gres(n.Capacity.Others)),
		"AllocTRES=" + allocated,
	}
	if n.Why() != "" {
		lines = append(lines, "Reason="+n.Why())
	}
	return lines
}

// gres returns counted resources as the end of a list of TRES.
func gres(counts map[string]int64) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, ",gres/%s=%d", name, counts[name])
	}
	return text.String()
}

func (s shower) partitions(ctx context.Context, c *client.Client, name string) error {
	_, all, err := nodes.Read(ctx, c)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(p *nodes.Partition) bool { return name != "" && p.Name != name })
	if len(all) == 0 {
		return notFound("Partition", name)
	}
	out := layout.NewWriter()
	for _, p := range all {
		s.print(out, partitionLines(p))
	}
	return out.Flush()
}

func partitionLines(p *nodes.Partition) []string {
	var memory resource.Memory
	cpus, counts, isDefault := 0, map[string]int64{}, "NO"
	for _, n := range p.Nodes {
		cpus, memory = cpus+n.CPUs(), memory+n.Capacity.Memory
		for name, count := range n.Capacity.Others {
			counts[name] += count
		}
	}
	if p.IsDefault() {
		isDefault = "YES"
	}
	return []string{
		"PartitionName=" + p.Name,
		"Default=" + isDefault,
		"DefaultTime=" + layout.Limit(p.DefaultTime, layout.Clock, "NONE"),
		"MaxNodes=UNLIMITED MaxTime=" + layout.Limit(p.MaxTime, layout.Clock, "UNLIMITED"),
		"Nodes=" + cmp.Or(nodes.List(p.Nodes), layout.Null),
		fmt.Sprintf("State=UP TotalCPUs=%d TotalNodes=%d", cpus, len(p.Nodes)),
		fmt.Sprintf("TRES=cpu=%d,mem=%s,node=%d,billing=%[1]d%[4]s", cpus, layout.Memory(memory), len(p.Nodes), gres(counts)),
	}
}
