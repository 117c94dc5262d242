package sinfo

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
	"github.com/weftrm/weft/services/weft/internal/slurm/nodes"
)

// group is one line: nodes that are alike in all that it prints of each.
type group struct {
	partition *nodes.Partition
	nodes     []*nodes.Node
}

type field = layout.Field[*group]

// sums are the fields that add up nodes, and so do not set them apart.
var sums = []string{"nodes", "nodelist", "nodeai", "nodeaiot", "cpusstate"}

func ofGroup(letter byte, name, header string, text func(*group) string) field {
	return field{Letter: letter, Name: name, Header: header, Text: text}
}

func fixed(letter byte, name, header, text string) field {
	return ofGroup(letter, name, header, func(*group) string { return text })
}

func ofNode[V any](letter byte, name, header string, value func(*nodes.Node) V) field {
	return ofGroup(letter, name, header, func(g *group) string {
		if len(g.nodes) == 0 {
			return "n/a"
		}
		return fmt.Sprint(value(g.nodes[0]))
	})
}

func allFields() layout.Fields[*group] {
	return layout.Fields[*group]{
		ofGroup('P', "partition", "PARTITION", func(g *group) string { return starred(g.partition) }),
		ofGroup('R', "partitionname", "PARTITION", func(g *group) string { return g.partition.Name }),
		ofGroup('l', "time", "TIMELIMIT", func(g *group) string { return layout.Limit(g.partition.MaxTime, layout.ShortClock, "infinite") }),
		ofGroup('L', "defaulttime", "DEFAULTTIME", func(g *group) string { return layout.Limit(g.partition.DefaultTime, layout.ShortClock, "n/a") }),
		fixed('a', "available", "AVAIL", "up"),
		fixed('s', "size", "JOB_SIZE", "1-infinite"),
		fixed('r', "root", "ROOT", "no"),
		fixed('h', "oversubscribe", "OVERSUBSCRIBE", "NO"),
		fixed('g', "groups", "GROUPS", "all"),

		ofGroup('D', "nodes", "NODES", func(g *group) string { return strconv.Itoa(len(g.nodes)) }),
		ofGroup('N', "nodelist", "NODELIST", func(g *group) string { return nodes.List(g.nodes) }),
		ofGroup('A', "nodeai", "NODES(A/I)", func(g *group) string { t := g.tallyNodes(); return fmt.Sprintf("%d/%d", t.allocated, t.idle) }),
		ofGroup('F', "nodeaiot", "NODES(A/I/O/T)", func(g *group) string { return g.tallyNodes().String() }),
		ofGroup('C', "cpusstate", "CPUS(A/I/O/T)", func(g *group) string { return g.tallyCPUs().String() }),

		ofNode('T', "statelong", "STATE", (*nodes.Node).Condition),
		ofNode('t', "statecompact", "STATE", func(n *nodes.Node) string { return n.Condition().Code() }),
		ofNode('E', "reason", "REASON", func(n *nodes.Node) string { return cmp.Or(n.Why(), "none") }),
		fixed('u', "user", "USER", "Unknown"),
		fixed('H', "timestamp", "TIMESTAMP", "Unknown"),
		ofNode('n', "nodehost", "HOSTNAMES", func(n *nodes.Node) string { return cmp.Or(n.Host, string(n.Name)) }),
		ofNode('v', "version", "VERSION", func(n *nodes.Node) string { return n.Version }),
		ofNode('c', "cpus", "CPUS", (*nodes.Node).CPUs),
		ofNode('m', "memory", "MEMORY", func(n *nodes.Node) int64 { return int64(n.Capacity.Memory) }),
		ofNode(0, "allocmem", "ALLOCMEM", func(n *nodes.Node) int64 { return int64(n.Used.Memory) }),
		ofNode('e', "freemem", "FREE_MEM", func(n *nodes.Node) int64 { return int64(max(n.Capacity.Memory-n.Used.Memory, 0)) }),
		ofNode('G', "gres", "GRES", func(n *nodes.Node) string { return nodes.Gres(n.Capacity) }),
		ofNode(0, "gresused", "GRES_USED", func(n *nodes.Node) string { return nodes.Gres(n.Used) }),
		ofNode('f', "features", "AVAIL_FEATURES", (*nodes.Node).Features),
		ofNode('b', "features_act", "ACTIVE_FEATURES", (*nodes.Node).Features),

		// Weft knows no sockets or threads. These are what Slurm says of a node that is given only its CPUs.
		ofNode('z', "socketcorethread", "S:C:T", func(n *nodes.Node) string { return fmt.Sprintf("%d:1:1", n.CPUs()) }),
		ofNode('X', "sockets", "SOCKETS", (*nodes.Node).CPUs),
		fixed('Y', "cores", "CORES", "1"),
		fixed('Z', "threads", "THREADS", "1"),
		fixed('d', "disk", "TMP_DISK", "0"),
		fixed('w', "weight", "WEIGHT", "1"),
	}
}

func starred(p *nodes.Partition) string {
	if p.IsDefault() {
		return p.Name + "*"
	}
	return p.Name
}

type tally struct{ allocated, idle, other int }

func (t tally) String() string {
	return fmt.Sprintf("%d/%d/%d/%d", t.allocated, t.idle, t.other, t.allocated+t.idle+t.other)
}

func (g *group) tally(count func(*nodes.Node) (used, all int)) (t tally) {
	for _, n := range g.nodes {
		used, all := count(n)
		t.allocated += used
		if n.InService() {
			t.idle += all - used
		} else {
			t.other += all - used
		}
	}
	return t
}

func (g *group) tallyNodes() tally {
	return g.tally(func(n *nodes.Node) (int, int) { return min(n.Containers, 1), 1 })
}

func (g *group) tallyCPUs() tally {
	return g.tally(func(n *nodes.Node) (int, int) { return n.UsedCPUs(), n.CPUs() })
}
